"""A numba-cuda kernel. The job maps no CUPTI, so the recorder has to find one."""

import numpy
from numba import cuda


def double(x: list[float]) -> None:
    x[cuda.grid(1)] *= 2


kernel = cuda.jit(double)
x = cuda.to_device(numpy.ones(1 << 16, "float32"))


def repeat(times: int) -> None:
    for _ in range(times):
        kernel[256, 256](x)  # launch
    cuda.synchronize()


if __name__ == "__main__":
    repeat(20)
