"""The user's rows, with any of `y`, `groups` and `time` taken out of a data frame by name."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastcv._compat.inputs import is_foreign_array, num_samples, on_host
from fastcv.data.columns import take_columns
from fastcv.data.confounds import as_features
from fastcv.data.folds import aligned
from fastcv.data.labels import Labels, encode
from fastcv.data.targets import refuse_missing_targets, sample_of
from fastcv.splitters.dropin import is_large
from fastcv_kernels import Array

_ENOUGH_DATES = 20


@dataclass(frozen=True)
class Dataset:
    """The features, target, groups and times. `grouped_by` is the groups' name in reports."""

    X: Any
    y: Any
    groups: Any
    time: Any
    grouped_by: str | None
    confounds: Any = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any,
        time: Any = None,
        *,
        confounds: Any = None,
        unused: Iterable[Any] = (),
    ) -> "Dataset":
        """Read the arguments, and drop from X each column that they or `unused` name."""
        given = {"y": y, "groups": groups, "time": time, "confounds": confounds}
        X, given, names = take_columns(X, given, unused)
        n_rows, confounds = num_samples(X), given.pop("confounds")
        if not n_rows:
            raise ValueError("X has no rows.")
        for role, value in given.items():
            if value is not None and (length := num_samples(value)) != n_rows:
                raise ValueError(f"{role} has {length:,} rows, but X has {n_rows:,}.")
        title = " and ".join(map(str, names["groups"])) or getattr(groups, "name", None) or "group"
        name = None if groups is None else str(title)
        X, y, groups, time = aligned(X if confounds is None else as_features(X), *given.values())
        refuse_missing_targets(y)
        return cls(X, y, groups, time, name, confounds)

    @property
    def n_rows(self) -> int:
        return int(num_samples(self.X))

    @cached_property
    def group_labels(self) -> Labels | None:
        return None if self.groups is None else read_labels(self.groups, "groups")

    @cached_property
    def group_codes(self) -> Array | None:
        return None if self.group_labels is None else self.group_labels.codes()

    @cached_property
    def group_names(self) -> Array:
        assert self.group_labels is not None
        return label_values(self.groups, self.group_labels)

    @cached_property
    def date_codes(self) -> Array:
        """The rank of each row's date, or of its full time if there are only a few dates."""
        labels = read_labels(self.time, "time", ordered=True)
        times = label_values(self.time, labels)
        if times.dtype.kind == "O" and hasattr(times[0], "date"):
            times = np.array([time.date() for time in times], "M8[D]")
        if times.dtype.kind == "M":
            dates, of_time = np.unique(times.astype("M8[D]"), return_inverse=True)
            if len(dates) >= _ENOUGH_DATES:
                return labels.spread(of_time)
        return labels.codes()


def read_labels(values: Any, name: str, *, ordered: bool = False) -> Labels:
    values = on_host(values) if is_foreign_array(values) else values
    return encode(values, name, compiled=is_large(values, 2e-7), ordered=ordered)


def label_values(values: Any, labels: Labels) -> Array:
    """Return the distinct labels in code order. A label of several columns is joined into text."""
    found = on_host(sample_of(values, labels.first_rows()))
    if found.ndim == 1 or found.shape[1] == 1:
        return found.ravel()  # type: ignore[no-any-return]
    return np.array([", ".join(map(str, row)) for row in found.tolist()], object)
