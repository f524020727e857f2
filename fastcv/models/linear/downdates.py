"""Predict many small test sets of tall data by downdating the one fit on all rows.

Let U = Z root, and V = sqrt(W) U for the weights W. Leaving out the rows T, whose residuals are r,
changes their predictions by -U[T] V[T]' inv(I - V[T] V[T]') sqrt(W[T]) r.
"""

import numpy as np

import fastcv_kernels as kernels
from fastcv.data.folds import Folds
from fastcv.models.linear.primal import Factor
from fastcv.models.solver import Predictions
from fastcv_kernels import Array

# Test rows with more leverage than this determine some direction almost alone, so the fit without
# them is qualitatively different. Such a fold is fitted separately.
_MOST_LEVERAGE = 0.9


class Downdates:
    """Held-out predictions of a model that `ignores_scaler` and has no class weights.

    Error bounds are in roundings.
    """

    def __init__(self, whole: Factor, norms: Array) -> None:
        self._fit, self._norms = whole, norms

    def predict(self, folds: Folds, tested: Array) -> Predictions:
        """Predict every fold. `tested` holds the targets at the test rows, [1, outputs, m]."""
        design, fit, test = self._fit.design, self._fit, folds.test
        out = Predictions.unsolved(1, len(self._norms), folds)
        if not 4 * design.rule.tol**2 * fit.condition < 1 - _MOST_LEVERAGE:
            return out
        equations, whitened = kernels.normal_equations, fit.training.by_output @ fit.root
        squares = (whitened @ fit.root[:-1].T) ** 2
        norms, conditioning = self._norms * fit.training.heaviest, fit.conditioning
        sizes = np.sqrt(squares @ fit.columns[equations.RADIUS])
        by_solution, by_target = design.product_summation_error
        by_reach = np.sqrt(conditioning) * (by_solution * sizes + by_target * norms)
        by_reach += np.sqrt(fit.condition) * norms
        by_row = norms + np.sqrt(design.n * squares @ fit.columns[equations.DRIFT])
        for size in np.unique(test.sizes[(test.sizes > 0) & (test.sizes <= design.p)]).tolist():
            chosen = np.flatnonzero(test.sizes[0] == size)
            places = test.bounds[0, chosen, np.newaxis] + np.arange(size)
            rows = test.rows[0, places]
            U = (design.features.take(rows.ravel()) @ fit.root).reshape(len(chosen), size, -1)
            roots = np.sqrt(design.weights.rows[rows, np.newaxis]) if design.weights else 1.0
            fitted = (U.reshape(rows.size, -1) @ whitened.T).reshape(len(chosen), size, -1)
            change, cause, growth = _change(U, roots, tested[0].T[places] - fitted)
            out.values[0].T[places] = fitted - change
            reach = np.sqrt(np.einsum("kij,kij->k", U, U))[:, np.newaxis]
            lost = reach * (1 + reach * conditioning * fit.training.heaviest) * cause
            out.error_bound[0, chosen] = growth * (reach * by_reach + np.sqrt(size) * by_row + lost)
        return out


def _change(U: Array, roots: Array | float, residuals: Array) -> tuple[Array, Array, Array]:
    """Return the change in the predictions, and two numbers that bound its error.

    They are the norm of the weighted held-out residuals, which cause the change, and the factor by
    which the downdate amplifies errors.
    """
    V = U * roots
    is_single = U.shape[1] == 1
    across = np.einsum("kij,kij->ki", U, V)[:, np.newaxis] if is_single else U @ V.swapaxes(1, 2)
    hat = across * roots
    leverage = np.sqrt(np.einsum("kij,kij->k", hat, hat))
    hat[~(leverage < _MOST_LEVERAGE)] = 0.0
    matrix, sides = np.eye(U.shape[1]) - hat, residuals * roots
    held_out = sides / matrix if is_single else np.linalg.solve(matrix, sides)
    change = across * held_out if is_single else across @ held_out
    growth = np.where(leverage < _MOST_LEVERAGE, 1 / (1 - leverage), np.inf)[:, np.newaxis]
    return change, np.sqrt(np.einsum("kit,kit->kt", held_out, held_out)), growth
