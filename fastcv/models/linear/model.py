"""Which estimators and weights the linear solver accepts."""

from collections.abc import Hashable
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from fastcv.data.folds import Batch
from fastcv.models.base import Model, Predictions
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.linear.design import Rule
from fastcv.models.linear.from_scratch import FromScratch
from fastcv.models.linear.solver import LinearSolver
from fastcv.models.parameters import ANY
from fastcv.models.preparation import Preparation
from fastcv.models.responses import ResponseMap

_SHARED = {"fit_intercept": ANY, "copy_X": (True,), "tol": ANY, "positive": (False,)}
_RIDGE = {
    **_SHARED,
    "alpha": ANY,
    "max_iter": ANY,
    "random_state": ANY,
    "solver": ("auto", "cholesky"),
}


class Linear(Model):
    supported_params: ClassVar = {
        LinearRegression: {**_SHARED, "n_jobs": ANY},
        Ridge: _RIDGE,
        RidgeClassifier: {**_RIDGE, "class_weight": ANY},
    }
    takes_weights = True
    response_map = ResponseMap(bounds_each=False)

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        is_ridge = type(estimator) is not LinearRegression
        alpha, tol = (estimator.alpha, -1.0) if is_ridge else (0.0, estimator.tol)
        if not isinstance(alpha, Real):
            kind = type(estimator).__name__
            raise UnsupportedError(f"The solver takes one number for {kind}'s alpha, not an array.")
        if tol >= 1:
            raise UnsupportedError(
                f"LinearRegression(tol={tol!r}) has no solver; a tol under 1 does."
            )
        scaling = (bool(getattr(scaler, name, False)) for name in ("with_mean", "with_std"))
        self.rule = Rule(float(alpha), float(tol), bool(estimator.fit_intercept), *scaling)

    @staticmethod
    def absorbs_scaler(estimator: Any) -> bool:
        return True

    @property
    def batch_key(self) -> Hashable:
        """Equal for models that differ only in their penalty."""
        return super().batch_key, self.rule[1:]

    def check(self, data: Data) -> None:
        if (scaled := data.scaler_weight) is not None:
            is_same = np.array_equal(scaled, data.row_weights)
            # The scaler's test for a constant column depends on the weights' sum.
            if not (is_same and scaled.sum() >= 1e-3 and scaled.mean() <= 1e3):
                raise UnsupportedError(
                    "The solver needs a scaler's sample_weight to be the model's, and near 1."
                )
        weights = data.weight, scaled, data.targets.class_weight
        is_weighted = any(own is not None for own in weights)
        if is_weighted and self.rule.with_mean and not self.rule.fit_intercept:
            raise UnsupportedError(
                "With weights and a scaler that centres, the solver needs fit_intercept=True."
            )

    def after(self, preparation: Preparation, data: Data, batch: Batch) -> Predictions | None:
        return FromScratch(self.rule).after(preparation, data, batch)

    def on(self, data: Data) -> LinearSolver:
        return LinearSolver(data, self.rule)
