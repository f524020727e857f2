"""Passes over integer labels that are close enough together to index a table.

`slots` is int32[n] or int64[n], and `slots[i] - low` is row i's place in the table.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.intrinsics import STREAM_AHEAD, prefetch


@kernel
def extremes(slots: Array) -> tuple[int, int]:
    """The least and the greatest of one or more slots."""
    low = high = slots[0]
    for i in range(len(slots)):
        low = min(low, slots[i])
        high = max(high, slots[i])
    return low, high


@kernel
def count(slots: Array, low: int, units: Array, carries: Array) -> None:
    """Count the rows in each slot. The count is the sum of `units` and `carries`.

    `units` is uint8[table] and `carries` is int32[table], and both start at zero. Only `units` is
    touched for every row, and four times as many bytes as int32 values fit in the cache.
    """
    for i in range(len(slots)):
        prefetch(slots, i + STREAM_AHEAD)
        place = np.uint64(slots[i] - low)
        units[place] += 1
        if units[place] == 0:
            carries[place] += 256


@kernel
def look_up(slots: Array, low: int, table: Array, out: Array) -> None:
    """out[i] = table[slots[i] - low]."""
    for i in range(len(slots)):
        prefetch(slots, i + STREAM_AHEAD)
        out[i] = table[np.uint64(slots[i] - low)]


@kernel
def first_rows(slots: Array, low: int, n_labels: int, rows: Array) -> None:
    """Fill rows (int64[table], all -1) with the first row of each of the `n_labels` used slots."""
    for i in range(len(slots)):
        place = np.uint64(slots[i] - low)
        if rows[place] < 0:
            rows[place] = i
            n_labels -= 1
            if n_labels == 0:
                return
