"""Follow an elastic net's coordinate descent on a kernel, which is quicker on wide data."""

from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.rounding import ROUNDING
from fastcv_kernels import Array


class WideTable:
    """A fold's centred training and test rows."""

    def __init__(self, trained: Array, tested: Array) -> None:
        (n, p), alignment = trained.shape, kernels.alignment
        self._columns = alignment.aligned_zeros(p * alignment.padded(n)).reshape(p, -1)
        self._columns[:, :n] = trained.T
        self._squares = np.einsum("ij,ij->j", trained, trained)
        self._test_squares = np.einsum("ij,ij->j", tested, tested)

    def descend(self, rule: Any, y: Array) -> tuple[Array, float, bool] | None:
        """The weights, a bound on their effect on the test rows, and whether they have converged.

        Returns None if rounding may have led scikit-learn another way.
        """
        padded, weights = np.zeros(self._columns.shape[1]), np.empty(len(self._columns))
        padded[: len(y)] = y
        closest, n_steps = kernels.wide_descent.descend(
            rule, self._columns, self._squares, padded, weights
        )
        used = np.flatnonzero(weights)
        size = np.linalg.norm(y) + np.sqrt(self._squares @ weights**2)
        error, least = ROUNDING / 4 * size * np.sqrt(len(y) + n_steps), rule[1]
        if not abs(closest) > 2 * error:
            return None
        if 0 < len(used) < len(y):
            least += max(0, np.linalg.eigvalsh(self._columns[used] @ self._columns[used].T)[0])
        if len(used) and not least:
            return None
        gain = np.sqrt(self._test_squares[used].sum() / (least or 1))
        return weights, error * gain, closest > 0
