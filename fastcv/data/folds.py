"""Folds and permutations, held as flat arrays that kernels can read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import indexable

import fastcv_kernels as kernels
from fastcv._compat.inputs import num_samples, safe_indexing
from fastcv.rng import set_global_state
from fastcv_kernels import Array

# Kernels hold row numbers in 32 bits.
MAX_ROWS = 2**31 - 1


def count_rows(data: Any) -> int:
    """The number of rows, or 0 for what has none."""
    if type(data) is np.ndarray and data.ndim:
        return len(data)
    try:
        return int(num_samples(data))
    except TypeError:
        return 0


def aligned(X: Any, *others: Any) -> list[Any]:
    """An evaluation's data, ready to be indexed by row. Raises for unequal or too great lengths."""
    if (n_rows := count_rows(X)) > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows; fastcv evaluates at most {MAX_ROWS:,}.")
    given = [data for data in (X, *others) if data is not None]
    if all(type(data) is np.ndarray and data.shape[:1] == (n_rows,) for data in given):
        return [X, *others]
    return indexable(X, *others)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class RowSets:
    """Set k of permutation b is rows[b, bounds[b, k] : bounds[b, k + 1]].

    `rows` is uint32[permutations, m] and `bounds` is int64[permutations, sets + 1]. If each has a
    single row, all permutations share the sets.
    """

    rows: Array
    bounds: Array

    @classmethod
    def of(cls, sets: Sequence[Array]) -> "RowSets":
        rows = np.concatenate([np.empty(0, np.uint32), *sets])
        bounds = np.cumsum([0, *map(len, sets)], dtype=np.int64)
        return cls(rows[np.newaxis], bounds[np.newaxis])

    @classmethod
    def stack(cls, parts: Sequence["RowSets"]) -> "RowSets":
        return cls(np.vstack([p.rows for p in parts]), np.vstack([p.bounds for p in parts]))

    @property
    def sizes(self) -> Array:
        return self.bounds[:, 1:] - self.bounds[:, :-1]

    def pick(self, permutation: int) -> "RowSets":
        """One permutation's sets, as copies that keep no larger array alive."""
        return RowSets(self.rows[[permutation]], self.bounds[[permutation]])

    def take(self, permutations: range) -> "RowSets":
        return RowSets(self.rows[permutations], self.bounds[permutations])

    def repeated(self, count: int, step: int = 0) -> "RowSets":
        """Each set `count` times in a row, with `step` added to its rows each time."""
        rows = np.empty((len(self.rows), count * self.rows.shape[1]), np.uint32)
        kernels.gather.repeat_sets(np.ascontiguousarray(self.rows), self.bounds, step, rows)
        ends = self.sizes.repeat(count, axis=1).cumsum(axis=1)
        return RowSets(rows, np.hstack([np.zeros_like(ends[:, :1]), ends]))

    def part(self, span: range) -> "RowSets":
        """Some consecutive sets of the first permutation."""
        bounds = self.bounds[:1, span.start : span.stop + 1]
        return RowSets(self.rows[:1, bounds[0, 0] : bounds[0, -1]], bounds - bounds[0, 0])

    def span(self, k: int, permutation: int = 0) -> slice:
        """Where a permutation's set k lies in `rows`."""
        bounds = self.bounds[permutation % len(self.bounds)]
        return slice(bounds[k], bounds[k + 1])

    def __getitem__(self, k: int) -> Array:
        return self.rows[0, self.span(k)]


@dataclass(frozen=True)
class Folds:
    """The train and test rows of one or more permutations.

    Attributes
    ----------
    train : RowSets or None
        None where each fold trains on all the rows that it does not test, in rising order.
    is_partition : bool
        Whether `train` is None and each row is tested exactly once.
    shared : bool
        Whether these folds serve many permutations, so that work on them is worth keeping.
    """

    n_rows: int
    test: RowSets
    train: RowSets | None
    is_partition: bool
    shared: bool = False

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[Any, Any]], n_rows: int) -> "Folds":
        """Read a splitter's output. Indices may be anything that scikit-learn can index with."""
        everything = np.arange(n_rows, dtype=np.uint32)
        tests: list[Array] = []
        trains: dict[int, Array] = {}
        for pair in pairs:
            train, test = (take_rows(everything, side).reshape(-1) for side in pair)
            rest = _complement(test, n_rows)
            if len(train) + len(test) != n_rows or not np.array_equal(train, rest):
                trains[len(tests)] = train
            tests.append(test)
        if not trains:
            return cls.from_tests(tests, n_rows)
        for k in set(range(len(tests))) - trains.keys():
            trains[k] = _complement(tests[k], n_rows).astype(np.uint32)
        train_sets = RowSets.of([trains[k] for k in range(len(tests))])
        return cls(n_rows, RowSets.of(tests), train_sets, is_partition=False)

    @classmethod
    def from_tests(cls, tests: Iterable[Array], n_rows: int) -> "Folds":
        """From sets of distinct, valid rows, whose folds each train on the rest."""
        test_sets = RowSets.of([test.astype(np.uint32, copy=False) for test in tests])
        once = test_sets.rows.size == n_rows and not len(_complement(test_sets.rows[0], n_rows))
        return cls(n_rows, test_sets, None, is_partition=once)

    @classmethod
    def from_ids(cls, ids: Array, n_folds: int, repeats: int = 1) -> "Folds":
        """From the test fold of each row, ids[permutations * repeats, n]."""
        test = RowSets(np.empty(ids.shape, np.uint32), np.zeros((len(ids), n_folds + 1), np.int64))
        kernels.indices.sort_rows(ids, test.rows, test.bounds)
        count, n_rows = len(ids) // repeats, ids.shape[1]
        if repeats > 1:
            ends = test.bounds[:, 1:].reshape(count, repeats, -1) + n_rows * np.c_[:repeats]
            bounds = np.hstack([np.zeros((count, 1), np.int64), ends.reshape(count, -1)])
            test = RowSets(test.rows.reshape(count, -1), bounds)
        return cls(n_rows, test, None, is_partition=repeats == 1)

    @classmethod
    def stack(cls, parts: Sequence["Folds"]) -> "Folds":
        """Join the folds of permutations that have the same `shape`."""
        first = parts[0]
        if first.shared or len(parts) == 1:
            return first
        trains = [part.train for part in parts if part.train is not None]
        test = RowSets.stack([part.test for part in parts])
        train = RowSets.stack(trains) if trains else None
        return cls(first.n_rows, test, train, first.is_partition)

    @property
    def n_folds(self) -> int:
        return int(self.test.bounds.shape[1]) - 1

    @property
    def footprint(self) -> int:
        """How many numbers one permutation takes to hold, roughly."""
        trained = 0 if self.train is None or self.shared else self.train.rows.shape[1]
        return int(max(1, self.n_rows, self.test.rows.shape[1] + trained))

    @property
    def shape(self) -> tuple[int, ...]:
        """What must match for the folds of two permutations to be stacked."""
        trained = -1 if self.train is None else self.train.rows.shape[1]
        return self.n_folds, self.test.rows.shape[1], trained, self.is_partition, self.shared

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """As `kernels.fold_rows` reads them."""
        train = self.train or RowSets(np.empty((1, 0), np.uint32), np.empty((1, 0), np.int64))
        return self.test.rows, self.test.bounds, train.rows, train.bounds

    def equals(self, other: "Folds") -> bool:
        sides = ((self.test, other.test), (self.train or self.test, other.train or other.test))
        return (self.train is None) == (other.train is None) and all(
            np.array_equal(mine.bounds, theirs.bounds) and np.array_equal(mine.rows, theirs.rows)
            for mine, theirs in sides
        )

    def pick(self, permutation: int) -> "Folds":
        if len(self.test.rows) == 1:
            return self
        train = self.train and self.train.pick(permutation)
        return Folds(self.n_rows, self.test.pick(permutation), train, self.is_partition)

    def take(self, permutations: range) -> "Folds":
        """The folds of some consecutive permutations."""
        if len(self.test.rows) in (1, len(permutations)):
            return self
        train = self.train and self.train.take(permutations)
        return replace(self, test=self.test.take(permutations), train=train)

    def part(self, span: range) -> "Folds":
        """Some consecutive folds of the first permutation."""
        if len(span) == self.n_folds:
            return self
        return Folds(self.n_rows, self.test.part(span), self.train and self.train.part(span), False)

    @cached_property
    def training_sizes(self) -> Array:
        return self.n_rows - self.test.sizes if self.train is None else self.train.sizes

    @property
    def training_sets(self) -> RowSets:
        """`train`, written out if it is None."""
        if self.train is not None:
            return self.train
        count, sizes = len(self.test.rows), self.test.sizes
        is_left = np.ones((sizes.size, self.n_rows), bool)
        is_left[np.arange(sizes.size).repeat(sizes.ravel()), self.test.rows.ravel()] = False
        rows = np.broadcast_to(np.arange(self.n_rows, dtype=np.uint32), is_left.shape)[is_left]
        bounds = self.n_rows * np.arange(self.n_folds + 1) - self.test.bounds
        return RowSets(rows.reshape(count, -1), bounds)

    def training_rows(self, k: int) -> Array:
        """The rows that the first permutation's fold k trains on, as uint32."""
        if self.train is None:
            return _complement(self.test[k], self.n_rows).astype(np.uint32)
        return self.train[k]

    def pair(self, k: int) -> tuple[Array, Array]:
        """The first permutation's index pair k."""
        train = _complement(self.test[k], self.n_rows) if self.train is None else self.train[k]
        return train.astype(np.intp, copy=False), self.test[k].astype(np.intp)

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """The first permutation's index pairs."""
        return map(self.pair, range(self.n_folds))


@dataclass(frozen=True)
class Batch:
    """Fits that are made together: some candidates, under some permutations, on some folds.

    Attributes
    ----------
    y_index : uint32[permutations, n]
        Permutation b gives row i the target of row y_index[b, i].
    candidates : range
        Positions among the solver's models.
    first_fold : int
        The number of the first of `folds`, among those that the solver was prepared for.
    tested : float64[permutations, outputs, m] or None
        A regressor's targets at the test rows, if the caller has gathered them already.
    states : object[candidates * permutations, folds, sizes] or None
        The state of NumPy's global generator at the start of each fit that draws from it.
    places : int array or None
        For real fits, which of a problem's `places` are wanted. None means all.
    """

    y_index: Array
    folds: Folds
    candidates: range = range(1)
    first_fold: int = 0
    tested: Array | None = None
    states: Array | None = None
    places: Array | None = None

    @classmethod
    def real(cls, folds: Folds) -> "Batch":
        """Return the batch of the observed labels, in which each row keeps its own target."""
        return cls(np.arange(folds.n_rows, dtype=np.uint32)[np.newaxis], folds)

    @classmethod
    def usual(cls, n_rows: int) -> "Batch":
        """The observed labels with one fold, which tests every fifth row."""
        return cls.real(Folds.from_tests([np.arange(0, n_rows, 5)], n_rows))

    def __len__(self) -> int:
        return len(self.y_index)

    def pick(self, permutation: int) -> "Batch":
        one = Batch(self.y_index[[permutation]], self.folds.pick(permutation), places=self.places)
        return one.with_states(self.states, [permutation])

    def fits(self) -> Iterator[tuple[slice, int, int, Folds]]:
        """Yield each distinct fold: its permutations, the first of those, its number, its folds."""
        for first in range(count := len(self.folds.test.rows)):
            folds = self.folds.pick(first)
            for fold in range(folds.n_folds):
                yield slice(first, None, count), first, fold, folds

    def with_states(self, states: Array | None, index: Any) -> "Batch":
        """The same fits with `states[index]`, if there are any."""
        return self if states is None else replace(self, states=states[index])

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """The first permutation's index pairs. Each sets the global generator for its fit."""
        for fold, pair in enumerate(self.folds.pairs()):
            set_global_state(None if self.states is None else self.states[0, fold, 0])
            yield pair


def relabelled(values: Array, y_index: Array, rows: Array | None = None) -> Array:
    """values[outputs, n] under each permutation, as [permutations, outputs, m].

    `rows` (uint32[permutations or 1, m]) says which rows; the default is all of them.
    """
    if rows is None:
        rows = np.arange(y_index.shape[1], dtype=np.uint32)[np.newaxis]
    out = np.empty((len(y_index), len(values), rows.shape[1]), values.dtype)
    kernels.gather.relabelled(values, y_index, rows, out)
    return out


def take_rows(data: Any, rows: Any) -> Any:
    """Index any container's rows. Plain arrays skip the search for the container's type."""
    if type(data) is np.ndarray and type(rows) is np.ndarray and rows.dtype.kind in "iu":
        return data[rows]
    return safe_indexing(data, rows)


def take_labels(y: Any, donors: Array, rows: Any = None) -> Any:
    """Return the labels of the `donors`. If `rows` receive them, a pandas index is theirs."""
    labels = take_rows(y, donors)
    if rows is not None and hasattr(labels, "set_axis"):
        return labels.set_axis(y.index[rows], axis=0)
    return labels


def _complement(rows: Array, n_rows: int) -> Array:
    left = np.ones(n_rows, bool)
    left[rows] = False
    return left.nonzero()[0]
