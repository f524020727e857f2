"""Read one fit's rows from `folds`: (test rows, their bounds, training rows, their bounds).

Rows are uint32[permutations or 1, m] and bounds are int64[permutations or 1, folds + 1]. If the
training bounds are empty, each fold trains on the rows that it does not test.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

Folds = tuple[Array, Array, Array, Array]


@kernel
def tested_rows(folds: Folds, permutation: int, fold: int) -> tuple[Array, int]:
    """The test rows, and where they start among the permutation's predictions."""
    fold_set = permutation % len(folds[0])
    start, stop = folds[1][fold_set, fold], folds[1][fold_set, fold + 1]
    return folds[0][fold_set, start:stop], start


@kernel
def training_rows(folds: Folds, permutation: int, fold: int, n_rows: int) -> Array:
    if folds[3].size:
        fold_set = permutation % len(folds[2])
        return folds[2][fold_set, folds[3][fold_set, fold] : folds[3][fold_set, fold + 1]]
    rows, count = np.ones(n_rows, np.uint32), 0
    for row in tested_rows(folds, permutation, fold)[0]:
        rows[row] = 0
    for row in range(n_rows):
        trains = rows[row]
        rows[count] = row
        count += trains
    return rows[:count]
