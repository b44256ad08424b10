"""Measures the recorder's own cost beside torch.profiler's, on the simulated GPU."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
SIMULATED = [str(ROOT / "tools/simgpu"), "env"]
PRELOAD = f"LD_PRELOAD={BUILD / 'libcutrail.so'}"
LAUNCHES = 1_000_000

Samples = dict[str, list[list[float]]]


def figures(*command: object) -> list[float]:
    done = subprocess.run(
        [*SIMULATED, *map(str, command)], capture_output=True, text=True, check=True
    )
    return [float(word) for word in done.stdout.split()]


def interleaved(rounds: int, ways: dict[str, Callable[[], list[float]]]) -> Samples:
    samples: Samples = {name: [] for name in ways}
    for _ in range(rounds):
        for name, measure in ways.items():
            samples[name].append(measure())
    return samples


def column(samples: Samples, name: str, index: int = 0) -> list[float]:
    return [sample[index] for sample in samples[name]]


def added(samples: Samples, name: str, base: str, index: int = 0) -> list[float]:
    pairs = zip(column(samples, name, index), column(samples, base, index), strict=True)
    return [value - reference for value, reference in pairs]


def show(label: str, values: list[float], unit: str, scale: float = 1) -> None:
    low, middle, high = (pick(values) * scale for pick in (min, statistics.median, max))
    print(f"  {label:<52}{middle:>9.1f} {unit:<6} ({low:.1f} to {high:.1f})", flush=True)


def training(rounds: int, scratch: Path) -> None:
    for model in ("convnet", "transformer"):
        job = [sys.executable, ROOT / "benchmarks/training_step.py", model]
        recorded = [PRELOAD, f"CUTRAIL_DIR={scratch / model}"]
        samples = interleaved(
            rounds,
            {
                "alone": partial(figures, *job, "none"),
                "cutrail": partial(figures, *recorded, *job, "none"),
                "torch.profiler": partial(figures, *job, "plain"),
                "torch.profiler with stacks": partial(figures, *job, "stacks"),
            },
        )
        print(f"Training step of the {model}: CPU time of all threads")
        show("alone", column(samples, "alone"), "us")
        alone = statistics.median(column(samples, "alone"))
        for name in list(samples)[1:]:
            show(f"added by {name}", added(samples, name, "alone"), "%", 100 / alone)
        show("memory added by cutrail", added(samples, "cutrail", "alone", 1), "MiB", 1 / 1024)
        show("bytes on disk per GPU operation", [bytes_per_operation(scratch / model)], "B")


def report_of(recording: Path) -> dict[str, dict[str, int]]:
    command = [str(BUILD / "cutrail"), "report", "--json", str(recording)]
    report: dict[str, dict[str, int]] = json.loads(subprocess.check_output(command))
    if report["loss"]["records"] or report["gpu_ops"]["linked"] != report["gpu_ops"]["total"]:
        sys.exit(f"bench: {recording} is not whole, so its figures would mean nothing")
    return report


def newest_process(recording: Path) -> Path:
    return max(recording.iterdir(), key=lambda folder: folder.stat().st_mtime)


def bytes_per_operation(recording: Path) -> float:
    process = newest_process(recording)
    size = sum(file.stat().st_size for file in process.iterdir())
    return size / report_of(process)["gpu_ops"]["total"]


def seconds_of(action: Callable[[], object]) -> list[float]:
    start = time.perf_counter()
    action()
    return [time.perf_counter() - start]


def launches(rounds: int, scratch: Path) -> None:
    # A queue that never fills, so that the loop never waits for the simulated GPU.
    loop = [f"SIMGPU_QUEUE_DEPTH={2 * LAUNCHES}", BUILD / "benchmarks/launch_loop", LAUNCHES]
    bare = f"CUDA_INJECTION64_PATH={BUILD / 'benchmarks/libbare_client.so'}"
    recording = scratch / "launches"
    samples = interleaved(
        rounds,
        {
            "bare": lambda: figures(bare, *loop),
            "cutrail": lambda: figures(PRELOAD, f"CUTRAIL_DIR={recording}", *loop),
        },
    )
    print("Launch from a C loop under 25 frames: CPU time over a CUPTI client that discards all")
    show("added to the launching thread", added(samples, "cutrail", "bare"), "ns")
    show("added to all threads", added(samples, "cutrail", "bare", 1), "ns")

    process = newest_process(recording)
    operations = report_of(process)["gpu_ops"]["total"]
    times = column(interleaved(rounds, {"": lambda: seconds_of(lambda: report_of(process))}), "")
    print(f"Report on those {operations:,} operations")
    show("operations per second", [operations / seconds for seconds in times], "M", 1e-6)


def start_up(rounds: int, _scratch: Path) -> None:
    def many_times(variables: dict[str, str]) -> None:
        for _ in range(200):
            os.waitpid(os.posix_spawn("/bin/true", ["true"], variables), 0)

    preload = dict([PRELOAD.split("=", 1)])
    samples = interleaved(
        rounds,
        {
            "alone": lambda: seconds_of(lambda: many_times({})),
            "cutrail": lambda: seconds_of(lambda: many_times(preload)),
        },
    )
    print("A process without CUDA")
    show("added from start to exit", added(samples, "cutrail", "alone"), "us", 1e6 / 200)


def main() -> None:
    benchmarks = {each.__name__: each for each in (training, launches, start_up)}
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=benchmarks)
    options = parser.parse_args()
    print(f"Simulated GPU, which has no driver or CUPTI cost; torch {version('torch')}.")
    print(f"Medians of {options.rounds} interleaved rounds, with the range.")
    with tempfile.TemporaryDirectory() as scratch:
        for name, benchmark in benchmarks.items():
            if options.only in (None, name):
                benchmark(options.rounds, Path(scratch))


if __name__ == "__main__":
    main()
