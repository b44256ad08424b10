"""Gathers the built stand-ins into folders, under their sonames.

Usage: folders.py STAMP [LIBRARY PLACE]...    where PLACE is relative to the folder of STAMP
"""

import re
import sys
from pathlib import Path


def place(library: Path, target: Path) -> None:
    # A hard link, so that /proc/self/maps and realpath show the real library's name.
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)
    target.hardlink_to(library)
    linker_name = target.with_suffix("")
    linker_name.unlink(missing_ok=True)
    linker_name.symlink_to(target.name)


def main() -> None:
    stamp, *pairs = map(Path, sys.argv[1:])
    for library, target in zip(pairs[::2], pairs[1::2], strict=True):
        place(library, stamp.parent / target)
    # An unloadable file ends the loader's search before it finds an installed CUPTI.
    folders = list(stamp.parent.glob("cuda*-no-cupti"))
    for folder in folders:
        for major in (re.findall(r"\d+", other.name)[0] for other in folders):
            (folder / f"libcupti.so.{major}").touch()
    stamp.touch()


if __name__ == "__main__":
    main()
