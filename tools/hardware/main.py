"""The command line of tools/gpu-check, and the loop over the checks."""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from .check import Check, Failed, Row, Session, Skipped, Status
from .kit import Kit, Unusable, find_kit
from .machine import survey
from .pack import pack
from .parts import PART_NAMES, Part, all_parts
from .results import Outcome, Results

SURVEY_SECONDS = 30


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
    add("--part", action="append", choices=PART_NAMES, help="run only this part")
    add("--list", action="store_true", help="name the checks and run none")
    add("-o", "--output", metavar="DIR", help="default: $OUT, or else cutrail-gpu-check")
    add("--limit", type=positive, metavar="SECONDS", help="for the whole run")
    add("--check-limit", type=positive, metavar="SECONDS", help="for each check, not its own")
    add("--pack", nargs="?", const="", metavar="DIR", help="default: build/gpu-check")
    return parser.parse_args()


def select(parts: list[Part], options: argparse.Namespace) -> list[Part]:
    parts = [part for part in parts if part.name in (options.part or PART_NAMES)]
    for pattern in options.patterns + options.skip:
        if not any(fnmatch(check.name, pattern) for part in parts for check in part.checks):
            raise Unusable(f"no check matches '{pattern}'; --list names them")

    def is_wanted(check: Check) -> bool:
        matches = partial(fnmatch, check.name)
        return any(map(matches, options.patterns or ["*"])) and not any(map(matches, options.skip))

    chosen = (replace(part, checks=list(filter(is_wanted, part.checks))) for part in parts)
    return [part for part in chosen if part.checks]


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
    run_ends = time.monotonic() + (options.limit or math.inf)
    machine = survey(Session(scratch / "survey", SURVEY_SECONDS))
    parts = select(all_parts(kit, machine), options)
    checks = [check for part in parts for check in part.checks]
    if options.list:
        print(*(check.name for check in checks), sep="\n")
        return 0
    output = Path(options.output or os.environ.get("OUT") or "cutrail-gpu-check")
    output.mkdir(parents=True, exist_ok=True)
    if not os.access(output, os.W_OK):
        raise Unusable(f"cannot write to {output}")

    results = Results(kit, machine, output)
    results.introduce()
    try:
        for part in parts:
            results.say(f"Part {part.name}: {part.question}")
            ends = min(run_ends, time.monotonic() + part.seconds)
            for check in part.checks:
                seconds = min(options.check_limit or check.seconds, ends - time.monotonic())
                results.add(run_check(check, scratch, seconds))
            results.archive()
    except KeyboardInterrupt:
        for check in checks[len(results.outcomes) :]:
            results.add(Outcome(check.name, 0, [Row(Status.FAILED, "not run: interrupted")], None))
    results.finish()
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
