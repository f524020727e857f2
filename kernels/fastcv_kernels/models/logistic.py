"""Logistic regression by the same steps as scikit-learn, with an estimate of the rounding error.

The optimiser stops early, so its answer depends on its path, and the path depends on rounding. Each
fit therefore runs beside a perturbed fit, whose coefficients and gradient are changed by NOISE
roundings at every evaluation. A fit is accepted only if every number whose sign steers the
optimiser is far from zero, compared with its difference between the two fits.

A `rule` is (C, tol, max_iter, fit_intercept, whether classes are balanced, the factor for the
summation error that repeated rows cause). If the feature table is X @ basis, then `basis` is
float64[p, d] with orthonormal columns. Otherwise it is empty.
"""

from typing import Any

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models import lbfgs
from fastcv_kernels.models.fold_rows import Folds, tested_rows, training_rows
from fastcv_kernels.models.lbfgs import FOUND, GOING, GRADIENT, POINT, dot
from fastcv_kernels.models.logistic_loss import CHUNK, add_losses
from fastcv_kernels.models.preprocessing import Steps, prepare

Rule = tuple[float, float, int, bool, bool, float]
EPS = 2.0**-52
NOISE = 32
# One perturbed fit may stay close by luck, so its difference is multiplied by SAFETY. If the fit is
# then not accepted, or its error exceeds SMALL_ERROR, three more perturbed fits decide, with the
# smaller factor SECOND_SAFETY.
SAFETY, SECOND_SAFETY, SMALL_ERROR = 32.0, 4.0, 1e-6
# Above this error, the difference between the fits is no longer proportional to the perturbation.
LARGEST_ERROR = 1e-4
DRAWS = np.random.default_rng(0).uniform(-2, 2, 4096) * EPS


@reordering_kernel
def _excess(gradient: Array, d: int, q: int, basis: Array, tol: float) -> float:
    """Return the gradient's largest absolute entry minus tol, capped at tol / 4.

    The gradient is measured in the coordinates of X, not in those of `basis`.
    """
    largest, enough = 0.0, 1.25 * tol
    for start in range(0, len(gradient), q):
        for j in range(d if basis.size else 0, q):
            largest = max(largest, abs(gradient[start + j]))
        for row in basis:
            if largest > enough:
                break
            largest = max(largest, abs(dot(row, gradient[start : start + d])))
    return min(largest, enough) - tol


@reordering_kernel
def _distance(one: Array, other: Array) -> float:
    total = 0.0
    for i in range(len(one)):
        total += (one[i] - other[i]) ** 2
    return np.sqrt(total)  # type: ignore[no-any-return]


@reordering_kernel
def _growth(n: int, summation_error: float) -> float:
    """Return the ratio of a long sum's rounding error to a short sum's.

    If the rows are sorted by class, the partial sums of the real estimator's gradient grow with n
    before they cancel, and so does the error of each addition.
    """
    return 1 + np.sqrt(n) * max(0.0, np.sqrt(n) * summation_error - NOISE) / (4 * NOISE)  # type: ignore[no-any-return]


@reordering_kernel
def _optimise(
    rule: Rule, rows: tuple[Array, Array, Array], basis: Array, d: int, seed: int, points: Array
) -> bool:
    """Run the plain and the perturbed fit, and return whether the result is accepted.

    `points` receives the coefficients of both, and `seed` selects the perturbation. The weights in
    `rows` sum to 1, and C has been scaled to match.
    """
    (C, tol, max_iter, _, _, summation_error), (q, n), size = rule, rows[0].shape, points.shape[1]
    vectors, numbers = np.zeros((2, lbfgs.ROWS, size)), np.zeros((2, lbfgs.NUMBERS))
    gradients, losses, tests = np.empty((2, size)), np.empty(2), np.empty((2, lbfgs.TESTS))
    space = np.empty((2, size // q + 2, CHUNK))
    noises = np.empty(q)
    status = GOING
    draw = 701 * seed
    safety = SECOND_SAFETY if seed else SAFETY
    # A change of basis spreads the largest column's rounding error over all columns.
    for j in range(q):
        noises[j] = NOISE * np.sqrt(dot(rows[0][j], rows[0][j])) / n
    if basis.size:
        noises[:d] = noises[:d].max()
    # At the start, all rows of a class have the same residual.
    growth = _growth(n, np.sqrt(n) / NOISE)
    while status == GOING:
        gradients[:], losses[:], draw = 0.0, 0.0, (draw + 1237) % len(DRAWS)
        for start in range(0, size, q):
            for i in range(start, start + q):
                vectors[1, POINT, i] *= 1 + NOISE * DRAWS[(draw + i) % len(DRAWS)]
                gradients[1, i] = growth * noises[i - start] * DRAWS[(draw + i + 2048) % len(DRAWS)]
                points[0, i], points[1, i] = vectors[0, POINT, i], vectors[1, POINT, i]
        add_losses(rows, points, gradients, losses, space)
        excess, growth = 0.0, _growth(n, summation_error)
        for run in range(2):
            for start in range(0, size, q):
                for i in range(start, start + q):
                    pull = points[run, i] / C if i < start + d else 0.0
                    losses[run] += pull * points[run, i] / 2
                    vectors[run, GRADIENT, i] = gradients[run, i] + pull
            if run == 0:
                excess = _excess(vectors[0, GRADIENT], d, q, basis, tol)
            else:  # In any coordinates, no entry of the gradients differs by more than this.
                excess += np.copysign(_distance(vectors[0, GRADIENT], vectors[1, GRADIENT]), excess)
            run_status = lbfgs.advance(
                vectors[run], numbers[run], losses[run], excess, max_iter, tests[run]
            )
            if run and run_status != status:
                return False
            status = run_status
        # Three of the tests compare losses, which have a rounding error of their own.
        for k in range(lbfgs.TESTS):
            floor = 8 * EPS * max(losses[0], 1.0) * (k % 2 == 0)
            if not abs(tests[0, k]) > safety * abs(tests[0, k] - tests[1, k]) + floor:
                return False
    return status == FOUND


@reordering_kernel
def _weigh(codes: Array, weights: Array, factors: Array, is_balanced: bool) -> float:
    """Multiply `weights` by the class factors, and scale them to sum to 1.

    Returns their sum before scaling, or 0 if some class has no weight.
    """
    totals = np.zeros(len(factors))
    for i in range(len(codes)):
        totals[codes[i]] += weights[i]
    if not totals.min() > 0:
        return 0.0
    factors = totals.mean() / totals if is_balanced else factors
    total = dot(factors, totals)
    for i in range(len(codes)):
        weights[i] *= factors[codes[i]] / total
    return total


@reordering_kernel
def _decide(rows: Array, points: Array, q: int, values: Array, start: int) -> float:
    """Fill values[:, start:] with the rows' decisions. Return their gap to the perturbed fit."""
    d = rows.shape[1]
    error: Any = 0.0
    for t in range(len(values)):
        first, perturbed = points[0, t * q :], points[1, t * q :]
        for i in range(len(rows)):
            value, gap, size = first[d], first[d] - perturbed[d], abs(first[d])
            for j in range(d):
                value += rows[i, j] * first[j]
                gap += rows[i, j] * (first[j] - perturbed[j])
                size += abs(rows[i, j] * first[j])
            values[t, start + i] = value
            if not size < np.inf:
                return np.inf
            error = max(error, abs(gap) + NOISE * EPS * (size + 1.0))
    return error  # type: ignore[no-any-return]


@reordering_kernel
def predict(
    rule: Rule,
    features: tuple[Array, Array, Steps],
    labels: tuple[Array, Array, Array, Array],
    folds: Folds,
    out: tuple[Array, Array],
) -> None:
    """Fit every fold of every permutation, and predict its test rows.

    `out` is (values, error_bound). For each fit that is accepted, it receives the decision values
    and a bound on the error of each. `features` is (the feature table, basis, the preprocessing to
    run for each fit), and `labels` is (codes, y_index, row weights, class factors).
    """
    (X, basis, steps), (classes, y_index, loads, factors), (values, error_bound) = (
        features,
        labels,
        out,
    )
    d, outputs = X.shape[1], values.shape[1]
    q = d // 4 * 4 + 4
    points = np.empty((2, outputs * q))
    for permutation in range(len(y_index)):
        for fold in range(error_bound.shape[1]):
            train = training_rows(folds, permutation, fold, len(X))
            test, start = tested_rows(folds, permutation, fold)
            n, table = len(train), np.empty((len(train) + len(test), d))
            if not (n and prepare(steps, X, train, test, table)):
                continue
            columns, weights, codes = np.zeros((q, n)), np.empty(n), np.empty(n, np.int32)
            for i, row in enumerate(train):
                codes[i], weights[i] = classes[y_index[permutation, row]], loads[row]
                for j in range(d):
                    columns[j, i] = table[i, j]
                columns[d, i] = rule[3]
            total = _weigh(codes, weights, factors, rule[4])
            fold_rule = (rule[0] * total, rule[1], rule[2], rule[3], rule[4], rule[5])
            error = 0.0 if total else np.inf
            for seed in range(4 if total else 0):
                gap = np.inf
                if _optimise(fold_rule, (columns, codes, weights), basis, d, seed, points):
                    gap = _decide(table[n:], points, q, values[permutation], start)
                error = max(gap * (SECOND_SAFETY if seed else SAFETY), error if seed > 1 else 0.0)
                if not error < LARGEST_ERROR if seed else error < SMALL_ERROR:
                    break
            error_bound[permutation, fold] = error if error < LARGEST_ERROR else np.inf
