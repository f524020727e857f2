"""Fit a logistic regression on SciPy's own optimiser, with the same bits as scikit-learn.

Where rounding decides the optimiser's path, no other arithmetic gives the same answer. So every
sum and product here is made by the routine that scikit-learn uses, on arrays of the same layout.
"""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.linear_model import LogisticRegression

from fastcv._compat import optimiser
from fastcv.muting import unseen
from fastcv.threads import limited_blas
from fastcv_kernels import Array

# OpenBLAS shares out among its threads only longer vectors and larger products than these.
_LONGEST, _LARGEST = 10_000, 2**18


def fit_logistic(
    model: Any, C: float, X: Any, codes: Array, weights: Array | None
) -> tuple[Array, Array, Any]:
    """The slopes [outputs, features], the intercepts, and the result of `optimiser.minimise`."""
    (n, p), n_classes, has_intercept = X.shape, int(codes.max()) + 1, bool(model.fit_intercept)
    outputs = () if n_classes == 2 else (n_classes,)
    point, gradient = np.zeros((2, (p + has_intercept) * (n_classes if outputs else 1)))
    coefficients, derivatives = point.reshape(-1, *outputs), gradient.reshape(-1, *outputs)
    slopes, penalised = coefficients[:p], coefficients[:p].reshape(-1)
    y, losses, residuals = codes.astype(np.float64), np.empty(n), np.empty((n, *outputs))
    total = float(n if weights is None else weights.sum())
    strength, row_losses, transposed = 1.0 / (C * total), optimiser.row_losses(slopes[0].size), X.T
    is_reversed, add_up = bool(outputs) and not issparse(X), np.add.reduce

    def evaluate() -> float:
        decisions = X @ slopes
        if has_intercept:
            decisions += coefficients[p]
        row_losses(y, decisions, weights, losses, residuals)
        np.divide(residuals, total, residuals)
        sums = (residuals.T @ X).T if is_reversed else transposed @ residuals
        np.add(sums, strength * slopes, derivatives[:p])
        if has_intercept:
            derivatives[p] = add_up(residuals)
        return add_up(losses) / total + 0.5 * strength * penalised.dot(penalised)  # type: ignore[no-any-return]

    failure = optimiser.minimise(evaluate, point, gradient, model.tol, model.max_iter)
    levels = coefficients[p] if has_intercept else 0 * slopes[0]
    return slopes.reshape(p, -1).T, np.atleast_1d(levels), failure


@cache
def fits_as_expected() -> bool:
    """Whether this gives the coefficients that the public `fit` does.

    From scikit-learn 1.10 on, the penalty is `alpha`, and is rounded in another way.
    """
    X, weights = np.sin(np.arange(290.0).reshape(29, 10) ** 2) + 5, np.linspace(1, 3, 29)
    with unseen(may_draw=False), suppress(TypeError, ValueError):
        model = LogisticRegression(C=7, max_iter=6)
        is_same = optimiser.is_available() and "alpha" not in vars(model)
        for codes in (np.arange(29) % 2, np.arange(29) % 3) if is_same else ():
            slopes, levels, _ = fit_logistic(model, model.C, X, codes, weights)
            model.fit(X, codes, weights)
            is_same &= np.array_equal([*slopes.T, levels], [*model.coef_.T, model.intercept_])
        return is_same
    return False


def is_small(X: Any, n_outputs: int) -> bool:
    """Whether BLAS makes all of a fit's products on one thread."""
    is_short = (X.shape[1] + 1) * n_outputs <= _LONGEST
    return bool(is_short and (issparse(X) or X.size * n_outputs <= _LARGEST))


@cache
def ignores_threads_if_small() -> bool:
    """Whether that holds for this BLAS, as far as the bits of the largest such products show."""
    values = np.sin(np.arange(float(_LARGEST)))
    X, line = values[: 4093 * 61].reshape(4093, 61), values[: _LONGEST - 1]

    def products() -> Array:
        return np.hstack([X @ line[:61], line[:4093] @ X, line @ line])

    with limited_blas():
        alone = products()
    return np.array_equal(alone, products())
