"""Prints a compilation database for clang-tidy: one command a file, without GCC's own flags."""

import json
import re
import sys
from pathlib import Path


def main() -> None:
    commands = json.loads(Path(sys.argv[1]).read_text())
    first = {command["file"]: command for command in reversed(commands)}
    for command in first.values():
        command["command"] = re.sub(r" -(f(no-)?ipa|mstringop)-\S+", "", command["command"])
    json.dump(list(first.values()), sys.stdout)


if __name__ == "__main__":
    main()
