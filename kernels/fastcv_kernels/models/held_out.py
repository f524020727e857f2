"""Held-out predictions of a ridge from its one fit on all rows, LANES test sets at a time."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.cholesky import factor, solve
from fastcv_kernels.numerics.intrinsics import LANES


@kernel
def _gather(Q: Array, test: Array, space: Array, lane: int) -> None:
    """Write the lower triangle of Q[test][:, test], and pad it with the identity."""
    for i in range(len(test)):
        row = test[i]
        for j in range(i + 1):
            space[i, j, lane] = Q[row, test[j]]
    for i in range(len(test), space.shape[1]):
        for j in range(i + 1):
            space[i, j, lane] = i == j


@kernel
def residuals(Q: Array, rows: Array, bounds: Array, size: int, values: Array) -> None:
    """Replace each test set T's stretch v of values[labellings, outputs, m] by inv(Q[T, T]) v.

    `Q` is float64[n, n], `rows` is uint32[labellings, m], and no test set is longer than `size`.
    """
    n_folds = bounds.shape[1] - 1
    space = np.zeros((size + 2, size, LANES))
    for first in range(0, len(rows) * n_folds, LANES):
        lanes = min(LANES, len(rows) * n_folds - first)
        for lane in range(lanes):
            labelling, fold = divmod(first + lane, n_folds)
            _gather(
                Q,
                rows[labelling, bounds[labelling, fold] : bounds[labelling, fold + 1]],
                space,
                lane,
            )
        factor(space)
        for output in range(values.shape[1]):
            for lane in range(lanes):
                labelling, fold = divmod(first + lane, n_folds)
                start, stop = bounds[labelling, fold], bounds[labelling, fold + 1]
                for i in range(size):
                    inside = start + i < stop
                    space[size + 1, i, lane] = values[labelling, output, start + i] if inside else 0
            solve(space, size + 1)
            for lane in range(lanes):
                labelling, fold = divmod(first + lane, n_folds)
                start, stop = bounds[labelling, fold], bounds[labelling, fold + 1]
                for i in range(stop - start):
                    values[labelling, output, start + i] = space[size + 1, i, lane]
