"""Jobs of frameworks other than PyTorch, and CUPTI clients that look it up at run time."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions

from .check import Check, Row, Session, Skipped, last_line
from .kit import HERE, Kit
from .recording import Expected, judge, read_report, record

SECONDS = 90


@dataclass(frozen=True)
class Job:
    script: str
    packages: tuple[str, ...]  # the start of each one's name
    expected: Expected
    profiled: range | None = None  # how many operations its own profiler may have timed


def exactly(count: int) -> range:
    return range(count, count + 1)


JOBS = {
    # XLA autotunes on threads that run no Python, and the winners decide how much a step launches.
    "jax": Job(
        "jax_convnet.py",
        ("jax-cuda",),
        Expected(plans=("conv_fwd", "conv_bwd_filter"), lines=15 * 3),
        range(5 * 3, 5 * 50),
    ),
    "cupy": Job("cupy_arrays.py", ("cupy",), Expected({"scale": 20}, replays=10, lines=None)),
    "numba": Job("numba_kernel.py", ("numba-cuda",), Expected({"double": 20}, lines=None)),
    "proton": Job(
        "proton_profile.py",
        ("torch", "triton"),
        Expected(operators={"aten::sin": 10, "aten::cos": 20, "aten::tanh": 50}, lines=None),
        exactly(20),
    ),
    "cupti-python": Job(
        "cupti_python.py",
        ("numba-cuda", "cupti-python"),
        Expected({"double": 150}, lines=None),
        exactly(40),
    ),
}


def run_job(job: Job, kit: Kit, session: Session) -> Iterator[Row]:
    installed = [package.name.replace("_", "-") for package in distributions()]
    for package in job.packages:
        if not any(name.startswith(package) for name in installed):
            raise Skipped(f"{sys.executable} has no {package}")
    printed = record(kit, session, sys.executable, HERE / "jobs" / job.script)
    report = read_report(kit, session)
    if job.profiled is None:
        yield judge(report, job.expected)
        return
    timed = int(last_line(printed))
    remark = f"its profiler timed {timed}"
    yield judge(report, job.expected, *[remark] * (timed not in job.profiled), remark=remark)


def framework_checks(kit: Kit) -> list[Check]:
    return [
        Check(f"framework/{name}", SECONDS, partial(run_job, job, kit))
        for name, job in JOBS.items()
    ]
