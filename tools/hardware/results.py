"""Prints the table as the checks finish, and leaves it, results.json and the recordings behind."""

import json
import platform
import sys
import tarfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from .check import Row, Status
from .kit import Kit
from .machine import MAJORS, Machine

NOT_HARDWARE = "This ran on the simulator. It is no hardware result."
MAX_ARCHIVE_BYTES = 12 << 20
MAX_CHECK_BYTES = 4 << 20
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
    def __init__(self, kit: Kit, machine: Machine) -> None:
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

    def archive(self, path: Path) -> list[str]:
        """Failed checks go in first. Returns the checks that were too large."""
        left_out = []
        with path.open("wb") as file, tarfile.open(fileobj=file, mode="w:gz") as archive:
            for outcome in sorted(self.outcomes, key=lambda outcome: not outcome.failed):
                if not outcome.folder:
                    continue
                size = sum(part.lstat().st_size for part in outcome.folder.rglob("*"))
                if size > min(MAX_CHECK_BYTES, MAX_ARCHIVE_BYTES - file.tell()):
                    left_out.append(outcome.check)
                else:
                    archive.add(outcome.folder, outcome.check)
        return left_out

    def as_json(self, seconds: float, left_out: list[str]) -> dict[str, object]:
        return {
            "device": self.machine.device,
            "hardware": not self.machine.simulated,
            "driver_cuda_version": self.driver,
            "libraries": self.machine.libraries,
            "python": platform.python_version(),
            "pack": self.kit.manifest or None,
            "seconds": round(seconds, 1),
            "counts": self.counts,
            "not_archived": left_out,
            "results": [
                {"check": outcome.check, "seconds": round(outcome.seconds, 1)}
                | {key: value for key, value in asdict(row).items() if value is not None}
                | {"status": row.status.value.lower()}
                for outcome in self.outcomes
                for row in outcome.rows
            ],
        }

    def finish(self, folder: Path, seconds: float) -> None:
        left_out = self.archive(folder / "recordings.tar.gz")
        text = json.dumps(self.as_json(seconds, left_out), indent=2, default=str)
        (folder / "results.json").write_text(text + "\n")
        self.say()
        tally = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        self.say(f"{tally}, in {seconds:.0f} s on {self.machine.device}")
        if self.failed:
            self.say(f"Failed: {' '.join(self.failed)}")
        if left_out:
            self.say(f"Too large to keep: {' '.join(left_out)}")
        if self.machine.simulated:
            self.say(NOT_HARDWARE)
        (folder / "results.txt").write_text("\n".join(self.lines) + "\n")
        print(f"The results and recordings are in {folder}")
