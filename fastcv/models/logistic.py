"""`LogisticRegression` with an L2 penalty or none, by lbfgs."""

from math import sqrt
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

import fastcv_kernels as kernels
from fastcv.data.folds import Batch
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.liblinear import Liblinear
from fastcv.models.parameters import ANY
from fastcv.models.preparation import Preparation
from fastcv.models.responses import Logits
from fastcv.models.rounding import summation_error_of_rows
from fastcv.models.solver import Predictions
from fastcv_kernels import Array

# SciPy gives up after 15,000 evaluations, and a fit this long is decided by rounding in any case.
_MOST_ITERATIONS = 500
_LARGEST_QUICKER = 10**6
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
    examples = (LogisticRegression(),)
    input_tags = InputTags(float32="unstable", sample_weight="any")
    kernels = ("logistic",)
    response_map = Logits()

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        self.C = _inverse_penalty(estimator.get_params(deep=False))

    @classmethod
    def family_for(cls, estimator: Any) -> type[Model]:
        return Liblinear if str(estimator.solver) == "liblinear" else cls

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

    def fit_batch(self, data: Data, batch: Batch) -> Predictions:
        return self.fit_prepared(Preparation(), data, batch)

    def fit_prepared(self, preparation: Preparation, data: Data, batch: Batch) -> Predictions:
        model, targets, (n, p) = self.estimator, data.targets, data.X.shape
        limits = self.C, float(model.tol), int(min(model.max_iter, _MOST_ITERATIONS))
        features = data.table, np.empty((0, 0))
        if data.is_reused and p > 2 * n and preparation == Preparation():
            features = data.keep(Logistic, lambda: _rotated(data.table))
        summation_error = data.keep("row summation error", lambda: summation_error_of_rows(data.X))
        out = Predictions.unsolved(len(batch), targets.n_outputs, batch.folds)
        kernels.logistic.predict(
            (*limits, bool(model.fit_intercept), targets.is_balanced, summation_error),
            (*features, preparation.steps(data)),
            (targets.values[0], batch.y_index, data.row_weights, targets.fixed_factors),
            batch.folds.arrays,
            (out.values, out.error_bound),
        )
        return out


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
