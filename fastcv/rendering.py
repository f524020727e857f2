"""What fastcv's plots and printed results share. matplotlib is imported only when one is drawn."""

import textwrap
from typing import Any

# Keywords under which matplotlib draws a user's text as it is, and not as mathematics or TeX.
LITERAL = {"parse_math": False, "usetex": False}
MAIN, ACCENT, MUTED = "#2a6fb0", "#d1495b", "#9aa5b1"


def axes_for(ax: Any, count: int = 1, height: float = 3.2) -> list[Any]:
    """Return the user's axes as a list, or make `count` new axes in a column."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            error.add_note("Plots need matplotlib, which fastcv's `plot` extra installs.")
            raise

        size = 6.8, height * count + 0.4
        ax = pyplot.subplots(count, squeeze=False, figsize=size, layout="constrained")[1]
    axes = list(getattr(ax, "flat", ax if isinstance(ax, list | tuple) else [ax]))
    if len(axes) != count:
        raise ValueError(f"ax must hold {count} axes, one for each metric, but has {len(axes)}.")
    return axes


def legend_above(ax: Any, **entries: Any) -> None:
    """Put the legend above the axes, where it hides no data, in as many columns as fit."""
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    spacing = {"columnspacing": 1.2, "handletextpad": 0.4, "handlelength": 1.5}
    cell = ax.get_subplotspec()
    share = len(cell.colspan) / cell.get_gridspec().ncols if cell else 1
    labels = ax.yaxis.get_tightbbox()
    room = 0.97 * share * ax.figure.bbox.width - (labels.width if labels else 0)
    for n_columns in (4, 3, 2, 1):
        legend = ax.legend(ncols=n_columns, frameon=False, **place, **spacing, **entries)
        for text in legend.get_texts():
            text.set(**LITERAL)
        if legend.get_window_extent().width <= room:
            return


def wrapped(value: Any, width: int) -> str:
    """Return the value as about two lines of plain text. A longer one loses its middle."""
    if len(text := plain(value)) > 2 * width - 8:
        text = f"{text[: width - 6]}...{text[5 - width :]}"
    return text if len(text) <= width else "\n".join(textwrap.wrap(text, width))


def plain(value: Any) -> str:
    """Return the value as one line of text, with control characters escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))
