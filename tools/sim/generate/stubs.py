"""Writes a stand-in's version script, and a weak definition that fails loudly for each of its
functions. The linker prefers a hand-written definition wherever there is one."""

import argparse
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

from headers import include_lines, preprocess, prototypes


def exported_functions(library: Path) -> set[str]:
    """Headers hide some functions from C, such as per-thread forms and unversioned names."""
    if not library.exists():
        return set()
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    symbols = (line.split() for line in listing.splitlines())
    return {name.split("@")[0] for _, kind, name in symbols if kind in "TW"}


def stub(name: str) -> str:
    return f'__attribute__((weak)) void {name}(void) {{ sim_unreviewed("{name}"); }}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--map", type=Path, required=True)
    parser.add_argument("--version", default="")
    parser.add_argument("--real", type=Path, required=True)
    parser.add_argument("--headers", nargs="*", default=[])
    parser.add_argument("--exports", nargs="+", required=True)
    parser.add_argument("--compiler", nargs=argparse.REMAINDER, required=True)
    options = parser.parse_args()

    declared = prototypes(preprocess(options.compiler, include_lines(options.headers)))
    names = [
        name
        for name in sorted(declared.keys() | exported_functions(options.real))
        if any(fnmatchcase(name, pattern) for pattern in options.exports)
    ]
    options.source.write_text('#include "sim_fail.h"\n' + "".join(map(stub, names)))
    patterns = "".join(f"{pattern}; " for pattern in options.exports)
    options.map.write_text(f"{options.version} {{ global: {patterns}local: *; }};\n")


if __name__ == "__main__":
    main()
