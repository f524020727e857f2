"""Write tables as Markdown, and into the pages of the docs."""

import platform
import re
from importlib.metadata import version
from itertools import compress
from pathlib import Path

import joblib
from llvmlite.binding import get_host_cpu_name

ROOT = Path(__file__).parents[1]
PAGES = *ROOT.glob("docs/*.md"), ROOT / "bench" / "README.md"
TARGETS = "Floor", "Goal", "Limit"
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


def publish(tables, paths=PAGES, *, is_timed=True):
    """Put each row in the table that has its header, in place of any row of the same name.

    Floors and goals are left out. If the rows are times, a page that names other machines only is
    emptied of their figures first.
    """
    pages = {path: path.read_text("utf-8") for path in paths}
    for path, text in pages.items():
        if is_timed and _line(MACHINE) in text and _line(machine()) not in text:
            pages[path] = re.sub(f"({_RULE}){_ROWS}", r"\1", text)
    for header, rows in {**({MACHINE: [machine()]} if is_timed else {}), **tables}.items():
        is_shown = [title not in TARGETS for title in header]
        shown, *rows = ([*compress(row, is_shown)] for row in (header, *rows))
        [path] = (path for path, text in pages.items() if _line(shown) in text)
        pages[path] = _with_rows(pages[path], shown, rows)
    for path, text in pages.items():
        path.write_text(text, "utf-8")


def _with_rows(text, header, rows):
    table = re.search(f"{re.escape(_line(header))}{_RULE}({_ROWS})", text)
    lines = [*table[1].splitlines(keepends=True), *map(_line, rows)]
    by_name = {line.split("|")[1]: line for line in lines}
    return text[: table.start(1)] + "".join(by_name.values()) + text[table.end(1) :]


def _line(cells):
    return f"| {' | '.join(cells)} |\n"
