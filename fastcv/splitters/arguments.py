"""Check the arguments of the splitters that scikit-learn lacks, and read their labels."""

import reprlib
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import indexable

from fastcv.data.folds import count_rows
from fastcv.data.labels import Labels, encode
from fastcv.data.targets import sample_of
from fastcv.splitters.dropin import is_large

_MOST_READ = 1000


def count(name: str, value: Any, least: int) -> int:
    """Return the value as an `int`, or raise unless it is an integer of at least `least`."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)
    if not is_integer or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {name}={value!r}.")
    return int(value)


def flag(name: str, value: Any, remedy: str = "") -> bool:
    """Return the value as a `bool`, or raise if it is not a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {name}={reprlib.repr(value)}.{remedy}")
    return bool(value)


def shuffling(shuffle: Any, random_state: Any) -> bool:
    """Return `shuffle` as a `bool`, or raise if it is False although a seed was given."""
    if not flag("shuffle", shuffle) and random_state is not None:
        raise ValueError(
            f"random_state={random_state!r} has no effect since shuffle is False. Set "
            "shuffle=True, or leave the seed out."
        )
    return bool(shuffle)


def refuse_fewer(n_items: int, items: str, n_splits: int) -> None:
    """Raise if a fold would be empty."""
    if n_items < n_splits:
        remedy = f"Lower n_splits to {n_items} or less" if n_items > 1 else f"Provide more {items}"
        raise ValueError(
            f"n_splits={n_splits} is greater than the number of {items}, {n_items}. {remedy}."
        )


def required_groups(X: Any, y: Any, groups: Any, *, ordered: bool = False) -> Labels:
    """Encode the groups with `encode`, after checking that they are as long as `X` and `y`."""
    if groups is None:
        raise ValueError(
            "The 'groups' parameter should not be None: groups are required, one label a row."
        )
    if np.isscalar(groups):
        raise TypeError(
            f"groups={groups!r} is one value. Pass a column, with a label for each row."
        )
    indexable(X, y, groups)
    if not count_rows(groups):
        raise ValueError("groups has 0 rows, so there is nothing to split.")
    return encode(groups, "groups", compiled=is_large(groups, 1e-7), ordered=ordered)


def required_classes(y: Any, name: str = "y") -> Labels:
    """Encode the class labels, of which there must be at least one row.

    If `y` has several columns, each distinct row is a class.
    """
    if y is None:
        raise ValueError(f"{name} is None, but stratifying needs each row's class. Pass {name}.")
    classes = encode(y, name, compiled=is_large(y, 1e-7))
    rows = classes.first_rows()[:: -(-classes.n_labels // _MOST_READ)]
    values = np.asarray(sample_of(y, rows), object).ravel()
    if fractions := [value for value in values if _is_fraction(value)]:
        raise ValueError(
            f"{name} holds continuous values, such as {fractions[0]}, and not classes. Cut it into "
            "bins first, or use BinnedStratifiedKFold."
        )
    return classes


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating | Decimal) and bool(value % 1)
