"""Several places of a map that are evaluated together, and their solvers.

To the engine, each place is one more set of predictions in every fold. The sets come fold by fold,
and within a fold place by place, as in `RowSets.repeated`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastcv.data.confounds import as_features
from fastcv.data.folds import Batch, Folds, RowSets
from fastcv.models.base import Model
from fastcv.models.data import Data
from fastcv.models.solver import MakeSolver, Predictions, Schedule, Solver
from fastcv.models.times import Times
from fastcv_kernels import Array


@dataclass(frozen=True)
class Places(ABC):
    """`table` has the features of all `count` places."""

    table: Array
    count: int

    def for_confounds(self) -> "Places":
        """The same places, for a solver that will get them without their confounds."""
        return replace(self, table=as_features(self.table))

    def furthest_from_zero(self) -> Array | None:
        """The X whose values are largest beside their spread, if the places have separate fits."""
        return None

    @abstractmethod
    def tables(self, wanted: Iterable[int]) -> Iterator[tuple[Array, list[Array]]]:
        """Yield each X to fit on, with the X of each wanted place that this fit is tested on."""

    @abstractmethod
    def solver(
        self,
        make: MakeSolver,
        is_bare: bool,
        models: Sequence[Model],
        data: Data,
        schedule: Schedule,
    ) -> Solver:
        """`make` gives a solver for one table, and `is_bare` says that it has no preprocessing."""


@dataclass(frozen=True)
class FeatureSets(Places):
    """Place s has the table's columns `columns[bounds[s] : bounds[s + 1]]`, as in a searchlight."""

    columns: Array
    bounds: Array

    def of_place(self, X: Array, place: int) -> Array:
        return X.take(self.columns[self.bounds[place] : self.bounds[place + 1]], axis=1)

    def furthest_from_zero(self) -> Array:
        lowest, highest = (ends.reduce(self.table).astype(float) for ends in (np.fmin, np.fmax))
        offsets = np.abs(lowest + highest) / np.where(highest > lowest, highest - lowest, np.inf)
        position = np.nan_to_num(offsets)[self.columns].argmax()
        return self.of_place(self.table, int(self.bounds.searchsorted(position, "right")) - 1)

    def tables(self, wanted: Iterable[int]) -> Iterator[tuple[Array, list[Array]]]:
        return ((X := self.of_place(self.table, place), [X]) for place in wanted)

    def solver(
        self,
        make: MakeSolver,
        is_bare: bool,
        models: Sequence[Model],
        data: Data,
        schedule: Schedule,
    ) -> Solver:
        return _EachSet(self, make, is_bare, models, data, schedule)


@dataclass(frozen=True)
class TestTimes(Places):
    """The table has all rows at each time in turn. Fits are made at the time `trained`.

    `shared` has the same numbers, and keeps the work on them that every training time needs. It
    is None if the solver will get other numbers, as it does after confounds.
    """

    trained: int
    shared: Times | None

    def for_confounds(self) -> "TestTimes":
        return replace(self, table=as_features(self.table), shared=None)

    def at(self, time: int) -> Array:
        return self.table.reshape(self.count, -1, self.table.shape[1])[time]  # type: ignore[no-any-return]

    def tables(self, wanted: Iterable[int]) -> Iterator[tuple[Array, list[Array]]]:
        yield self.at(self.trained), [self.at(time) for time in wanted]

    def solver(
        self,
        make: MakeSolver,
        is_bare: bool,
        models: Sequence[Model],
        data: Data,
        schedule: Schedule,
    ) -> Solver:
        return _AllTimes(self, make, is_bare, models, data, schedule)


def by_fold(test: RowSets, count: int) -> Array:
    """Where each of the predictions for `count` places would lie, if they came place by place."""
    size = test.rows.shape[1]
    positions = np.tile(np.arange(size, dtype=np.uint32), (len(test.rows), 1))
    return RowSets(positions, test.bounds).repeated(count, step=size).rows


class _EachSet(Solver):
    """Uses the model's `fit_feature_sets` if it can, and otherwise a solver for each set."""

    def __init__(
        self,
        sets: FeatureSets,
        make: MakeSolver,
        is_bare: bool,
        models: Sequence[Model],
        data: Data,
        schedule: Schedule,
    ) -> None:
        super().__init__(models, data, schedule)
        self._sets, self._make = sets, make
        self._has_kernel = is_bare and models[0].fits_feature_sets

    def prepare(self) -> None:
        if not (self._has_kernel and self.schedule.folds.shared):
            for solver in self._solvers:
                solver.prepare()

    def predict(self, batch: Batch) -> list[Predictions]:
        sets = self._sets
        if self._has_kernel and batch.folds.shared:
            return [self.models[0].fit_feature_sets(self.data, batch, sets.columns, sets.bounds)]
        parts = [solver.predict(batch)[0] for solver in self._solvers]
        values, order = (
            np.dstack([part.values for part in parts]),
            by_fold(batch.folds.test, sets.count),
        )
        if len(order) == 1:
            values = values.take(order[0], axis=2)
        else:
            values = np.take_along_axis(values, order[:, np.newaxis], axis=2)
        bounds = np.stack([part.error_bound for part in parts], axis=2)
        return [Predictions(values, bounds.reshape(len(values), -1, bounds.shape[3]))]

    def cost(self, folds: Folds) -> float:
        if self._has_kernel and folds.shared:
            return 2e-10 * folds.n_rows * len(self._sets.columns)
        return self._sets.count * self._solvers[0].cost(folds)

    def is_threadable(self, folds: Folds) -> bool:
        return self._has_kernel or self._solvers[0].is_threadable(folds)

    @cached_property
    def _solvers(self) -> list[Solver]:
        tables = (self._sets.of_place(self.data.X, place) for place in range(self._sets.count))
        return [self._make(replace(self.data, X=X), self.schedule) for X in tables]


class _AllTimes(Solver):
    """Fits folds of the whole table, which train at one time and test at all of them."""

    def __init__(
        self,
        times: TestTimes,
        make: MakeSolver,
        is_bare: bool,
        models: Sequence[Model],
        data: Data,
        schedule: Schedule,
    ) -> None:
        super().__init__(models, data, schedule)
        self._times, self._make, self._is_bare = times, make, is_bare
        tables = data.X.reshape(times.count, -1, data.X.shape[1])
        self._tested = times.shared or data.keep(Times, lambda: Times(tables))
        rows = np.arange(tables.shape[1], dtype=np.uint32)
        own = data.keep(TestTimes, lambda: replace(data, X=tables[times.trained], origins=rows))
        self._at_one_time = make(own, schedule)

    def prepare(self) -> None:
        if self._quickly(Batch.real(self.schedule.folds)) is None:
            self._solver.prepare()

    def predict(self, batch: Batch) -> list[Predictions]:
        if found := self._quickly(batch):
            return [found]
        folds = self._solver.schedule.folds if batch.folds.shared else self._spread(batch.folds)
        y_index = np.tile(batch.y_index, self._times.count)
        [found] = self._solver.predict(Batch(y_index, folds, states=batch.states))
        return [Predictions(found.values, found.error_bound.repeat(self._times.count, axis=1))]

    def cost(self, folds: Folds) -> float:
        return self._at_one_time.cost(folds) + 5e-11 * int(self.data.X.size)

    def is_threadable(self, folds: Folds) -> bool:
        return self._at_one_time.is_threadable(folds)

    def _quickly(self, batch: Batch) -> Predictions | None:
        data = self._at_one_time.data
        return self.models[0].fit_for_times(data, batch, self._tested) if self._is_bare else None

    @cached_property
    def _solver(self) -> Solver:
        data, rows = self.data, self.data.origins
        assert rows is not None
        # Solvers expect a target for each row.
        targets = data.targets.take(rows) if data.n_targets < len(rows) else data.targets
        weights = (None if by is None else by[rows] for by in (data.weight, data.scaler_weight))
        data = replace(data, targets=targets, weight=next(weights), scaler_weight=next(weights))
        schedule = replace(self.schedule, folds=self._spread(self.schedule.folds))
        stacked = self.data.keep(
            _AllTimes, lambda: replace(data, is_reused=False, pairs_repay=False)
        )
        return self._make(stacked, schedule)

    def _spread(self, folds: Folds) -> Folds:
        count, n_rows, train = self._times.count, folds.n_rows, folds.training_sets
        test = RowSets(folds.test.repeated(count, step=n_rows).rows, count * folds.test.bounds)
        train = RowSets(train.rows + np.uint32(self._times.trained * n_rows), train.bounds)
        return Folds(count * n_rows, test, train, is_partition=False, shared=folds.shared)
