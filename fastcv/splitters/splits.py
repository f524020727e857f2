"""The observed labels' splits: as index pairs for real fits, or as compact folds for a solver."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from fastcv import splitters
from fastcv._compat.inputs import is_foreign_array, on_host
from fastcv._compat.splitting import CVIterableWrapper
from fastcv.config import use_kernels
from fastcv.data.folds import MAX_ROWS, Folds, aligned, count_rows
from fastcv.data.targets import read_classes
from fastcv.splitters.dropin import is_standard, large_groups
from fastcv.splitters.partition import kfold_ids
from fastcv.splitters.plans import is_unseeded, may_draw_globally
from fastcv.splitters.resolve import accelerated
from fastcv.splitters.stratified import stratified_ids
from fastcv_kernels import Array

# Exact types that train on every row that they do not test, in rising order.
_TRAIN_ON_THE_REST = tuple(
    getattr(splitters, name)
    for name in splitters.__all__
    if (name.endswith("KFold") and name != "PurgedKFold") or name.startswith("Leave")
)
# A portion of folds holds about this many row numbers, counting a fixed overhead for each fold.
_LARGEST_PORTION, _ROWS_PER_FOLD = 2**26, 1000
_USUAL_COUNT = 5


class Splits:
    """Splits that are read once, unless they are stored first."""

    def __init__(self, cv: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
        self._cv, self._X, self._y, self._params = accelerated(cv), X, y, params
        self._stored: list[Folds] | None = None
        self._listed: Sequence[tuple[Any, Any]] | None = None
        self.n_rows, self.is_unseeded = count_rows(X), is_unseeded(cv)

    def like(self, pairs: Iterable[tuple[Any, Any]]) -> "Splits":
        """Return new `Splits` of the same data that consist of the given index pairs."""
        return Splits(CVIterableWrapper(pairs), self._X, None, {})

    @property
    def is_counted(self) -> bool:
        return self._count is not None

    @property
    def may_draw_globally(self) -> bool:
        """Whether the splits still to come may draw from NumPy's global generator."""
        return self._stored is None and may_draw_globally(self._cv)

    @property
    def expected(self) -> int:
        """The number of splits, or a guess where only the user's own code could tell."""
        count = self._count if self.is_counted else getattr(self._cv, "n_splits", None)
        return count if isinstance(count, int) else _USUAL_COUNT

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        if self._stored is None:
            return iter(self._cv.split(self._X, self._y, **self._params))  # type: ignore[no-any-return]
        return (pair for folds in self._stored for pair in folds.pairs())

    def shares_used(self) -> Array:
        """The share of the rows that each fold uses. It is empty if they all use every row."""
        if type(self._cv) in _TRAIN_ON_THE_REST or self.may_draw_globally:
            return np.empty(0)
        sizes = [folds.training_sizes[0] + folds.test.sizes[0] for folds in self.store()]
        return np.concatenate([np.empty(0), *sizes]) / self.n_rows

    def store(self, on_each: Callable[[Any], None] | None = None) -> list[Folds]:
        """Read all splits now, and keep them. `on_each` gets each training set as it comes."""
        if on_each:
            self._stored = list(self._read(on_each))
        self._stored = self._stored or list(self.portions())
        return self._stored

    def listed(self) -> Sequence[tuple[Any, Any]]:
        """Read all splits now. A user's own stay as they are, and fastcv's are kept compact."""
        if self._listed is None:
            is_compact = type(self._cv) in _TRAIN_ON_THE_REST and 0 < self.n_rows <= MAX_ROWS
            if is_compact and not is_foreign_array(self._X):
                self._listed = Pairs(self.store())
            else:
                self._listed = list(self.pairs())
                self._cv, self._params = CVIterableWrapper(self._listed), {}
        return self._listed

    def portions(self, *, has_kernels: bool = False) -> Iterator[Folds]:
        """The folds, as many at a time as bounded memory allows.

        A caller that `has_kernels` loaded in any case gets them used at every size.
        """
        seconds = (2e-9 * self.n_rows + 2e-5) * self.expected
        if self._stored is not None:
            yield from self._stored
        elif (has_kernels or use_kernels(seconds)) and (whole := self._from_ids()):
            yield whole
        else:
            yield from self._read(lambda train: None)

    def _read(self, on_each: Callable[[Any], None]) -> Iterator[Folds]:
        pairs, is_rest = self.pairs(), type(self._cv) in _TRAIN_ON_THE_REST
        read = Folds.from_tests if is_rest else Folds.from_pairs
        while (folds := read(self._portion(pairs, is_rest, on_each), self.n_rows)).n_folds:
            yield folds

    @cached_property
    def _count(self) -> int | None:
        if type(self._cv).__module__ == "fastcv" or type(self._cv) is CVIterableWrapper:
            with suppress(TypeError, ValueError):  # `split` will raise it.
                return min(int(self._cv.get_n_splits(self._X, self._y, **self._params)), 2**63)
        return None

    def _portion(
        self, pairs: Iterator[tuple[Any, Any]], is_rest: bool, on_each: Any
    ) -> Iterator[Any]:
        held = 0
        for train, test in pairs:
            pair = (train, test) if is_rest else (_as_rows(train), _as_rows(test))
            on_each(pair[0])
            yield test if is_rest else pair
            held += _ROWS_PER_FOLD + (len(test) if is_rest else self.n_rows)
            if held > _LARGEST_PORTION:
                return

    def _from_ids(self) -> Folds | None:
        """Build the folds from each row's fold number, or return None.

        This avoids writing out each training set, which can cost more than the fits.
        """
        cv, n_rows, groups = self._cv, self.n_rows, self._params.get("groups")
        if groups is None and type(cv) is splitters.LeaveOneOut and n_rows > 1:
            return Folds.from_ids(np.arange(n_rows, dtype=np.int32)[np.newaxis], n_rows)
        if groups is None and type(cv) is splitters.KFold and is_standard(cv, type(cv), n_rows):
            return Folds.from_ids(kfold_ids(cv, n_rows), cv.n_splits)
        is_stratified = groups is None and type(cv) is splitters.StratifiedKFold
        if is_stratified and count_rows(self._y) and (classes := read_classes(self._y)):
            aligned(self._X, self._y)
            codes, sizes = classes.labels.codes()[np.newaxis], classes.labels.counts
            if is_standard(cv, type(cv), sizes.min()):  # Otherwise `split` has a warning to give.
                return Folds.from_ids(stratified_ids(cv, cv.n_splits, codes, sizes), cv.n_splits)
        if type(cv) is splitters.LeaveOneGroupOut and (labels := large_groups(groups, np.inf)):
            aligned(self._X, groups)
            if labels.n_labels > 1:
                return Folds.from_ids(labels.codes()[np.newaxis], labels.n_labels)
        return None


class Pairs(Sequence[tuple[Any, Any]]):
    """Writes out each index pair when it is asked for."""

    def __init__(self, portions: list[Folds]) -> None:
        self._portions = portions
        self._ends = [0, *accumulate(folds.n_folds for folds in portions)]

    def __len__(self) -> int:
        return self._ends[-1]

    def __getitem__(self, fold: Any) -> Any:
        portion = bisect(self._ends, fold) - 1
        return self._portions[portion].pair(fold - self._ends[portion])


def _as_rows(side: Any) -> Any:
    """One side of a user's split, which scikit-learn would turn into an array too."""
    rows = on_host(side)
    rows = rows.astype(np.intp) if rows.shape == (0,) else rows
    if rows.ndim != 1 or rows.dtype.kind not in "biu":
        raise ValueError(
            "Each side of a split must be a flat sequence of row numbers or a mask, but cv gave "
            f"{rows.dtype} values in the shape {rows.shape}."
        )
    return rows
