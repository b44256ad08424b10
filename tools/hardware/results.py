"""Prints the table and writes the results as the checks finish, since a run may be killed."""

import json
import platform
import sys
import tarfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from .check import Row, Status
from .kit import Kit
from .machine import MAJORS, Machine

NOT_HARDWARE = "This ran on the simulator. It is no hardware result."
MAX_ARCHIVE_BYTES = 12 << 20
MAX_CHECK_BYTES = 8 << 20
NAME_WIDTH = 48


@dataclass(frozen=True)
class Outcome:
    check: str
    seconds: float
    rows: list[Row]
    folder: Path | None

    @property
    def failed(self) -> bool:
        return any(row.status is Status.FAILED for row in self.rows)


class Results:
    def __init__(self, kit: Kit, machine: Machine, folder: Path) -> None:
        self.folder = folder
        self.start = time.monotonic()
        self.left_out: list[str] = []
        self.kit = kit
        self.machine = machine
        self.outcomes: list[Outcome] = []
        self.lines: list[str] = []

    def say(self, line: str = "") -> None:
        self.lines.append(line)
        print(line, flush=True)

    def introduce(self) -> None:
        machine = self.machine
        self.say(f"Device: {machine.device}, with a driver for CUDA {self.driver}")
        if machine.simulated:
            self.say(NOT_HARDWARE)
        for major in MAJORS:
            found = machine.libraries.get(major, {})
            folders = dict.fromkeys(str(path.parent) for path in found.values())
            self.say(f"CUDA {major}: {', '.join(folders) or 'not found'}")
        self.say(f"Python: {sys.executable}")
        self.say()

    @property
    def driver(self) -> str:
        return f"{self.machine.driver // 1000}.{self.machine.driver % 1000 // 10}"

    @property
    def failed(self) -> list[str]:
        return [outcome.check for outcome in self.outcomes if outcome.failed]

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(row.status for outcome in self.outcomes for row in outcome.rows)
        return {status.value.lower(): counts[status] for status in Status}

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        if any(row.fact for row in outcome.rows):
            self.say(f"{'':8} {outcome.check}")
        for row in outcome.rows:
            name = f"  {row.fact}" if row.fact else outcome.check
            self.say(f"{row.status.value:8} {name:{NAME_WIDTH}} {row.detail}")
        if outcome.failed and outcome.folder:
            self.archive()
        self.write()

    def archive(self) -> None:
        """Failed checks go in first."""
        self.left_out = left_out = []
        path = self.folder / "recordings.new"
        with path.open("wb") as file, tarfile.open(fileobj=file, mode="w:gz") as archive:
            for outcome in sorted(self.outcomes, key=lambda outcome: not outcome.failed):
                if not outcome.folder:
                    continue
                size = sum(part.lstat().st_size for part in outcome.folder.rglob("*"))
                if size > min(MAX_CHECK_BYTES, MAX_ARCHIVE_BYTES - file.tell()):
                    left_out.append(outcome.check)
                else:
                    archive.add(outcome.folder, outcome.check)
        path.replace(self.folder / "recordings.tar.gz")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.start

    def as_json(self) -> dict[str, object]:
        return {
            "device": self.machine.device,
            "hardware": not self.machine.simulated,
            "driver_cuda_version": self.driver,
            "libraries": self.machine.libraries,
            "python": platform.python_version(),
            "pack": self.kit.manifest or None,
            "seconds": round(self.seconds, 1),
            "counts": self.counts,
            "not_archived": self.left_out,
            "results": [
                {"check": outcome.check, "seconds": round(outcome.seconds, 1)}
                | {key: value for key, value in asdict(row).items() if value is not None}
                | {"status": row.status.value.lower()}
                for outcome in self.outcomes
                for row in outcome.rows
            ],
        }

    def write(self) -> None:
        draft = self.folder / "results.new"
        for name, text in (
            ("results.json", json.dumps(self.as_json(), indent=2, default=str)),
            ("results.txt", "\n".join(self.lines)),
        ):
            draft.write_text(text + "\n")
            draft.replace(self.folder / name)

    def finish(self) -> None:
        self.archive()
        self.say()
        tally = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        self.say(f"{tally}, in {self.seconds:.0f} s on {self.machine.device}")
        if self.failed:
            self.say(f"Failed: {' '.join(self.failed)}")
        if self.left_out:
            self.say(f"Too large to keep: {' '.join(self.left_out)}")
        if self.machine.simulated:
            self.say(NOT_HARDWARE)
        self.write()
        print(f"The results and recordings are in {self.folder}")
