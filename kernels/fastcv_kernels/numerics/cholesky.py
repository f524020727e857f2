"""Solve LANES small positive definite systems at once, one in each SIMD lane.

A `space` is float64[rows, size, LANES]. Its first `size` rows hold the lower triangles of the
matrices. The next row holds the reciprocals of the pivots, and each further row holds a right-hand
side. A matrix that is not positive definite leaves NaN in its own lane.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.intrinsics import LANES, eliminate


@kernel
def factor(space: Array) -> None:
    """Replace what is below the diagonal of A by L, where A = L L'."""
    size = space.shape[1]
    for j in range(size):
        row, pivot = j * size, size * size + j
        for lane in range(LANES):
            space[size, j, lane] = 1.0
        eliminate(space, row + j, row, 1, row, j, pivot)
        for lane in range(LANES):
            space[size, j, lane] = 1.0 / np.sqrt(space[j, j, lane])
        for i in range(j + 1, size):
            eliminate(space, i * size + j, row, 1, i * size, j, pivot)


@kernel
def _forward(space: Array, side: int, first: int) -> None:
    """Solve L x = b in place in row `side`, whose entries before `first` count as zero."""
    size = space.shape[1]
    for j in range(first, size):
        row = side * size
        eliminate(space, row + j, j * size + first, 1, row + first, j - first, size * size + j)


@kernel
def solve(space: Array, side: int) -> None:
    """Solve A x = b in place in row `side`, after `factor`."""
    size = space.shape[1]
    _forward(space, side, 0)
    for j in range(size - 1, -1, -1):
        cell = side * size + j
        eliminate(space, cell, (j + 1) * size + j, size, cell + 1, size - 1 - j, size * size + j)


@kernel
def inverse_diagonal(space: Array, side: int, out: Array) -> None:
    """Fill out[size, LANES] with the diagonal of A's inverse, after `factor`. Overwrites `side`."""
    size = space.shape[1]
    for j in range(size):
        for i in range(j, size):
            for lane in range(LANES):
                space[side, i, lane] = i == j
        _forward(space, side, j)
        for lane in range(LANES):
            total = 0.0
            for i in range(j, size):
                total += space[side, i, lane] * space[side, i, lane]
            out[j, lane] = total
