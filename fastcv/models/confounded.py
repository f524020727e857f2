"""A solver for any model whose features, and any numeric targets, first lose their confounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastcv.data.confounds import Confounds
from fastcv.data.folds import Batch, Folds
from fastcv.models import budget
from fastcv.models.base import Model
from fastcv.models.data import Data, Targets
from fastcv.models.solver import MakeSolver, Predictions, Schedule, Solver, predict_observed


class WithoutConfounds(Solver):
    """Each fold has its own table, for which `make` gives a solver. Schedules must be plain.

    That solver gives `n_places` sets of predictions for each fold.
    """

    def __init__(
        self,
        confounds: Confounds,
        make: MakeSolver,
        n_places: int,
        models: Sequence[Model],
        data: Data,
        schedule: Schedule,
    ) -> None:
        origins = np.arange(len(data.X), dtype=np.uint32) if data.origins is None else data.origins
        super().__init__(models, replace(data, origins=origins), schedule)
        self._confounds, self._make, self._n_places = confounds, make, n_places
        self._usual = make(
            self.data, replace(schedule, folds=replace(schedule.folds, shared=False))
        )
        self._kept: dict[int, Solver] = {}

    def prepare(self) -> None:
        folds = self.schedule.folds
        # A table is held about three times over by the time that a model has prepared it.
        if folds.shared and 24 * folds.n_folds * np.size(self.data.X) <= budget.BYTES:
            for fold in range(folds.n_folds):
                self._kept[fold] = self._on_fold(folds, fold, is_shared=True)

    def predict(self, batch: Batch) -> list[Predictions]:
        n_outputs, each = self.models[0].response_map.n_outputs(self.data.targets), self._n_places
        out = Predictions.unsolved(len(batch), n_outputs, batch.folds, each)
        for chosen, first, fold, folds in batch.fits():
            solver = self._kept.get(fold) if folds.shared else None
            solver = solver or self._on_fold(folds, fold, is_shared=False)
            some = Batch(batch.y_index[chosen], solver.schedule.folds)
            found = self._fit(solver, some.with_states(batch.states, (chosen, [fold])))
            span = batch.folds.test.span(fold, first)
            span, sets = (
                slice(each * span.start, each * span.stop),
                slice(each * fold, each * (fold + 1)),
            )
            out = out.put(chosen, sets, span, found)
        return [out]

    def cost(self, folds: Folds) -> float:
        if folds.shared and self._kept:
            return sum(solver.cost(solver.schedule.folds) for solver in self._kept.values())
        return self._usual.cost(replace(folds, shared=False)) + 3e-4 * folds.n_folds

    def is_threadable(self, folds: Folds) -> bool:
        return self._usual.is_threadable(replace(folds, shared=False))

    def _on_fold(self, folds: Folds, fold: int, *, is_shared: bool) -> Solver:
        X = self._confounds.from_features(self.data.X, folds.training_rows(fold))
        part = replace(folds.part(range(fold, fold + 1)), shared=is_shared)
        data = replace(self.data, X=X, is_reused=is_shared)
        solver = self._make(data, Schedule(part, is_permuted=self.schedule.is_permuted))
        if is_shared and self._confounds.of_targets is None:
            solver.prepare()
        return solver

    def _fit(self, solver: Solver, batch: Batch) -> Predictions:
        data, schedule = solver.data, replace(solver.schedule, states=batch.states)
        if self._confounds.of_targets is not None:
            # Each permutation has targets of its own, which are laid end to end.
            left = self._confounds.permuted(data.targets.values, batch.y_index)
            left = np.hstack([*self._confounds.from_targets(left, batch.folds.training_rows(0))])
            given = left.T if np.ndim(data.targets.given) > 1 else left[0]
            data = replace(data, targets=Targets(given, left))
            y_index = np.arange(left.shape[1], dtype=np.uint32).reshape(len(batch), -1)
            solver, batch = self._make(data, schedule), replace(batch, y_index=y_index)
            if schedule.is_permuted:
                solver.prepare()
        if not schedule.is_permuted:
            return predict_observed(self._make(data, schedule))
        return solver.predict(batch)[0]
