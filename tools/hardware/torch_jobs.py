"""The jobs of tests/torch/jobs under the recorder, and beside torch.profiler."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from .check import Check, Row, Session, Skipped, last_line
from .kit import HERE, Kit
from .machine import Machine
from .recording import SOME, Expected, judge, read_report, record

SECONDS = 120
NEED_ARGUMENTS = {"loader.py", "profile_models.py"}


@dataclass(frozen=True)
class Job:
    script: Path
    case: str | None = None
    expected: Expected = field(default_factory=Expected)
    compare_with_profiler: bool = False

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.script.stem.replace("_", "-"), self.case]))

    @property
    def words(self) -> list[str]:
        return [str(self.script), *filter(None, [self.case])]


def having(*operators: str, plans: tuple[str, ...] = ()) -> Expected:
    return Expected(operators=dict.fromkeys(operators, SOME), plans=plans)


def listed_jobs(folder: Path) -> list[Job]:
    training = folder / "training.py"
    convnet = having(
        "aten::cudnn_convolution",
        "ConvolutionBackward0",
        plans=("conv_fwd", "conv_bwd_data", "conv_bwd_filter"),
    )
    return [
        Job(training, "convnet", convnet, compare_with_profiler=True),
        Job(training, "transformer", having("aten::linear"), compare_with_profiler=True),
        Job(training, "graph", Expected(replays=10), compare_with_profiler=True),
        # Autotuning launches as often as it sees fit, so two runs need not agree.
        Job(training, "compiled", Expected({"triton_": SOME})),
        Job(HERE / "jobs/attention.py", None, having(plans=("attention_fwd", "attention_bwd"))),
    ]


def other_jobs(folder: Path, listed: list[Job]) -> list[Job]:
    """Every other script there runs with no arguments, and must be linked in full."""
    left_out = {job.script.name for job in listed} | NEED_ARGUMENTS
    scripts = [script for script in sorted(folder.glob("*.py")) if script.name not in left_out]
    return [Job(script, None, loosely(script)) for script in scripts]


def loosely(script: Path) -> Expected:
    may_profile = re.search(r"\bprofile\(", script.read_text())
    return Expected(all_have_operators=False, unconfirmed=SOME if may_profile else 0)


def need_triton() -> None:
    if not find_spec("triton"):
        raise Skipped("Triton is not installed")
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        raise Skipped("Triton needs a C compiler, and there is none on PATH")


def run_job(job: Job, kit: Kit, machine: Machine, session: Session) -> Iterator[Row]:
    machine.need_torch()
    if "compiled" in job.name:
        need_triton()
    record(kit, session, sys.executable, *job.words)
    report = read_report(kit, session)
    if not job.compare_with_profiler:
        yield judge(report, job.expected)
        return
    theirs = int(last_line(session.run(sys.executable, HERE / "jobs/profiled.py", *job.words)))
    ours = report["gpu_ops"]["total"]
    problems = [] if ours == theirs else [f"{ours} operations, but torch.profiler saw {theirs}"]
    yield judge(report, job.expected, *problems, remark="as many as torch.profiler saw")


def run_own_profiler(kit: Kit, machine: Machine, session: Session) -> Iterator[Row]:
    machine.need_torch()
    seen = last_line(record(kit, session, sys.executable, HERE / "jobs/own_profiler.py"))
    report = read_report(kit, session)
    problems = [] if seen == "20 40" else [f"torch.profiler saw {seen} operations, not 20 40"]
    if report["gpu_ops"]["time_ns"] > report["run"]["end_ns"] - report["run"]["start_ns"]:
        problems.append("the kernels took longer than the job, so the clock is wrong")
    expected = Expected(
        operators={"aten::sin": 10, "aten::exp": 30, "aten::tanh": 50}, unconfirmed=60
    )
    yield judge(report, expected, *problems, remark="torch.profiler saw its own 60")


def torch_checks(kit: Kit, machine: Machine) -> list[Check]:
    jobs = listed_jobs(kit.torch_jobs)
    jobs += other_jobs(kit.torch_jobs, jobs)
    return [
        Check("torch/own-profiler", SECONDS, partial(run_own_profiler, kit, machine)),
        *(Check(f"torch/{job.name}", SECONDS, partial(run_job, job, kit, machine)) for job in jobs),
    ]
