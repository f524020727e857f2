"""Gaussian naive Bayes on many sets of columns, for one fold that all permutations share.

The features are Z = X - shift. Each loop over the permutations is innermost, and so is vectorised.
A row's log-likelihood is a quadratic in its features, so a set's decisions for all permutations are
one matrix product.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.numerics.elementary import log

EPS = 2.0**-52
# So many ratios of variances are multiplied before a logarithm is taken, and must stay in range.
FACTORS, SMALLEST, LARGEST = 12, 1e-280, 1e280


@reordering_kernel
def _describe(sums: Array, whole: Array, subtracts: bool, shift: Array) -> tuple[Array, Array]:
    """Turn `sums` into each class's means and variances, and its counts in the last column.

    Returns, for each column, its variance over all training rows, and the relative error of that
    variance in roundings.
    """
    p, n_classes, count = len(shift), sums.shape[2], sums.shape[3]
    flat, totals = sums.reshape(-1), whole.reshape(-1)
    for i in range(len(flat) if subtracts else 0):
        flat[i] = totals[i] - flat[i]
    n, spreads, errors = sums[0, p, :, 0].sum(), np.empty(p), np.ones(p)
    shares = 1 / sums[0, p]
    for j in range(p):
        summed = whole[1, j, :, 0].sum()
        spreads[j] = sums[1, j, :, 0].sum() / n - (sums[0, j, :, 0].sum() / n) ** 2
        if summed:
            # A scaler treats a column with very little variance as constant.
            is_safe = spreads[j] > 4 * (n * EPS * shift[j]) ** 2
            errors[j] = summed / n / spreads[j] if is_safe else np.inf
        for code in range(n_classes):
            means, variances, share = sums[0, j, code], sums[1, j, code], shares[code]
            for b in range(count):
                mean = means[b] * share[b]
                means[b], variances[b] = mean, variances[b] * share[b] - mean * mean
    return spreads, errors


@reordering_kernel
def _add_column(
    column: tuple[float, float, float, float, float],
    moments: tuple[Array, Array],
    slopes: tuple[Array, Array],
    sign: float,
    totals: Array,
) -> None:
    """Add one column's terms for one class to `slopes` (of z and of z**2) and to `totals`.

    `column` is (its smoothing, its unit of variance, its largest squared test value, the size of
    the terms of its variance, its shift squared). The rows of `totals` are the sums of mean**2 /
    variance, the product of unit / variance, and three terms of the error bound.
    """
    (added, unit, farthest, size, offset), (means, variances) = column, moments
    linear, square = slopes
    level, product, reach, growth, offsets = totals[0], totals[1], totals[2], totals[3], totals[4]
    for b in range(len(means)):
        precision = 1 / (variances[b] + added)
        slope = means[b] * precision
        linear[b] += sign * slope
        square[b] -= sign * precision / 2
        level[b] += means[b] * slope
        product[b] *= unit * abs(precision)
        reach[b] += farthest * abs(precision)
        growth[b] += size * abs(precision)
        offsets[b] += offset * abs(precision)


@reordering_kernel
def _take_logs(totals: Array) -> None:
    """Move the product into the level."""
    level, product, reach = totals[0], totals[1], totals[2]
    for b in range(len(level)):
        term = log(product[b]) if SMALLEST < product[b] < LARGEST else np.inf
        level[b] -= term
        reach[b] += abs(term)
        product[b] = 1.0


@reordering_kernel
def predict(
    rule: tuple[float, bool, bool],
    features: tuple[Array, Array, Array, Array],
    labels: tuple[Array, Array, Array],
    out: tuple[Array, int, Array, int],
) -> None:
    """Fit one fold of every permutation on each set of columns, and predict its test rows.

    `rule` is (var_smoothing, whether a scaler divides each column by its standard deviation,
    whether the sums are those of the test rows). `features` is (the test rows of Z as [p + 1, m],
    shift, the sets' columns, their bounds). `labels` is (the sums, those of all rows if the first
    are to be subtracted from them, the priors). Sums are those of Z and of Z**2, as [2, p + 1,
    classes, permutations], where the last column of Z is ones. `out` is (the values, the first to
    fill, the error bounds in roundings, the first to fill).
    """
    (smoothing, is_scaled, subtracts), (tested, shift, columns, bounds) = rule, features
    (sums, whole, priors), (values, start, error_bound, first) = labels, out
    p, m, (n_classes, count), outputs = len(shift), tested.shape[1], sums.shape[2:], values.shape[1]
    summed = np.array([whole[1, j, :, 0].sum() for j in range(p)])
    spreads, errors = _describe(sums, whole, subtracts, shift)
    farthest = np.array([(tested[j] * tested[j]).max() for j in range(p)])
    n_train, sizes = sums[0, p, :, 0].sum(), sums[0, p]
    log_priors, least, steps = np.log(sizes / n_train), np.empty(count), 1 + np.sqrt(n_train) / 8
    for b in range(count):
        least[b] = sizes[:, b].min()
    for code in range(n_classes):
        if not np.isnan(priors[code]):
            log_priors[code] = np.log(priors[code])
    totals, error = np.empty((5, count)), np.empty(count)
    for place in range(len(bounds) - 1):
        chosen = columns[bounds[place] : bounds[place + 1]]
        k, largest, worst = len(chosen), 0.0, 1.0
        powers, slopes = np.ones((2 * k + 1, m)), np.zeros((outputs, 2 * k + 1, count))
        for i, j in enumerate(chosen):
            largest, worst = max(largest, spreads[j]), max(worst, errors[j])
            for row in range(m):
                powers[i, row], powers[k + i, row] = tested[j, row], tested[j, row] ** 2
        error[:] = 0.0
        for code in range(n_classes):
            sign, mine = -1.0 if outputs == 1 and code == 0 else 1.0, slopes[code % outputs]
            totals[:] = 0.0
            totals[1] = 1.0
            for i, j in enumerate(chosen):
                # After a scaler, the largest variance is 1, and a constant column stays unscaled.
                added = smoothing * ((spreads[j] or 1.0 * (largest > 0)) if is_scaled else largest)
                size = summed[j] / n_train + added * worst
                column = added, spreads[j] + added, farthest[j], size, shift[j] * shift[j]
                moments = sums[0, j, code], sums[1, j, code]
                _add_column(column, moments, (mine[i], mine[k + i]), sign, totals)
                if i % FACTORS == FACTORS - 1 or i == k - 1:
                    _take_logs(totals)
            for b in range(count):
                mine[2 * k, b] += sign * (log_priors[code, b] - totals[0, b] / 2)
                # A variance or a mean over n terms has an error of about sqrt(n) roundings.
                growth = totals[3, b] * n_train / sizes[code, b]
                reach, offsets = 2 * (totals[2, b] + abs(totals[0, b])) + k, totals[4, b] + growth
                error[b] += steps * (reach * (1 + growth / 8) + np.sqrt(reach * offsets))
                error[b] += 8 * reach + EPS * steps**2 * reach * offsets
        for output in range(outputs):
            found = np.dot(slopes[output].T, powers)
            for b in range(count):
                target = values[b, output, start + place * m :]
                for row in range(m):
                    target[row] = found[b, row]
                error_bound[b, first + place, output] = error[b] if least[b] > 0.5 else np.inf
