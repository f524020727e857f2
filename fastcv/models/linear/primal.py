"""One fit with more training rows than features, through its p x p normal equations."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

import fastcv_kernels as kernels
from fastcv.models.linear.design import Design
from fastcv.models.linear.sums import Training
from fastcv.models.rounding import ROUNDING
from fastcv_kernels import Array

# Past this condition number, a factorisation may have succeeded only by the luck of rounding.
_SINGULAR = 1e13
# SciPy warns if a ridge's condition number, which it estimates in another norm, exceeds 4.5e15.
_MAY_WARN = 1e14
# In float32 that is 8e6. This is for the ratio of the extreme diagonal entries, which is smaller.
_MAY_WARN_IN_FLOAT32 = 1e5


@dataclass(frozen=True)
class Bound:
    """The terms of an error bound.

    For coefficients w on Z, the bound in roundings is sqrt(w**2 @ by_weight) + by_target * |y|.
    """

    by_weight: Array
    by_target: float

    def error_bound(self, weights: Array, norms: Array) -> Array:
        return np.sqrt((weights * weights) @ self.by_weight) + self.by_target * norms  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Factor:
    """The factored normal equations of one fit.

    With s the weighted y'Z over the training rows, the coefficients on Z are w = s root root'.

    Attributes
    ----------
    conditioning : float
        A bound on the norm of the inverse matrix, with each column in units of its RADIUS.
    condition, stray : float
        For least squares, bounds on the condition number and on the weight of a column that is not
        kept, as in `kernels.normal_equations`; otherwise 0.
    may_warn : bool
        Whether the columns' scales are so unequal that the real ridge might warn of an
        ill-conditioned matrix, even if its result is precise.
    """

    design: Design
    root: Array
    columns: Array
    training: Training
    conditioning: float
    condition: float
    stray: float
    may_warn: bool

    def bound(self, gram: Array) -> Bound:
        """Return the error bound for predictions on rows whose unweighted Z'Z is `gram`."""
        equations, root, count = kernels.normal_equations, self.root[:, :-1], gram[-1, -1]
        radii = self.columns[equations.RADIUS]
        # A relative error in equation j is multiplied by sensitivity[j] in those predictions.
        leverage = root.T @ gram @ root
        sensitivity = np.abs(((root[:-1] @ leverage) * root[:-1]).sum(axis=1))
        gain = np.sqrt(sensitivity @ radii)
        summation_error = self.design.product_summation_error
        by_target = summation_error.by_target * gain + np.sqrt(count)
        # The error of `LinearRegression`'s own SVD.
        by_target += np.sqrt(self.condition * abs(leverage.trace()))
        origin, kept = self.columns[[equations.ORIGIN, equations.KEPT]]
        if self.stray and not kept.all():
            squares = gram.diagonal()[:-1] - origin * (2 * gram[-1, :-1] - count * origin)
            by_target += self.stray * np.sqrt(np.abs(squares) @ (1 - kept))
        drift = self.training.plain[-1, -1] * count * self.columns[equations.DRIFT]
        by_weight = (summation_error.by_solution * gain) ** 2 * radii + drift
        return Bound(np.append(by_weight, 0.0), by_target * self.training.heaviest)


def penalised(alpha: float, gram: Array, columns: Array) -> Array:
    """The matrix of the normal equations, as `kernels.normal_equations` describes it."""
    _, gaps, scales, kept, *_ = columns
    n, sums = gram[-1, -1], gram[-1, :-1]
    matrix = gram[:-1, :-1] - (sums / n)[:, np.newaxis] * sums
    if gaps.any():
        matrix += (n * gaps)[:, np.newaxis] * gaps
    matrix[kept == 0] = matrix[:, kept == 0] = 0.0
    matrix.flat[:: len(sums) + 1] += np.where(kept, alpha * scales, 1.0)
    return matrix  # type: ignore[no-any-return]


def factor(design: Design, training: Training) -> Factor | None:
    """Factor a fit. Return None if it is singular, or `LinearRegression` might reduce its rank."""
    equations, rule, p = kernels.normal_equations, design.rule, design.p
    if (columns := design.describe(training.model, training.scaler)) is None:
        return None
    matrix = penalised(rule.alpha, training.gram, columns)
    lower, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return None
    # Multiplying the model's features by this makes them orthonormal, counting the penalty.
    whitening = lapack.dtrtri(lower, lower=True)[0].T * columns[equations.KEPT]
    inverse = (whitening * whitening).sum(axis=1)
    conditioning = float(inverse @ columns[equations.RADIUS])
    kept, scales = columns[equations.KEPT], columns[equations.SCALE]
    trace, inverse_trace = abs((matrix.diagonal() / scales) @ kept), abs((inverse * scales) @ kept)
    condition, stray, may_warn = trace * inverse_trace, np.sqrt(trace) * inverse_trace, False
    if rule.is_ridge:
        # For a column of zeros, the diagonal holds only the penalty.
        idle = 0 if kept.all() else trace / rule.alpha
        condition, stray, may_warn = 0.0, 0.0, not condition + idle < _MAY_WARN
        if design.rounding > ROUNDING and kept.any():
            largest = (matrix.diagonal() / scales)[kept != 0].max()
            may_warn |= largest * max((inverse * scales).max(), idle / trace) > _MAY_WARN_IN_FLOAT32
    if not (conditioning < _SINGULAR and 4 * rule.tol**2 * condition < 1):
        return None
    root = np.zeros((p + 1, p + 1))
    root[:p, :p], root[p, :p] = whitening, -columns[equations.ORIGIN] @ whitening
    root[p, p] = rule.fit_intercept / np.sqrt(training.gram[p, p])
    return Factor(design, root, columns, training, conditioning, condition, stray, may_warn)
