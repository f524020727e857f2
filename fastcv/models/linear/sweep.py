"""Choose how to fit the real labelling's folds: each on its own, or many small ones together."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fastcv.models.base import Piece, Plan, Predictions, Swept, spans
from fastcv.models.linear.design import Design
from fastcv.models.linear.downdates import Downdates
from fastcv.models.linear.per_permutation import (
    FoldPredictor,
    PerPermutationGram,
    PerPermutationHat,
)
from fastcv.models.linear.primal import factor
from fastcv.models.linear.splits import SplitFits
from fastcv.models.linear.sums import Training
from fastcv.models.rounding import ROUNDING
from fastcv_kernels import Array

# Folds are worth batching from this many on, if they have at most so many rows on average.
_MANY_FOLDS, _SMALL_FOLD = 16, 512
# A batch of folds holds about this many features.
_LARGEST_BATCH = 2**18


class LinearSweep:
    """A linear model's fits for the folds and sizes of a plan, under each of `alphas`."""

    def __init__(
        self, design: Design, targets: Array, norms: Array, alphas: Sequence[float], plan: Plan
    ) -> None:
        self._design, self._targets, self._norms, self._plan = design, targets, norms, plan
        self._designs = [design.penalised(alpha) for alpha in alphas]
        self._splits, self._way = SplitFits(design, targets, norms, plan), self._choose_way()
        self._predictor, self._turn = lru_cache(2)(self._new_predictor), threading.Lock()

    @property
    def batches_folds(self) -> bool:
        return self._way is not None

    def pieces(self) -> list[Piece]:
        folds, count = self._plan.folds, len(self._designs)
        if self._way is None:
            return self._plan.fold_by_fold(count, len(self._targets))
        per_fold = folds.test.rows.size / folds.n_folds * (self._design.p + len(self._targets))
        step = max(_MANY_FOLDS, int(_LARGEST_BATCH / max(1, per_fold)))
        return [Piece(span, own) for own in spans(count, 1) for span in spans(folds.n_folds, step)]

    def prepare(self) -> None:
        self._splits.prepare(keeps_tests=self._way is None)

    def predict(self, piece: Piece) -> list[Swept]:
        designs = [self._designs[own] for own in piece.models]
        if self._way is None:
            swept = self._splits.fit(piece.folds[0], designs)
        else:
            folds = self._plan.folds.part(piece.folds)
            with self._turn:
                predictor = self._predictor(piece.models[0])
            out = predictor(folds, self._targets.take(folds.test.rows[0], axis=1)[np.newaxis])
            # What no batch could solve is fitted on its own, with more care.
            for k in np.flatnonzero(~np.isfinite(out.error_bound[0]).all(axis=1)).tolist():
                alone = self._splits.fit(piece.folds[k], designs)[0].test
                out.values[..., folds.test.span(k)] = alone.values
                out.error_bound[:, k] = alone.error_bound[:, 0]
            swept = [Swept(out)]
        for side in (side for own in swept for side in own if side):
            np.multiply(side.error_bound, ROUNDING, out=side.error_bound)
        return swept

    def _choose_way(self) -> type | None:
        design, plan, folds = self._design, self._plan, self._plan.folds
        if folds.train is not None or plan.sizes is not None or plan.on_training:
            return None
        n, p, sizes = design.n, design.p, folds.test.sizes
        if folds.n_folds >= _MANY_FOLDS and n - sizes.max() > p:
            has_classes = design.weights is not None and design.weights.n_classes > 1
            if design.rule.ignores_scaler and not has_classes and np.median(sizes) <= p:
                return Downdates
            if sizes.mean() <= _SMALL_FOLD and np.isfinite(PerPermutationGram(design).cost(folds)):
                return PerPermutationGram
        # An eigendecomposition costs about ten products of its size.
        repays = (folds.n_folds - 1) * min(n, p) ** 2 * max(n, p) > 10 * len(self._designs) * n**3
        return (
            PerPermutationHat
            if repays and np.isfinite(PerPermutationHat(design).cost(folds))
            else None
        )

    def _new_predictor(self, model: int) -> FoldPredictor:
        design, everything = self._designs[model], np.arange(self._design.n, dtype=np.uint32)
        if self._way is PerPermutationHat or self._splits.whole is None:
            return PerPermutationHat(design).bound_to(
                self._targets, self._norms, everything[np.newaxis]
            )
        whole = factor(design, Training.of(design, self._splits.whole, everything))
        if whole is None or whole.may_warn:
            return lambda folds, tested: Predictions.unsolved(1, len(self._targets), folds)
        if self._way is Downdates:
            return Downdates(design, whole, self._norms).predict
        return PerPermutationGram(design).bound_to(
            self._targets, self._norms, everything[np.newaxis]
        )
