"""Finds a line of a test's job by the comment at its end, so that no test holds a line number."""

from pathlib import Path


def marked(file, mark):
    """The file's name and the number of its one line that ends in this comment."""
    endings = (f"/* {mark} */", f"# {mark}")
    lines = Path(file).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(endings))
    return Path(file).name, number


def place(source):
    """A report's source, in the same form."""
    return Path(source["file"]).name, source["line"]


def evidence(finding, words):
    """The lines of a finding's evidence that hold these words."""
    return [line for line in finding["evidence"] if words in line["text"]]
