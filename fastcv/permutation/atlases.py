"""The places of a map, in each form that `Xs` may take, as tables for the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from fastcv._compat.inputs import is_foreign_array, num_samples, on_host
from fastcv.data.folds import aligned
from fastcv.models.places import FeatureSets, TestTimes
from fastcv.models.times import Times
from fastcv.permutation.study import Table
from fastcv_kernels import Array

# A table holds this many neighborhoods. Checkpoints number the tables, so it must not change.
_SETS_AT_ONCE = 32


class Atlas(ABC):
    """A map of some `shape`, whose places are numbered in C order and come in `n_tables` tables.

    Attributes
    ----------
    kind : {"regions", "grid", "searchlight", "generalization"}
    identity
        What a checkpoint must find unchanged.
    """

    kind: str
    shape: tuple[int, ...]
    n_tables: int
    identity: Any

    @staticmethod
    def of(Xs: Any, n_rows: int, neighborhoods: Any, *, generalize: bool) -> "Atlas":
        if generalize and neighborhoods is not None:
            raise ValueError("generalize=True does not go with neighborhoods. Map one at a time.")
        if isinstance(Xs, Mapping):
            if generalize or neighborhoods is not None:
                option = "generalize=True" if generalize else "neighborhoods"
                raise ValueError(f"{option} needs Xs to be one array, and not a dict.")
            return _Regions(Xs, n_rows)
        if neighborhoods is not None:
            return _Searchlight(_checked_array(Xs, n_rows, has_sets=True), neighborhoods)
        return (_Generalization if generalize else _Grid)(
            _checked_array(Xs, n_rows, has_sets=False)
        )

    @property
    def names(self) -> list[Any]:
        """Each place's name: its key, or its index, or a tuple of its indices."""
        return list(range(*self.shape) if len(self.shape) == 1 else np.ndindex(self.shape))

    @abstractmethod
    def table(self, number: int) -> Table: ...

    @abstractmethod
    def where(self, number: int) -> str:
        """How messages name a table."""

    def places(self, number: int) -> Array:
        """The numbers of a table's places."""
        return np.array([number])


class _Regions(Atlas):
    kind = "regions"

    def __init__(self, Xs: Mapping[Any, Any], n_rows: int) -> None:
        if not Xs:
            raise ValueError("Xs holds no feature matrix.")
        for name, X in Xs.items():
            if (length := num_samples(X)) != n_rows:
                raise ValueError(f"Xs[{name!r}] has {length:,} rows, but y has {n_rows:,}.")
        self.identity, self.shape, self.n_tables = [*Xs.items()], (len(Xs),), len(Xs)

    @property
    def names(self) -> list[Any]:
        return [name for name, _ in self.identity]

    def table(self, number: int) -> Table:
        return Table(aligned(self.identity[number][1])[0])

    def where(self, number: int) -> str:
        return f"Xs[{self.identity[number][0]!r}]"


class _Grid(Atlas):
    kind = "grid"

    def __init__(self, Xs: Any) -> None:
        self._Xs = self.identity = Xs
        self.shape = tuple(Xs.shape[2:])
        self.n_tables = prod(self.shape)

    def table(self, number: int) -> Table:
        X = self._Xs[:, :, *_index(number, self.shape)]
        return Table(np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X)

    def where(self, number: int) -> str:
        return _sliced(number, self.shape)


class _Generalization(Atlas):
    """Place (i, j) trains at time i and tests at time j."""

    kind = "generalization"

    def __init__(self, Xs: Any) -> None:
        if Xs.ndim != 3:
            raise ValueError(
                "generalize=True needs an array of samples x features x times, but Xs has the "
                f"shape {Xs.shape}. Reshape it so that the other axes are among the features."
            )
        self.identity, self.n_tables = [self.kind, Xs], int(Xs.shape[2])
        self.shape = self.n_tables, self.n_tables
        self._times = Times(np.ascontiguousarray(on_host(Xs).transpose(2, 0, 1)))

    def table(self, number: int) -> Table:
        table = self._times.tables.reshape(-1, self._times.tables.shape[2])
        times = TestTimes(table, self.n_tables, number, self._times)
        return Table(times.at(number), times)

    def where(self, number: int) -> str:
        return f"the fits of Xs[:, :, {number}]"

    def places(self, number: int) -> Array:
        return number * self.n_tables + np.arange(self.n_tables)


class _Searchlight(Atlas):
    """The first axis counts the neighborhoods. Any others are the trailing axes of X."""

    kind = "searchlight"

    def __init__(self, X: Any, neighborhoods: Any) -> None:
        self._X = on_host(X)
        self._columns, self._bounds = _checked_sets(neighborhoods, X.shape[1])
        self.identity = [self.kind, X, self._columns, self._bounds]
        self.shape = len(self._bounds) - 1, *X.shape[2:]
        self._n_parts = -(-self.shape[0] // _SETS_AT_ONCE)
        self.n_tables = self._n_parts * prod(self.shape[1:])

    def table(self, number: int) -> Table:
        some, X = (
            self._sets(number),
            self._X[:, :, *_index(number // self._n_parts, self.shape[1:])],
        )
        bounds = self._bounds[some.start : some.stop + 1]
        used, columns = np.unique(self._columns[bounds[0] : bounds[-1]], return_inverse=True)
        table = np.ascontiguousarray(X[:, used])
        sets = FeatureSets(table, len(some), columns.astype(np.int64), bounds - bounds[0])
        return Table(sets.of_place(table, int(np.diff(bounds).argmax())), sets)

    def where(self, number: int) -> str:
        some, X = self._sets(number), _sliced(number // self._n_parts, self.shape[1:])
        return f"neighborhoods {some[0]} to {some[-1]}" + f" of {X}" * (len(self.shape) > 1)

    def places(self, number: int) -> Array:
        some, step = self._sets(number), prod(self.shape[1:])
        return np.arange(some.start * step + number // self._n_parts, some.stop * step, step)

    def _sets(self, number: int) -> range:
        start = number % self._n_parts * _SETS_AT_ONCE
        return range(start, min(start + _SETS_AT_ONCE, self.shape[0]))


def _index(number: int, shape: tuple[int, ...]) -> list[int]:
    return list(map(int, np.unravel_index(number, shape)))


def _sliced(number: int, shape: tuple[int, ...]) -> str:
    return f"Xs[:, :, {', '.join(map(str, _index(number, shape)))}]"


def _checked_array(Xs: Any, n_rows: int, *, has_sets: bool) -> Any:
    if sparse.issparse(Xs):
        raise ValueError("Xs must be a dense array. Sparse matrices can go in a dict.")
    is_list = isinstance(Xs, list | tuple) and not has_sets
    if is_list and len(Xs) and all(len(matrix) == n_rows for matrix in map(np.atleast_1d, Xs)):
        raise ValueError(
            "Xs is a list of feature matrices, or could be. Pass a dict, such as "
            "dict(enumerate(Xs)), or an array of samples x features x times."
        )
    Xs = Xs if is_foreign_array(Xs) else np.asarray(Xs)
    if Xs.ndim < 3 - has_sets or Xs.shape[0] != n_rows:
        raise ValueError(
            f"Xs must be a dict of feature matrices, or an array of {n_rows:,} samples x features "
            f"x times, or with neighborhoods one of samples x features. Its shape is {Xs.shape}."
        )
    if 0 in Xs.shape[2:]:
        raise ValueError("Xs holds no feature matrix.")
    return Xs


def _checked_sets(neighborhoods: Any, n_columns: int) -> tuple[Array, Array]:
    """The columns of all neighborhoods in a row, and the bounds of each."""
    is_mask = isinstance(neighborhoods, np.ndarray) and neighborhoods.dtype.kind in "bf"
    if sparse.issparse(neighborhoods) or is_mask:
        matrix = sparse.csr_array(neighborhoods) != 0
        if matrix.ndim != 2 or matrix.shape[1] != n_columns:
            raise ValueError(
                f"neighborhoods must be places x columns, but its shape is {matrix.shape} and X "
                f"has {n_columns:,} columns."
            )
        columns, bounds = matrix.sorted_indices().indices, matrix.indptr
    else:
        sets = [_indices(part, place, n_columns) for place, part in enumerate(neighborhoods)]
        columns, bounds = np.concatenate([np.zeros(0, int), *sets]), np.cumsum([0, *map(len, sets)])
    if len(bounds) == 1:
        raise ValueError("neighborhoods holds no place.")
    if not (sizes := np.diff(bounds)).all():
        raise ValueError(f"Neighborhood {sizes.argmin()} has no column. Leave it out.")
    return columns.astype(np.int64), bounds.astype(np.int64)


def _indices(given: Any, place: int, n_columns: int) -> Array:
    indices = np.asarray(sorted(given) if isinstance(given, set | frozenset) else given)
    if indices.dtype.kind == "b" and indices.shape == (n_columns,):
        return np.flatnonzero(indices)
    if indices.ndim != 1 or (len(indices) and indices.dtype.kind not in "iu"):
        raise ValueError(f"Neighborhood {place} must be an array of column numbers.")
    if len(indices) and not 0 <= indices.min() <= indices.max() < n_columns:
        raise ValueError(f"Neighborhood {place} has a column outside 0 to {n_columns - 1:,}.")
    if len(set(indices.tolist())) < len(indices):
        raise ValueError(
            f"Neighborhood {place} repeats a column. If it is a row of zeros and ones, pass "
            "neighborhoods as a sparse or a boolean matrix."
        )
    return indices.astype(np.int64)
