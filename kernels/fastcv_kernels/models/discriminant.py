"""Linear discriminant analysis of full rank, LANES fits at a time.

Every fit trains on all the rows that it does not test. Let W be the within-class scatter, m the
mean of the class means weighted by the priors, and a[c] = n inv(W) (mean[c] - m). The decision
value of class c is then a[c] @ (x - m) - a[c] @ (mean[c] - m) / 2 + log(prior[c]).

With Z = [X - shift, 1], a `design` is a tuple of:

- Z, Z'Z and shift;
- the diagonal of the inverse scatter matrix of all rows;
- the largest leverage of any row;
- the Z'Z of each fold's test rows, if all permutations share the folds.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows
from fastcv_kernels.numerics.cholesky import factor, inverse_diagonal, solve
from fastcv_kernels.numerics.intrinsics import LANES

Design = tuple[Array, Array, Array, Array, float, Array]
SINGULAR = 1e13


@reordering_kernel
def _add_rows(sums: Array, sign: float, Z: Array, rows: Array, codes: Array, order: Array) -> None:
    for row in rows:
        code = np.uint32(codes[order[row]])
        for j in range(Z.shape[1]):
            sums[code, j] += sign * Z[row, j]


@reordering_kernel
def _gram(Z: Array, rows: Array) -> Array:
    taken = np.empty((len(rows), Z.shape[1]))
    for i, row in enumerate(rows):
        for j in range(Z.shape[1]):
            taken[i, j] = Z[row, j]
    return np.dot(taken.T, taken)  # type: ignore[no-any-return, unused-ignore]


@reordering_kernel
def _assemble(
    whole: Array, tested: Array, sums: Array, priors: Array, space: Array, lane: int, fit: Array
) -> None:
    """Write W and the right-hand sides to one lane of `space`.

    `sums` holds each class's sums over the training rows, and must not be used afterwards. `fit` is
    [classes + 2, p + 1]. Its first rows receive each class's mean minus m, with the class's prior
    in the last column. The next row receives m, and the last row the diagonal of W.
    """
    n_classes, p = len(sums), len(whole) - 1
    n, centre, row = whole[p, p] - tested[p, p], fit[n_classes], fit[n_classes + 1]
    centre[:] = 0.0
    for code in range(n_classes):
        count = sums[code, p] if sums[code, p] > 0 else np.nan
        fit[code, p] = count / n if np.isnan(priors[code]) else priors[code]
        for j in range(p):
            fit[code, j] = sums[code, j] / count
            centre[j] += fit[code, p] * fit[code, j]
    for i in range(p):
        for j in range(i + 1):
            row[j] = whole[i, j] - tested[i, j]
        for code in range(n_classes):
            weight = sums[code, i]
            for j in range(i + 1):
                row[j] -= weight * fit[code, j]
        for j in range(i + 1):
            space[i, j, lane] = row[j]
    for j in range(p):
        row[j] = space[j, j, lane]
        for code in range(n_classes):
            fit[code, j] -= centre[j]
            space[p + 1 + code, j, lane] = n * fit[code, j]


@reordering_kernel
def _error(
    design: Design, tol: float, n: float, fit: Array, inverse: Array, slopes: Array
) -> float:
    """Bound a decision's error in roundings. Return infinity if the real fit might lose rank."""
    (_, gram, shift, whole_inverse, leverage, _), p = design, len(inverse)
    conditioning = scaled = offsets = weakening = error = 0.0
    for j in range(p):
        conditioning += inverse[j] * gram[j, j]
        scaled += inverse[j] * fit[-1, j]
        offsets += inverse[j] * (shift[j] ** 2 + gram[j, j] / n)
        weakening = max(weakening, inverse[j] / whole_inverse[j])
    for code in range(len(slopes)):
        size = direct = apart = 0.0
        for j in range(p):
            size += slopes[code, j] ** 2 * gram[j, j]
            direct += abs(slopes[code, j]) * (abs(shift[j]) + np.sqrt(gram[j, j] * leverage))
            apart += slopes[code, j] * fit[code, j]
        reach, steps = np.sqrt(leverage * weakening + abs(apart) / n), 1 + np.sqrt(n) / 8
        err = reach * (np.sqrt(conditioning * size) + steps * n * np.sqrt(offsets)) + steps * direct
        error = max(error, 2 * err + 64)
    return error if conditioning < SINGULAR and 4 * tol * tol * scaled < 1 else np.inf


@reordering_kernel
def _decide(
    Z: Array, test: Array, fit: Array, slopes: Array, values: Array, between: Array
) -> None:
    """Fill values[outputs, m] with decisions and between[classes, classes] with class scatter.

    With two classes, this overwrites the slopes.
    """
    n_classes, p = slopes.shape[0], slopes.shape[1] - 1
    for code in range(n_classes):
        for other in range(n_classes):
            product = 0.0
            for j in range(p):
                product += slopes[code, j] * fit[other, j]
            between[code, other] = product * np.sqrt(fit[code, p] * fit[other, p])
        slopes[code, p] = np.log(fit[code, p])
        for j in range(p):
            slopes[code, p] -= slopes[code, j] * (fit[n_classes, j] + fit[code, j] / 2)
    if len(values) == 1:
        for j in range(p + 1):
            slopes[0, j] = slopes[1, j] - slopes[0, j]
    for t in range(len(values)):
        for i, row in enumerate(test):
            value = 0.0
            for j in range(p + 1):
                value += slopes[t, j] * Z[row, j]
            values[t, i] = value


@reordering_kernel
def predict(
    tol: float,
    design: Design,
    labels: tuple[Array, Array, Array],
    folds: Folds,
    out: tuple[Array, Array, Array],
) -> None:
    """Fit every fold of every permutation, and predict its test rows.

    `out` receives the decision values, the error bound in roundings, and the between-class scatter
    [permutations, folds, classes, classes]. `labels` is (codes, y_index, priors), where a NaN prior
    means the class's share of the rows.
    """
    Z, gram, grams, (codes, y_index, priors) = design[0], design[1], design[5], labels
    (values, error_bound, between), n_classes, p = out, len(priors), len(gram) - 1
    n_folds, everything = error_bound.shape[1], np.arange(len(Z)).astype(np.uint32)
    space, fits = np.ones((p + 2 + n_classes, p, LANES)), np.empty((LANES, n_classes + 2, p + 1))
    whole, slopes = np.empty((n_classes, p + 1)), np.empty((n_classes, p + 1))
    inverses = np.empty((p, LANES))
    for first in range(0, len(y_index) * n_folds, LANES):
        used = min(LANES, len(y_index) * n_folds - first)
        for lane in range(used):
            permutation, fold = divmod(first + lane, n_folds)
            if fold == 0:
                whole[:] = 0.0
                _add_rows(whole, 1.0, Z, everything, codes, y_index[permutation])
            test, sums = tested_rows(folds, permutation, fold)[0], whole.copy()
            _add_rows(sums, -1.0, Z, test, codes, y_index[permutation])
            tested = grams[fold] if len(grams) else _gram(Z, test)
            _assemble(gram, tested, sums, priors, space, lane, fits[lane])
        factor(space)
        inverse_diagonal(space, p + 1 + n_classes, inverses)
        for code in range(n_classes):
            solve(space, p + 1 + code)
        for lane in range(used):
            permutation, fold = divmod(first + lane, n_folds)
            (test, start), fit = tested_rows(folds, permutation, fold), fits[lane]
            for code in range(n_classes):
                for j in range(p):
                    slopes[code, j] = space[p + 1 + code, j, lane]
            n = float(len(Z) - len(test))
            error_bound[permutation, fold] = _error(design, tol, n, fit, inverses[:, lane], slopes)
            decisions = values[permutation, :, start : start + len(test)]
            _decide(Z, test, fit, slopes, decisions, between[permutation, fold])
