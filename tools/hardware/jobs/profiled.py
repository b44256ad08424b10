"""profiled.py JOB ARGUMENT...: runs a job under torch.profiler and prints how many kernels, copies
and fills it saw."""

import json
import os
import runpy
import sys
import tempfile

import torch


def timed_operations(profiler: torch.profiler.profile) -> list[str | None]:
    """For each GPU operation that has a duration, the call that the profiler ties it to."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profiler.export_chrome_trace(path)
        with open(path, errors="replace") as file:
            events = json.load(file)["traceEvents"]
    calls = {
        event["args"].get("correlation"): event["name"]
        for event in events
        if event.get("cat") in ("cuda_runtime", "cuda_driver")
    }
    return [
        calls.get(event["args"]["correlation"])
        for event in events
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset") and event["dur"] > 0
    ]


if __name__ == "__main__":
    del sys.argv[0]
    sys.path[0] = os.path.dirname(sys.argv[0])
    with torch.profiler.profile() as profiler:
        runpy.run_path(sys.argv[0], run_name="__main__")
        torch.cuda.synchronize()
    print(len(timed_operations(profiler)))
