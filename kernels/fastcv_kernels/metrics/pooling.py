"""Average a fold's values by group. A cell is one group's test rows in one fold."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def find_cells(
    groups: Array, n_groups: int, sets: tuple[Array, Array], cells: Array, out: tuple[Array, Array]
) -> None:
    """Number the cells of `sets` (rows and bounds, as in `RowSets`) in order of appearance.

    `cells` (uint32, shaped as the rows) receives each row's cell number. `out` receives the first
    row of each cell, and the bounds of each fold's cells.
    """
    (rows, bounds), (firsts, ends) = sets, out
    latest = np.empty(n_groups, np.int64)
    for permutation in range(len(rows)):
        for group in range(n_groups):
            latest[group] = -1
        count = ends[permutation, 0] = 0
        for fold in range(bounds.shape[1] - 1):
            for i in range(bounds[permutation, fold], bounds[permutation, fold + 1]):
                group = groups[rows[permutation, i]]
                if latest[group] < ends[permutation, fold]:
                    latest[group], firsts[permutation, count] = count, rows[permutation, i]
                    count += 1
                cells[permutation, i] = latest[group]
            ends[permutation, fold + 1] = count


@kernel
def add_up(values: Array, cells: Array, sums: Array) -> None:
    """Add values[permutations, outputs, m] to the zeroed sums[permutations, outputs, cells]."""
    for permutation in range(len(values)):
        row_cells = cells[permutation % len(cells)]
        for output in range(values.shape[1]):
            source, target = values[permutation, output], sums[permutation, output]
            for i in range(len(row_cells)):
                target[row_cells[i]] += source[i]
