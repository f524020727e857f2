"""Apply linear fits to their test rows as those are at every time."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel


@reordering_kernel
def predict(Z: Array, coefficients: Array, folds: tuple[Array, Array], out: Array) -> None:
    """Predict every row at every time, in one matrix product for each row.

    Z is [n, times, q], and `coefficients` is [permutations, folds, outputs, q]. `folds` is the test
    rows (uint32[permutations, n]) and their bounds, and must test each row once. `out` is
    [permutations, outputs, times * n], with each fold's times one after another.
    """
    (rows, bounds), (n, n_times, q), (count, n_folds, outputs, _) = (
        folds,
        Z.shape,
        coefficients.shape,
    )
    places = np.empty((n, count, 3), np.uint32)
    for b in range(count):
        for fold in range(n_folds):
            start, size = bounds[b, fold], bounds[b, fold + 1] - bounds[b, fold]
            for i in range(size):
                row = rows[b, start + i]
                places[row, b, 0], places[row, b, 1] = fold, n_times * start + i
                places[row, b, 2] = size
    weights, found = np.empty((count * outputs, q)), np.empty((count * outputs, n_times))
    for row in range(n):
        for b in range(count):
            for output in range(outputs):
                for j in range(q):
                    weights[b * outputs + output, j] = coefficients[b, places[row, b, 0], output, j]
        np.dot(weights, Z[row].T, found)
        for b in range(count):
            for output in range(outputs):
                at, step = np.uint64(places[row, b, 1]), np.uint64(places[row, b, 2])
                for time in range(n_times):
                    out[b, output, at] = found[b * outputs + output, time]
                    at += step
