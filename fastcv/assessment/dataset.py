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
from fastcv.splitters.durations import read_length
from fastcv_kernels import Array


@dataclass(frozen=True)
class Dataset:
    """The features, and whatever else is known of each row.

    Attributes
    ----------
    grouped_by, by_name : str or None
        What reports call the `groups`, and the column `by`.
    weights : float64[n] or None
    horizon
        How far ahead of its time each label looks, as `read_length` gives it, or None.
    """

    X: Any
    y: Any
    groups: Any
    time: Any
    grouped_by: str | None
    confounds: Any = None
    weights: Array | None = None
    by: Any = None
    by_name: str | None = None
    horizon: Any = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        groups: Any,
        time: Any = None,
        *,
        horizon: Any = None,
        unused: Iterable[Any] = (),
        **others: Any,
    ) -> "Dataset":
        """Read the arguments, and drop from X each column that they or `unused` name.

        `others` may have `confounds`, `sample_weight` and `by`.
        """
        given = {"y": y, "groups": groups, "time": time, "by": None, "sample_weight": None}
        X, given, names = take_columns(X, given | others, unused)
        n_rows, confounds = num_samples(X), given.pop("confounds", None)
        if not n_rows:
            raise ValueError("X has no rows.")
        for role, value in given.items():
            if value is not None and (length := num_samples(value)) != n_rows:
                raise ValueError(f"{role} has {length:,} rows, but X has {n_rows:,}.")

        def title(role: str, otherwise: str) -> str | None:
            name = " and ".join(map(str, names[role])) or getattr(given[role], "name", None)
            return None if given[role] is None else str(name or otherwise)

        X, y, groups, time, by, weights = aligned(
            X if confounds is None else as_features(X), *given.values()
        )
        refuse_missing_targets(y)
        if horizon is not None:
            horizon = read_length("horizon", horizon, 0, takes_floats=True)
        others = {"weights": _read_weights(weights), "by": by, "by_name": title("by", "by")}
        return cls(
            X, y, groups, time, title("groups", "group"), confounds, horizon=horizon, **others
        )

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


def _read_weights(given: Any) -> Array | None:
    if given is None:
        return None
    try:
        weights = np.asarray(on_host(given), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    weights = weights[:, 0] if weights.shape[1:] == (1,) else weights
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be one column, but its shape is {weights.shape}.")
    flaws = {"missing": np.isnan(weights), "infinite": np.isinf(weights), "negative": weights < 0}
    for flaw, has_it in flaws.items():
        if count := np.count_nonzero(has_it):
            raise ValueError(
                f"sample_weight is {flaw} in {count:,} of the rows, first in row {has_it.argmax()}."
            )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row.")
    return weights


def read_labels(values: Any, name: str, *, ordered: bool = False) -> Labels:
    values = on_host(values) if is_foreign_array(values) else values
    return encode(values, name, compiled=is_large(values, 2e-7), ordered=ordered)


def label_values(values: Any, labels: Labels) -> Array:
    """Return the distinct labels in code order. A label of several columns is joined into text."""
    found = on_host(sample_of(values, labels.first_rows()))
    if found.ndim == 1 or found.shape[1] == 1:
        return found.ravel()  # type: ignore[no-any-return]
    return np.array([", ".join(map(str, row)) for row in found.tolist()], object)
