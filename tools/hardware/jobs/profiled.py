"""profiled.py JOB ARGUMENT...: runs a job under torch.profiler and prints how many kernels, copies
and fills it saw."""

import json
import os
import runpy
import sys
import tempfile
from collections.abc import Callable

import torch


def count_gpu_operations(work: Callable[[], object]) -> int:
    """Counts only those that have a duration, so that a profiler with a broken clock shows."""
    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profiler:
        work()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profiler.export_chrome_trace(path)
        with open(path, errors="replace") as file:
            events = json.load(file)["traceEvents"]
    kinds = ("kernel", "gpu_memcpy", "gpu_memset")
    return sum(event.get("cat") in kinds and event["dur"] > 0 for event in events)


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = os.path.dirname(sys.argv[0])
    print(count_gpu_operations(lambda: runpy.run_path(sys.argv[0], run_name="__main__")))
