"""Recorded programs whose kernels run long, never end, fault, or wear CUPTI out."""

import signal
from collections.abc import Iterator
from functools import partial

from .check import Check, Failed, Row, Session, Status, last_line
from .kit import Kit
from .machine import Machine
from .recording import Expected, Report, judge, read_report, record

SECONDS = 45
WEAR_SECONDS = 100
# Longer than anything that the recorder might take for a hang.
BUSY_SECONDS = 15
# The recorder's pool and its reserve, in buffers of 3.2 MB, which the driver rounds up.
POOL_BUFFERS, POOL_BYTES = 20, 20 * (4 << 20)
NODES_PER_REPLAY = 100


def spinning(seconds: float) -> dict[str, object]:
    """The simulator runs no PTX, so it is told what beta does."""
    nanoseconds = int(seconds * 1e9)
    return {"BETA_SECONDS": seconds, "SIMGPU_SLOW_KERNEL": "beta", "SIMGPU_SLOW_NS": nanoseconds}


def run_queue(
    count: int, kit: Kit, machine: Machine, major: int, session: Session
) -> Iterator[Row]:
    beta = spinning((1 if machine.simulated else BUSY_SECONDS) / count)
    command = kit.scenarios / f"long_work-cu{major}", "queue"
    record(kit, session, *command, LD_LIBRARY_PATH=machine.library_path(major), COUNT=count, **beta)
    yield judge(read_report(kit, session), Expected({"beta": count, "alpha": 1000 + count}))


def unfinished(report: Report) -> tuple[list[str], bool]:
    streams = [stream for moment in report["last_moments"] for stream in moment["streams"]]
    names = [launch["name"].split()[0] for s in streams for launch in s["oldest_unfinished"]]
    return names, any(stream["proven"] for stream in streams)


def run_hang(kit: Kit, machine: Machine, major: int, session: Session) -> Iterator[Row]:
    """The job is killed while beta spins. Where CUPTI hides its progress, beta is one suspect."""
    command = kit.scenarios / f"hangs-cu{major}", "stream-wait"
    session.run(
        *command,
        status=-signal.SIGKILL,
        kill_after=2 if machine.simulated else 8,
        LD_PRELOAD=kit.recorder,
        CUTRAIL_DIR=session.folder / "trace",
        LD_LIBRARY_PATH=machine.library_path(major),
        **spinning(BUSY_SECONDS),
    )
    names, proven = unfinished(read_report(kit, session))
    if "beta" not in names[: 1 if proven else None]:
        raise Failed(f"beta hung, but the report blames {names}")
    if proven:
        yield Row(Status.PASSED, "the report names the hung kernel")
    else:
        yield Row(Status.DIFFERS, f"the report can only list the suspects: {', '.join(names)}")


def run_fault(
    case: str, status: int, kit: Kit, machine: Machine, major: int, session: Session
) -> Iterator[Row]:
    session.run(
        kit.scenarios / f"refusals-cu{major}",
        case,
        status=status,
        LD_PRELOAD=kit.recorder,
        CUTRAIL_DIR=session.folder / "trace",
        LD_LIBRARY_PATH=machine.library_path(major),
        BETA_FAULTS=1,
        SIMGPU_FAULT_KERNEL="beta",
    )
    first = next(iter(read_report(kit, session)["findings"]), None)
    if not first or first["id"] != "cuda-error" or "(700)" not in first["message"]:
        raise Failed(f"the first finding is {first and first['message']}")
    if not any(line["text"].startswith("in flight") for line in first["evidence"]):
        raise Failed("the error is found, but the job's one launch is not its suspect")
    yield Row(Status.PASSED, "found the illegal address, and the launch")


def run_wear(kit: Kit, machine: Machine, major: int, session: Session) -> Iterator[Row]:
    """Twice as many nodes as the recorder's pool holds: times go on, by node or by replay."""
    records = machine.records_per_device_buffer
    replays = max(2 * POOL_BUFFERS * records // NODES_PER_REPLAY, 1500)
    printed = record(
        kit,
        session,
        kit.scenarios / f"long_work-cu{major}",
        "replays",
        LD_LIBRARY_PATH=machine.library_path(major),
        COUNT=replays,
        SIMGPU_DEVICE_BUFFER_RECORDS=records,
    )
    taken, report = int(last_line(printed)), read_report(kit, session)
    times = {row["name"]: row["time_ns"] for row in report["kernels"]}
    if taken > POOL_BYTES:
        raise Failed(f"recording took {taken >> 20} MiB of device memory")
    if not times.get("gamma"):
        raise Failed("the last kernel has no time")
    untimed = report["gpu_ops"]["untimed"]
    if untimed and not any(found["id"] == "recorder-note" for found in report["findings"]):
        raise Failed(f"{untimed} operations have no time, and the recorder did not step down")
    how = f"stepped down after {untimed} untimed" if untimed else "every node timed"
    yield Row(Status.PASSED, f"{replays} replays in {taken >> 20} MiB of device memory, {how}")


def trouble_checks(kit: Kit, machine: Machine, major: int) -> list[Check]:
    runners = {
        "long-kernel": partial(run_queue, 1),
        "deep-queue": partial(run_queue, 300),
        "hang": partial(run_hang),
        "fault": partial(run_fault, "last-error", -signal.SIGABRT),
        "unreported-fault": partial(run_fault, "driver-query", 0),
    }
    return [
        Check(f"scenario/cu{major}/{name}", SECONDS, partial(runner, kit, machine, major))
        for name, runner in runners.items()
    ]


def wear_check(kit: Kit, machine: Machine, major: int) -> Check:
    name = f"scenario/cu{major}/endurance"
    return Check(name, WEAR_SECONDS, partial(run_wear, kit, machine, major))
