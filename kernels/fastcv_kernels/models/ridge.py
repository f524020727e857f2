"""Ridge fits that share no work. Each solves the smaller of its two Gram matrices, X'X or XX'.

A `rule` is (alpha, fit_intercept, whether classes are balanced, the factor for the equations'
summation error, the size of the real fit's roundings). Rounding errors in the matrix reach the
predictions through its inverse. Each fit also solves for a few random right-hand sides, to measure
how much the inverse amplifies them.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows, training_rows
from fastcv_kernels.models.preprocessing import Steps, prepare
from fastcv_kernels.numerics.symmetric import gram, solve

Rule = tuple[float, bool, bool, float, float]
PROBES = 4
DRAWS = np.random.default_rng(0).normal(size=4099)
# Past this condition number, the real fit might warn.
SINGULAR = 1e13
# A wide fit's penalty must exceed this many roundings of its matrix's diagonal.
LEAST_PENALTY = 8


@reordering_kernel
def _norm(values: Array) -> float:
    total = 0.0
    for value in values.reshape(-1):
        total += value * value
    return np.sqrt(total)  # type: ignore[no-any-return]


@reordering_kernel
def _centre(table: Array, weights: Array, centres: bool) -> Array:
    """Centre `table` on the weighted mean of its training rows, and return that mean.

    The training rows come first. Each is also multiplied by the square root of its weight. If
    `centres` is false, the mean is taken as zero.
    """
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
    """Fit y[n, outputs] on the first n rows of `table`, and predict the other rows.

    The predictions go to out[outputs, m]. Returns their error bound.
    """
    alpha, centres, _, summation_error, rounding = rule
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
            noise = DRAWS[(i * PROBES + t) % len(DRAWS)]
            sides[t, i] = projected[t, i] if t < outputs else radii[i] * noise
    trace = _norm(radii) ** 2
    least_penalty = trace * max(1 / SINGULAR, is_wide * LEAST_PENALTY * rounding / n)
    if not (alpha > least_penalty and solve(matrix, sides)):
        return np.inf
    slopes = np.dot(sides, train) if is_wide else sides
    found, largest = np.dot(slopes, test.T), 0.0
    for t in range(outputs):
        for i in range(m):
            out[t, i] = found[t, i] + level[t]
        squares = 0.0
        for i in range(size):
            squares += (radii[i] * sides[t, i]) ** 2
        largest = max(largest, np.sqrt(squares))
    gain, norm = 2 * _norm(found[outputs:]), _norm(y) + _norm(level) * np.sqrt(weights.sum())
    offset = (1 + np.sqrt(n) / 8) * _norm(origin) * _norm(slopes[:outputs])
    error_bound = summation_error * gain * (largest + (0.0 if is_wide else norm))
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
    """Fit every fold of every permutation, and predict its test rows.

    `out` receives the predictions and their error bounds in roundings. `features` is (X, the
    preprocessing to run for each fit), `labels` is (targets, y_index), and `weighting` is (each
    row's weight, each target's class, each class's factor).
    """
    (X, steps), (targets, y_index), (loads, codes, factors) = features, labels, weighting
    values, error_bound = out
    for permutation in range(len(y_index)):
        order = y_index[permutation]
        for fold in range(error_bound.shape[1]):
            train = training_rows(folds, permutation, fold, len(X))
            test, start = tested_rows(folds, permutation, fold)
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
                predicted = values[permutation, :, start : start + len(test)]
                error_bound[permutation, fold] = _fit(rule, table, y, weights, predicted)
