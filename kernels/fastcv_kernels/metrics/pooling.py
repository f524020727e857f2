"""Average a fold's values by group. A cell is one group's test rows in one fold."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def find_cells(
    groups: Array, n_groups: int, sets: tuple[Array, Array], cells: Array, out: tuple[Array, Array]
) -> None:
    """Number the cells of `sets` (rows and bounds, as in `RowSets`) in order of appearance.

    Fills cells (uint32, shaped as the rows), and `out`: each cell's first row, with its bounds.
    """
    (rows, bounds), (firsts, ends) = sets, out
    latest = np.empty(n_groups, np.int64)
    for labelling in range(len(rows)):
        for group in range(n_groups):
            latest[group] = -1
        count = ends[labelling, 0] = 0
        for fold in range(bounds.shape[1] - 1):
            for i in range(bounds[labelling, fold], bounds[labelling, fold + 1]):
                group = groups[rows[labelling, i]]
                if latest[group] < ends[labelling, fold]:
                    latest[group], firsts[labelling, count] = count, rows[labelling, i]
                    count += 1
                cells[labelling, i] = latest[group]
            ends[labelling, fold + 1] = count


@kernel
def add_up(values: Array, cells: Array, sums: Array) -> None:
    """Add values[labellings, outputs, m] to sums[labellings, outputs, cells], which are zeroed."""
    for labelling in range(len(values)):
        own = cells[labelling % len(cells)]
        for output in range(values.shape[1]):
            source, target = values[labelling, output], sums[labelling, output]
            for i in range(len(own)):
                target[own[i]] += source[i]
