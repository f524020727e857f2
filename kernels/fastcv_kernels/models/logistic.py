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
from fastcv_kernels.jit import borrowing_kernel, reordering_kernel
from fastcv_kernels.models import lbfgs
from fastcv_kernels.models.fold_rows import Folds, tested_rows, training_rows
from fastcv_kernels.models.lbfgs import FOUND, GOING, GRADIENT, POINT, dot
from fastcv_kernels.models.logistic_loss import CHUNK, Rows, Sparse, add_losses
from fastcv_kernels.models.logistic_rows import gather, transpose, weigh
from fastcv_kernels.models.preprocessing import Steps, prepare
from fastcv_kernels.numerics.alignment import aligned_zeros, padded

Rule = tuple[float, float, int, bool, bool, float]
# One fit's C, tol, max_iter, numbers of features and of rows, and factor for the summation error.
FoldRule = tuple[float, float, int, int, int, float]
# For both fits: the coefficients, their gradient and loss, and the optimiser's and loss's space.
Work = tuple[Array, Array, Array, Array, Array, Array, Array]
EPS = 2.0**-52
NOISE = 32
# SciPy adds up a sparse gradient in one chain, where BLAS keeps several partial sums.
SPARSE_NOISE = 8 * NOISE
# One perturbed fit may stay close by luck, so its difference is multiplied by SAFETY. If the fit is
# then not accepted, or its error exceeds SMALL_ERROR, three more perturbed fits decide, with the
# smaller factor SECOND_SAFETY.
SAFETY, SECOND_SAFETY, SMALL_ERROR = 32.0, 4.0, 1e-6
# Above this error, the difference between the fits is no longer proportional to the perturbation.
LARGEST_ERROR = 1e-4
N_DRAWS = 4096
DRAWS = np.random.default_rng(0).uniform(-2, 2, (2, N_DRAWS)) * EPS


@borrowing_kernel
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


@borrowing_kernel
def _distance(one: Array, other: Array) -> float:
    total = 0.0
    for i in range(len(one)):
        total += (one[i] - other[i]) ** 2
    return np.sqrt(total)  # type: ignore[no-any-return]


@borrowing_kernel
def _growth(n: int, summation_error: float) -> float:
    """Return the ratio of a long sum's rounding error to a short sum's.

    If the rows are sorted by class, the partial sums of the real estimator's gradient grow with n
    before they cancel, and so does the error of each addition.
    """
    return 1 + np.sqrt(n) * max(0.0, np.sqrt(n) * summation_error - NOISE) / (4 * NOISE)  # type: ignore[no-any-return]


@reordering_kernel
def _workspace(outputs: int, q: int) -> Work:
    size = outputs * q
    vectors = aligned_zeros(2 * lbfgs.ROWS * size).reshape(2, lbfgs.ROWS, size)
    space = aligned_zeros(2 * (outputs + 2) * CHUNK).reshape(2, outputs + 2, CHUNK)
    points, gradients = np.empty((2, size)), np.empty((2, size))
    tests, numbers = np.empty((2, lbfgs.TESTS)), np.empty((2, lbfgs.NUMBERS))
    return points, gradients, np.empty(2), tests, vectors, numbers, space


@borrowing_kernel
def _optimise(
    rule: FoldRule, rows: Rows, basis: Array, noises: Array, seed: int, work: Work
) -> bool:
    """Run the plain and the perturbed fit, and return whether the result is accepted.

    `seed` selects the perturbation, and `noises` holds its size for each entry of an output's
    gradient. The weights in `rows` sum to 1, and C has been scaled to match.
    """
    C, tol, max_iter, d, n, summation_error = rule
    points, gradients, losses, tests, vectors, numbers, space = work
    size, q = points.shape[1], len(noises)
    vectors[:], numbers[:] = 0.0, 0.0
    status = GOING
    draw, strength = 701 * seed, 1 / C
    safety = SECOND_SAFETY if seed else SAFETY
    # At the start, all rows of a class have the same residual.
    growth = _growth(n, np.sqrt(n) / NOISE)
    while status == GOING:
        losses[:], draw = 0.0, (draw + 1237) % N_DRAWS
        for start in range(0, size, q):
            for j in range(q):
                i = np.uint64(start + j)
                place = (np.uint64(draw) + i) % np.uint64(N_DRAWS)
                vectors[1, POINT, i] *= 1 + NOISE * DRAWS[0, place]
                gradients[0, i], gradients[1, i] = 0.0, growth * noises[j] * DRAWS[1, place]
                points[0, i], points[1, i] = vectors[0, POINT, i], vectors[1, POINT, i]
        add_losses(rows, points, gradients, losses, space)
        excess, growth = 0.0, _growth(n, summation_error)
        for run in range(2):
            penalty = 0.0
            for start in range(0, size, q):
                for j in range(q):
                    i = np.uint64(start + j)
                    pull = points[run, i] * strength if j < d else 0.0
                    penalty += pull * points[run, i]
                    vectors[run, GRADIENT, i] = gradients[run, i] + pull
            losses[run] += penalty / 2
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


@borrowing_kernel
def _decide(dense: Array, sparse: Sparse, points: Array, values: Array, start: int) -> float:
    """Fill values[:, start:] with some rows' decisions. Return their gap to the perturbed fit.

    If the rows are `sparse`, then `dense` has as many rows, but no columns.
    """
    (starts, places, entries), d, q = sparse, dense.shape[1], points.shape[1] // len(values)
    error: Any = 0.0
    for t in range(len(values)):
        first, perturbed = points[0, t * q :], points[1, t * q :]
        for i in range(len(dense)):
            value: Any = 0.0
            gap: Any = 0.0
            size: Any = 0.0
            if len(starts):
                for at in range(starts[i], starts[i + 1]):
                    term = entries[at] * first[places[at]]
                    gap += entries[at] * (first[places[at]] - perturbed[places[at]])
                    value, size = value + term, size + abs(term)
            else:
                value, gap, size = first[d], first[d] - perturbed[d], abs(first[d])
            for j in range(d):
                value += dense[i, j] * first[j]
                gap += dense[i, j] * (first[j] - perturbed[j])
                size += abs(dense[i, j] * first[j])
            values[t, start + i] = value
            if not size < np.inf:
                return np.inf
            error = max(error, abs(gap) + NOISE * EPS * (size + 1.0))
    return error  # type: ignore[no-any-return]


@reordering_kernel
def predict(
    rule: Rule,
    features: tuple[Array, Sparse, int, Array, Steps],
    labels: tuple[Array, Array, Array, Array],
    folds: Folds,
    out: tuple[Array, Array],
) -> None:
    """Fit every fold of every permutation, and predict its test rows.

    `out` is (values, error_bound). For each fit that is accepted, it receives the decision values
    and a bound on the error of each. `labels` is (codes, y_index, row weights, class factors).

    `features` is (a dense table, a sparse one, the number of features, basis, the preprocessing to
    run for each fit). A table that is not used has no entries.
    """
    X, sparse, d, basis, steps = features
    (classes, y_index, loads, factors), (values, error_bound) = labels, out
    q, level = padded(d + 1), 1.0 * rule[3]
    work, width = _workspace(values.shape[1], q), 0 if len(sparse[0]) else d + 1
    for permutation in range(len(y_index)):
        for fold in range(error_bound.shape[1]):
            train = training_rows(folds, permutation, fold, len(X))
            test, start = tested_rows(folds, permutation, fold)
            n, count = len(train), padded(len(train))
            table, squares = np.empty((n + len(test), X.shape[1])), np.zeros(q)
            columns = aligned_zeros(width * count).reshape(width, count)
            trained = tested = sparse
            if not width:
                trained = gather(sparse, train, count, d, level)
                tested = gather(sparse, test, len(test), d, level)
                for at in range(len(trained[1])):
                    squares[trained[1][at]] += trained[2][at] * trained[2][at]
            elif n and prepare(steps, X, train, test, table):
                transpose(table, n, level, columns, squares)
            else:
                continue
            squares[d] = n * level
            noises = (NOISE if width else SPARSE_NOISE) * np.sqrt(squares) / n
            if basis.size:  # It spreads the largest column's rounding error over all columns.
                noises[:d] = noises[:d].max()
            weights, codes = np.zeros(count), np.zeros(count, np.int32)
            for i, row in enumerate(train):
                codes[i], weights[i] = classes[y_index[permutation, row]], loads[row]
            total = weigh(codes, weights, factors, rule[4])
            fold_rule = (rule[0] * total, rule[1], rule[2], d, n, rule[5])
            error, rows = 0.0 if total else np.inf, (columns, trained, codes, weights)
            for seed in range(4 if total else 0):
                gap = np.inf
                if _optimise(fold_rule, rows, basis, noises, seed, work):
                    gap = _decide(table[n:], tested, work[0], values[permutation], start)
                error = max(gap * (SECOND_SAFETY if seed else SAFETY), error if seed > 1 else 0.0)
                if not error < LARGEST_ERROR if seed else error < SMALL_ERROR:
                    break
            error_bound[permutation, fold] = error if error < LARGEST_ERROR else np.inf
