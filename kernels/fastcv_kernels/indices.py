"""Turn fold ids into row indices."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def count_fold(folds: Array, fold: int) -> int:
    """How many of folds[n] equal `fold`."""
    total = 0
    for row in range(len(folds)):
        total += folds[row] == fold
    return total


@kernel
def write_pair(folds: Array, fold: int, first: int, train: Array, test: Array) -> None:
    """Write `first + i` to test where folds[i] == fold and to train elsewhere (int64, exact fit).

    Each row is stored on both sides and only its own side's cursor moves, so nothing branches on
    the data. Once one side is full, all that is left belongs to the other.
    """
    one = np.uint64(1)
    row = tested = np.uint64(0)
    while True:
        safe = min(len(test) - np.int64(tested), len(train) - np.int64(row - tested))
        if safe == 0:
            break
        for _ in range(safe):
            train[row - tested] = test[tested] = first + np.int64(row)
            tested += np.uint64(folds[row] == fold)
            row += one
    rest = test[tested:] if tested < len(test) else train[row - tested :]
    for i in range(len(rest)):
        rest[i] = first + np.int64(row) + i


@kernel
def sort_rows(folds: Array, rows: Array, bounds: Array) -> None:
    """Counting sort of each labelling's rows by their id in folds[labellings, n].

    Fills rows (uint32[labellings, n]) and bounds (int64[labellings, ids + 1], zeroed).
    """
    cursors = np.empty(bounds.shape[1], np.int64)
    for labelling in range(len(folds)):
        ids, edges, out = folds[labelling], bounds[labelling], rows[labelling]
        for row in range(len(ids)):
            edges[np.uint32(ids[row] + 1)] += 1
        for fold in range(len(edges) - 1):
            cursors[fold] = edges[fold]
            edges[fold + 1] += edges[fold]
        for row in range(len(ids)):
            own = np.uint32(ids[row])
            out[np.uint64(cursors[own])] = row
            cursors[own] += 1
