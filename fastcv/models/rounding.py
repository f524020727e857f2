"""The size of a rounding error, and how far such errors pile up in the real estimator's long sums.

A slack supposes that the errors of a long sum mostly cancel. But NumPy adds up a table's rows one
after another, and a value that recurs is rounded the same way each time. If the values recur
n_1, n_2, ... times, the mean errs by up to about sqrt(sum(n_i**2)) quarters of a last bit.
"""

import numpy as np

from fastcv_kernels import Array

# The error of one rounding, times a factor of safety. Every slack is a multiple of this.
ROUNDING = 8 * 2.0**-52
# How many times `ROUNDING` one rounding in float32 is.
NARROWING = 2.0**26
_SAMPLE = 255
# `ROUNDING` is 32 of those quarters, so it covers a value that recurs 32**2 times.
_COVERED = 1024


def summation_error(table: Array, *, is_rescaled: bool) -> Array:
    """For each column of table[n, p], the factor by which its mean may err past sqrt(n) roundings.

    Values that add up exactly, such as integers, do not count unless they are weighted or scaled.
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
    """The factor by which X'X, and X'y for targets[outputs, n], may err past one rounding.

    Once centred, integers and zeros are rounded too. BLAS adds up X'X in blocks, so its error grows
    only with the root of the recurrences; that of X'y grows with their number. The 4 is for
    sorted rows, which are the worst.
    """
    by_feature = _of_worst_column(X)
    by_target = 1.0 if targets is None else min(by_feature, _of_worst_column(targets.T))
    return 1 + 4 * (by_feature * by_target - 1)


def summation_error_of_rows(table: Array) -> float:
    """The same factor, for a mean of terms that each depend on a whole row."""
    if len(table) <= _COVERED:
        return 1.0
    counts = np.unique(_sample(table), axis=0, return_counts=True)[1]
    return float(_factor(len(table), counts @ (counts - 1) / 2))


def _of_worst_column(table: Array) -> float:
    if len(table) <= _COVERED:
        return 1.0
    pairs = _equal_before(np.sort(_sample(table), axis=0)).sum(axis=0)
    return float(_factor(len(table), pairs.max()))


def _equal_before(sample: Array) -> Array:
    """For sorted columns, how many entries above each one equal it."""
    places = np.arange(_SAMPLE)[:, np.newaxis]
    return places - np.maximum.accumulate(places * (sample != np.roll(sample, 1, axis=0)))


def _sample(table: Array) -> Array:
    rows = np.random.default_rng(0).choice(len(table), _SAMPLE, replace=False)
    return np.nan_to_num(table[rows], nan=np.pi)  # Gaps are filled alike.


def _factor(n: int, equal_pairs: Array) -> Array:
    recurrences = n * 2 * equal_pairs / (_SAMPLE * (_SAMPLE - 1))
    return np.sqrt(np.maximum(1, recurrences / _COVERED))  # type: ignore[no-any-return]
