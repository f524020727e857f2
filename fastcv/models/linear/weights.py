"""A linear model's `sample_weight` and `class_weight`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastcv.models.data import Data
from fastcv_kernels import Array


@dataclass(frozen=True)
class Weights:
    """The weights of the rows and of the classes.

    A fit gives row i the weight unit * rows[i] * factors[codes[i]]. `rows` and the factors each
    average about 1.

    Attributes
    ----------
    codes : int32[n]
        Each row's class; all zero if there are no class weights.
    fixed : float64[classes] or None
        The class factors, or None if each fit balances the classes of its own training rows.
    scaler_unit : float
        A scaler gives row i the weight scaler_unit * rows[i]. It is 0 if the scaler is unweighted.
    """

    rows: Array
    codes: Array
    n_classes: int
    fixed: Array | None
    unit: float
    scaler_unit: float

    @classmethod
    def given(cls, data: Data) -> "Weights | None":
        targets, fixed = data.targets, data.targets.class_weight
        if data.weight is None and data.scaler_weight is None and fixed is None:
            return None
        rows = data.row_weights
        unit, codes = float(rows.mean()) or 1.0, np.zeros(targets.values.shape[1], np.int32)
        scaler_unit = 0.0 if data.scaler_weight is None else unit
        weights = cls(rows / unit, codes, 1, np.ones(1), unit, scaler_unit)
        if fixed is None:
            return weights
        weights = replace(weights, codes=targets.values[0], n_classes=targets.n_classes, fixed=None)
        if isinstance(fixed, str):
            return weights
        mean = float(fixed[weights.codes].mean()) or 1.0
        return replace(weights, fixed=fixed / mean, unit=unit * mean)

    def factors(self, counts: Array) -> Array:
        """Return the class factors, given each class's number of training rows, [..., classes].

        The factors are NaN for a fit that lacks a class.
        """
        present = np.where(counts > 0, counts, np.nan)
        total = present.sum(axis=-1, keepdims=True)
        return total / (self.n_classes * present) if self.fixed is None else self.fixed + 0 * total  # type: ignore[no-any-return]

    def of(self, rows: Array) -> Array:
        """Return the weight of each of these rows in a fit that trains on them."""
        codes = self.codes[rows]
        return self.rows[rows] * self.factors(np.bincount(codes, minlength=self.n_classes))[codes]

    def heaviest(self, factors: Array) -> float:
        """A bound on the square root of a row's weight under these factors, and at least 1."""
        return float(np.sqrt(np.nanmax(self._largest * factors, initial=1)))

    @cached_property
    def _largest(self) -> float:
        return float(self.rows.max())

    def relabelled(self, order: Array) -> "Weights":
        return replace(self, codes=self.codes[order])
