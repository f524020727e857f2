"""A linear model's parameters, with the data that all its fits share."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.features import Features
from fastcv.models.linear.weights import Weights
from fastcv_kernels import Array

# From this many penalties on, one eigendecomposition is cheaper than a Cholesky factor for each.
MANY_PENALTIES = 4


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

    @property
    def ignores_scaler(self) -> bool:
        """Whether the scaler has no effect on the fit, so that leaving rows out is a downdate."""
        return not self.with_std and (self.fit_intercept or not self.with_mean)


class Moments(NamedTuple):
    """The total weight of some rows, and the `moments` of `kernels.normal_equations.describe`.

    The four rows of `columns` hold each column's sum, its sum of squares, that sum before any test
    rows were subtracted, and whether the column is constant.
    """

    total: float
    columns: Array


class ProductSummationError(NamedTuple):
    """Summation error factors for the error terms that grow with the solution and with |y|."""

    by_solution: float
    by_target: float


@dataclass(frozen=True)
class Design:
    """A linear model's parameters, with the features and weights that all its fits share.

    `rule.alpha` is the penalty divided by `weights.unit`, to match the normalised weights.
    `summation_error` has one factor for each feature. `rounding` is the size of a rounding error in
    the real estimator's arithmetic.
    """

    features: Features
    rule: Rule
    weights: Weights | None
    summation_error: Array
    product_summation_error: ProductSummationError
    rounding: float

    @property
    def n(self) -> int:
        return self.features.n

    @property
    def p(self) -> int:
        return self.features.p

    def penalised(self, alpha: float) -> "Design":
        """Return a copy with this penalty, which is given as the estimator's `alpha`."""
        unit = self.weights.unit if self.weights else 1.0
        return replace(self, rule=self.rule._replace(alpha=alpha / unit))

    def least_penalty(self, trace: float, n_rows: int) -> float:
        """The penalty that the real fit needs to solve a centred kernel, which is singular.

        A smaller one is lost in the rounding of the kernel's diagonal, whose sum is `trace`.
        """
        return trace * max(1e-12, kernels.ridge.LEAST_PENALTY * self.rounding / n_rows)

    def relabelled(self, order: Array) -> "Design":
        return replace(self, weights=self.weights and self.weights.relabelled(order))

    def constant_in(self, rows: Array, sums: Array, squares: Array) -> Array:
        """Mark the columns that are constant in these rows, given their unweighted sums over Z."""
        constant = squares == 0
        suspects = np.flatnonzero((sums * sums >= 0.99 * len(rows) * squares) & ~constant)
        values = self.features.X[np.ix_(rows, suspects)]
        constant[suspects] = (values == values[:1]).all(axis=0)
        return constant  # type: ignore[no-any-return]

    def describe(self, model: Moments, scaler: Moments) -> Array | None:
        """Return a fit's `columns` (see `kernels.normal_equations`).

        Returns None if rounding would decide how the real estimator treats a column.
        """
        columns = np.empty((6, self.p))
        equations, shift = kernels.normal_equations, self.features.shift
        if not equations.describe((*self.rule,), shift, (*model,), (*scaler,), columns):
            return None
        columns[equations.DRIFT] *= self.summation_error**2
        return columns
