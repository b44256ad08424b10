"""Runs the ranks of an NCCL job, and holds their collectives to the simulator's ledger."""

import contextlib
import json
import signal
import subprocess
import time
from collections import Counter, defaultdict

from . import Recording, cutrail, environment, recorded, scenario


@contextlib.contextmanager
def running(folder, case, size, ranks=None, major=13, program="ranks", **variables):
    """Starts ranks of a scenario's case. Those that are left at the end get SIGKILL."""
    shared = {"WORLD_SIZE": size, "SIMGPU_DEVICES": size, "MEETING_FILE": folder / "meeting"}
    processes = [
        subprocess.Popen(
            recorded(folder, scenario(program, major), case),
            cwd=folder,
            env=environment(**{**shared, **variables}, RANK=rank, SIMGPU_CUDA=major),
            stdout=subprocess.PIPE,
        )
        for rank in ranks or range(size)
    ]
    try:
        yield processes
    finally:
        # All stop before any dies, so that none outlives the others by much.
        for sent in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                process.send_signal(sent)
        for process in processes:
            process.communicate()


def completed(folder, case, size, **options):
    with running(folder, case, size, **options) as processes:
        assert [process.wait(120) for process in processes] == [0] * len(processes)
    return Recording(folder)


def await_arrival(processes):
    for process in processes:
        assert process.stdout.readline() == b"arrived\n"


def await_finding(folder, wanted, count=1):
    """Reports on a job while it hangs, until the report has the finding."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        time.sleep(0.4)
        done = cutrail("report", folder / "trace", "--json", status=None)
        findings = json.loads(done.stdout)["findings"] if done.returncode == 0 else []
        if len(found := [finding for finding in findings if wanted(finding)]) >= count:
            return found[0]
    raise AssertionError(f"the finding never came:\n{done.stdout}{done.stderr}")


def is_mismatch(finding):
    return finding["id"] == "collective-mismatch"


def hung(folder, case, size, wanted=is_mismatch, **options):
    """Runs a case until its hang shows in a report, and kills it."""
    with running(folder, case, size, **options):
        await_finding(folder, wanted)
    return Recording(folder)


def complaints(recording):
    return [found for found in recording.findings() if found["severity"] != "note"]


def assert_matched_and_linked(recording):
    """Every rank entered every collective, and each communicator has the ledger's kernels."""
    report = recording.report
    assert report["gpu_ops"]["linked"] == report["gpu_ops"]["total"] == len(recording.ledger)
    assert not recording.findings("collectives-missing", "ranks-missing")
    for communicator in report["communicators"]:
        assert len(communicator["members"]) == communicator["size"]
        assert communicator["matched_collectives"] == communicator["collectives"]
        assert communicator["matched_transfers"] == communicator["transfers"]

    durations, operations = defaultdict(list), Counter()
    for entry in recording.ledger:
        function, *words = (entry["origin"] or "none").split()
        if function.startswith("nccl") and words:
            details = dict(word.split("=") for word in words)
            durations[details["comm"]].append(entry["duration_ns"])
            operations[function[len("nccl") :].lower()] += int(details["ops"])
    assert durations
    assert sorted((len(times), sum(times)) for times in durations.values()) == sorted(
        (c["gpu_ops"], c["time_ns"])
        for c in report["communicators"]
        if c["size"] > 1 and c["gpu_ops"]
    )
    reported = Counter()
    for row in report["collectives"]:
        reported[row["function"].replace("_", "")] += row["operations"] * (row["ranks"] > 1)
    assert +reported == operations
