"""Runs the probes, which are bare CUPTI and cuDNN clients: the recorder is not loaded."""

import sys
from collections.abc import Iterator
from functools import partial

from .check import Check, Failed, Row, Session, Status
from .facts import COMPILED_PLANS, PROBES, Fact
from .kit import HERE, Kit
from .machine import Machine

SECONDS = 30
REPEAT_SECONDS = 10
TORCH_SECONDS = 120


def observe(
    session: Session, facts: list[Fact], *command: object, **variables: object
) -> Iterator[Row]:
    """What a probe saw before it crashed or hung still counts."""
    failure = None
    try:
        session.run(*command, status=0, **variables)
    except Failed as error:
        failure = str(error)
    observed = dict(line.partition("=")[::2] for line in session.last_output().splitlines())
    yield from (fact.judge(observed[fact.name]) for fact in facts if fact.name in observed)
    missing = [fact.name for fact in facts if fact.name not in observed]
    if failure or missing:
        place = f" before {missing[0]}" if missing else ""
        yield Row(
            Status.FAILED, f"the probe stopped{place}: {failure or 'it printed nothing more'}"
        )


def run_probe(name: str, kit: Kit, machine: Machine, major: int, session: Session) -> Iterator[Row]:
    path = machine.library_path(major, *(["cublas"] if name == "cublas" else []))
    tool = {"CUDA_INJECTION64_PATH": kit.probes / "injected.so"} if name == "injection" else {}
    # The simulator has no device buffers to wear out, however long it replays.
    seconds = 0.01 if machine.simulated and name.startswith("endurance") else REPEAT_SECONDS
    command = kit.probes / f"probe-cu{major}", name, seconds
    yield from observe(session, PROBES[name], *command, LD_LIBRARY_PATH=path, **tool)


def time_compiled_plans(kit: Kit, machine: Machine, session: Session) -> Iterator[Row]:
    machine.need_torch()
    job = sys.executable, HERE / "jobs/attention.py"
    yield from observe(session, COMPILED_PLANS, *job, LD_PRELOAD=kit.probes / "plan_timer.so")


def probe_checks(kit: Kit, machine: Machine, major: int) -> list[Check]:
    return [
        Check(f"probe/cu{major}/{name}", SECONDS, partial(run_probe, name, kit, machine, major))
        for name in PROBES
        if major >= 13 or name != "chevrons"
    ]


def plan_check(kit: Kit, machine: Machine) -> Check:
    return Check("torch/plan-cost", TORCH_SECONDS, partial(time_compiled_plans, kit, machine))
