"""The command line of tools/gpu-check, and the loop over the checks."""

import argparse
import os
import signal
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from .check import Check, Failed, Row, Session, Skipped, Status
from .kit import Kit, Unusable, find_kit
from .machine import MAJORS, Machine, survey
from .pack import pack
from .probing import plan_check, probe_checks
from .results import Outcome, Results
from .scenarios import scenario_checks
from .slowdown import slowdown_checks
from .torch_jobs import torch_checks

SURVEY_SECONDS = 30
# With the last kill and the archive, this stays under eight minutes.
TOTAL_SECONDS = 450


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpu-check",
        description="Checks the recorder, and what it assumes of CUDA, on this machine's GPU.",
        epilog="Exit status: 0 nothing failed, 1 something failed, 2 nothing could be checked.",
    )
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="run only these checks, such as 'torch/*'")
    add("--skip", action="append", default=[], metavar="PATTERN", help="leave these checks out")
    add("--list", action="store_true", help="name the checks and run none")
    add("-o", "--output", metavar="DIR", help="default: $OUT, or else cutrail-gpu-check")
    add("--limit", type=positive, default=TOTAL_SECONDS, metavar="SECONDS", help="for the run")
    add("--check-limit", type=positive, metavar="SECONDS", help="for each check, not its own")
    add("--pack", nargs="?", const="", metavar="DIR", help="default: build/gpu-check")
    return parser.parse_args()


def all_checks(kit: Kit, machine: Machine) -> list[Check]:
    """The older CUDA comes last, since it is the least missed if time runs out."""
    newer, older = (
        probe_checks(kit, machine, major) + scenario_checks(kit, machine, major)
        for major in sorted(MAJORS, reverse=True)
    )
    pytorch = slowdown_checks(kit, machine) + torch_checks(kit, machine)
    return [*newer, plan_check(kit, machine), *pytorch, *older]


def select(checks: list[Check], wanted: list[str], unwanted: list[str]) -> list[Check]:
    for pattern in wanted + unwanted:
        if not any(fnmatch(check.name, pattern) for check in checks):
            raise Unusable(f"no check matches '{pattern}'; --list names them")
    return [
        check
        for check in checks
        if any(fnmatch(check.name, pattern) for pattern in wanted or ["*"])
        and not any(fnmatch(check.name, pattern) for pattern in unwanted)
    ]


def run_check(check: Check, scratch: Path, seconds: float) -> Outcome:
    if seconds <= 0:
        return Outcome(check.name, 0, [Row(Status.FAILED, "not run: time was up")], None)
    start = time.monotonic()
    session = Session(scratch / check.name, seconds)
    rows: list[Row] = []
    try:
        rows.extend(check.run(session))
    except Skipped as reason:
        rows.append(Row(Status.SKIPPED, str(reason)))
    except Failed as reason:
        rows.append(Row(Status.FAILED, str(reason)))
    except Exception as error:  # a report of the wrong shape must not stop the other checks
        rows.append(Row(Status.FAILED, f"{type(error).__name__}: {error}"))
    folder = session.folder if session.runs else None
    return Outcome(check.name, time.monotonic() - start, rows, folder)


def check_machine(kit: Kit, options: argparse.Namespace, scratch: Path) -> int:
    start = time.monotonic()
    machine = survey(Session(scratch / "survey", SURVEY_SECONDS))
    checks = select(all_checks(kit, machine), options.patterns, options.skip)
    if options.list:
        print(*(check.name for check in checks), sep="\n")
        return 0
    output = Path(options.output or os.environ.get("OUT") or "cutrail-gpu-check")
    output.mkdir(parents=True, exist_ok=True)
    if not os.access(output, os.W_OK):
        raise Unusable(f"cannot write to {output}")

    results = Results(kit, machine)
    results.introduce()
    try:
        for check in checks:
            left = start + options.limit - time.monotonic()
            results.add(run_check(check, scratch, min(options.check_limit or check.seconds, left)))
    except KeyboardInterrupt:
        for check in checks[len(results.outcomes) :]:
            results.add(Outcome(check.name, 0, [Row(Status.FAILED, "not run: interrupted")], None))
    results.finish(output, time.monotonic() - start)
    if results.failed:
        return 1
    if sum(results.counts.values()) == results.counts["skipped"]:
        raise Unusable("every check was skipped")
    return 0


def main() -> int:
    options = parse_arguments()
    # Whoever ends the run early still gets the results so far, and no job is left on the GPU.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        kit = find_kit()
        if options.pack is not None:
            folder = Path(options.pack or kit.build / "gpu-check").absolute()
            size = pack(kit, folder)
            print(f"Packed {size / 2**20:.1f} MiB into {folder}. Copy it, and run its gpu-check.")
            return 0
        with tempfile.TemporaryDirectory(
            prefix="gpu-check-", ignore_cleanup_errors=True
        ) as scratch:
            return check_machine(kit, options, Path(scratch))
    except (Unusable, OSError) as reason:
        print(f"gpu-check: {reason}", file=sys.stderr)
        return 2
