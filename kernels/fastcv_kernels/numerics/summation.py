"""Sums in NumPy's order, so that scores which tie in scikit-learn tie here."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

RUN = 128


@kernel
def _sum_run(values: Array, start: int, size: int) -> float:
    """Sum at most RUN values: eight interleaved sums, joined in pairs, then what is left over."""
    a = b = c = d = e = f = g = h = 0.0
    stop = start + size - size % 8
    for at in range(start, stop, 8):
        i = np.uint64(at)
        a += values[i]
        b += values[i + np.uint64(1)]
        c += values[i + np.uint64(2)]
        d += values[i + np.uint64(3)]
        e += values[i + np.uint64(4)]
        f += values[i + np.uint64(5)]
        g += values[i + np.uint64(6)]
        h += values[i + np.uint64(7)]
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(stop, start + size):
        total += values[np.uint64(at)]
    return total


@kernel
def pairwise_sum(values: Array, start: int, size: int) -> float:
    """`np.sum(values[start : start + size])` of float64 values, bit for bit.

    NumPy halves a long range, at a multiple of eight, until each piece has at most RUN values.
    Numba cannot cache a recursive function, so this one keeps a stack. Each level holds the size of
    a right half that is still to be summed or, once that has begun, the sum of the left half.
    """
    # Otherwise Numba would compile a separate `_sum_run` for each constant that a caller passes.
    start += 0
    if size <= RUN:
        return _sum_run(values, start, size)
    waiting, lefts = np.empty(64, np.int64), np.empty(64)
    depth = 0
    while True:
        while size > RUN:
            half = size // 16 * 8
            waiting[depth] = size - half
            depth += 1
            size = half
        total = _sum_run(values, start, size)
        start += size
        while depth and waiting[depth - 1] == 0:
            depth -= 1
            total = lefts[depth] + total
        if depth == 0:
            return total
        lefts[depth - 1], size = total, waiting[depth - 1]
        waiting[depth - 1] = 0
