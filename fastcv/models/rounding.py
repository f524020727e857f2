"""The size of a rounding error, and the summation error of the real estimator's long sums.

An error bound assumes that the rounding errors in a long sum mostly cancel. But NumPy adds up a
table's rows one after another, and a repeated value is rounded the same way each time. If the
distinct values occur n_1, n_2, ... times, the error of the mean can reach about sqrt(sum(n_i**2))
quarters of a unit in the last place.
"""

import numpy as np
from scipy.sparse import issparse

from fastcv_kernels import Array

# The error of one rounding, times a safety factor. Every error bound is a multiple of this.
ROUNDING = 8 * 2.0**-52
# One rounding in float32 is this many times `ROUNDING`.
NARROWING = 2.0**26
_SAMPLE = 255
# `ROUNDING` is 32 quarters of a unit in the last place, so it covers 32**2 repeats of a value.
_COVERED = 1024


def summation_error(table: Array, *, is_rescaled: bool) -> Array:
    """Return the factor by which the error of each column's mean may exceed sqrt(n) roundings.

    `table` is [n, p]. Values that add up exactly, such as integers, do not count unless they are
    weighted or scaled.
    """
    n, p = table.shape
    if n <= _COVERED:
        return np.ones(p)
    sample = np.sort(_sample(table), axis=0)
    is_rounded = sample != 0
    if not is_rescaled:
        is_rounded &= sample % np.spacing(n * np.abs(sample).max(axis=0)) != 0
    return _factor(n, (_equal_before(sample) * is_rounded).sum(axis=0))


def summation_error_of_products(X: Array, targets: Array | None = None) -> float:
    """Return the factor by which the error of X'X and X'y may exceed one rounding.

    X'y counts only if targets[outputs, n] is given. After centring, integers and zeros are rounded
    too. BLAS adds up X'X in blocks, so its error grows only with the square root of the number of
    repeats. The error of X'y grows with the number itself. The factor of 4 allows for sorted rows,
    which are the worst case.
    """
    by_feature = _of_worst_column(X)
    by_target = 1.0 if targets is None else min(by_feature, _of_worst_column(targets.T))
    return 1 + 4 * (by_feature * by_target - 1)


def summation_error_of_rows(table: Array) -> float:
    """Return the summation error factor for a mean of terms that each depend on a whole row."""
    if table.shape[0] <= _COVERED:
        return 1.0
    if issparse(table):  # Equal rows have equal sums.
        table = table @ np.random.default_rng(0).random((table.shape[1], 1))
    counts = np.unique(_sample(table), axis=0, return_counts=True)[1]
    return float(_factor(len(table), counts @ (counts - 1) / 2))


def _of_worst_column(table: Array) -> float:
    if len(table) <= _COVERED:
        return 1.0
    pairs = _equal_before(np.sort(_sample(table), axis=0)).sum(axis=0)
    return float(_factor(len(table), pairs.max()))


def _equal_before(sample: Array) -> Array:
    """For each entry of the sorted columns, count the equal entries above it."""
    places = np.arange(_SAMPLE)[:, np.newaxis]
    return places - np.maximum.accumulate(places * (sample != np.roll(sample, 1, axis=0)))


def _sample(table: Array) -> Array:
    rows = np.random.default_rng(0).choice(len(table), _SAMPLE, replace=False)
    return np.nan_to_num(table[rows], nan=np.pi)  # Missing values are imputed with one value.


def _factor(n: int, equal_pairs: Array) -> Array:
    recurrences = n * 2 * equal_pairs / (_SAMPLE * (_SAMPLE - 1))
    return np.sqrt(np.maximum(1, recurrences / _COVERED))  # type: ignore[no-any-return]
