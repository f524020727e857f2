"""Nearest-neighbour votes, from lists of candidate neighbours that were computed once.

`lists` is a tuple of each row's candidates (uint32[n, depth]), their squared distances in
increasing order, and a bound on the error of each row's squared distances (float64[n]).
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows


@kernel
def average(rows: Array, weights: Array, targets: Array, out: Array) -> None:
    """Set out[b, t, i] to the mean of targets[b, t, rows[i]], weighted by weights[i].

    `rows` and `weights` are both [m, k].
    """
    for permutation in range(len(out)):
        for output in range(out.shape[1]):
            y = targets[permutation, output]
            for i in range(len(rows)):
                total = weight = 0.0
                for j in range(rows.shape[1]):
                    total += weights[i, j] * y[rows[i, j]]
                    weight += weights[i, j]
                out[permutation, output, i] = total / weight


@kernel
def vote(
    k: int,
    by_distance: bool,
    lists: tuple[Array, Array, Array],
    targets: Array,
    folds: Folds,
    out: tuple[Array, Array],
) -> None:
    """Average targets[permutations, outputs, n] over the k nearest rows that a fold does not test.

    `out` receives the averages, and a bound on the relative error of each fold's weights
    [permutations, folds]. The bound is infinite if a list of candidates is too short, or if the
    next candidate's distance is within rounding error of the k-th neighbour's.
    """
    (rows, squares, errors), (values, error_bound) = lists, out
    trains = np.ones(targets.shape[2], np.uint8)
    chosen, weights = np.empty(k + 1, np.uint32), np.ones(k)
    for permutation in range(len(values)):
        for fold in range(error_bound.shape[1]):
            (test, start), bound = tested_rows(folds, permutation, fold), 0.0
            for row in test:
                trains[row] = 0
            for i, row in enumerate(test):
                found = place = 0
                while found <= k and place < rows.shape[1]:
                    chosen[found] = place
                    found += trains[rows[row, place]]
                    place += 1
                if (
                    found <= k
                    or squares[row, chosen[k]] - squares[row, chosen[k - 1]] <= errors[row]
                ):
                    bound = np.inf
                    break
                total = float(k)
                if by_distance:
                    bound, total = max(bound, errors[row] / squares[row, chosen[0]]), 0.0
                    for j in range(k):
                        weights[j] = 1 / np.sqrt(squares[row, chosen[j]])
                        total += weights[j]
                for output in range(values.shape[1]):
                    value = 0.0
                    for j in range(k):
                        value += weights[j] * targets[permutation, output, rows[row, chosen[j]]]
                    values[permutation, output, start + i] = value / total
            error_bound[permutation, fold] = bound
            for row in test:
                trains[row] = 1
