"""Gaussian naive Bayes on many sets of columns, for folds that all permutations share.

Each lane of a vector is one permutation. The features are Z = X - shift with a last column of ones,
stored column by column. A fold's `facts` (float64[FACTS, p]) hold what no label changes: each
column's variance in the training rows, the relative error of that in roundings, the size of the
squares that it was summed from, its largest square in the test rows, and its shift squared.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, reordering_kernel
from fastcv_kernels.models.fold_rows import Folds, tested_rows, training_rows
from fastcv_kernels.numerics.elementary import log
from fastcv_kernels.numerics.lanes import WIDTH, double_zeros, load, maximum, store

EPS = 2.0**-52
SPREAD, ERROR, SIZE, FARTHEST, OFFSET = range(FACTS := 5)
# So many ratios of variances are multiplied before a logarithm is taken, and must stay in range.
FACTORS, SMALLEST, LARGEST = 12, 1e-280, 1e280
# The rows of the scratch space `totals`.
LEVEL, PRODUCT, REACH, GROWTH, OFFSETS, BOUND = range(TOTALS := 6)


@borrowing_kernel
def _add_up(Z: Array, rows: Array, members: Array, sums: Array) -> None:
    """Fill sums[p + 1, classes, 2, lanes] with each class's sums of Z and Z**2 over the rows.

    members[classes, n, lanes] is 1 where a row has that class.
    """
    n_classes, n = members.shape[:2]
    for j in range(0, len(Z), 2):
        other = min(j + 1, len(Z) - 1)
        for code in range(n_classes):
            first = second = third = fourth = double_zeros()
            for row in rows:
                member, z, w = load(members, (code * n + row) * WIDTH), Z[j, row], Z[other, row]
                first, second = first + member * z, second + member * (z * z)
                third, fourth = third + member * w, fourth + member * (w * w)
            store(sums, (j * n_classes + code) * 2 * WIDTH, first)
            store(sums, ((j * n_classes + code) * 2 + 1) * WIDTH, second)
            store(sums, (other * n_classes + code) * 2 * WIDTH, third)
            store(sums, ((other * n_classes + code) * 2 + 1) * WIDTH, fourth)


@borrowing_kernel
def _describe(sums: Array, whole: Array, subtracts: bool) -> None:
    """Turn the sums, or `whole` less them, into means and variances. The last column has counts."""
    p, n_classes = len(sums) - 1, sums.shape[1]
    for i in range(0, sums.size if subtracts else 0, WIDTH):
        store(sums, i, load(whole, i) - load(sums, i))
    for code in range(n_classes):
        share = (double_zeros() + 1.0) / load(sums, (p * n_classes + code) * 2 * WIDTH)
        for j in range(p):
            at = (j * n_classes + code) * 2 * WIDTH
            mean = load(sums, at) * share
            store(sums, at + WIDTH, load(sums, at + WIDTH) * share - mean * mean)
            store(sums, at, mean)


@borrowing_kernel
def _add_class(
    moments: Array,
    code: int,
    sign: float,
    chosen: Array,
    terms: Array,
    slopes: Array,
    totals: Array,
) -> None:
    """Add one class's terms to slopes[columns, 2, lanes], of z and z**2, and fill `totals`.

    terms[columns, 5] has each column's smoothing, its unit of variance, and three of its facts.
    """
    level = reach = growth = offsets = double_zeros()
    for start in range(0, len(chosen), FACTORS):
        product = double_zeros() + 1.0
        for i in range(start, min(start + FACTORS, len(chosen))):
            at = (chosen[i] * moments.shape[1] + code) * 2 * WIDTH
            variance = maximum(load(moments, at + WIDTH) + terms[i, 0], SMALLEST)
            mean, precision = load(moments, at), (double_zeros() + 1.0) / variance
            slope, at = mean * precision, 2 * i * WIDTH
            store(slopes, at, load(slopes, at) + slope * sign)
            store(slopes, at + WIDTH, load(slopes, at + WIDTH) - precision * (sign / 2))
            level, product = level + mean * slope, product * (precision * terms[i, 1])
            growth, reach = growth + precision * terms[i, 2], reach + precision * terms[i, 3]
            offsets = offsets + precision * terms[i, 4]
        store(totals, PRODUCT * WIDTH, product)
        for lane in range(WIDTH):
            ratio = totals[PRODUCT, lane]
            totals[PRODUCT, lane] = log(ratio) if (ratio > SMALLEST) & (ratio < LARGEST) else np.inf
        logs = load(totals, PRODUCT * WIDTH)
        level, reach = level - logs, reach + maximum(logs, logs * -1.0)
    store(totals, LEVEL * WIDTH, level)
    store(totals, REACH * WIDTH, reach)
    store(totals, GROWTH * WIDTH, growth)
    store(totals, OFFSETS * WIDTH, offsets)


@borrowing_kernel
def _decide(tested: Array, chosen: Array, slopes: Array, out: Array) -> None:
    """out[row, lanes] = the quadratic of `slopes` in tested[columns, row], four rows to a pass."""
    level = load(slopes, 2 * len(chosen) * WIDTH)
    for row in range(0, tested.shape[1], 4):
        a = b = c = d = level
        for i, j in enumerate(chosen):
            linear, square = load(slopes, 2 * i * WIDTH), load(slopes, (2 * i + 1) * WIDTH)
            at = np.uint64(j)
            w, x = tested[at, np.uint64(row)], tested[at, np.uint64(row + 1)]
            y, z = tested[at, np.uint64(row + 2)], tested[at, np.uint64(row + 3)]
            a, b = a + (square * w + linear) * w, b + (square * x + linear) * x
            c, d = c + (square * y + linear) * y, d + (square * z + linear) * z
        store(out, row * WIDTH, a)
        store(out, (row + 1) * WIDTH, b)
        store(out, (row + 2) * WIDTH, c)
        store(out, (row + 3) * WIDTH, d)


@borrowing_kernel
def _fit_set(
    rule: tuple[float, bool],
    facts: Array,
    chosen: Array,
    classes: tuple[Array, Array, Array],
    space: tuple[Array, Array, Array],
) -> None:
    """Fill slopes[outputs, columns + 1, 2, lanes], and the error bound in totals[BOUND].

    `classes` is (their moments, their log priors, the training rows over each class's rows).
    """
    (moments, log_priors, ratios), (terms, slopes, totals), k = classes, space, len(chosen)
    largest, worst, n_train = 0.0, 1.0, ratios[0, 0] * moments[-1, 0, 0, 0]
    for j in chosen:
        largest, worst = max(largest, facts[SPREAD, j]), max(worst, facts[ERROR, j])
    for i, j in enumerate(chosen):
        # After a scaler, the largest variance is 1, and a constant column stays unscaled.
        added = rule[0] * ((facts[SPREAD, j] or 1.0 * (largest > 0)) if rule[1] else largest)
        terms[i, 0], terms[i, 1] = added, facts[SPREAD, j] + added
        terms[i, 2] = facts[SIZE, j] + added * worst
        terms[i, 3], terms[i, 4] = facts[FARTHEST, j], facts[OFFSET, j]
    for output in range(len(slopes)):
        for i in range(2 * k + 1):
            store(slopes[output], i * WIDTH, double_zeros())
    store(totals, BOUND * WIDTH, double_zeros())
    # A variance or a mean over n terms has an error of about sqrt(n) roundings.
    steps = 1 + np.sqrt(n_train) / 8
    for code in range(len(ratios)):
        sign, mine = -1.0 if len(slopes) == 1 and code == 0 else 1.0, slopes[code % len(slopes)]
        _add_class(moments, code, sign, chosen, terms, mine, totals)
        level = load(log_priors, code * WIDTH) - load(totals, LEVEL * WIDTH) * 0.5
        store(mine, 2 * k * WIDTH, load(mine, 2 * k * WIDTH) + level * sign)
        for lane in range(WIDTH):
            growth = totals[GROWTH, lane] * ratios[code, lane]
            reach = 2 * (totals[REACH, lane] + abs(totals[LEVEL, lane])) + k
            offsets = reach * (totals[OFFSETS, lane] + growth)
            error = steps * (reach * (1 + growth / 8) + np.sqrt(offsets)) + 8 * reach
            totals[BOUND, lane] += error + EPS * steps * steps * offsets


@borrowing_kernel
def _write(found: Array, m: int, values: Array, first: int, output: int, start: int) -> None:
    """Copy found[:m, lanes] to values[first:, output, start:]."""
    for lane in range(min(WIDTH, len(values) - first)):
        target = values[first + lane, output, start:]
        for row in range(m):
            target[row] = found[row, lane]


@reordering_kernel
def predict(
    rule: tuple[float, bool],
    features: tuple[Array, Array, Array, Array],
    labels: tuple[Array, Array, Array],
    folds: Folds,
    out: tuple[Array, Array],
) -> None:
    """Fit every fold of every permutation on each set of columns, and predict its test rows.

    `features` is (Z as [p + 1, n], each fold's facts, the sets' columns, their bounds). The other
    arguments are those of `bayes.predict`, and `out` has each fold's sets one after another.
    """
    (Z, facts, columns, bounds), (codes, y_index, priors) = features, labels
    (values, error_bound), (q, n), n_classes, count = out, Z.shape, len(priors), len(bounds) - 1
    widest, subtracts = (bounds[1:] - bounds[:-1]).max(), folds[3].size == 0
    members, totals = np.empty((n_classes, n, WIDTH)), np.empty((TOTALS, WIDTH))
    whole, moments = np.empty((q, n_classes, 2, WIDTH)), np.empty((q, n_classes, 2, WIDTH))
    log_priors, ratios = np.empty((n_classes, WIDTH)), np.empty((n_classes, WIDTH))
    slopes = np.empty((values.shape[1], widest + 1, 2, WIDTH))
    space, classes = (np.empty((widest, 5)), slopes, totals), (moments, log_priors, ratios)
    for first in range(0, len(y_index), WIDTH):
        members[:] = 0.0
        for lane in range(WIDTH):
            for row, donor in enumerate(y_index[min(first + lane, len(y_index) - 1)]):
                members[codes[donor], row, lane] = 1.0
        if subtracts:
            _add_up(Z, np.arange(n).astype(np.uint32), members, whole)
        for fold in range(len(facts)):
            test, start = tested_rows(folds, 0, fold)
            rows, m = test if subtracts else training_rows(folds, 0, fold, n), len(test)
            _add_up(Z, rows, members, moments)
            _describe(moments, whole, subtracts)
            tested, found = np.zeros((q, m + -m % 4)), np.empty((m + 3, WIDTH))
            for j in range(q):
                for i in range(m):
                    tested[j, i] = Z[j, test[i]]
            for code in range(n_classes):
                for lane in range(WIDTH):
                    share = moments[-1, code, 0, lane] / (n - m if subtracts else len(rows))
                    ratios[code, lane] = 1 / share
                    log_priors[code, lane] = np.log(
                        share if np.isnan(priors[code]) else priors[code]
                    )
            for place in range(count):
                chosen = columns[bounds[place] : bounds[place + 1]]
                _fit_set(rule, facts[fold], chosen, classes, space)
                for output in range(len(slopes)):
                    _decide(tested, chosen, slopes[output], found)
                    _write(found, m, values, first, output, count * start + place * m)
                    for lane in range(min(WIDTH, len(values) - first)):
                        error_bound[first + lane, fold * count + place, output] = totals[
                            BOUND, lane
                        ]
