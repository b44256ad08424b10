"""timed_training.py SECONDS PROFILER: prints the median seconds of three training steps, as JSON.

One is bound by the GPU, one by its launches, and one is a replayed graph. Each runs for SECONDS.
PROFILER is none, plain or stacks.
"""

import contextlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.profiler import profile

STEPS_PER_SAMPLE = 4
# More would wear out CUPTI's pool of device buffers, which is another check's matter.
MOST_SAMPLES = 500
Step = Callable[[], None]


def training_step(width: int, tokens: int, capturable: bool = False) -> Step:
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        model = nn.TransformerEncoder(layer, 2).bfloat16()
        batch = torch.randn(8, tokens // 8, width).bfloat16()
    optimizer = torch.optim.Adam(model.parameters(), capturable=capturable)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()

    return step


def replayed(step: Step) -> Step:
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        sample(step)
    with torch.cuda.graph(graph, stream=side):
        step()
    replay: Step = graph.replay
    return replay


def sample(step: Step) -> float:
    start = time.perf_counter()
    for _ in range(STEPS_PER_SAMPLE):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / STEPS_PER_SAMPLE


def median_time(step: Step, seconds: float) -> float:
    sample(step)
    samples, end = [sample(step)], time.perf_counter() + seconds
    while time.perf_counter() < end and len(samples) < MOST_SAMPLES:
        samples.append(sample(step))
    return statistics.median(samples)


def main() -> None:
    seconds, profiler = float(sys.argv[1]), sys.argv[2]
    steps = {
        "GPU-bound": training_step(2048, 8192),
        "launch-bound": training_step(64, 32),
        "replayed": replayed(training_step(64, 32, capturable=True)),
    }
    for step in steps.values():
        sample(step)
    is_profiled = profiler != "none"
    with profile(with_stack=profiler == "stacks") if is_profiled else contextlib.nullcontext():
        times = {bound: median_time(step, seconds) for bound, step in steps.items()}
        print(json.dumps(times), flush=True)
        # The profiler would take longer to stop than the measurement took.
        if is_profiled:
            os._exit(0)


if __name__ == "__main__":
    main()
