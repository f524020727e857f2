"""Solvers for pipelines. A stage makes each fit's table, which goes to a solver of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from fastcv import threads
from fastcv.data.folds import Batch, Folds, RowSets
from fastcv.models import budget
from fastcv.models.base import PROBE_FELL_BACK, Model
from fastcv.models.data import Data
from fastcv.models.pipeline.stage import Fit, Stage, Table
from fastcv.models.preparation import Preparation
from fastcv.models.solver import Predictions, Schedule, Solver
from fastcv_kernels import Array

# The fits that go to a stage together hold about this many row numbers.
_LARGEST_BATCH = 2**20


def solver_after(
    stages: Sequence[Stage], models: Sequence[Model], data: Data, schedule: Schedule
) -> Solver:
    """The solver for models whose input comes through these stages."""
    if not stages:
        return models[0].solver(models, data, schedule)
    kind = PermutedStages if schedule.is_permuted else ObservedStages
    return kind(stages, models, data, schedule)


class _Staged(Solver):
    def __init__(
        self, stages: Sequence[Stage], models: Sequence[Model], data: Data, schedule: Schedule
    ) -> None:
        super().__init__(models, data, schedule)
        self._stage, *self._later = stages
        self._width = stages[-1].width
        self._n_outputs = models[0].response_map.n_outputs(data.targets)
        self._preparation = _as_one([stage.preparation for stage in stages])
        # For shared folds: by fold, the rows of its table and their solver, unless it falls back.
        self._kept: dict[int, tuple[Array, Solver]] | None = None

    def is_threadable(self, folds: Folds) -> bool:
        if folds.shared and self._kept is not None:
            solvers = (solver for _, solver in self._kept.values())
            return all(solver.is_threadable(solver.schedule.folds) for solver in solvers)
        is_sparse = [self._stage, *self._later][-1].is_sparse
        return not self._stage.runs_real_steps and self.models[0].is_threadable(
            self._width, is_sparse
        )

    def cost(self, folds: Folds) -> float:
        if folds.shared and self._kept is not None:
            solvers = (solver for _, solver in self._kept.values())
            return sum(solver.cost(solver.schedule.folds) for solver in solvers) or 1e-3
        each = 2e-3 if self._stage.takes_containers else 1e-4
        each += 2e-9 * folds.n_rows * self._stage.row_size
        row_size = [self._stage, *self._later][-1].row_size
        return folds.n_folds * (each + self.models[0].seconds(folds.n_rows, row_size))

    def fallback_reason(self) -> str | None:
        fit = _fit(Batch.usual(self.schedule.folds.n_rows), 0, 0)
        if not (len(fit.train) and (table := next(self._stage.tables(self.data, [fit])))):
            return PROBE_FELL_BACK
        data = _on_table(self.data, fit, table, is_relabelled=False)
        schedule = replace(self.schedule, folds=Batch.usual(data.X.shape[0]).folds)
        return solver_after(self._later, self.models, data, schedule).fallback_reason()


class PermutedStages(_Staged):
    """With shared folds and an unsupervised stage, each fold's solver serves all permutations."""

    def prepare(self) -> None:
        folds = self.schedule.folds
        # A table is held about three times over by the time that a model has prepared it.
        size = 24 * (folds.training_sizes.sum() + folds.test.rows.size) * self._stage.row_size
        if not (folds.shared and self._stage.is_unsupervised and size <= budget.BYTES):
            return
        self._kept, batch = {}, Batch.real(folds)
        for fold in range(folds.n_folds):
            fit = _fit(batch, 0, fold)
            if table := next(self._stage.tables(self.data, [fit])):
                self._kept[fold] = self._table_solver(fit, table, is_reused=True)
        for _, solver in self._kept.values():
            solver.prepare()

    def predict(self, batch: Batch) -> list[Predictions]:
        folds, count = batch.folds, len(batch)
        out = Predictions.unsolved(len(batch.candidates) * count, self._n_outputs, folds)

        def fill(permutation: int | None, fold: int, rows: Any, solver: Solver) -> None:
            """Fit one fold under one permutation or, for None, under all of them."""
            nonlocal out
            chosen = slice(None) if permutation is None else slice(permutation, None, count)
            y_index = (
                solver.schedule.y_index
                if rows is None
                else batch.y_index[chosen].take(rows, axis=1)
            )
            some = Batch(y_index, solver.schedule.folds, batch.candidates)
            [found] = solver.predict(some.with_states(batch.states, (chosen, [fold])))
            span = folds.test.span(fold, permutation or 0)
            out = out.put(chosen, slice(fold, fold + 1), span, found)

        if folds.shared and self._kept is not None:
            for fold, (rows, solver) in self._kept.items():
                fill(None, fold, rows, solver)
            return [out]
        if self._preparation:
            models = (self.models[index] for index in batch.candidates)
            fused = [model.fit_prepared(self._preparation, self.data, batch) for model in models]
            if all(fused):
                out = Predictions.stack([*filter(None, fused)])
        # What the model's kernel has left gets a table, on which the model may have another way.
        is_open = ~np.isfinite(out.error_bound).all(axis=2).reshape(-1, count, folds.n_folds)
        places = [(b, fold) for b, fold in np.argwhere(is_open.any(axis=0)).tolist()]
        size = max(1, _LARGEST_BATCH // (folds.n_rows * folds.n_folds)) * folds.n_folds
        if not self._stage.takes_containers:
            size = min(size, _LARGEST_BATCH // folds.n_rows + 1)
        for some in (places[start : start + size] for start in range(0, len(places), size)):
            fits = [_fit(batch, *place) for place in some]
            tables = self._stage.tables(self.data, fits)
            for place, fit, table in zip(some, fits, tables, strict=True):
                if table and len(fit.train):
                    fill(*place, *self._table_solver(fit, table, is_reused=False))
        return [out]

    def _table_solver(self, fit: Fit, table: Table, *, is_reused: bool) -> tuple[Any, Solver]:
        """The table's rows in X, or None if it has labels of its own; and a solver for its fold."""
        rows = fit.rows if table.resampled is None else None
        count = table.values.shape[0]
        test = RowSets.of([np.arange(count - len(fit.sides[0]), count, dtype=np.uint32)])
        data = _on_table(self.data, fit, table, is_relabelled=True, is_reused=is_reused)
        folds = Folds(count, test, None, is_partition=False, shared=is_reused)
        return rows, solver_after(self._later, self.models, data, Schedule(folds, is_permuted=True))


class ObservedStages(_Staged):
    """The stage is fitted once for each fold and size, and serves all the models of a batch."""

    def predict(self, batch: Batch) -> list[Predictions]:
        models = [self.models[index] for index in batch.candidates]
        sides, everything = [], batch.folds.training_rows(0)
        for step, size in enumerate(self.schedule.training_sizes(batch.first_fold)):
            train, states = everything[:size], batch.with_states(batch.states, (..., [step])).states
            # A real step may transform its training rows otherwise than it did while fitting.
            is_repeated = self.schedule.on_training and self._stage.takes_containers
            fit = Fit(batch.y_index[0], train, [batch.folds.test[0], train][: 1 + is_repeated])
            sides += self._fit_table(
                fit, next(self._stage.tables(self.data, [fit])), models, states
            )
        return sides

    def _fit_table(
        self, fit: Fit, table: Table | None, models: Sequence[Model], states: Array | None
    ) -> list[Predictions]:
        trained = fit.train if table is None or table.resampled is None else table.resampled
        ends = np.cumsum([len(trained), *map(len, fit.sides)])
        train, test, *again = np.split(np.arange(ends[-1], dtype=np.uint32), ends[:-1])

        def one_fold(rows: Array) -> Folds:
            return Folds(ends[-1], RowSets.of([rows]), RowSets.of([train]), is_partition=False)

        if table is None:
            sides = map(one_fold, [test, train] if self.schedule.on_training else [test])
            return [Predictions.unsolved(len(models), self._n_outputs, folds) for folds in sides]
        data = _on_table(self.data, fit, table, is_relabelled=False)

        def predict(rows: Array, on_training: bool = False) -> list[Predictions]:
            schedule = Schedule(one_fold(rows), on_training=on_training, states=states)
            solver = solver_after(self._later, models, data, schedule)
            solver.prepare()
            batches = [*map(schedule.batch, solver.slabs())]
            by_slab = (threads.stream if self.is_threadable(schedule.folds) else map)(
                solver.predict, batches
            )
            return [Predictions.stack(side) for side in zip(*by_slab, strict=True)]

        # Even the last bits count, since they settle ties between neighbours.
        is_plain = table.resampled is None and not data.is_sparse
        if again and not (is_plain and np.array_equal(table.values[train], table.values[again[0]])):
            return predict(test) + predict(again[0])
        return predict(test, self.schedule.on_training)


def _as_one(parts: Sequence[Preparation | None]) -> Preparation | None:
    """Merge the stages' preparations, or return None if one kernel cannot run them all."""
    return reduce(lambda one, other: one and other and one.then(other), parts)


def _fit(batch: Batch, b: int, k: int) -> Fit:
    """Describe the fit of fold `k` under permutation `b`."""
    folds = batch.folds.pick(b)
    fold = k if folds.shared else None
    return Fit(batch.y_index[b], folds.training_rows(k), [folds.test[k]], fold, follows=k > 0)


def _on_table(
    data: Data, fit: Fit, table: Table, *, is_relabelled: bool, is_reused: bool = False
) -> Data:
    """Return the `Data` for a stage's table.

    With `is_relabelled`, all targets are kept, because each batch's `y_index` picks among them.
    """
    targets, count, rows = data.targets, data.targets.values.shape[1], fit.rows
    if table.resampled is not None:
        codes = np.append(table.resampled, targets.values[0, fit.order[rows[len(fit.train) :]]])
        targets = replace(
            targets, given=targets.classes[codes], values=codes.astype(np.int32)[None]
        )
    elif not is_relabelled:
        targets = targets.take(rows)
    elif len(rows) > count:  # The split repeats rows, and solvers expect a target for each.
        targets = targets.take(np.arange(len(rows)) % count)
    return replace(
        data,
        X=table.values,
        targets=targets,
        weight=None if data.weight is None else data.weight[rows],
        scaler_weight=None if data.scaler_weight is None else data.scaler_weight[rows],
        dtype=table.dtype,
        by_column=table.by_column,
        is_reused=is_reused,
        origins=data.origins_of(rows) if table.resampled is None else None,
    )
