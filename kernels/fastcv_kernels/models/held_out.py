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
    """For each test set T, replace its slice v of `values` by inv(Q[T, T]) v.

    `values` is [permutations, outputs, m], `Q` is float64[n, n], and `rows` is uint32[permutations,
    m]. No test set has more than `size` rows.
    """
    n_folds = bounds.shape[1] - 1
    space = np.zeros((size + 2, size, LANES))
    for first in range(0, len(rows) * n_folds, LANES):
        lanes = min(LANES, len(rows) * n_folds - first)
        for lane in range(lanes):
            perm, fold = divmod(first + lane, n_folds)
            _gather(
                Q,
                rows[perm, bounds[perm, fold] : bounds[perm, fold + 1]],
                space,
                lane,
            )
        factor(space)
        for output in range(values.shape[1]):
            for lane in range(lanes):
                perm, fold = divmod(first + lane, n_folds)
                start, stop = bounds[perm, fold], bounds[perm, fold + 1]
                for i in range(size):
                    inside = start + i < stop
                    space[size + 1, i, lane] = values[perm, output, start + i] if inside else 0
            solve(space, size + 1)
            for lane in range(lanes):
                perm, fold = divmod(first + lane, n_folds)
                start, stop = bounds[perm, fold], bounds[perm, fold + 1]
                for i in range(stop - start):
                    values[perm, output, start + i] = space[size + 1, i, lane]
