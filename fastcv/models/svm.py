"""`SVC` and `SVR`: scikit-learn's own libsvm, on a kernel matrix from one matrix product."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.svm import SVC, SVR

import fastcv_kernels as kernels
from fastcv._compat.estimators import libsvm
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.responses import ResponseMap, Votes
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, one_by_one
from fastcv_kernels import Array

_KERNELS = "linear", "poly", "rbf", "sigmoid"
_SHARED = {
    **dict.fromkeys(("C", "cache_size", "coef0", "degree", "gamma", "max_iter"), ANY),
    **dict.fromkeys(("shrinking", "tol"), ANY),
    "kernel": _KERNELS,
    "verbose": (False,),
}
# The kernel matrix is made whole for few rows, and for more of them if there are many features.
# Otherwise libsvm does better by computing only the entries that it needs.
_FEW_ROWS, _MOST_ROWS, _MOST_ROWS_PER_FEATURE = 2048, 4096, 50
_C_SVC, _EPSILON_SVR = 0, 3
# libsvm gives a decision of exactly 0 to the second class, so even an exact tie falls back.
_TINY = 1e-300


class SupportVectors(Model):
    supported_params: ClassVar = {
        SVC: {
            **_SHARED,
            **dict.fromkeys(("break_ties", "class_weight", "random_state"), ANY),
            "decision_function_shape": ("ovr",),
            "probability": ("deprecated", False, True),
        },
        SVR: {**_SHARED, "epsilon": ANY},
    }
    tolerance = 1e-6
    examples = SVC(random_state=0), SVR()
    input_tags = InputTags(float32="widens", sample_weight="any")
    path_params = "C", "epsilon", "tol", "max_iter"
    kernels = ("support_vectors",)
    follows_blas_from = 10_001  # OpenBLAS then shares one product out among its threads.

    @property
    def response_map(self) -> ResponseMap:
        return ResponseMap() if getattr(self.estimator, "break_ties", False) else Votes()

    @property
    def draws(self) -> bool:
        return self.estimator.random_state is None

    def check(self, data: Data) -> None:
        if not libsvm:
            raise UnsupportedError("This scikit-learn does not let fastcv call libsvm.")
        if not data.targets.n_classes and data.targets.n_outputs > 1:
            raise UnsupportedError("SVR takes one column of y.")
        if self.estimator.probability is True and self.estimator.max_iter != -1:
            raise UnsupportedError("With max_iter, the fits behind probability=True may warn.")
        if data.has_zero_weight:
            raise UnsupportedError("The solver needs an SVM's weights to be above 0.")

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 2 * n_rows**2 * _repays_products(n_rows, n_features)

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + 3e-8 * n_rows**2

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        is_precomputed = _repays_products(n_train + n_test, n_features)
        return (n_train + n_test) * (n_train if is_precomputed else n_features)

    def prepare(self, data: Data) -> None:
        _products(data)

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit:
        model, targets = self.estimator, data.targets
        gamma = self._gamma(data, train)
        form = {name: getattr(model, name) for name in ("kernel", "coef0", "degree")}
        form |= {"gamma": gamma, "svm_type": _C_SVC if targets.n_classes else _EPSILON_SVR}
        if (dots := _products(data)) is None:
            trained, tested = data.table[train], data.table[test]
        else:
            rule = _KERNELS.index(model.kernel), gamma, float(model.coef0), int(model.degree)
            rows = np.concatenate([train, test])
            make = partial(_matrix, rule, data.table, dots, rows, len(train))
            both = data.keep_latest((rule, len(train), rows.tobytes()), make)
            trained, tested, form["kernel"] = both[: len(train)], both[len(train) :], "precomputed"
        names = "C", "tol", "shrinking", "cache_size", "max_iter", "epsilon"
        options = form | {name: getattr(model, name) for name in names}
        options["sample_weight"] = np.empty(0) if data.weight is None else data.weight[train]
        spread = 1 if targets.n_classes else len(test) ** 0.5
        error = self._error_of_an_entry(data, gamma) * spread
        libsvm.set_verbosity_wrap(0)

        def fit(y: Array) -> tuple[Array, float] | None:
            factors = targets.class_factors(y) if targets.n_classes else np.empty(0)
            *fitted, stopped, _ = libsvm.fit(
                trained, y.astype(np.float64), class_weight=factors, **options
            )
            pairs = libsvm.decision_function(tested, *fitted, **form)
            error_bound = error * np.abs(fitted[3]).sum() + ROUNDING * np.abs(fitted[4]).max()
            if stopped:
                return None
            if targets.n_classes <= 2:
                return (-pairs.T if targets.n_classes else pairs.T), error_bound or _TINY
            values = np.empty((targets.n_classes, len(test)))
            is_clear = kernels.support_vectors.against_the_rest(pairs, values) > 2 * error_bound
            return (values, targets.n_classes * (error_bound + ROUNDING)) if is_clear else None

        return one_by_one(fit, (targets.n_outputs, len(test)))

    def _gamma(self, data: Data, train: Array) -> float:
        gamma, p = self.estimator.gamma, data.X.shape[1]
        if self.estimator.kernel == "linear" or not isinstance(gamma, str):
            return 0.0 if isinstance(gamma, str) else float(gamma)
        variance = data.table[train].var() if gamma == "scale" else 1.0
        return float(1 / (p * variance)) if variance else 1.0

    def _error_of_an_entry(self, data: Data, gamma: float) -> float:
        """When predicting, the real estimator computes a kernel's entries by other formulae."""
        model, table = self.estimator, data.table
        longest = data.keep("longest row", lambda: np.einsum("ij,ij->i", table, table).max())
        if model.kernel == "linear":
            size = longest
        elif model.kernel == "poly":
            size = (1 + model.degree) * (gamma * longest + abs(model.coef0)) ** model.degree
        else:
            size = 1 + (4 * gamma * longest + abs(model.coef0))
        return float(ROUNDING * size)


def _matrix(
    rule: tuple[int, float, float, int], X: Array, dots: Array, rows: Array, n_train: int
) -> Array:
    """The kernel between some rows and the first of them."""
    out = np.empty((len(rows), n_train))
    kernels.support_vectors.matrix(rule, X, dots, rows, out)
    return out


def _repays_products(n_rows: int, n_features: int) -> bool:
    return n_rows <= max(_FEW_ROWS, min(_MOST_ROWS, _MOST_ROWS_PER_FEATURE * n_features))


def _products(data: Data) -> Any:
    repays = data.pairs_repay and _repays_products(*data.X.shape)
    return data.keep(SupportVectors, lambda: data.table @ data.table.T) if repays else None
