"""Triton's Proton, which looks up a CUPTI of its own. It prints how many kernels that timed."""

import json
from pathlib import Path
from typing import Any

import torch
import triton.profiler as proton

x = torch.empty(1024, device="cuda")


def repeat(operator: str, times: int) -> None:
    for _ in range(times):
        getattr(torch, operator)(x)
    torch.cuda.synchronize()


def timed_kernels(node: dict[str, Any]) -> int:
    own = node["metrics"].get("count", 0) if node["metrics"].get("time (ns)") else 0
    return int(own) + sum(map(timed_kernels, node["children"]))


repeat("sin", 10)
proton.start("proton")
repeat("cos", 20)
proton.finalize()
repeat("tanh", 50)
print(timed_kernels(json.loads(Path("proton.hatchet").read_text())[0]))
