"""Which estimators and weights the linear solver accepts."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, ClassVar
from weakref import proxy

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from fastcv.data.folds import Batch, Folds
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.linear.design import MANY_PENALTIES, Rule
from fastcv.models.linear.fits import LinearFits
from fastcv.models.linear.from_scratch import FromScratch
from fastcv.models.linear.sparse import SparseRidge
from fastcv.models.linear.sweep import LinearSweep
from fastcv.models.parameters import ANY
from fastcv.models.preparation import Preparation
from fastcv.models.responses import ResponseMap
from fastcv.models.solver import BRIEF_SECONDS, FoldSolver, Predictions, Schedule, Solver
from fastcv.models.times import Times

# Sharing sums among fits does not repay with this many features, and so few rows for each.
_MANY_FEATURES, _ROWS_PER_FEATURE = 64, 8
_SHARED = {"fit_intercept": ANY, "copy_X": (True,), "tol": ANY, "positive": (False,)}
_SOLVERS = "auto", "cholesky"
_RIDGE = {**_SHARED, "alpha": ANY, "max_iter": ANY, "random_state": ANY, "solver": _SOLVERS}


class Linear(Model):
    supported_params: ClassVar = {
        LinearRegression: {**_SHARED, "n_jobs": ANY},
        Ridge: _RIDGE,
        RidgeClassifier: {**_RIDGE, "class_weight": ANY},
    }
    equal_rows = "product"
    examples = (
        LinearRegression(),
        Ridge(),
        RidgeClassifier(),
        RidgeClassifier(class_weight="balanced"),
    )
    input_tags = InputTags(sparse=True, sample_weight="any")
    kernels = "normal_equations", "ridge"
    copies = 0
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
        is_weighted = any(weight is not None for weight in weights)
        if is_weighted and self.rule.with_mean and not self.rule.fit_intercept:
            raise UnsupportedError(
                "With weights and a scaler that centres, the solver needs fit_intercept=True."
            )

    def check_sparse(self, data: Data) -> None:
        SparseRidge(self.estimator, self.scaler).check(data)

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        return not is_sparse

    def fit_prepared(
        self, preparation: Preparation, data: Data, batch: Batch
    ) -> Predictions | None:
        return FromScratch(self.rule).fit_prepared(preparation, data, batch)

    def fit_batch(self, data: Data, batch: Batch) -> Predictions:
        return self._fits(data).predict(batch)

    def fit_for_times(self, data: Data, batch: Batch, times: Times) -> Predictions | None:
        return self._fits(data).predict_times(batch, times)

    def solver(self, models: Sequence["Linear"], data: Data, schedule: Schedule) -> Solver:
        if data.is_sparse:
            sparse = [SparseRidge(model.estimator, model.scaler) for model in models]
            return FoldSolver(sparse, data, schedule)
        if schedule.is_permuted:
            return super().solver(models, data, schedule)
        fresh = [FromScratch(model.rule) for model in models]
        may_start_afresh = all(model.suits(data) for model in fresh)
        seconds = len(models) * schedule.folds.n_folds * fresh[0].seconds(*data.X.shape)
        if may_start_afresh and (seconds < BRIEF_SECONDS or self._fits(data).has_many_weights):
            return FoldSolver(fresh, data, schedule)
        shared = LinearSweep(models, data, schedule, self._fits(data).new_design(is_shuffled=False))
        n_rows, n_features = np.mean(schedule.training_sizes(0)), data.X.shape[1]
        is_squat = n_features >= _MANY_FEATURES and n_rows < _ROWS_PER_FEATURE * n_features
        is_squat = is_squat and len(models) < MANY_PENALTIES and not shared.batches_folds
        return FoldSolver(fresh, data, schedule) if may_start_afresh and is_squat else shared

    def cost(self, data: Data, folds: Folds) -> float:
        return self._fits(data).cost(folds)

    def fallback_reason(self, data: Data) -> str | None:
        return self._fits(data).fallback_reason()

    def _fits(self, data: Data) -> LinearFits:
        # A weak reference lets the data, which keep this, be freed at once.
        return data.keep(self.rule, lambda: LinearFits(proxy(data), self.rule))
