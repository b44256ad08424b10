"""Writes a `struct sim_name` table of the identifiers in a header that begin with PREFIX.

Each row has the enumerator's value, or for cudaTypedefs.h the CUDA version in the type's name.

Usage: names.py OUTPUT HEADER [TABLE=PREFIX]... -- COMPILER...
"""

import re
import sys
from pathlib import Path

from headers import include_lines, preprocess


def rows(text: str, prefix: str) -> list[str]:
    if prefix == "PFN_":
        versions = sorted(set(re.findall(r"\bPFN_(\w+)_v(\d+)\b", text)))
        return [f'{{{version}, "{name}"}}' for name, version in versions]
    return [f'{{{name}, "{name}"}}' for name in re.findall(rf"\b((?:{prefix})\w*) *=", text)]


def main() -> None:
    divider = sys.argv.index("--")
    output, header, *tables = sys.argv[1:divider]
    includes = include_lines([header, "sim_names.h"])
    text = preprocess(sys.argv[divider + 1 :], includes)
    parts = [includes]
    for table, prefix in (table.split("=") for table in tables):
        body = "".join(f"    {row},\n" for row in rows(text, prefix))
        parts.append(f"const struct sim_name {table}[] = {{\n{body}    {{0, 0}},\n}};\n")
    Path(output).write_text("".join(parts))


if __name__ == "__main__":
    main()
