"""`SVC` and `SVR`: libsvm's steps on a whole kernel matrix or, for many rows, libsvm itself."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.svm import SVC, SVR
from sklearn.utils.extmath import row_norms

import fastcv_kernels as kernels
from fastcv._compat.estimators import libsvm
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.responses import ResponseMap, Votes
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, one_by_one
from fastcv.models.svm_matrix import KERNELS, Matrix, fit_dual, follows_libsvm
from fastcv_kernels import Array

_SHARED = {
    **dict.fromkeys(("C", "cache_size", "coef0", "degree", "gamma", "max_iter"), ANY),
    **dict.fromkeys(("shrinking", "tol"), ANY),
    "kernel": (*KERNELS, "precomputed"),
    "verbose": (False,),
}
# The kernel matrix is made whole for few rows, and for more of them if there are many features.
# Otherwise libsvm does better by computing only the entries that it needs.
_FEW_ROWS, _MOST_ROWS, _MOST_ROWS_PER_FEATURE = 2048, 4096, 50
# A larger entry could overflow in float32.
_LARGEST_ENTRY = 1e30
_C_SVC, _EPSILON_SVR = 0, 3
# libsvm gives a decision of exactly 0 to the second class, so even an exact tie falls back.
_TINY = 1e-300
# Takes the training targets. Gives the decisions [test rows, pairs of classes], the coefficients,
# and the intercepts, which are NaN at `max_iter`.
_Solve = Callable[[Array], tuple[Array, Array, Array]]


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
    input_tags = InputTags(float32="widens", sparse=True, sample_weight="any")
    path_params = "C", "epsilon", "tol", "max_iter"
    kernels = ("pair_descent",)
    equal_rows = "alike"

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        """OpenBLAS shares out a longer product among its threads."""
        return is_sparse or n_features <= 10_000 or self._is_precomputed

    @property
    def _is_precomputed(self) -> bool:
        return bool(self.estimator.kernel == "precomputed")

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
        if self._is_precomputed:
            is_square = type(data.X) is np.ndarray and data.X.shape == data.X.shape[:1] * 2
            if not (is_square and follows_libsvm()):
                raise UnsupportedError("The solver needs a precomputed kernel as a square array.")

    def check_sparse(self, data: Data) -> None:
        if data.n_targets > _MOST_ROWS or not follows_libsvm():
            raise UnsupportedError(f"The solver takes at most {_MOST_ROWS:,} sparse rows.")

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 2 * n_rows**2 * _repays_products(n_rows, n_features)

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + 8e-9 * n_rows**2

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        is_precomputed = _repays_products(n_train + n_test, n_features)
        return (n_train + n_test) * (n_train if is_precomputed else n_features)

    def prepare(self, data: Data) -> None:
        self._products(data)

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        targets, gamma = data.targets, self._gamma(data, train)
        size, dots = self._size_of_an_entry(data, gamma), self._products(data)
        if dots is not None and size < _LARGEST_ENTRY:
            solve = self._on_matrix(data, dots, gamma, train, test)
        elif data.is_sparse or self._is_precomputed:
            return None
        else:
            solve = self._by_libsvm(data, gamma, train, test)
        error = ROUNDING * size * (1 if targets.n_classes else len(test) ** 0.5)

        def fit(y: Array) -> tuple[Array, float] | None:
            pairs, coefficients, levels = solve(y)
            error_bound = error * np.abs(coefficients).sum() + ROUNDING * np.abs(levels).max()
            if np.isnan(error_bound):
                return None
            if targets.n_classes <= 2:
                return (-pairs.T if targets.n_classes else pairs.T), error_bound or _TINY
            values = np.empty((targets.n_classes, len(test)))
            is_clear = kernels.support_vectors.against_the_rest(pairs, values) > 2 * error_bound
            return (values, targets.n_classes * (error_bound + ROUNDING)) if is_clear else None

        return one_by_one(fit, (targets.n_outputs, len(test)))

    def _on_matrix(
        self, data: Data, dots: Array, gamma: float, train: Array, test: Array
    ) -> _Solve:
        model, targets, weights = self.estimator, data.targets, data.row_weights[train]
        kind = KERNELS.index("linear" if self._is_precomputed else model.kernel)
        rule = kind, gamma, float(model.coef0), int(model.degree)
        X = np.empty((0, 0)) if data.is_sparse or self._is_precomputed else data.table
        key = rule, self._is_precomputed, train.tobytes(), test.tobytes()
        matrix = data.keep_latest(key, partial(Matrix.of, rule, X, dots, train, test))

        def solve(y: Array) -> tuple[Array, Array, Array]:
            factors = 1.0 if targets.class_weight is None else targets.class_factors(y)[y]
            coefficients, levels = fit_dual(model, matrix, y, weights * (float(model.C) * factors))
            return matrix.tested @ coefficients.T + levels, coefficients, levels

        return solve

    def _by_libsvm(self, data: Data, gamma: float, train: Array, test: Array) -> _Solve:
        model, targets = self.estimator, data.targets
        form = {name: getattr(model, name) for name in ("kernel", "coef0", "degree")}
        form |= {"gamma": gamma, "svm_type": _C_SVC if targets.n_classes else _EPSILON_SVR}
        names = "C", "tol", "shrinking", "cache_size", "max_iter", "epsilon"
        options = form | {name: getattr(model, name) for name in names}
        options["sample_weight"] = np.empty(0) if data.weight is None else data.weight[train]
        trained, tested = data.table[train], data.table[test]
        libsvm.set_verbosity_wrap(0)

        def solve(y: Array) -> tuple[Array, Array, Array]:
            factors = targets.class_factors(y) if targets.n_classes else np.empty(0)
            *fitted, has_stopped, _ = libsvm.fit(
                trained, y.astype(np.float64), class_weight=factors, **options
            )
            pairs = libsvm.decision_function(tested, *fitted, **form)
            return pairs, fitted[3], np.where(has_stopped, np.nan, fitted[4])

        return solve

    def _products(self, data: Data) -> Any:
        """The products of all pairs of rows, or None if libsvm is to compute those it needs."""
        if self._is_precomputed:
            return data.table
        if data.is_sparse:
            return data.keep(SupportVectors, lambda: _sparse_products(data.X))
        repays = data.pairs_repay and _repays_products(*data.X.shape) and follows_libsvm()
        return data.keep(SupportVectors, lambda: data.table @ data.table.T) if repays else None

    def _gamma(self, data: Data, train: Array) -> float:
        gamma, p = self.estimator.gamma, data.X.shape[1]
        if self.estimator.kernel in ("linear", "precomputed") or not isinstance(gamma, str):
            return 0.0 if isinstance(gamma, str) else float(gamma)
        variance = _variance(data.table[train]) if gamma == "scale" else 1.0
        return float(1 / (p * variance)) if variance else 1.0

    def _size_of_an_entry(self, data: Data, gamma: float) -> float:
        """This bounds an entry's error in roundings, too, since predicting uses other formulae."""
        model, table = self.estimator, data.table
        if self._is_precomputed:
            return float(data.keep("largest entry", lambda: max(table.max(), -table.min())))
        longest = data.keep("longest row", lambda: row_norms(table, squared=True).max())
        if model.kernel == "linear":
            return float(longest)
        if model.kernel == "poly":
            return float((1 + model.degree) * (gamma * longest + abs(model.coef0)) ** model.degree)
        size = float(1 + (4 * gamma * longest + abs(model.coef0)))
        # libsvm's squared distance may round to below zero, and `exp` then magnifies its error.
        return float(np.expm1(ROUNDING * size) / ROUNDING) if model.kernel == "rbf" else size


def _repays_products(n_rows: int, n_features: int) -> bool:
    return n_rows <= max(_FEW_ROWS, min(_MOST_ROWS, _MOST_ROWS_PER_FEATURE * n_features))


def _variance(table: Any) -> float:
    return float(
        table.multiply(table).mean() - table.mean() ** 2 if issparse(table) else table.var()
    )


def _sparse_products(X: Any) -> Array | None:
    """SciPy adds up each product's terms by rising column, as libsvm does."""
    rows = X.sorted_indices()
    return np.ascontiguousarray((rows @ rows.T).toarray()) if rows.has_canonical_format else None
