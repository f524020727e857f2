"""Follow `LinearSVC`'s dual solver on the products of the rows, which is quicker on wide data."""

from typing import Any, NamedTuple

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.rounding import ROUNDING
from fastcv.rng import borrowed_state, private_generator
from fastcv_kernels import Array


class Products(NamedTuple):
    """Of the training rows with themselves and with the test rows, and the longest test row."""

    trained: Array
    tested: Array
    longest: float


def row_products(model: Any, trained: Array, tested: Array) -> Products:
    """liblinear's intercept is the weight of one more feature, which is a constant."""
    constant = float(model.intercept_scaling) ** 2 * model.fit_intercept
    longest = np.sqrt(np.einsum("ij,ij->i", tested, tested).max(initial=0) + constant)
    return Products(trained @ trained.T + constant, trained @ tested.T + constant, longest)


def follow_dual(
    model: Any, products: Products, y: Array, weights: Array, factors: Array, seed: int
) -> tuple[Array, float, int] | None:
    """The test rows' decisions [outputs, rows], a bound on each one's error, and the passes made.

    Returns None if rounding may have led liblinear another way.
    """
    order, C = np.argsort(y, kind="stable"), float(model.C)  # liblinear puts each class together.
    dots, y, weights = products.trained[np.ix_(order, order)], y[order], weights[order]
    norms, limits = np.sqrt(dots.diagonal()), (float(model.tol), int(model.max_iter))
    alphas, drift, most = [], 0.0, 0
    with borrowed_state(private_generator(seed)) as state:
        for code in range(len(factors)) if len(factors) > 2 else [1]:
            # Against the rest, only the one class has a weight.
            rest = factors[0] if len(factors) == 2 else 1.0
            costs, signs = (
                weights * (C * np.where(y == code, factors[code], rest)),
                2.0 * (y == code) - 1,
            )
            is_hinge, alpha = model.loss == "hinge", np.zeros(len(y))
            terms = np.array([0 * costs, costs] if is_hinge else [0.5 / costs, np.inf + costs])
            lengths = np.sqrt(dots.diagonal() + terms[0])
            if not lengths.all():
                return None
            n_passes, n_steps, closest, size = kernels.dual_descent.descend(
                dots, signs, terms, limits, state, alpha
            )
            # Each step's gradient has an error, which moves the weights by a step of its own.
            noise = ROUNDING * (1 + norms.max() * size) + kernels.dual_descent.LEAST_GRADIENT
            moved = noise * np.sqrt(n_steps) / lengths.min() + ROUNDING * size
            if not closest > 2 * (noise + moved * lengths.max()):
                return None
            alphas.append(alpha * signs)
            drift, most = max(drift, moved), max(most, n_passes)
    return np.array(alphas) @ products.tested[order], drift * products.longest, most
