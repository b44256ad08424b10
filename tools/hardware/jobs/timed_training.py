"""timed_training.py BOUND PROFILER: prints the median seconds of a training step.

BOUND is gpu or launch, and PROFILER is none, plain or stacks.
"""

import contextlib
import os
import statistics
import sys
import time

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile

SECONDS, STEPS_PER_SAMPLE = 1.5, 4


def main() -> None:
    width, tokens = {"gpu": (2048, 8192), "launch": (64, 32)}[sys.argv[1]]
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        model = nn.TransformerEncoder(layer, 2).bfloat16()
        batch = torch.randn(8, tokens // 8, width).bfloat16()
    optimizer = torch.optim.Adam(model.parameters())

    def sample() -> float:
        start = time.perf_counter()
        for _ in range(STEPS_PER_SAMPLE):
            optimizer.zero_grad()
            model(batch).sum().backward()
            optimizer.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / STEPS_PER_SAMPLE

    sample()
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    profiler = contextlib.nullcontext()
    if sys.argv[2] != "none":
        profiler = profile(activities=activities, with_stack=sys.argv[2] == "stacks")
    with profiler:
        sample()
        samples, end = [sample()], time.perf_counter() + SECONDS
        while time.perf_counter() < end:
            samples.append(sample())
        print(statistics.median(samples), flush=True)
        # The profiler would take longer to stop than the measurement took.
        if sys.argv[2] != "none":
            os._exit(0)


if __name__ == "__main__":
    main()
