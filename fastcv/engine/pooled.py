"""Pool a solver's values: into one for each group, as `ByGroup` would, or over all the folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv.data.folds import RowSets
from fastcv.engine.outputs import Outputs
from fastcv.models.places import by_fold
from fastcv.models.responses import Probabilities, ResponseMap
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions
from fastcv_kernels import Array


@dataclass(frozen=True)
class Pool:
    """Sets of rows, each cut into cells by group. `firsts` has one row of every cell."""

    cells: Array
    firsts: RowSets

    @classmethod
    def of(cls, groups: Array, sets: RowSets) -> "Pool | None":
        """None if the permutations have unequal numbers of cells, which one array cannot hold."""
        cells, firsts, ends = map(np.empty_like, (sets.rows, sets.rows, sets.bounds))
        given = np.ascontiguousarray(sets.rows), sets.bounds
        kernels.pooling.find_cells(groups, int(groups.max()) + 1, given, cells, (firsts, ends))
        if np.ptp(ends[:, -1]):
            return None
        return cls(cells, RowSets(np.ascontiguousarray(firsts[:, : ends[0, -1]]), ends))

    @cached_property
    def sizes(self) -> Array:
        return self._sums(np.ones((len(self.cells), 1, self.cells.shape[1])))

    @cached_property
    def rounding(self) -> Array:
        """The error of each cell's mean, as a share of its largest term."""
        return ROUNDING / 4 * (self.sizes - 1)  # type: ignore[no-any-return]

    def means(self, values: Array) -> Array:
        return self._sums(values) / self.sizes

    def _sums(self, values: Array) -> Array:
        sums = np.zeros((*values.shape[:2], self.firsts.rows.shape[1]))
        kernels.pooling.add_up(np.ascontiguousarray(values), self.cells, sums)
        return sums


@dataclass(frozen=True)
class GroupMeans(Outputs):
    """The means of `rows` over the cells of `pool`."""

    rows: Outputs
    pool: Pool

    @classmethod
    def of(cls, rows: Outputs, pool: Pool) -> "GroupMeans":
        # Averaging lengthens no vector of errors, so only its own rounding is new.
        values, error_bound = rows.predicted.values, rows.predicted.error_bound
        sizes = np.fmax.reduce(np.abs(values), axis=2) * np.linalg.norm(pool.rounding, axis=2)
        predicted = Predictions(pool.means(values), error_bound + sizes[:, np.newaxis])
        outputs = predicted, rows.response_map, pool.firsts, rows.known
        return cls(*outputs, rows, pool, narrowing=rows.narrowing)

    @cached_property
    def classes(self) -> tuple[Array, Array]:
        assert self.known is not None
        rows, predicted = self.rows, self.predicted
        plain = ResponseMap(bounds_each=self.response_map.bounds_each)
        row_codes, is_clear = rows.classes
        if "predict_proba" in self.response_map.methods:
            shares = self.probabilities.values
            leads = shares[:, 1:] - shares[:, :1] if shares.shape[1] == 2 else shares
            error_bound = rows.predicted.error_bound + self.pool.rounding.max() + ROUNDING
            predicted, is_clear = Predictions(leads, error_bound), is_clear & self.known.all(axis=2)
        elif rows.response_map != plain:
            # It may predict another class than that of its largest decision.
            largest, is_sure = replace(rows, response_map=plain).classes
            is_clear = is_clear & is_sure & (largest == row_codes).all(axis=1, keepdims=True)
        pooled = Outputs(predicted, plain, self.sets, self.known, narrowing=self.narrowing)
        codes, is_sure = pooled.classes
        return codes, is_clear & is_sure

    @cached_property
    def probabilities(self) -> Probabilities:
        shares, errors = map(self.pool.means, self.rows.probabilities)
        return Probabilities(shares, errors + self.pool.rounding * shares * (shares != 1))


@dataclass(frozen=True)
class AllFolds(Outputs):
    """The outputs of `folds` as one set for each place. `order` is where they come from."""

    folds: Outputs
    order: Array

    @classmethod
    def of(cls, folds: Outputs, test: RowSets) -> "AllFolds":
        """`test` has each fold's rows, once."""
        count, size = folds.sets.sizes.shape[1] // test.sizes.shape[1], test.rows.shape[1]
        order, predicted = by_fold(test, count).argsort(axis=1), folds.predicted
        bounds = np.tile(size * np.arange(count + 1), (len(test.rows), 1))
        sets = RowSets(np.tile(test.rows, count), bounds)
        error_bound = np.linalg.norm(_by_place(predicted.error_bound, count), axis=1)
        known: Any = None if folds.known is None else _by_place(folds.known, count).all(axis=1)
        predicted = Predictions(_taken(predicted.values, order), error_bound)
        return cls(
            predicted, folds.response_map, sets, known, folds, order, narrowing=folds.narrowing
        )

    def arranged(self, values: Array) -> Array:
        """Put values[permutations, any, m] of the folds in the order of these outputs."""
        return _taken(values, self.order)

    @cached_property
    def classes(self) -> tuple[Array, Array]:
        codes, is_clear = self.folds.classes
        are_clear: Any = _by_place(is_clear, self.sets.sizes.shape[1]).all(axis=1)
        return self.arranged(codes[:, np.newaxis])[:, 0], are_clear

    @cached_property
    def probabilities(self) -> Probabilities:
        return Probabilities(*map(self.arranged, self.folds.probabilities))


def _by_place(values: Array, count: int) -> Array:
    """Split the second axis into folds and places."""
    return values.reshape(len(values), -1, count, *values.shape[2:])


def _taken(values: Array, order: Array) -> Array:
    return np.ascontiguousarray(np.take_along_axis(values, order[:, np.newaxis], axis=2))
