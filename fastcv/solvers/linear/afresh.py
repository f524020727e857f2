"""Ridge fits from their own rows, where sharing sums among them would not repay."""

import numpy as np

import fastcv_kernels as kernels
from fastcv.rowsets import Block
from fastcv.solvers.by_fold import FoldModel
from fastcv.solvers.data import Data
from fastcv.solvers.linear.design import Rule
from fastcv.solvers.preparation import Preparation
from fastcv.solvers.protocol import Predictions
from fastcv.solvers.rounding import ROUNDING


class Afresh(FoldModel):
    def __init__(self, rule: Rule) -> None:
        self._rule, self._scaling = rule, Preparation(centres=rule.with_mean, divides=rule.with_std)

    def suits(self, data: Data) -> bool:
        """Any scaler must be unweighted, and its mean must not count to the last bit."""
        rule = self._rule
        is_scaled_plainly = data.scaler_weight is None and (
            rule.fit_intercept or not rule.with_mean
        )
        return rule.is_ridge and rule.alpha > 0 and is_scaled_plainly

    def in_batch(self, data: Data, block: Block) -> Predictions | None:
        return self.after(Preparation(), data, block)

    def after(self, preparation: Preparation, data: Data, block: Block) -> Predictions | None:
        steps = preparation if self._scaling == Preparation() else preparation.then(self._scaling)
        if steps is None or not self.suits(data):
            return None
        targets = data.targets
        codes, factors = np.zeros(targets.values.shape[1], np.int32), np.ones(1)
        if targets.class_weight is not None:
            codes, factors = targets.values[0], targets.fixed_factors
        out = Predictions.unsolved(len(block), targets.n_outputs, block.folds)
        kernels.ridge.predict(
            (
                self._rule.alpha,
                self._rule.fit_intercept,
                targets.is_balanced,
                data.product_pile_up(),
            ),
            (data.table, steps.steps(data)),
            (targets.numbers, block.orders),
            (data.row_weights, codes, factors),
            block.folds.arrays,
            (out.values, out.slack),
        )
        pile_up = max(data.worst_pile_up(is_scaled=steps.divides), *data.target_pile_up)
        return Predictions(out.values, ROUNDING * pile_up * out.slack)
