"""Write tables as Markdown, and into the pages of the docs."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import joblib
from llvmlite.binding import get_host_cpu_name

DOCS = Path(__file__).parents[1] / "docs"
MACHINE = "Processor", "Cores", "Python", "scikit-learn", "NumPy", "Numba"
_ROWS = r"(?:\|.*\n)*"
_RULE = r"\| ---.*\n"


def machine():
    processor = f"{platform.machine()}, `{get_host_cpu_name()}`"
    versions = map(version, MACHINE[3:])
    return processor, str(joblib.cpu_count()), platform.python_version(), *versions


def markdown(header, rows):
    rule = "---", *["---:"] * (len(header) - 1)
    return "".join(map(_line, (header, rule, *rows)))


def publish(tables, folder=DOCS):
    """Put each row in the table that has its header, in place of any row of the same name.

    The page that names the machine is emptied of another machine's figures first.
    """
    pages = {path: path.read_text("utf-8") for path in folder.glob("*.md")}
    for path, text in pages.items():
        if _line(MACHINE) in text and _line(machine()) not in text:
            pages[path] = re.sub(f"({_RULE}){_ROWS}", r"\1", text)
    for header, rows in {MACHINE: [machine()], **tables}.items():
        [path] = (path for path, text in pages.items() if _line(header) in text)
        pages[path] = _with_rows(pages[path], header, rows)
    for path, text in pages.items():
        path.write_text(text, "utf-8")


def _with_rows(text, header, rows):
    table = re.search(f"{re.escape(_line(header))}{_RULE}({_ROWS})", text)
    lines = [*table[1].splitlines(keepends=True), *map(_line, rows)]
    by_name = {line.split("|")[1]: line for line in lines}
    return text[: table.start(1)] + "".join(by_name.values()) + text[table.end(1) :]


def _line(cells):
    return f"| {' | '.join(cells)} |\n"
