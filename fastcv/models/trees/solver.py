"""The solver for trees, which gives each fit to all the candidates that can share its trees."""

from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise, product
from typing import Any

import numpy as np

from fastcv.data.folds import Batch, Folds, RowSets
from fastcv.models.data import Data
from fastcv.models.solver import Predictions, Schedule, Slab, Solver, fold_spans
from fastcv.models.trees.grower import Sample, ranked
from fastcv.rng import private_generator


class TreeSolver(Solver):
    def __init__(self, models: Sequence[Any], data: Data, schedule: Schedule) -> None:
        super().__init__(models, data, schedule)
        self._draws: dict[Any, Any] = {}
        is_alone = len(models) == 1
        self._keys = [model if is_alone or model.draws else model.sort_key for model in models]

    def prepare(self) -> None:
        if self.models[0].takes(self.data):  # type: ignore[attr-defined]
            ranked(self.data)

    def slabs(self) -> list[Slab]:
        paths = self._paths(range(len(self.models)))
        return [Slab(folds, path) for folds in fold_spans(self) for path in paths]

    def predict(self, batch: Batch) -> list[Predictions]:
        found = []
        for path in self._paths(batch.candidates):
            first = (path.start - batch.candidates.start) * len(batch)
            models = [self.models[index] for index in path]
            found.append(self._predict_path(models, batch.with_states(batch.states, np.s_[first:])))
        return [Predictions.stack(side) for side in zip(*found, strict=True)]

    def _paths(self, candidates: range) -> list[range]:
        """The runs of candidates that differ only in `path_params`, and have a seed."""
        runs = groupby(self._keys[candidates.start : candidates.stop])
        ends = accumulate((len(list(run)) for _, run in runs), initial=candidates.start)
        return [range(*pair) for pair in pairwise(ends)]

    def _predict_path(self, models: list[Any], batch: Batch) -> list[Predictions]:
        schedule, count = self.schedule, len(batch)
        n_outputs = models[0].response_map.n_outputs(self.data.targets)
        sizes = [None] if schedule.is_plain else schedule.training_sizes(batch.first_fold)
        found = []
        for step, size in enumerate(sizes):
            sides = [batch.folds]
            if schedule.on_training:
                trained = RowSets.of([batch.folds.training_rows(0)[:size]])
                sides.append(Folds(batch.folds.n_rows, trained, None, is_partition=False))
            outs = [Predictions.unsolved(len(models) * count, n_outputs, side) for side in sides]
            for permutation, fold in product(range(count), range(batch.folds.n_folds)):
                folds = batch.folds.pick(permutation)
                train, test = folds.training_rows(fold)[:size], folds.test[fold]
                asked = np.concatenate([test, train][: len(sides)])
                state = None if batch.states is None else batch.states[permutation, fold, step]
                values = self._fit(models, batch.y_index[permutation], train, asked, state)
                if values is None:
                    continue
                for out, side, part in zip(
                    outs, sides, np.split(values, [len(test)], axis=2), strict=False
                ):
                    out.values[permutation::count, :, side.test.span(fold, permutation)] = part
                    out.error_bound[permutation::count, fold] = 0
            found += outs
        return found

    def _fit(self, models: list[Any], y_index: Any, train: Any, asked: Any, state: Any) -> Any:
        targets, n_classes = (
            self.data.targets.values[0, y_index[train]],
            self.data.targets.n_classes,
        )
        if not len(train) or (n_classes and not np.bincount(targets, minlength=n_classes).all()):
            return None
        if models[0].draws and state is None:  # A checkpoint has this fit.
            return None
        if not models[0].takes(self.data):
            return None
        targets = targets.astype(np.float64)
        sample = Sample(
            self.data, np.require(train, requirements=["C", "W"]), targets, asked, self._draws
        )
        rng = private_generator(state if models[0].draws else models[0].estimator.random_state)
        return models[0].predict_path(models, sample, rng)
