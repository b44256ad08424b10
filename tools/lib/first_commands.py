"""Prints a compilation database with only one command for each file."""

import json
import sys
from pathlib import Path


def main() -> None:
    commands = json.loads(Path(sys.argv[1]).read_text())
    first = {command["file"]: command for command in reversed(commands)}
    json.dump(list(first.values()), sys.stdout)


if __name__ == "__main__":
    main()
