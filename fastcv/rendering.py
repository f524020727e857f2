"""What fastcv's plots and printed results share. matplotlib is imported only when one is drawn."""

from typing import Any

# Keywords under which matplotlib draws a user's text as it is, and not as mathematics or TeX.
LITERAL = {"parse_math": False, "usetex": False}
MAIN, ACCENT, MUTED = "#2a6fb0", "#d1495b", "#9aa5b1"


def axes_for(ax: Any, count: int = 1, height: float = 3.2) -> list[Any]:
    """Return the user's axes as a list, or make `count` new axes in a column."""
    if ax is None:
        from matplotlib import pyplot

        size = 6.8, height * count + 0.4
        ax = pyplot.subplots(count, squeeze=False, figsize=size, layout="constrained")[1]
    axes = list(getattr(ax, "flat", ax if isinstance(ax, list | tuple) else [ax]))
    if len(axes) != count:
        raise ValueError(f"ax must hold {count} axes, one for each metric, but has {len(axes)}.")
    return axes


def legend_above(ax: Any, **entries: Any) -> None:
    """Put the legend above the axes, where it hides no data."""
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    spacing = {"columnspacing": 1.2, "handletextpad": 0.4, "handlelength": 1.5}
    for text in ax.legend(ncols=4, frameon=False, **place, **spacing, **entries).get_texts():
        text.set(**LITERAL)


def plain(value: Any) -> str:
    """Return the value as one line of text, with control characters escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))
