"""The features, read in pieces that fit the cache."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

import fastcv_kernels as kernels
from fastcv_kernels import Array

# NumPy handles a table with fewer entries than this, which avoids compiling a kernel.
REPAYS_A_KERNEL = 2**13
_SAMPLE_FOR_MEDIAN = 255
# Smaller pieces would fit a faster cache, but threads would lose more time waiting for the GIL.
_CACHED_SIZE, _FEWEST_ROWS = 2**18, 512
# A longer piece would have too large a summation error.
_MOST_ROWS = 2**13


class Features:
    """Z = X - shift, with a last column of ones, so that Z'Z also holds the sums and the count.

    The shift is a median. Unlike a mean, it ignores outliers and is one of the column's own
    values, so a column that is constant in most rows is exactly zero there.
    """

    def __init__(self, X: Array) -> None:
        self.X = read_only(X)
        self.n: int = len(X)
        self.p: int = X.shape[1]
        sample = X[:: max(1, self.n // _SAMPLE_FOR_MEDIAN)].T.copy()
        sample.sort()
        self.shift: Array = sample[:, sample.shape[1] // 2].copy()

    @cached_property
    def Z(self) -> Array:
        """The whole of Z, for work that reads each row many times."""
        return self.take(np.arange(self.n, dtype=np.uint32))

    @cached_property
    def gram(self) -> Array:
        return self.Z.T @ self.Z

    def take(self, rows: Array) -> Array:
        """Z[rows], for uint32 rows."""
        out = np.empty((len(rows), self.p + 1))
        for start in range(0, len(rows), _FEWEST_ROWS):
            part = slice(start, start + _FEWEST_ROWS)
            self._fill(rows[part], out[part])
        return out

    def pieces(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """Yield slices of `rows`, each with its part of Z.

        All parts share one buffer, so each overwrites the one before.
        """
        size = max(_FEWEST_ROWS, min(_MOST_ROWS, _CACHED_SIZE // (self.p + 1)), 2 * self.p)
        buffer = np.empty((min(size, len(rows)), self.p + 1))
        for start in range(0, len(rows), size):
            piece_rows = rows[start : start + size]
            self._fill(piece_rows, buffer)
            yield slice(start, start + size), buffer[: len(piece_rows)]

    def apply(self, weights: Array, rows: Array) -> Array:
        """weights[..., p + 1] times Z[rows], as [..., m]."""
        flat = weights.reshape(-1, self.p + 1)
        out = np.empty((len(flat), len(rows)))
        for part, Z in self.pieces(rows):
            np.matmul(flat, Z.T, out=out[:, part])
        return out.reshape(*weights.shape[:-1], len(rows))

    def _fill(self, rows: Array, out: Array) -> None:
        if self.X.size < REPAYS_A_KERNEL:
            out[: len(rows), :-1], out[:, -1] = self.X[rows] - self.shift, 1.0
        else:
            kernels.features.shifted(self.X, self.shift, rows, out)


def read_only(table: Array) -> Array:
    """Return a read-only view of `table`.

    Kernels then compile once for each memory order, whether or not the user's array is writable.
    """
    view = np.require(table, requirements=["ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view
