"""A job that uses torch.profiler in every way, with work before, between and after. For each way it
prints how many timed GPU operations the profiler tied to each kind of call."""

import time
from collections import Counter
from collections.abc import Callable

import torch
from profiled import timed_operations
from torch.profiler import ProfilerActivity, profile, schedule

x = torch.empty(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.neg_().abs_().neg_()


def repeat(work: Callable[[], object], times: int) -> None:
    for _ in range(times):
        work()
    torch.cuda.synchronize()


def with_replays() -> profile:
    with profile() as profiler:
        repeat(x.cos, 20)
        repeat(graph.replay, 5)
    return profiler


def behind_a_queue() -> profile:
    torch.cuda._sleep(500_000_000)
    for _ in range(200):
        x.exp()
    with profile() as profiler:
        repeat(x.cos, 40)
    return profiler


def cpu_only() -> profile:
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        repeat(x.cos, 10)
    return profiler


def toggled_off() -> profile:
    with profile() as profiler:
        repeat(x.cos, 10)
        profiler.toggle_collection_dynamic(False, [ProfilerActivity.CUDA])
        repeat(x.cos, 10)
    return profiler


def scheduled() -> profile:
    with profile(schedule=schedule(wait=1, warmup=1, active=2, repeat=1)) as profiler:
        for _ in range(4):
            repeat(x.cos, 5)
            profiler.step()
    return profiler


repeat(graph.replay, 5)
for way in (with_replays, behind_a_queue, cpu_only, toggled_off, scheduled):
    print(way.__name__, sorted(Counter(map(str, timed_operations(way()))).items()))
    # With TEARDOWN_CUPTI, Kineto finalises from a thread that races the next profile.
    time.sleep(0.3)
    repeat(x.tanh, 10)
    repeat(graph.replay, 5)
