"""Ridge fits from their own rows, where sharing sums among them would not repay."""

import numpy as np

import fastcv_kernels as kernels
from fastcv.data.folds import Batch
from fastcv.models.base import Model
from fastcv.models.data import Data
from fastcv.models.linear.design import Rule
from fastcv.models.preparation import Preparation
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions


class FromScratch(Model):
    def __init__(self, rule: Rule) -> None:
        self._rule, self._scaling = rule, Preparation(centres=rule.with_mean, divides=rule.with_std)

    def suits(self, data: Data) -> bool:
        """Whether this is a ridge whose scaler has no weights, and no mean that affects the fit."""
        rule = self._rule
        ignores_mean = rule.fit_intercept or not rule.with_mean
        return rule.is_ridge and rule.alpha > 0 and data.scaler_weight is None and ignores_mean

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-5 + n_rows * n_features * (4e-9 + 1e-10 * min(n_rows, n_features))

    def fit_batch(self, data: Data, batch: Batch) -> Predictions | None:
        return self.fit_prepared(Preparation(), data, batch)

    def fit_prepared(
        self, preparation: Preparation, data: Data, batch: Batch
    ) -> Predictions | None:
        steps = preparation if self._scaling == Preparation() else preparation.then(self._scaling)
        if steps is None or not self.suits(data):
            return None
        rule, targets = self._rule, data.targets
        codes, factors = np.zeros(targets.values.shape[1], np.int32), np.ones(1)
        if targets.class_weight is not None:
            codes, factors = targets.values[0], targets.fixed_factors
        out = Predictions.unsolved(len(batch), targets.n_outputs, batch.folds)
        roundings = data.product_summation_error(), data.rounding
        kernels.ridge.predict(
            (rule.alpha, rule.fit_intercept, targets.is_balanced, *roundings),
            (data.table, steps.steps(data)),
            (targets.numbers, batch.y_index),
            (data.row_weights, codes, factors),
            batch.folds.arrays,
            (out.values, out.error_bound),
        )
        of_means = data.worst_summation_error(is_scaled=steps.divides)
        summation_error = max(of_means, *data.target_summation_error)
        return Predictions(out.values, ROUNDING * summation_error * out.error_bound)
