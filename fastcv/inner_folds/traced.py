"""The splitter that stands in for an inner `cv` during one outer fit."""

from collections.abc import Iterator
from copy import copy
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from fastcv.data.folds import count_rows
from fastcv.inner_folds.nearest import holdout_splitter, nearest_splitter, study_folds
from fastcv.inner_folds.rows import KnownRows
from fastcv.inner_folds.slots import Slot
from fastcv.inner_folds.structure import Structure, labels_for
from fastcv.splitters import StratifiedShuffleSplit, check_cv
from fastcv.splitters.resolve import accelerated, wants_groups


class TracedSplitter:
    """A splitter that looks up its rows' groups and times, so its holder need not pass them.

    After `release`, it acts and pickles as the `given` cv.

    Attributes
    ----------
    study : Structure or None
        The constraints that its folds must meet. With None, it makes the folds of the `given` cv.
    has_inner : bool
        Whether splitters nested inside its fits need to know its training sets.
    """

    def __init__(
        self, slot: Slot, known: KnownRows, study: Structure | None, *, has_inner: bool
    ) -> None:
        self.given, self.study, self.has_inner = slot.cv, study, has_inner
        self.known: KnownRows | None = known
        self._name, self._sampler, self._classifies = slot.name, slot.sampler, slot.classifies
        self._seed = getattr(slot.holder, "random_state", None)
        self._is_validation = hasattr(slot.holder, "_splitting_parameters")

    def release(self) -> None:
        """Forget the study's rows."""
        self.known = self.study = None

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        splitter = self._splitter(y)
        if self.known is None or not (self.study or self.has_inner or groups is None):
            return iter(splitter.split(X, y, groups))  # type: ignore[no-any-return]
        rows = self._rows(X, y)
        if self.study:
            folds = study_folds(splitter, rows, X, y)
        else:
            if groups is None and wants_groups(splitter):
                groups = labels_for(splitter, rows.groups, rows.time)
            folds = list(splitter.split(X, y, groups))
        if self.has_inner:
            places = np.arange(count_rows(X))
            folds = [(self.known.add(rows, y, places[train]), test) for train, test in folds]
        return iter(folds)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        splitter = self._splitter(y)
        if self.known is not None and X is not None and groups is None and wants_groups(splitter):
            rows = self._rows(X, y)
            groups = rows.time if rows.groups is None else rows.groups
        return int(splitter.get_n_splits(X, y, groups))

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.given)

    def __getattr__(self, name: str) -> Any:
        """Forward the attributes that estimators read from their `cv`, such as `n_splits`."""
        if name not in ("n_splits", "random_state", "shuffle"):
            raise AttributeError(name)
        return getattr(self._splitter(None), name)

    def __repr__(self) -> str:
        return repr(self.given)

    def __sklearn_clone__(self) -> Any:
        """Return self until `release`, so that all clones of an estimator share the known rows."""
        return copy(self.given) if self.known is None else self

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__sklearn_clone__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (copy, (self.given,)) if self.known is None else super().__reduce_ex__(protocol)

    def __fingerprint__(self) -> list[Any]:
        """Return what determines the folds, for the checkpoint of a search that uses them."""
        return [self.given, self.study is None, self.known and self.known.outermost_labels]

    def _splitter(self, y: Any) -> Any:
        if self._is_validation and isinstance(self.given, float):
            splitter = holdout_splitter(self.given, self._seed, y if self._classifies else None)
        elif isinstance(self.given, Real) and not isinstance(self.given, Integral):
            splitter = StratifiedShuffleSplit(1, test_size=self.given, random_state=self._seed)
        else:
            splitter = accelerated(check_cv(self.given, y, classifier=self._classifies))
        return nearest_splitter(splitter, self.study) if self.study else splitter

    def _rows(self, X: Any, y: Any) -> Structure:
        assert self.known is not None
        if not self._sampler and (rows := self.known.find(X, y)):
            return rows
        raise ValueError(
            f"{self._name} gets rows that {self._sampler or 'an earlier step'} has resampled, and "
            "resampled rows have no groups or times. Put the resampling inside the estimator that "
            "splits."
        )


def as_given(value: Any) -> Any:
    """Return the user's original `cv` for a `TracedSplitter`, and any other value unchanged."""
    return value.given if isinstance(value, TracedSplitter) else value
