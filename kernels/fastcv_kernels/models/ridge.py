"""Ridge fits that share no work, each from its own rows through the smaller Gram matrix.

A `rule` is (alpha, fit_intercept, whether classes are balanced, a factor on the equations' errors).
The matrix's rounding reaches the predictions through its inverse, and a few random right-hand sides
measure by how much.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows, training_rows
from fastcv_kernels.models.preprocessing import Steps, prepare
from fastcv_kernels.numerics.symmetric import gram, solve

Rule = tuple[float, bool, bool, float]
PROBES = 4
JOLTS = np.random.default_rng(0).normal(size=4099)
# Past this condition number, the real fit might warn.
SINGULAR = 1e13


@reordering_kernel
def _norm(values: Array) -> float:
    total = 0.0
    for value in values.reshape(-1):
        total += value * value
    return np.sqrt(total)  # type: ignore[no-any-return]


@reordering_kernel
def _centre(table: Array, weights: Array, centres: bool) -> Array:
    """Subtract the first rows' weighted mean and return it; scale them by their weights' roots."""
    n, mean, total = len(weights), np.zeros(table.shape[1]), weights.sum()
    for i in range(n * centres):
        share = weights[i] / total
        for j in range(len(mean)):
            mean[j] += share * table[i, j]
    for i in range(len(table)):
        root = np.sqrt(weights[i]) if i < n else 1.0
        for j in range(len(mean)):
            table[i, j] = (table[i, j] - mean[j]) * root
    return mean


@reordering_kernel
def _fit(rule: Rule, table: Array, y: Array, weights: Array, out: Array) -> float:
    """Fill out[outputs, m] for the rows after those of y[n, outputs]. Returns their slack."""
    alpha, centres, _, pile_up = rule
    (n, outputs), p, m = y.shape, table.shape[1], out.shape[1]
    origin, level = _centre(table, weights, centres), _centre(y, weights, centres)
    train, test, is_wide, size = table[:n], table[n:], n < p, min(n, p)
    matrix = np.empty((size, size))
    radii = np.empty(size)
    sides = np.empty((outputs + PROBES, size))
    gram(train, is_wide, matrix)
    projected = y.T.copy() if is_wide else np.dot(y.T, train)
    for i in range(size):
        matrix[i, i] += alpha
        radii[i] = np.sqrt(matrix[i, i])
        for t in range(len(sides)):
            jolt = JOLTS[(i * PROBES + t) % len(JOLTS)]
            sides[t, i] = projected[t, i] if t < outputs else radii[i] * jolt
    if not (_norm(radii) ** 2 < SINGULAR * alpha and solve(matrix, sides)):
        return np.inf
    slopes = np.dot(sides, train) if is_wide else sides
    found, largest = np.dot(slopes, test.T), 0.0
    for t in range(outputs):
        for i in range(m):
            out[t, i] = found[t, i] + level[t]
        own = 0.0
        for i in range(size):
            own += (radii[i] * sides[t, i]) ** 2
        largest = max(largest, np.sqrt(own))
    gain, norm = 2 * _norm(found[outputs:]), _norm(y) + _norm(level) * np.sqrt(weights.sum())
    offset = (1 + np.sqrt(n) / 8) * _norm(origin) * _norm(slopes[:outputs])
    error_bound = pile_up * gain * (largest + (0.0 if is_wide else norm))
    error_bound += is_wide * largest * _norm(test)
    return error_bound + np.sqrt(m) * (offset + norm / np.sqrt(weights.mean()))  # type: ignore[no-any-return]


@reordering_kernel
def predict(
    rule: Rule,
    features: tuple[Array, Steps],
    labels: tuple[Array, Array],
    weighting: tuple[Array, Array, Array],
    folds: Folds,
    out: tuple[Array, Array],
) -> None:
    """Fill (values, slack in roundings).

    `features` is (X, the steps that prepare it for each fit), `labels` is (targets, orders), and
    `weighting` is (each row's weight, each target's class, each class's factor).
    """
    (X, steps), (targets, y_index), (loads, codes, factors) = features, labels, weighting
    values, error_bound = out
    for labelling in range(len(y_index)):
        order = y_index[labelling]
        for fold in range(error_bound.shape[1]):
            train = training_rows(folds, labelling, fold, len(X))
            test, start = tested_rows(folds, labelling, fold)
            n, counts = len(train), np.zeros(len(factors))
            table, y = np.empty((n + len(test), X.shape[1])), np.empty((n, len(targets)))
            weights = np.empty(n)
            for row in train:
                counts[codes[order[row]]] += 1
            for i, row in enumerate(train):
                code = codes[order[row]]
                weights[i] = loads[row] * (
                    n / (len(counts) * counts[code]) if rule[2] else factors[code]
                )
                for t in range(len(targets)):
                    y[i, t] = targets[t, order[row]]
            if (
                counts.all()
                and weights.any()
                and len(test)
                and prepare(steps, X, train, test, table)
            ):
                own = values[labelling, :, start : start + len(test)]
                error_bound[labelling, fold] = _fit(rule, table, y, weights, own)
