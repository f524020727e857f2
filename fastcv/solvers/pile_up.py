"""How far rounding errors pile up in the real estimator's means.

A slack supposes that the errors of a long sum mostly cancel. But NumPy adds up a table's rows one
after another, and a value that recurs is rounded the same way each time. If the values recur
n_1, n_2, ... times, the mean errs by up to about sqrt(sum(n_i**2)) quarters of a last bit.
"""

import numpy as np

from fastcv_kernels import Array

_SAMPLE = 255
# `ROUNDING` is 32 of those quarters, so it covers a value that recurs 32**2 times.
_COVERED = 1024


def pile_up(table: Array, *, is_rescaled: bool) -> Array:
    """For each column of table[n, p], the factor by which its mean may err past sqrt(n) roundings.

    Values that add up exactly, such as integers, do not count unless they are weighted or scaled.
    """
    n, p = table.shape
    if n <= _COVERED:
        return np.ones(p)
    rows = np.random.default_rng(0).choice(n, _SAMPLE, replace=False)
    sample = np.sort(np.nan_to_num(table[rows], nan=np.pi), axis=0)  # Gaps are filled alike.
    places = np.arange(_SAMPLE)[:, np.newaxis]
    firsts = np.maximum.accumulate(places * (sample != np.roll(sample, 1, axis=0)))
    is_rounded = sample != 0
    if not is_rescaled:
        is_rounded &= sample % np.spacing(n * np.abs(sample).max(axis=0)) != 0
    pairs = ((places - firsts) * is_rounded).sum(axis=0)
    recurrences = n * 2 * pairs / (_SAMPLE * (_SAMPLE - 1))
    return np.sqrt(np.maximum(1, recurrences / _COVERED))  # type: ignore[no-any-return]
