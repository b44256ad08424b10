"""How much a training step slows down at each CUTRAIL_LEVEL, beside torch.profiler."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial

from .check import Check, Failed, Row, Session, Status, last_line
from .kit import HERE, Kit
from .machine import Machine
from .recording import read_report, record

SECONDS = 120


def measure(bound: str, kit: Kit, machine: Machine, session: Session) -> Iterator[Row]:
    machine.need_torch()
    job = (sys.executable, HERE / "jobs/timed_training.py", bound)
    before = float(last_line(session.run(*job, "none")))
    times = {}
    for level in ("full", "graphs", "calls"):
        times[level] = float(last_line(record(kit, session, *job, "none", CUTRAIL_LEVEL=level)))
        report = read_report(kit, session)
        if report["loss"]["records"] or (level != "calls" and not report["gpu_ops"]["linked"]):
            raise Failed(f"the recording at level {level} is not whole, so its time means nothing")
        shutil.rmtree(session.folder / "trace")
    for profiler in ("plain", "stacks"):
        times[f"torch.profiler {profiler}"] = float(last_line(session.run(*job, profiler)))
    after = float(last_line(session.run(*job, "none")))

    alone = (before + after) / 2
    noise = f"{alone * 1e3:.2f} ms, and two runs differ by {abs(after - before) / alone:.1%}"
    yield Row(Status.NOTED, noise, "alone", f"{alone:.6f}")
    for name, seconds in times.items():
        slowdown = f"{seconds / alone - 1:+.1%}"
        yield Row(Status.NOTED, f"{slowdown} on a {bound}-bound step", name, slowdown)


def slowdown_checks(kit: Kit, machine: Machine) -> list[Check]:
    return [
        Check(f"slowdown/{bound}-bound", SECONDS, partial(measure, bound, kit, machine))
        for bound in ("gpu", "launch")
    ]
