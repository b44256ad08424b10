"""A job that uses torch.profiler twice, with work before, between and after. It prints how many
GPU operations the profiler saw each time."""

import torch
from profiled import count_gpu_operations

x = torch.empty(1024, device="cuda")


def repeat(operator: str, times: int) -> None:
    for _ in range(times):
        getattr(torch, operator)(x)
    torch.cuda.synchronize()


repeat("sin", 10)
first = count_gpu_operations(lambda: repeat("cos", 20))
repeat("exp", 30)
second = count_gpu_operations(lambda: repeat("cos", 40))
repeat("tanh", 50)
print(first, second)
