"""Gaussian naive Bayes, for every fold of every permutation.

The features are Z = X - shift. A `rule` is (var_smoothing, whether a scaler divides each column by
its standard deviation). `priors` is float64[classes], where NaN means the class's share of the
training rows.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows, training_rows

EPS = 2.0**-52
# If the test sets partition the rows into at most this many folds, each test set is summed once,
# and a fit adds up the sums of the other folds.
MOST_PARTS = 32


@reordering_kernel
def _tally(Z: Array, train: Array, codes: Array, order: Array, moments: Array) -> None:
    """Fill moments[classes, 2, p + 1] with each class's sums of Z and of Z**2."""
    moments[:] = 0.0
    for row in train:
        code = np.uint32(codes[order[row]])
        for j in range(Z.shape[1]):
            moments[code, 0, j] += Z[row, j]
            moments[code, 1, j] += Z[row, j] * Z[row, j]


@reordering_kernel
def _add_others(parts: Array, fold: int, moments: Array) -> None:
    flat, tallies = moments.reshape(-1), parts.reshape(len(parts), -1)
    flat[:] = 0.0
    for other in range(len(parts)):
        for i in range(len(flat) if other != fold else 0):
            flat[i] += tallies[other, i]


@reordering_kernel
def _smoothing(rule: tuple[float, bool], shift: Array, moments: Array, out: Array) -> float:
    """Fill out[p] with the smoothing term that is added to each feature's variance.

    Returns the relative error of that term, in roundings.
    """
    n, largest, worst = moments[:, 0, -1].sum(), 0.0, 1.0
    for j in range(len(out)):
        sums = squares = 0.0
        for code in range(len(moments)):
            sums, squares = sums + moments[code, 0, j], squares + moments[code, 1, j]
        out[j] = squares / n - (sums / n) ** 2
        largest = max(largest, out[j])
        if squares:
            # A scaler treats a column with very little variance as constant.
            is_safe = out[j] > 4 * (n * EPS * shift[j]) ** 2
            worst = max(worst, squares / n / out[j] if is_safe else np.inf)
    for j in range(len(out)):
        # After a scaler, the largest variance is 1, and a constant column stays unscaled.
        out[j] = rule[0] * ((out[j] or 1.0 * (largest > 0)) if rule[1] else largest)
    return worst


@reordering_kernel
def predict(
    rule: tuple[float, bool],
    features: tuple[Array, Array],
    labels: tuple[Array, Array, Array],
    folds: Folds,
    is_partition: bool,
    out: tuple[Array, Array],
) -> None:
    """Fit every fold of every permutation, and predict its test rows.

    `out` is (values, error_bound). It receives the log-likelihoods, and a bound in roundings on the
    error of each. `features` is (Z with a last column of ones, shift), and `labels` is (codes,
    y_index, priors).
    """
    (Z, shift), (codes, y_index, priors), (values, error_bound) = features, labels, out
    p, n_classes, outputs = len(shift), len(priors), values.shape[1]
    moments, added = np.empty((n_classes, 2, p + 1)), np.empty(p)
    means, precisions = np.empty(p), np.empty(p)
    n_folds = error_bound.shape[1]
    parts = np.empty((n_folds * (is_partition and n_folds <= MOST_PARTS), n_classes, 2, p + 1))
    for permutation, order in enumerate(y_index):
        for fold in range(len(parts)):
            _tally(Z, tested_rows(folds, permutation, fold)[0], codes, order, parts[fold])
        for fold in range(n_folds):
            test, start = tested_rows(folds, permutation, fold)
            if len(parts):
                _add_others(parts, fold, moments)
            else:
                _tally(Z, training_rows(folds, permutation, fold, len(Z)), codes, order, moments)
            n_train = moments[:, 0, p].sum()
            worst, error = _smoothing(rule, shift, moments, added), 0.0
            for code in range(n_classes):
                n, growth, offsets, logs, size = moments[code, 0, p], 1.0, 0.0, 0.0, 0.0
                for j in range(p):
                    means[j], square = moments[code, 0, j] / n, moments[code, 1, j] / n
                    precisions[j] = 1 / (square - means[j] * means[j] + added[j])
                    growth = max(growth, (square + added[j] * worst) * precisions[j])
                    offsets += (square + shift[j] * shift[j]) * precisions[j]
                    term = np.log(precisions[j])
                    logs, size = logs + term, size + abs(term)
                prior = n / n_train if np.isnan(priors[code]) else priors[code]
                level, farthest = np.log(prior) + logs / 2, 0.0
                decisions = values[permutation, code % outputs, start : start + len(test)]
                sign = -1.0 if outputs == 1 and code == 0 else 1.0
                for i, row in enumerate(test):
                    distance = 0.0
                    for j in range(p):
                        distance += (Z[row, j] - means[j]) ** 2 * precisions[j]
                    decisions[i] += sign * (level - distance / 2)
                    farthest = max(farthest, distance)
                # A variance or a mean over n terms has an error of about sqrt(n) roundings.
                reach, steps = farthest + p, 1 + np.sqrt(n_train) / 8
                error += steps * (reach * growth + np.sqrt(reach * offsets)) + 8 * (size + reach)
                error += EPS * steps**2 * reach * offsets
            error_bound[permutation, fold] = error
