"""Runs the probes, which are bare CUPTI and cuDNN clients: the recorder is not loaded."""

import sys
from collections.abc import Iterator
from functools import partial

from .check import Check, Failed, Row, Session, Status
from .facts import COMPILED_PLANS, ENDURANCE_PROBES, PROBES, Fact
from .kit import HERE, Kit
from .machine import Machine

SECONDS = 30
ENDURANCE_SECONDS = 50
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
    stopped_at = next((fact for fact in facts if fact.name not in observed), None)
    if failure and stopped_at and stopped_at.if_stopped:
        observed[stopped_at.name], failure = stopped_at.if_stopped, None
    yield from (fact.judge(observed[fact.name]) for fact in facts if fact.name in observed)
    missing = [fact.name for fact in facts if fact.name not in observed]
    if failure or missing:
        place = f" before {missing[0]}" if missing else ""
        yield Row(
            Status.FAILED, f"the probe stopped{place}: {failure or 'it printed nothing more'}"
        )


def run_probe(name: str, kit: Kit, machine: Machine, major: int, session: Session) -> Iterator[Row]:
    path = machine.library_path(major, *(["cublas"] if name == "cublas" else []))
    seconds = 1 if machine.simulated else 4
    # The simulator runs no PTX, so it is told what these kernels do.
    variables: dict[str, object] = {
        "SIMGPU_FAULT_KERNEL": "null_write",
        "SIMGPU_SLOW_KERNEL": "spin",
        "SIMGPU_SLOW_NS": seconds * 10**9,
        "SIMGPU_DEVICE_BUFFER_RECORDS": machine.records_per_device_buffer,
    }
    if name == "injection":
        variables["CUDA_INJECTION64_PATH"] = kit.probes / "injected.so"
    command = kit.probes / f"probe-cu{major}", name, seconds, machine.records_per_device_buffer
    facts = (PROBES | ENDURANCE_PROBES)[name]
    yield from observe(session, facts, *command, LD_LIBRARY_PATH=path, **variables)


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


def endurance_checks(kit: Kit, machine: Machine, major: int) -> list[Check]:
    return [
        Check(
            f"probe/cu{major}/{name}",
            ENDURANCE_SECONDS,
            partial(run_probe, name, kit, machine, major),
        )
        for name in ENDURANCE_PROBES
    ]


def plan_check(kit: Kit, machine: Machine) -> Check:
    return Check("torch/plan-cost", TORCH_SECONDS, partial(time_compiled_plans, kit, machine))
