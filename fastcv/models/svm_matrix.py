"""Fit an SVM on its whole kernel matrix, by libsvm's own steps."""

from contextlib import suppress
from functools import cache
from math import comb
from typing import Any, NamedTuple

import numpy as np
from sklearn.svm import SVC, SVR

import fastcv_kernels as kernels
from fastcv.muting import unseen
from fastcv_kernels import Array

KERNELS = "linear", "poly", "rbf", "sigmoid"
_NO_CODES, _NO_TARGETS = np.empty(0, np.int32), np.empty(0)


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
    rule, labels, count = (
        (float(model.tol), bool(model.shrinking), int(model.max_iter)),
        (_NO_CODES, y),
        1,
    )
    if y.dtype.kind != "f":
        labels, count = (y, _NO_TARGETS), comb(int(y.max()) + 1, 2)
    out = np.zeros((count, len(y))), np.empty(count)
    kernels.pair_descent.solve(matrix[:2], (*labels, float(model.epsilon)), costs, rule, out)
    return out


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
