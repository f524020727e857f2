"""Fit an SVM on its whole kernel matrix, by libsvm's own steps."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC, SVR

import fastcv_kernels as kernels
from fastcv.muting import unseen
from fastcv_kernels import Array

KERNELS = "linear", "poly", "rbf", "sigmoid"


class Matrix(NamedTuple):
    """A fold's kernel values. libsvm rounds those of the training rows, but not their diagonal."""

    trained: Array
    diagonal: Array
    tested: Array

    @classmethod
    def of(cls, rule: Any, X: Array, dots: Array, train: Array, test: Array) -> "Matrix":
        """The first three arguments are those of `kernels.support_vectors.matrix`."""
        n = len(train)
        out = np.empty((n, n), np.float32), np.empty(n), np.empty((len(test), n))
        kernels.support_vectors.matrix(rule, X, dots, np.concatenate([train, test]), out)
        return cls(*out)


def fit_dual(model: Any, matrix: Matrix, y: Array, costs: Array) -> tuple[Array, Array]:
    """The rows' coefficients [pairs of classes or 1, rows], and the intercepts.

    `y` holds int32 class codes or float64 targets, and `costs` is C times each row's weight. The
    first class of a pair counts as positive. An intercept is NaN if its fit reached `max_iter`.
    """
    rule, found = (float(model.tol), bool(model.shrinking), int(model.max_iter)), []
    for rows, signs, targets in _problems(model, y):
        given, solution = np.array([signs * costs[rows], targets, matrix.diagonal[rows]]), 0 * signs
        level = kernels.pair_descent.solve(matrix.trained, rows, given, rule, solution)
        found.append((np.bincount(rows, solution, len(y)), level))
    coefficients, levels = map(np.array, zip(*found, strict=True))
    return coefficients, levels


def _problems(model: Any, y: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each dual problem's variables, as their rows, signs and targets."""
    if y.dtype.kind == "f":
        signs = np.repeat([1.0, -1.0], len(y))
        yield np.tile(np.arange(len(y)), 2), signs, np.tile(y, 2) - signs * model.epsilon
        return
    members = [np.flatnonzero(y == code) for code in range(y.max() + 1)]
    for pair in combinations(members, 2):
        signs = np.repeat([1.0, -1.0], [len(rows) for rows in pair])
        yield np.concatenate(pair), signs, signs


@cache
def follows_libsvm() -> bool:
    """Whether the kernel gives libsvm's coefficients, which it would not if that fused products."""
    X, y = np.sin(np.arange(240.0).reshape(60, 4) ** 2), np.cos(np.arange(60.0))
    rows, dots, weights = np.arange(60, dtype=np.uint32), X @ X.T, 1 + np.arange(60.0) % 3
    matrix = Matrix.of((KERNELS.index("rbf"), 0.3, 0.0, 3), X, dots, rows, rows[:0])
    cases = (SVC(C=9, gamma=0.3), (y < 0).astype(np.int32), -1), (SVR(C=9, gamma=0.3), y, 1)
    with unseen(), suppress(TypeError, ValueError):
        for model, targets, sign in cases:
            [found], _ = fit_dual(model, matrix, targets, model.C * weights)
            model.fit(X, targets, weights)
            if not np.array_equal(sign * found[model.support_], model.dual_coef_[0]):
                return False
        return True
    return False
