"""The predictions of a linear model whose coefficients equal the real estimator's."""

from typing import Any

import numpy as np

from fastcv.models.rounding import ROUNDING
from fastcv_kernels import Array


class TestedRows:
    """A fold's test rows, dense or sparse."""

    def __init__(self, rows: Any, *, classifies: bool) -> None:
        self._rows, self._sizes, self._classifies = rows, abs(rows), classifies

    def predict(self, slopes: Array, levels: Array) -> tuple[Array, float]:
        """The values [outputs, rows] for slopes [outputs, features], and their error bound.

        BLAS may add up each row in another order than it would for the real estimator.
        """
        sizes = self._sizes @ np.abs(slopes.T) + np.abs(levels) * slopes.any(axis=1)
        size = sizes.max(initial=0) if self._classifies else np.linalg.norm(sizes)
        return (self._rows @ slopes.T + levels).T, 4 * ROUNDING * size
