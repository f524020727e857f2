"""Show a result as text, Markdown or HTML.

A result describes itself once, as a sequence of blocks: titles, paragraphs, bullet lists and
tables. Blocks hold plain text, which is escaped for each output format.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from operator import call
from typing import Any

import numpy as np

from fastcv.rendering import plain

_MOST_ROWS, _MANY_DAYS = 20, 10
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@^]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


class Shown:
    """A base class that renders a result's `_blocks` as text, Markdown and HTML."""

    def _blocks(self) -> Iterable["Block"]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(_text, self._blocks())).strip("\n").replace("\n\n\n", "\n\n")

    def to_markdown(self) -> str:
        """The result as Markdown."""
        return "\n\n".join(map(_markdown, self._blocks())) + "\n"

    def to_html(self) -> str:
        """The result as an HTML fragment, which is also what a notebook shows."""
        body = "\n".join(map(as_html, self._blocks()))
        return f'<div class="fastcv tex2jax_ignore mathjax_ignore">\n{body}\n</div>'

    def _repr_html_(self) -> str:
        return self.to_html()


class Table(Shown, dict[str, Any]):
    """A dict of columns, which `pandas.DataFrame` and `polars.DataFrame` accept as it is."""

    def _blocks(self) -> Iterable["Block"]:
        return [self]

    def take(self, rows: Sequence[int]) -> "Table":
        return Table({name: [column[row] for row in rows] for name, column in self.items()})

    def _rows(self, most: int = _MOST_ROWS) -> Iterator[list[str]]:
        """Yield the header and then the rows. A long table shows only its first and last rows."""
        count, half = len(next(iter(self.values()), ())), most // 2
        yield [plain(name) for name in self]
        for row in range(count) if count <= most else [*range(half), None, *range(-half, 0)]:
            yield ["..." if row is None else _cell(name, col[row]) for name, col in self.items()]

    def _are_numeric(self) -> list[bool]:
        return [not len(col) or np.asarray(col[0]).dtype.kind in "iuf" for col in self.values()]


class Title(str):
    """A heading. A plain string is a paragraph."""


class Bullets(list[str]):
    """The items of a bullet list."""


Block = str | Title | Bullets | Table


def number(value: float) -> str:
    """Format a score: four decimals in the usual range, else four or more significant digits."""
    if np.isnan(value):
        return "undefined"
    size = abs(value)
    if size == 0 or 1e-4 <= size < 10:
        return f"{value:.4f}"
    return f"{value:,.7g}" if size >= 1e4 else f"{value:,.4g}"


def moment(value: Any) -> str:
    """Format a time, down to the smallest unit that it needs."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto")).replace("T", " ")
    return f"{value:.12g}" if isinstance(value, float) else plain(value)


def brief_moments(values: Any) -> list[str]:
    """Format some times for an axis: as dates alone, if they span many days."""
    if values.dtype.kind == "M" and np.ptp(values) > np.timedelta64(_MANY_DAYS, "D"):
        values = values.astype("M8[D]")
    return list(map(moment, values))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun[-1] == 's' else 's'}"


def _cell(column: str, value: Any) -> str:
    if not isinstance(value, float | np.floating) or column.endswith(("_from", "_to")):
        return moment(value) if isinstance(value, np.datetime64 | float) else plain(value)
    if column.startswith(("param_", "group")):
        return f"{value:.12g}" if column == "group" else f"{value:.4g}"
    return "n/a" if np.isnan(value) else number(float(value))


def _text(block: Block) -> str:
    if isinstance(block, Table):
        rows = list(block._rows())
        pads = [str.rjust if n else str.ljust for n in block._are_numeric()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        cells = (map(call, pads, row, widths) for row in rows)
        return "\n" + "".join(f"  {'  '.join(row)}".rstrip() + "\n" for row in cells)
    if isinstance(block, Bullets):
        return "\n".join(f"- {plain(item)}" for item in block)
    return f"\n{plain(block)}" if isinstance(block, Title) else plain(block)


def _markdown(block: Block) -> str:
    def escaped(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", plain(text))

    if isinstance(block, Table):
        header, *rows = (list(map(escaped, row)) for row in block._rows())
        rule = ["---:" if is_numeric else "---" for is_numeric in block._are_numeric()]
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    if isinstance(block, Bullets):
        return "\n".join(f"- {escaped(item)}" for item in block)
    return "### " * isinstance(block, Title) + escaped(block)


def as_html(block: Block, most_rows: int = _MOST_ROWS) -> str:
    def tag(name: str, text: str, style: str = "") -> str:
        return f"<{name}{style}>{html.escape(plain(text))}</{name}>"

    if isinstance(block, Table):
        sides = ("right" if is_numeric else "left" for is_numeric in block._are_numeric())
        styles = [f' style="text-align: {side}; padding: 0.15em 0.7em"' for side in sides]
        rows = (
            "".join(tag("td" if index else "th", *cell) for cell in zip(row, styles, strict=True))
            for index, row in enumerate(block._rows(most_rows))
        )
        header, *body = (f"<tr>{row}</tr>" for row in rows)
        return f"<table><thead>{header}</thead><tbody>{''.join(body)}</tbody></table>"
    if isinstance(block, Bullets):
        return f"<ul>{''.join(tag('li', item) for item in block)}</ul>"
    return tag("h4" if isinstance(block, Title) else "p", block)
