"""The group and the time of each row, and the constraints that they put on a fold."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastcv._compat.inputs import is_foreign_array, on_host
from fastcv.data.labels import encode
from fastcv.data.targets import sample_of
from fastcv.splitters.dropin import is_large
from fastcv.splitters.resolve import wants_groups
from fastcv.splitters.time_series import TimeSplitter
from fastcv_kernels import Array


@dataclass(frozen=True)
class Structure:
    """Each row's group and time, in the user's own containers. Either may be None.

    Attributes
    ----------
    keeps_groups : bool
        If true, no fold may have a group in both its training and its test set.
    goes_forward : bool
        If true, no fold may train on rows that are later than its first test row.
    windows : int[n, 2] or None
        The ranks of the times at which each row's label starts, and before which it ends. Going
        forward, no fold may train on a row whose window overlaps those of its test rows.
    """

    groups: Any
    time: Any = None
    keeps_groups: bool = False
    goes_forward: bool = False
    windows: Array | None = None

    @classmethod
    def of_study(cls, groups: Any, time: Any, splitter: Any, pairs: Iterable[Any]) -> "Structure":
        """Derive the constraints on inner folds from the outer `splitter` and its `pairs`."""
        if time is None and isinstance(splitter, TimeSplitter):
            groups, time = None, groups
        study = cls(groups, time, groups is not None, time is not None)
        if groups is None or time is None:
            return study
        keeps_groups = True
        for train, test in pairs:
            if study.trains_on_the_future(train, test):
                return replace(study, goes_forward=False)
            keeps_groups = keeps_groups and not study.in_tested_groups(train, test).any()
        return replace(study, keeps_groups=keeps_groups)

    @property
    def is_study(self) -> bool:
        """Whether inner folds are constrained. The drop-in API only passes the groups on."""
        return self.keeps_groups or self.goes_forward

    @cached_property
    def group_codes(self) -> Array:
        return _codes(self.groups, "groups")

    @cached_property
    def time_codes(self) -> Array:
        return _codes(self.time, "time")

    def take(self, rows: Array) -> "Structure":
        groups = None if self.groups is None else sample_of(self.groups, rows)
        time = None if self.time is None else sample_of(self.time, rows)
        windows = None if self.windows is None else self.windows[rows]
        return replace(self, groups=groups, time=time, windows=windows)

    def is_like(self, other: "Structure") -> bool:
        """Whether any splitter that ranks its labels would give both the same folds."""
        if self.groups is not None and not np.array_equal(self.group_codes, other.group_codes):
            return False
        if self.windows is not None:
            return other.windows is not None and np.array_equal(self.windows, other.windows)
        return self.time is None or np.array_equal(self.time_codes, other.time_codes)

    def in_tested_groups(self, train: Any, test: Any) -> Array:
        """Return a mask of the training rows that share a group with a test row."""
        return np.isin(self.group_codes[train], self.group_codes[test])

    def purged(self, train: Array, test: Array) -> Array:
        """The training rows whose labels do not overlap the test rows' in time."""
        if self.windows is None or not len(test):
            return train
        starts, ends = self.windows.T
        return train[(ends[train] <= starts[test].min()) | (starts[train] >= ends[test].max())]  # type: ignore[no-any-return]

    def trains_on_the_future(self, train: Any, test: Any) -> bool:
        first_tested = self.time_codes[test].min(initial=len(self.time_codes))
        return bool(self.time_codes[train].max(initial=0) > first_tested)


def labels_for(splitter: Any, groups: Any, time: Any) -> Any:
    """Return what to pass to a splitter as `groups`.

    A user's own splitter always gets the groups, because it may need them without requesting them.
    """
    if isinstance(splitter, TimeSplitter) and time is not None:
        return time
    is_known = type(splitter).__module__.partition(".")[0] in ("fastcv", "sklearn")
    return None if is_known and not wants_groups(splitter) else groups


def _codes(labels: Any, name: str) -> Array:
    labels = on_host(labels) if is_foreign_array(labels) else labels
    return encode(labels, name, compiled=is_large(labels, 2e-7), ordered=name == "time").codes()
