"""Encode arbitrary Python objects, and explain what is wrong with labels that cannot be encoded."""

from itertools import combinations
from typing import Any

import numpy as np

from fastcv.data.labels.table import Labels
from fastcv_kernels import Array


def refuse_missing(missing: Array, name: str) -> None:
    """Raise if any row of the boolean mask is set."""
    if count := int(np.count_nonzero(missing)):
        raise ValueError(
            f"{name} has {count:,} missing {'value' if count == 1 else 'values'} (None, NaN, NA, "
            f"NaT or null), the first at row {np.argmax(missing)}, counting from 0. Drop those "
            "rows, or give them labels of their own."
        )


def from_hashables(values: list[Any], name: str) -> Labels:
    """Encode objects that can be hashed and sorted."""
    distinct = dict.fromkeys(values)
    if any(map(_is_missing, distinct)):
        refuse_missing(np.fromiter(map(_is_missing, values), bool), name)
    try:
        ranks = {value: rank for rank, value in enumerate(sorted(distinct))}
    except TypeError as error:
        raise TypeError(_clash(values, name) or f"{name} cannot be sorted: {error}.") from None
    codes = np.fromiter(map(ranks.__getitem__, values), np.intp, len(values))
    return Labels(codes, np.bincount(codes).astype(np.int32))


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return True


def _clash(values: list[Any], name: str) -> str | None:
    """Describe the first two types that cannot be compared, if there are two."""
    first_rows: dict[type, int] = {}
    for row, value in enumerate(values):
        first_rows.setdefault(type(value), row)
    for rows in combinations(first_rows.values(), 2):
        try:
            sorted(values[row] for row in rows)
        except TypeError:
            one, other = (f"{type(values[r]).__name__} ({values[r]!r} at row {r})" for r in rows)
            return f"{name} mixes {one} with {other}. Convert all its labels to one type."
    return None
