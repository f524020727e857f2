"""Choose how to fit each block."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastcv.rowsets import Block, Folds, RowSets, relabelled
from fastcv.solvers.linear.design import ROUNDING, Design
from fastcv.solvers.linear.fixed import FactoredFolds
from fastcv.solvers.linear.moving import MovingGram, MovingHat
from fastcv.solvers.linear.sweep import LinearSweep
from fastcv.solvers.protocol import Plan, Predictions
from fastcv_kernels import Array

_SECONDS_PER_MULTIPLY = 2e-10
_SECONDS_PER_FACTORING = 2e-4


class LinearSolver:
    """A linear model on one data set, with `targets` (float64[outputs, n]) to regress on."""

    def __init__(self, design: Design, targets: Array, is_classifier: bool) -> None:
        self._design, self._targets, self._is_classifier = design, targets, is_classifier
        self._norms = np.sqrt(np.einsum("ti,ti->t", targets, targets))
        self._ways: list[MovingGram | MovingHat] = [MovingGram(design), MovingHat(design)]
        self._has_class_weights = design.weights is not None and design.weights.n_classes > 1
        self._shared: FactoredFolds | None = None

    @property
    def n_outputs(self) -> int:
        return len(self._targets)

    def cost(self, folds: Folds) -> float:
        n, p = self._design.n, self._design.p
        products = len(self._targets) * folds.n_folds * n * min(n, p) * _SECONDS_PER_MULTIPLY
        if folds.shared and not self._has_class_weights:
            return products / (folds.n_folds if folds.train is None and p < n / 2 else 1)
        way = self._way(folds)
        if way is None:
            each = _SECONDS_PER_FACTORING + n * p * min(n, p) * _SECONDS_PER_MULTIPLY
        else:
            each = (way.cost(folds) + self._has_class_weights * n * p * p) * _SECONDS_PER_MULTIPLY
        return products / folds.n_folds + folds.n_folds * each

    def predict(self, block: Block, tested: Array | None) -> Predictions:
        folds = block.folds
        if tested is None or self._is_classifier:
            tested = relabelled(self._targets, block.orders, folds.test.rows)
        if folds.shared and not self._has_class_weights:
            if self._shared is None:
                self._shared = FactoredFolds(self._design, folds)
            out = self._shared.predict(self._targets, self._norms, block.orders, tested)
        else:
            out = self._predict_moving(block, tested)
        np.multiply(out.slack, ROUNDING, out=out.slack)
        return out

    def sweep(self, models: Sequence[Any], plan: Plan) -> LinearSweep:
        alphas = [model.rule.alpha for model in models]
        return LinearSweep(self._design, self._targets, self._norms, alphas, plan)

    def doubt(self) -> str | None:
        n = self._design.n
        rows = np.arange(n, dtype=np.uint32)
        held_out = rows % 5 == 0
        train, test = RowSets.of([rows[~held_out]]), RowSets.of([rows[held_out]])
        fit = FactoredFolds(self._design, Folds(n, test, train, is_partition=False))
        orders = rows[np.newaxis]
        tested = relabelled(self._targets, orders, test.rows)
        slack = ROUNDING * fit.predict(self._targets, self._norms, orders, tested).slack
        allowed = 1e-6 if self._is_classifier else 1e-9 * np.sqrt(test.rows.size) / 2
        if np.all(slack <= allowed * self._targets.std(axis=1)):
            return None
        return (
            "These data are ill-conditioned or far from zero for their spread, so many fits will "
            "be handed back to the real estimator. Centring, scaling or a larger penalty may help."
        )

    def _way(self, folds: Folds) -> MovingGram | MovingHat | None:
        if folds.train is not None:
            return None
        best = min(self._ways, key=lambda way: way.cost(folds))
        return best if np.isfinite(best.cost(folds)) else None

    def _predict_moving(self, block: Block, tested: Array) -> Predictions:
        if way := self._way(block.folds):
            out = way.bound_to(self._targets, self._norms, block.orders)(block.folds, tested)
        else:
            shape = len(block), block.folds.n_folds, len(self._targets)
            out = Predictions(np.empty_like(tested), np.full(shape, np.inf))
        # What no batch could solve is factored on its own, with more care.
        for b in np.flatnonzero(~np.isfinite(out.slack).all(axis=(1, 2))).tolist():
            design, one = self._design.relabelled(block.orders[b]), slice(b, b + 1)
            alone = FactoredFolds(design, block.folds.pick(b))
            own = alone.predict(self._targets, self._norms, block.orders[one], tested[one])
            out.values[one], out.slack[one] = own.values, own.slack
        return out
