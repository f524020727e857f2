"""Imputing and scaling that equal scikit-learn's to the last bit.

A `table` is float64[rows, p], and its first `n` rows are the training rows. NumPy sums a C-ordered
table one row after another, but sums a table that is stored `by_column` pairwise.

`steps` is a tuple of the imputer's strategy (NOTHING, MEAN or MEDIAN), `by_column`, the scaler's
`with_mean` and `with_std`, `ranked` and `present`. For a median, ranked[j, :present[j]] (uint32)
lists the rows where column j is not NaN, in increasing order of value. The other rows follow.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.summation import pairwise_sum

Steps = tuple[int, bool, bool, bool, Array, Array]
NOTHING, MEAN, MEDIAN = range(3)
EPS = 2.0**-52
# Rows are scaled in runs of at least this many values, so that a narrow table vectorises too.
RUN = 256


@kernel
def _moments(table: Array, n: int, by_column: bool, origin: Array, out: Array) -> None:
    """Fill out[2, p] with the training sums of table - origin, and of its square."""
    p = table.shape[1]
    if by_column or p == 1:
        terms = np.empty((2, n))
        for j in range(p):
            for i in range(n):
                terms[0, i] = table[i, j] - origin[j]
                terms[1, i] = terms[0, i] * terms[0, i]
            out[0, j], out[1, j] = pairwise_sum(terms[0], 0, n), pairwise_sum(terms[1], 0, n)
        return
    out[:] = 0.0
    for i in range(0, n - n % 4, 4):
        for j in range(p):
            a, b = table[i, j] - origin[j], table[i + 1, j] - origin[j]
            c, d = table[i + 2, j] - origin[j], table[i + 3, j] - origin[j]
            out[0, j] = out[0, j] + a + b + c + d
            out[1, j] = out[1, j] + a * a + b * b + c * c + d * d
    for i in range(n - n % 4, n):
        for j in range(p):
            a = table[i, j] - origin[j]
            out[0, j], out[1, j] = out[0, j] + a, out[1, j] + a * a


@kernel
def _standardise(table: Array, n: int, by_column: bool, centres: bool, divides: bool) -> None:
    p = table.shape[1]
    size, moments = (RUN // p + 1) * p, np.empty((2, p))
    mean, scale, values = np.zeros(size), np.ones(size), table.reshape(-1)
    _moments(table, n, by_column, mean, moments)
    for j in range(p):
        mean[j] = moments[0, j] / n
    _moments(table, n, by_column, mean, moments)
    for j in range(p):
        variance = (moments[1, j] - moments[0, j] * moments[0, j] / n) / n
        rounding = n * mean[j] * EPS
        if divides and variance > n * EPS * variance + rounding * rounding:
            scale[j] = np.sqrt(variance)
        mean[j] *= centres
    for j in range(p, size):
        mean[j], scale[j] = mean[j - p], scale[j - p]
    for start in range(0, len(values), size):
        run = values[start : start + size]
        for j in range(len(run)):
            run[j] = (run[j] - mean[j]) / scale[j]


@kernel
def _means(table: Array, n: int, by_column: bool, out: Array) -> None:
    """Fill out[p] with the mean of each column's training values other than NaN."""
    p = len(out)
    known, counts, moments = np.empty((n, p)), np.zeros(p), np.empty((2, p))
    for i in range(n):
        for j in range(p):
            known[i, j] = 0.0 if np.isnan(table[i, j]) else table[i, j]
            counts[j] += not np.isnan(table[i, j])
    _moments(known, n, by_column, np.zeros(p), moments)
    for j in range(p):
        out[j] = moments[0, j] / counts[j]


@kernel
def _medians(X: Array, ranked: Array, present: Array, train: Array, out: Array) -> None:
    """Fill out[p] with each column's median over the rows `train`, or NaN if all are missing."""
    uses = np.zeros(len(X), np.int32)
    for row in train:
        uses[row] += 1
    for j in range(len(out)):
        count, seen, place, low = len(train), 0, np.uint64(0), np.nan
        for row in ranked[j, present[j] :]:
            count -= uses[row]
        out[j] = np.nan
        for half in range(2 if count else 0):
            while 2 * seen < count + half:
                seen += uses[ranked[j, place]]
                place += np.uint64(1)
            high = X[ranked[j, place - np.uint64(1)], j]
            out[j], low = (low + high) / 2, high


@kernel
def prepare(steps: Steps, X: Array, train: Array, others: Array, table: Array) -> bool:
    """Fill `table` with X[train] followed by X[others], imputed and scaled.

    Returns False if a column has no training value to impute from.
    """
    strategy, by_column, centres, divides, ranked, present = steps
    n, p = len(train), X.shape[1]
    fills = np.zeros(p)
    if strategy == MEDIAN:
        _medians(X, ranked, present, train, fills)
    for i in range(len(table)):
        row = train[i] if i < n else others[i - n]
        for j in range(p):
            table[i, j] = fills[j] if strategy == MEDIAN and np.isnan(X[row, j]) else X[row, j]
    if strategy == MEAN:
        _means(table, n, by_column, fills)
        for i in range(len(table)):
            for j in range(p):
                table[i, j] = fills[j] if np.isnan(table[i, j]) else table[i, j]
    if centres or divides:
        _standardise(table, n, by_column, centres, divides)
    return not np.isnan(fills.sum())
