"""`LogisticRegression` with an L2 penalty or none, by lbfgs."""

from math import sqrt
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

import fastcv_kernels as kernels
from fastcv._compat.optimiser import warn_of
from fastcv.data.folds import Batch
from fastcv.models import budget
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.decisions import TestedRows
from fastcv.models.liblinear import Liblinear
from fastcv.models.logistic_scipy import (
    fit_logistic,
    fits_as_expected,
    ignores_threads_if_small,
    is_small,
)
from fastcv.models.parameters import ANY
from fastcv.models.preparation import Preparation
from fastcv.models.responses import Logits
from fastcv.models.rounding import summation_error_of_rows
from fastcv.models.solver import FoldFit, Predictions, one_by_one
from fastcv_kernels import Array

# SciPy gives up after 15,000 evaluations, and a fit this long is decided by rounding in any case.
_MOST_ITERATIONS = 500
_LARGEST_QUICKER = 10**6
# A fit with a larger error bound would probably fall back in any case.
_LOOSEST = 1e-5
# The kernel keeps about so many vectors of coefficients.
_VECTORS = 60
_NO_ENTRIES: Any = np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0)
# scikit-learn 1.10 replaces `C` and `penalty` with `alpha`, and changes some defaults.
_DEFAULT = LogisticRegression()


class Logistic(Model):
    supported_params: ClassVar = {
        LogisticRegression: {
            **dict.fromkeys(("alpha", "C", "class_weight", "fit_intercept", "max_iter"), ANY),
            **dict.fromkeys(("intercept_scaling", "n_jobs", "random_state", "tol"), ANY),
            "dual": (_DEFAULT.dual,),
            "l1_ratio": (0.0,),
            "penalty": ("deprecated", "l2", None),
            "solver": sorted({"lbfgs", _DEFAULT.solver}),
            "verbose": (0,),
            "warm_start": (False,),
        }
    }
    tolerance = 1e-6
    equal_rows = "product"
    examples = (LogisticRegression(),)
    input_tags = InputTags(float32="unstable", sparse=True, sample_weight="any")
    kernels = ("logistic",)
    response_map = Logits()

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        self.C = _inverse_penalty(estimator.get_params(deep=False))

    @classmethod
    def family_for(cls, estimator: Any) -> type[Model]:
        return Liblinear if str(estimator.solver) == "liblinear" else cls

    @property
    def sort_key(self) -> float:
        """The weakest penalty comes first. Its fits take longest, and fall back most."""
        return -self.C

    def with_same_bits(self, *, tries_first: bool, keeps_threads: bool) -> Model | None:
        return LogisticByScipy(self.estimator, tries_first=tries_first, keeps_threads=keeps_threads)

    def is_quicker(self, n_rows: int, n_features: int, n_outputs: int, is_reused: bool) -> bool:
        """The solver saves the Python around each iteration, but does twice the arithmetic."""
        size = n_rows * n_features * sqrt(n_outputs)
        if n_features > 2 * n_rows:  # Rotating wide data is slow, and then makes each fit small.
            size = max(size * n_rows / n_features, size / 20) if is_reused else 3 * size
        return size <= _LARGEST_QUICKER

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 5e-5 + 2e-8 * n_rows * (n_features + 20)

    def fit_batch(self, data: Data, batch: Batch) -> Predictions | None:
        return self._on_kernel(Preparation(), data, batch)

    def fit_prepared(
        self, preparation: Preparation, data: Data, batch: Batch
    ) -> Predictions | None:
        return self._on_kernel(preparation, data, batch)

    def _on_kernel(self, preparation: Preparation, data: Data, batch: Batch) -> Predictions:
        model, targets, (n, p) = self.estimator, data.targets, data.X.shape
        out = Predictions.unsolved(len(batch), targets.n_outputs, batch.folds)
        if 8 * _VECTORS * targets.n_outputs * p > budget.BYTES:
            return out
        limits = self.C, float(model.tol), int(min(model.max_iter, _MOST_ITERATIONS))
        table, basis, entries = data.table, np.empty((0, 0)), _NO_ENTRIES
        if data.is_sparse:
            entries = table.indptr.astype(np.int64), table.indices.view(np.uint32), table.data
            table, entries = (
                np.empty((n, 0)),
                tuple(np.require(a, None, ["C", "W"]) for a in entries),
            )
        elif data.is_reused and p > 2 * n and preparation == Preparation():
            table, basis = data.keep(Logistic, lambda: _rotated(data.table))
        summation_error = data.keep("row summation error", lambda: summation_error_of_rows(data.X))
        kernels.logistic.predict(
            (*limits, bool(model.fit_intercept), targets.is_balanced, summation_error),
            (table, entries, table.shape[1] or p, basis, preparation.steps(data)),
            (targets.values[0], batch.y_index, data.row_weights, targets.fixed_factors),
            batch.folds.arrays,
            (out.values, out.error_bound),
        )
        return out


class LogisticByScipy(Logistic):
    """Has SciPy's optimiser make the fits that rounding decides. See `Model.with_same_bits`."""

    def __init__(self, estimator: Any, *, tries_first: bool, keeps_threads: bool) -> None:
        super().__init__(estimator)
        self._tries_first, self._keeps_threads = tries_first, keeps_threads

    def check(self, data: Data) -> None:
        if not fits_as_expected() or (self._keeps_threads and not ignores_threads_if_small()):
            raise UnsupportedError("fastcv cannot follow this scikit-learn's optimiser.")

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        """The optimiser holds the GIL, and the last bits of a product depend on BLAS's threads."""
        return self._keeps_threads

    def seconds(self, n_rows: int, n_features: int) -> float:
        return (1 if self._keeps_threads else 10) * super().seconds(n_rows, n_features)

    def _on_kernel(self, preparation: Preparation, data: Data, batch: Batch) -> Predictions:
        if not self._tries_first:
            return Predictions.unsolved(len(batch), data.targets.n_outputs, batch.folds)
        out = super()._on_kernel(preparation, data, batch)
        if self._may_fit(data):
            out.error_bound[out.error_bound > _LOOSEST] = np.inf
        return out

    def _may_fit(self, data: Data) -> bool:
        return not self._keeps_threads or is_small(data.X, data.targets.n_outputs)

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        if not self._may_fit(data):
            return None
        model, targets, trained = self.estimator, data.targets, data.table[train]
        rows = TestedRows(data.table[test], classifies=True)

        def fit(codes: Array) -> tuple[Array, float] | None:
            weights = None if data.weight is None else data.weight[train]
            if targets.class_weight is not None:
                weights = data.row_weights[train]
                weights = weights * targets.class_factors(codes, weights)[codes]
            if weights is not None and not (np.bincount(codes, weights) > 0).all():
                return None
            slopes, levels, failure = fit_logistic(model, self.C, trained, codes, weights)
            if failure and self.warnings_may_raise:
                return None
            if failure:
                warn_of(failure, model.max_iter)
            return rows.predict(slopes, levels)

        return one_by_one(fit, (targets.n_outputs, len(test)))


def _inverse_penalty(params: dict[str, Any]) -> float:
    C, alpha = params.get("C", "deprecated"), float(params.get("alpha", 1))
    if C == "deprecated":
        return 1 / alpha if alpha else np.inf
    if alpha != 1:
        raise UnsupportedError("LogisticRegression takes alpha or C, but not both.")
    if params.get("penalty", "l2") is not None:
        return float(C)
    if C != 1:
        raise UnsupportedError(
            "penalty=None ignores C. C=np.inf alone is fast, and the same model."
        )
    return np.inf


def _rotated(X: Array) -> tuple[Array, Array]:
    """Wide X in a basis of its rows. The weights stay in that span, by the same steps."""
    basis, triangle = np.linalg.qr(X.T)
    return np.ascontiguousarray(triangle.T), np.ascontiguousarray(basis)
