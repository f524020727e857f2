"""Choose how to fit the observed labels' folds: each on its own, or many small ones together."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastcv.data.folds import Batch
from fastcv.models.data import Data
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
from fastcv.models.solver import Predictions, Schedule, Slab, Solver, spans

# Folds are worth batching from this many on, if they have at most so many rows on average.
_MANY_FOLDS, _SMALL_FOLD = 16, 512
# A batch of folds holds about this many features.
_LARGEST_BATCH = 2**18


class LinearSweep(Solver):
    """Fits the observed labels, under models that differ only in their penalty."""

    def __init__(
        self, models: Sequence[Any], data: Data, schedule: Schedule, design: Design
    ) -> None:
        super().__init__(models, data, schedule)
        self._design, self._targets = design, data.targets.numbers
        self._norms = data.targets.norms * data.target_summation_error
        self._designs = [design.penalised(model.rule.alpha) for model in models]
        self._splits = SplitFits(design, self._targets, self._norms, schedule)
        self._way = self._choose_way()
        self._predictor, self._lock = lru_cache(2)(self._new_predictor), threading.Lock()

    @property
    def batches_folds(self) -> bool:
        return self._way is not None

    def slabs(self) -> list[Slab]:
        if self._way is None:
            return super().slabs()
        folds = self.schedule.folds
        per_fold = folds.test.rows.size / folds.n_folds * (self._design.p + len(self._targets))
        step = max(_MANY_FOLDS, int(_LARGEST_BATCH / max(1, per_fold)))
        fold_spans = spans(folds.n_folds, step)
        return [Slab(some, one) for one in spans(len(self.models), 1) for some in fold_spans]

    def prepare(self) -> None:
        self._splits.prepare(keeps_tests=self._way is None)

    def predict(self, batch: Batch) -> list[Predictions]:
        designs, folds = [self._designs[index] for index in batch.candidates], batch.folds
        if self._way is None:
            sides = self._splits.fit(batch.first_fold, designs)
        else:
            with self._lock:
                predictor = self._predictor(batch.candidates[0])
            out = predictor(folds, self._targets.take(folds.test.rows[0], axis=1)[np.newaxis])
            sides = [out]
            # A fold that this leaves unsolved is fitted on its own, with more care.
            for fold in np.flatnonzero(~np.isfinite(out.error_bound[0]).all(axis=1)).tolist():
                [alone] = self._splits.fit(batch.first_fold + fold, designs)
                out.values[..., folds.test.span(fold)] = alone.values
                out.error_bound[:, fold] = alone.error_bound[:, 0]
        for side in sides:
            np.multiply(side.error_bound, ROUNDING, out=side.error_bound)
        return sides

    def _choose_way(self) -> type | None:
        design, schedule, folds = self._design, self.schedule, self.schedule.folds
        if folds.train is not None or not schedule.is_plain:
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
        if repays and np.isfinite(PerPermutationHat(design).cost(folds)):
            return PerPermutationHat
        return None

    def _new_predictor(self, model: int) -> FoldPredictor:
        design, everything = self._designs[model], np.arange(self._design.n, dtype=np.uint32)
        y_index = everything[np.newaxis]
        if self._way is PerPermutationHat or self._splits.whole is None:
            return PerPermutationHat(design).bound_to(self._targets, self._norms, y_index)
        whole = factor(design, Training.of(design, self._splits.whole, everything))
        if whole is None or whole.may_warn:
            return lambda folds, tested: Predictions.unsolved(1, len(self._targets), folds)
        if self._way is Downdates:
            return Downdates(whole, self._norms).predict
        return PerPermutationGram(design).bound_to(self._targets, self._norms, y_index)
