"""The features, prepared once for every fit."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

import fastcv_kernels as kernels
from fastcv_kernels import Array

# The error of one rounding, times a factor of safety. Every slack is a multiple of this.
ROUNDING = 8 * 2.0**-52
_SAMPLE_FOR_MEDIAN = 255


class Rule(NamedTuple):
    """A model's parameters, in the order that `kernels.normal_equations` describes."""

    alpha: float
    tol: float
    fit_intercept: bool
    with_mean: bool
    with_std: bool

    @property
    def is_ridge(self) -> bool:
        return self.tol < 0


class Design:
    """Z = X - shift, with a last column of ones, so that Z'Z also holds the sums and the count.

    The shift is a median. Unlike a mean, it ignores outliers and is one of the column's own
    values, so a column that is constant in most rows is exactly zero there.
    """

    def __init__(self, X: Array, rule: Rule) -> None:
        self.rule = rule
        self.n: int = len(X)
        self.p: int = X.shape[1]
        sample = X[:: max(1, self.n // _SAMPLE_FOR_MEDIAN)].T.copy()
        sample.sort()
        self.shift: Array = sample[:, sample.shape[1] // 2].copy()
        self.Z: Array = np.empty((self.n, self.p + 1))
        np.subtract(X, self.shift, out=self.Z[:, :-1])
        self.Z[:, -1] = 1.0

    @cached_property
    def gram(self) -> Array:
        return self.Z.T @ self.Z

    def describe(self, rows: Array, sums: Array, squares: Array) -> Array | None:
        """The `columns` of a fit on these rows of Z, or None if rounding would decide them."""
        moments = np.zeros((4, self.p))
        moments[0], moments[1], moments[2] = sums, squares, squares
        suspects = np.flatnonzero(sums * sums >= 0.99 * len(rows) * squares)
        moments[3, suspects] = (rows[:, suspects] == rows[0, suspects]).all(axis=0)
        return self.columns_from(len(rows), moments)

    def columns_from(self, n_train: int, moments: Array) -> Array | None:
        columns = np.empty((6, self.p))
        describe = kernels.normal_equations.describe
        sound = describe((*self.rule,), self.shift, float(n_train), moments, columns)
        return columns if sound else None
