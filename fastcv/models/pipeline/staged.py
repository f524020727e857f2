"""A solver behind a stage: each fit's table goes to a solver of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from fastcv.data.folds import Batch, Folds, RowSets
from fastcv.models import budget
from fastcv.models.base import Model, Piece, Plan, Predictions, Solver, Swept
from fastcv.models.data import Data
from fastcv.models.fold_solver import doubt_about
from fastcv.models.pipeline.stage import Fit, Stage, Table
from fastcv.models.preparation import Preparation
from fastcv_kernels import Array

# The fits that go to a stage together hold about this many row numbers.
_LARGEST_BATCH = 2**20


def solver_after(stages: Sequence[Stage], model: Model, data: Data) -> Solver:
    return StagedSolver(stages, model, data) if stages else model.on(data)


class StagedSolver:
    """With shared folds and a blind stage, each fold's solver is kept for all labellings."""

    def __init__(self, stages: Sequence[Stage], model: Model, data: Data) -> None:
        self._stage, *self._later = stages
        self._model, self._data, self._width = model, data, stages[-1].width
        self._preparation = _as_one([stage.preparation for stage in stages])
        self._kept: list[tuple[Array, Folds, Solver] | None] | None = None

    @property
    def n_outputs(self) -> int:
        return self._data.targets.n_outputs

    def is_threadable(self, folds: Folds) -> bool:
        if folds.shared and self._kept is not None:
            return all(solver.is_threadable(own) for _, own, solver in filter(None, self._kept))
        return not self._stage.takes_containers and self._width < self._model.follows_blas_from

    def prepare(self, folds: Folds) -> None:
        # A table is held about three times over by the time that a model has prepared it.
        size = 24 * (folds.training_sizes.sum() + folds.test.rows.size) * self._stage.width
        if not (folds.shared and self._stage.is_unsupervised and size <= budget.BYTES):
            return
        self._kept, batch = [], Batch.real(folds)
        for fit in (_fit(batch, 0, k) for k in range(folds.n_folds)):
            table = next(self._stage.tables(self._data, [fit]))
            self._kept.append(table and self._behind(fit, table, is_reused=True))
        for _, own, solver in filter(None, self._kept):
            solver.prepare(own)

    def cost(self, folds: Folds) -> float:
        if folds.shared and self._kept is not None:
            return sum(solver.cost(own) for _, own, solver in filter(None, self._kept)) or 1e-3
        each = 2e-3 if self._stage.takes_containers else 1e-4
        each += 2e-9 * folds.n_rows * self._stage.width
        return folds.n_folds * (each + self._model.seconds(folds.n_rows, self._width))

    def predict(self, batch: Batch, tested: Array | None = None) -> Predictions:
        folds = batch.folds
        out = Predictions.unsolved(len(batch), self.n_outputs, folds)

        def fill(chosen: slice, k: int, rows: Array, own: Folds, solver: Solver) -> None:
            found = solver.predict(Batch(batch.y_index[chosen].take(rows, axis=1), own), None)
            out.values[chosen, :, folds.test.span(k, chosen.start)] = found.values
            out.error_bound[chosen, k] = found.error_bound[:, 0]

        if folds.shared and self._kept is not None:
            for k, kept in enumerate(self._kept):
                if kept:
                    fill(slice(0, None), k, *kept)
            return out
        if self._preparation and (fused := self._model.after(self._preparation, self._data, batch)):
            return fused
        places = [(b, k) for b in range(len(batch)) for k in range(folds.n_folds)]
        size = max(1, _LARGEST_BATCH // (folds.n_rows * folds.n_folds)) * folds.n_folds
        size = (
            size if self._stage.takes_containers else min(size, _LARGEST_BATCH // folds.n_rows + 1)
        )
        for start in range(0, len(places), size):
            some = places[start : start + size]
            fits = [_fit(batch, b, k) for b, k in some]
            tables = self._stage.tables(self._data, fits)
            for (b, k), fit, table in zip(some, fits, tables, strict=True):
                if table and len(fit.train):
                    fill(slice(b, b + 1), k, *self._behind(fit, table, is_reused=False))
        return out

    def sweep(self, models: Sequence[Model], plan: Plan) -> "StagedSweep":
        return StagedSweep([self._stage, *self._later], models, self._data, plan)

    def doubt(self) -> str | None:
        batch = Batch.usual(self._data.targets.values.shape[1])
        fit = _fit(batch, 0, 0)
        if not (len(fit.train) and (table := next(self._stage.tables(self._data, [fit])))):
            return doubt_about(Predictions.unsolved(1, 1, batch.folds))
        data = _on_table(self._data, fit.rows, table, is_relabelled=False)
        return solver_after(self._later, self._model, data).doubt()

    def _behind(self, fit: Fit, table: Table, *, is_reused: bool) -> tuple[Array, Folds, Solver]:
        """The table's rows in X, its one fold, and its solver."""
        rows = fit.rows
        test = RowSets.of([np.arange(len(fit.train), len(rows), dtype=np.uint32)])
        data = _on_table(self._data, rows, table, is_relabelled=True, is_reused=is_reused)
        folds = Folds(len(rows), test, None, is_partition=False, shared=is_reused)
        return rows, folds, solver_after(self._later, self._model, data)


class StagedSweep:
    """The stage is fitted once for each fold and size, and serves all the models of a piece."""

    def __init__(
        self, stages: Sequence[Stage], models: Sequence[Model], data: Data, plan: Plan
    ) -> None:
        self._stage, *self._later = stages
        self._models, self._data, self._plan = models, data, plan

    def pieces(self) -> list[Piece]:
        return self._plan.fold_by_fold(len(self._models), self._data.targets.n_outputs)

    def prepare(self) -> None:
        """The folds share nothing."""

    def predict(self, piece: Piece) -> list[Swept]:
        plan, k = self._plan, piece.folds[0]
        models = [self._models[own] for own in piece.models]
        order = Batch.real(plan.folds).y_index[0]
        swept, everything = [], plan.folds.training_rows(k)
        for train in (everything[:size] for size in plan.training_sizes(k)):
            # A real step may transform its training rows otherwise than it did while fitting.
            is_repeated = plan.on_training and self._stage.takes_containers
            fit = Fit(order, train, [plan.folds.test[k], train][: 1 + is_repeated])
            swept.append(self._fit_table(fit, next(self._stage.tables(self._data, [fit])), models))
        return swept

    def _fit_table(self, fit: Fit, table: Table | None, models: Sequence[Model]) -> Swept:
        ends = np.cumsum([len(fit.train), *map(len, fit.sides)])
        train, test, *again = np.split(np.arange(ends[-1], dtype=np.uint32), ends[:-1])

        def plan_for(rows: Array, on_training: bool) -> Plan:
            folds = Folds(ends[-1], RowSets.of([rows]), RowSets.of([train]), is_partition=False)
            return Plan(folds, on_training=on_training)

        if table is None:
            sides = [plan_for(rows, False).folds for rows in (test, train)]
            outputs = self._data.targets.n_outputs
            unsolved = [Predictions.unsolved(len(models), outputs, folds) for folds in sides]
            return Swept(*unsolved[: 1 + self._plan.on_training])
        data = _on_table(self._data, fit.rows, table, is_relabelled=False)
        solver, values = solver_after(self._later, models[0], data), table.values
        # Even the last bits count, since they settle ties between neighbours.
        if again and not np.array_equal(values[train], values[again[0]]):
            return Swept(
                *(_run(solver, models, plan_for(own, False)).test for own in (test, *again))
            )
        return _run(solver, models, plan_for(test, self._plan.on_training))


def _as_one(parts: Sequence[Preparation | None]) -> Preparation | None:
    return reduce(lambda one, other: one and other and one.then(other), parts)


def _run(solver: Solver, models: Sequence[Model], plan: Plan) -> Swept:
    """Sweep one fold at one size."""
    sweep = solver.sweep(models, plan)
    sweep.prepare()
    sides = zip(*(sweep.predict(piece)[0] for piece in sweep.pieces()), strict=True)
    return Swept(*(Predictions.stack(side) for side in sides if side[0]))


def _fit(batch: Batch, b: int, k: int) -> Fit:
    folds = batch.folds.pick(b)
    fold = k if folds.shared else None
    return Fit(batch.y_index[b], folds.training_rows(k), [folds.test[k]], fold, follows=k > 0)


def _on_table(
    data: Data, rows: Array, table: Table, *, is_relabelled: bool, is_reused: bool = False
) -> Data:
    """The data of a table of these rows. Where it `is_relabelled`, its orders pick the targets."""
    targets, count = data.targets, data.targets.values.shape[1]
    if not is_relabelled:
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
    )
