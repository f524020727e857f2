"""Logistic regression by scikit-learn's own steps, with a measure of what rounding does to them.

The optimiser stops early, so its answer depends on its path, and the path on rounding. Each fit
therefore has a twin, whose point and gradient are jolted at every evaluation by NOISE roundings.
The fit stands only if every test that steers it is far from zero for the twins' difference.

A `rule` is (C, tol, max_iter, fit_intercept, whether classes are balanced, the factor by which
rounding piles up because rows recur). `basis` is empty, or float64[p, d] with orthonormal columns,
if the table is X @ basis.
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
# One twin may stay close by luck, so its difference is multiplied by much. Where that leaves a fit
# in doubt, or its error above the last figure, three more twins decide with a smaller factor.
SAFETY, SECOND_SAFETY, SMALL_ERROR = 32.0, 4.0, 1e-6
# Past this, the twins' difference no longer grows in proportion to its causes.
LARGEST_ERROR = 1e-4
JOLTS = np.random.default_rng(0).uniform(-2, 2, 4096) * EPS


@reordering_kernel
def _excess(gradient: Array, d: int, q: int, basis: Array, tol: float) -> float:
    """The gradient's largest entry in X's own coordinates, less tol; at most tol / 4."""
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
def _growth(n: int, pile_up: float) -> float:
    """A long sum's rounding over a short one's. Where rows are sorted by class, the real gradient's
    partial sums grow with n before they cancel, and so does the error of each addition."""
    return 1 + np.sqrt(n) * max(0.0, np.sqrt(n) * pile_up - NOISE) / (4 * NOISE)  # type: ignore[no-any-return]


@reordering_kernel
def _optimise(
    rule: Rule, rows: tuple[Array, Array, Array], basis: Array, d: int, twin: int, points: Array
) -> bool:
    """Leave both twins' answers in `points`. The weights in `rows` sum to 1, and C suits that."""
    (C, tol, max_iter, _, _, pile_up), (q, n), size = rule, rows[0].shape, points.shape[1]
    vectors, numbers = np.zeros((2, lbfgs.ROWS, size)), np.zeros((2, lbfgs.NUMBERS))
    gradients, losses, tests = np.empty((2, size)), np.empty(2), np.empty((2, lbfgs.TESTS))
    space = np.empty((2, size // q + 2, CHUNK))
    noises = np.empty(q)
    status = GOING
    turn = 701 * twin
    safety = SECOND_SAFETY if twin else SAFETY
    for j in range(q):  # A rotation spreads the largest column's rounding over all.
        noises[j] = NOISE * np.sqrt(dot(rows[0][j], rows[0][j])) / n
    if basis.size:
        noises[:d] = noises[:d].max()
    growth = _growth(n, np.sqrt(n) / NOISE)  # At the start, a class's rows have one residual.
    while status == GOING:
        gradients[:], losses[:], turn = 0.0, 0.0, (turn + 1237) % len(JOLTS)
        for start in range(0, size, q):
            for i in range(start, start + q):
                vectors[1, POINT, i] *= 1 + NOISE * JOLTS[(turn + i) % len(JOLTS)]
                gradients[1, i] = growth * noises[i - start] * JOLTS[(turn + i + 2048) % len(JOLTS)]
                points[0, i], points[1, i] = vectors[0, POINT, i], vectors[1, POINT, i]
        add_losses(rows, points, gradients, losses, space)
        excess, growth = 0.0, _growth(n, pile_up)
        for run in range(2):
            for start in range(0, size, q):
                for i in range(start, start + q):
                    pull = points[run, i] / C if i < start + d else 0.0
                    losses[run] += pull * points[run, i] / 2
                    vectors[run, GRADIENT, i] = gradients[run, i] + pull
            if run == 0:
                excess = _excess(vectors[0, GRADIENT], d, q, basis, tol)
            else:  # No entry differs by more than this, in any coordinates.
                excess += np.copysign(_distance(vectors[0, GRADIENT], vectors[1, GRADIENT]), excess)
            own = lbfgs.advance(
                vectors[run], numbers[run], losses[run], excess, max_iter, tests[run]
            )
            if run and own != status:
                return False
            status = own
        for k in range(lbfgs.TESTS):  # Three of them compare losses, which have their own rounding.
            floor = 8 * EPS * max(losses[0], 1.0) * (k % 2 == 0)
            if not abs(tests[0, k]) > safety * abs(tests[0, k] - tests[1, k]) + floor:
                return False
    return status == FOUND


@reordering_kernel
def _weigh(codes: Array, weights: Array, factors: Array, is_balanced: bool) -> float:
    """Apply the classes' factors, and scale to a sum of 1. Returns the sum; 0 if one lacks."""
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
    """Fill values[:, start:] with the rows' decisions, and return the twin's distance."""
    d = rows.shape[1]
    error: Any = 0.0
    for t in range(len(values)):
        first, twin = points[0, t * q :], points[1, t * q :]
        for i in range(len(rows)):
            value, gap, size = first[d], first[d] - twin[d], abs(first[d])
            for j in range(d):
                value += rows[i, j] * first[j]
                gap += rows[i, j] * (first[j] - twin[j])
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
    """Fill (values, slack) with the decisions, and a bound on each one's error, of fits that stand.

    `features` is (the table, basis, the steps that prepare it for each fit), and `labels` is
    (codes, orders, row weights, class factors).
    """
    (X, basis, steps), (classes, y_index, loads, factors), (values, error_bound) = (
        features,
        labels,
        out,
    )
    d, outputs = X.shape[1], values.shape[1]
    q = d // 4 * 4 + 4
    points = np.empty((2, outputs * q))
    for labelling in range(len(y_index)):
        for fold in range(error_bound.shape[1]):
            train = training_rows(folds, labelling, fold, len(X))
            test, start = tested_rows(folds, labelling, fold)
            n, table = len(train), np.empty((len(train) + len(test), d))
            if not (n and prepare(steps, X, train, test, table)):
                continue
            columns, weights, codes = np.zeros((q, n)), np.empty(n), np.empty(n, np.int32)
            for i, row in enumerate(train):
                codes[i], weights[i] = classes[y_index[labelling, row]], loads[row]
                for j in range(d):
                    columns[j, i] = table[i, j]
                columns[d, i] = rule[3]
            total = _weigh(codes, weights, factors, rule[4])
            own = (rule[0] * total, rule[1], rule[2], rule[3], rule[4], rule[5])
            error = 0.0 if total else np.inf
            for twin in range(4 if total else 0):
                gap = np.inf
                if _optimise(own, (columns, codes, weights), basis, d, twin, points):
                    gap = _decide(table[n:], points, q, values[labelling], start)
                error = max(gap * (SECOND_SAFETY if twin else SAFETY), error if twin > 1 else 0.0)
                if not error < LARGEST_ERROR if twin else error < SMALL_ERROR:
                    break
            error_bound[labelling, fold] = error if error < LARGEST_ERROR else np.inf
