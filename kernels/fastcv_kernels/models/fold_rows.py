"""Read one fit's rows from `folds`: (test rows, their bounds, training rows, their bounds).

Rows are uint32[labellings or 1, m] and bounds int64[labellings or 1, folds + 1]. With no training
bounds, each fold trains on the rows that it does not test.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

Folds = tuple[Array, Array, Array, Array]


@kernel
def tested_rows(folds: Folds, labelling: int, fold: int) -> tuple[Array, int]:
    """The test rows, and where they start among the labelling's predictions."""
    own = labelling % len(folds[0])
    start, stop = folds[1][own, fold], folds[1][own, fold + 1]
    return folds[0][own, start:stop], start


@kernel
def training_rows(folds: Folds, labelling: int, fold: int, n_rows: int) -> Array:
    if folds[3].size:
        own = labelling % len(folds[2])
        return folds[2][own, folds[3][own, fold] : folds[3][own, fold + 1]]
    rows, count = np.ones(n_rows, np.uint32), 0
    for row in tested_rows(folds, labelling, fold)[0]:
        rows[row] = 0
    for row in range(n_rows):
        trains = rows[row]
        rows[count] = row
        count += trains
    return rows[:count]
