"""`plot_splits`."""

from itertools import islice
from typing import Any

import numpy as np

from fastcv.assessment.checks.run import holds_classes
from fastcv.assessment.dataset import Dataset, read_labels
from fastcv.assessment.design import Design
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
    sort_by : {"groups", "time", "y"}, optional
        Sort the rows by this argument. By default they are drawn in their original order.
    ax : matplotlib axes, optional
        The axes to draw on. By default new axes are made.

    Returns
    -------
    matplotlib axes
    """
    data = Dataset.of(X, y, groups, time)
    design = Design.of(data, cv, has_classes=holds_classes(data.y))
    order, n_folds = _order(data, sort_by), len(design.test_sizes)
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
    label = f"Row, in the order of {sort_by}" if sort_by else "Row"
    label += f" (the first {_MOST_FOLDS} of {n_folds:,} folds)" * (n_folds > _MOST_FOLDS)
    ax.set_xlabel(label, **LITERAL)
    shown = [side for code, side in enumerate(_SIDES) if code in seen]
    legend_above(ax, handles=[patches.Patch(color=_SIDES[side], label=side) for side in shown])
    return ax


def _order(data: Dataset, sort_by: str | None) -> Array | slice:
    if sort_by is None:
        return slice(None)
    if sort_by not in ("groups", "time", "y") or getattr(data, sort_by) is None:
        raise ValueError(f'sort_by must be "groups", "time" or "y", and given; got {sort_by!r}.')
    return read_labels(getattr(data, sort_by), sort_by, ordered=True).sorted_rows()


def _cells(codes: Array) -> Array:
    """Reduce the codes to an image. Each column holds evenly spaced quantiles, highest first."""
    edges = np.linspace(0, len(codes), min(len(codes), _WIDTH) + 1).astype(np.intp)
    shares = np.linspace(1, 0, _HEIGHT)
    chunks = (np.sort(chunk, kind="stable") for chunk in np.split(codes, edges[1:-1]))
    columns = [chunk[np.rint(shares * (len(chunk) - 1)).astype(np.intp)] for chunk in chunks]
    return np.column_stack(columns)
