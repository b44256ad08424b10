"""Reads function prototypes out of NVIDIA's headers, through the C preprocessor."""

import re
import subprocess
from dataclasses import dataclass

ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
PROTOTYPE = re.compile(r"(?:extern )?([\w *]+?[ *])(\w+) ?\((.*)\)")


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: str

    @property
    def arguments(self) -> list[str]:
        """The names of the parameters."""
        if self.parameters == "void":
            return []
        declarations = re.sub(r"\[\w*\]", "", self.parameters).split(",")
        return [re.findall(r"\w+", declaration)[-1] for declaration in declarations]


def include_lines(headers: list[str]) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)


def preprocess(compiler: list[str], source: str) -> str:
    command = [*compiler, "-E", "-P", "-x", "c", "-"]
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def prototypes(preprocessed: str) -> dict[str, Function]:
    """The functions that the text declares without defining them."""
    text = ATTRIBUTE.sub("", re.sub(r"(?m)^#.*", "", preprocessed))
    replaced = 1
    while replaced:
        text, replaced = re.subn(r"\{[^{}]*\}", "@;", text)
    functions = {}
    for statement in text.split(";"):
        match = PROTOTYPE.fullmatch(" ".join(statement.split()))
        if match and not {"typedef", "static"} & set(match[1].split()):
            functions[match[2]] = Function(match[2], match[1].strip(), match[3].strip() or "void")
    return functions
