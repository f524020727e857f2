"""Votes of nearest neighbours, from lists of candidates that were found once.

`lists` is (rows uint32[n, depth], their squared distances in rising order, and float64[n], a bound
on the error of each row's squared distances).
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows


@kernel
def average(rows: Array, weights: Array, targets: Array, out: Array) -> None:
    """out[b, t, i] is the mean of targets[b, t, rows[i]] under weights[i]; both are [m, k]."""
    for labelling in range(len(out)):
        for output in range(out.shape[1]):
            own = targets[labelling, output]
            for i in range(len(rows)):
                total = weight = 0.0
                for j in range(rows.shape[1]):
                    total += weights[i, j] * own[rows[i, j]]
                    weight += weights[i, j]
                out[labelling, output, i] = total / weight


@kernel
def vote(
    k: int,
    by_distance: bool,
    lists: tuple[Array, Array, Array],
    targets: Array,
    folds: Folds,
    out: tuple[Array, Array],
) -> None:
    """Average targets[labellings, outputs, n] over the k nearest rows that a fold does not test.

    Fills (values, a bound on the relative error of a fold's weights [labellings, folds]). That is
    infinite where a list is too short, or the next candidate is within rounding of the last.
    """
    (rows, squares, errors), (values, doubts) = lists, out
    trains = np.ones(targets.shape[2], np.uint8)
    chosen, weights = np.empty(k + 1, np.uint32), np.ones(k)
    for labelling in range(len(values)):
        for fold in range(doubts.shape[1]):
            (test, start), doubt = tested_rows(folds, labelling, fold), 0.0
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
                    doubt = np.inf
                    break
                total = float(k)
                if by_distance:
                    doubt, total = max(doubt, errors[row] / squares[row, chosen[0]]), 0.0
                    for j in range(k):
                        weights[j] = 1 / np.sqrt(squares[row, chosen[j]])
                        total += weights[j]
                for output in range(values.shape[1]):
                    value = 0.0
                    for j in range(k):
                        value += weights[j] * targets[labelling, output, rows[row, chosen[j]]]
                    values[labelling, output, start + i] = value / total
            doubts[labelling, fold] = doubt
            for row in test:
                trains[row] = 1
