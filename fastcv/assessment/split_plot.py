"""`plot_splits`."""

from itertools import islice
from typing import Any

import numpy as np

from fastcv.assessment.checks.run import holds_classes
from fastcv.assessment.dataset import Dataset, read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import brief_moments
from fastcv.rendering import ACCENT, LITERAL, MAIN, axes_for, legend_above
from fastcv_kernels import Array

# The largest width and height of a band, in cells, so that no cell is smaller than a pixel.
_WIDTH, _HEIGHT, _GAP = 400, 16, 4
_MOST_FOLDS = 40
_SIDES = {"unused": "#e8eaed", "training": MAIN, "test": ACCENT, "both": "black"}


def plot_splits(
    cv: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    sort_by: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw which rows each fold trains and tests on, above the rows' classes and groups.

    With more than 400 rows, each column of the picture covers several rows and is coloured in
    proportion to them. A single test row is still visible. Only the first 40 folds are drawn. This
    function needs the `plot` extra.

    Parameters
    ----------
    cv, X, y, groups, time
        As in `check_splits`.
    sort_by : {"groups", "time", "y", "rows"}, optional
        Sort the rows by this argument, or keep their order. By default they are sorted by time if
        there is one, and otherwise any groups are put together in the order of their test folds.
    ax : matplotlib axes, optional
        The axes to draw on. By default new axes are made.

    Returns
    -------
    matplotlib axes
    """
    data = Dataset.of(X, y, groups, time)
    design = Design.of(data, cv, has_classes=holds_classes(data.y))
    (order, label), n_folds = _order(design, sort_by), len(design.test_sizes)
    names = [f"fold {k}" for k in range(min(n_folds, _MOST_FOLDS))]
    strips = {"class": read_labels(data.y, "y").codes()} if design.has_classes else {}
    strips |= {} if data.group_codes is None else {"group": data.group_codes}
    [ax] = axes_for(ax, height=0.7 + 0.3 * (len(names) + len(strips)))

    from matplotlib import colormaps, colors, patches

    palette, bands, seen = colors.to_rgba_array(list(_SIDES.values())), [], set()
    for train, test in islice(design.folds(), _MOST_FOLDS):
        sides = np.full(data.n_rows, train is None, np.uint8)
        sides[test if train is None else train] = train is not None
        sides[test] |= 2
        bands.append(palette[cells := _cells(sides[order])])
        seen.update(np.unique(cells).tolist())
    for name, codes in strips.items():
        colormap = colormaps["Dark2" if name == "class" else "tab20"]
        bands.append(colormap(_cells(codes[order]) % colormap.N))
    gap = np.zeros((_GAP // 2, *bands[0].shape[1:]))
    image = np.vstack([part for band in bands for part in (gap, band, gap)])
    extent = 0, data.n_rows, len(bands) - 0.5, -0.5
    ax.imshow(image, aspect="auto", interpolation="nearest", extent=extent)
    ax.set_yticks(range(len(bands)), [*names, *strips])
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=6)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    if design.calendar and sort_by in (None, "time"):
        rows = np.unique(np.linspace(0, data.n_rows - 1, 5).astype(int))
        times = design.calendar.timeline.shown[design.calendar.ranks[order][rows]]
        ax.set_xticks(rows + 0.5, brief_moments(times), **LITERAL)
    label += f" (the first {_MOST_FOLDS} of {n_folds:,} folds)" * (n_folds > _MOST_FOLDS)
    ax.set_xlabel(label, **LITERAL)
    shown = [side for code, side in enumerate(_SIDES) if code in seen]
    legend_above(ax, handles=[patches.Patch(color=_SIDES[side], label=side) for side in shown])
    return ax


def _order(design: Design, sort_by: str | None) -> tuple[Array | slice, str]:
    """The order in which to draw the rows, and the label of that axis."""
    data, groups = design.data, design.data.group_codes
    if design.calendar and sort_by in (None, "time"):
        return design.calendar.labels.sorted_rows(), "Row, in the order of time"
    if sort_by is None and groups is not None:
        first_folds = np.full(groups.max() + 1, _MOST_FOLDS)
        for fold, (_, test) in reversed([*enumerate(islice(design.folds(), _MOST_FOLDS))]):
            first_folds[groups[test]] = fold
        return np.lexsort((groups, first_folds[groups])), "Row, by group and test fold"
    if sort_by in (None, "rows"):
        return slice(None), "Row"
    if sort_by not in ("groups", "time", "y") or getattr(data, sort_by) is None:
        raise ValueError(
            f'sort_by must be "rows", or a given "groups", "time" or "y"; got {sort_by!r}.'
        )
    labels = read_labels(getattr(data, sort_by), sort_by, ordered=True)
    return labels.sorted_rows(), f"Row, in the order of {sort_by}"


def _cells(codes: Array) -> Array:
    """Reduce the codes to an image. Each column holds evenly spaced quantiles, highest first."""
    edges = np.linspace(0, len(codes), min(len(codes), _WIDTH) + 1).astype(np.intp)
    shares = np.linspace(1, 0, _HEIGHT)
    chunks = (np.sort(chunk, kind="stable") for chunk in np.split(codes, edges[1:-1]))
    columns = [chunk[np.rint(shares * (len(chunk) - 1)).astype(np.intp)] for chunk in chunks]
    return np.column_stack(columns)
