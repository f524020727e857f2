"""Take the columns that arguments name out of a data frame."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import narwhals as nw


class Columns(NamedTuple):
    """X without the named columns, and by argument its values and the columns that it named."""

    X: Any
    values: dict[str, Any]
    names: dict[str, list[Any]]


def take_columns(X: Any, given: dict[str, Any], unused: Iterable[Any] = ()) -> Columns:
    """Read the arguments, and drop from X each column that they or `unused` name."""
    names = {role: _column_names(X, value, role) for role, value in given.items()}
    left_out = [column for value in unused for column in _column_names(X, value, "groups")]
    if not (left_out := list(dict.fromkeys(sum(names.values(), left_out)))):
        return Columns(X, dict(given), names)
    frame, values = nw.from_native(X, eager_only=True), dict(given)
    for role, columns in names.items():
        if len(columns) == 1:
            values[role] = frame.get_column(columns[0]).to_native()
        elif columns:
            values[role] = frame.select(nw.col(columns)).to_native()
    return Columns(frame.drop(left_out).to_native(), values, names)


def _column_names(X: Any, value: Any, role: str) -> list[Any]:
    """Return the columns that an argument names. A list as long as X holds labels, not names."""
    is_frame = nw.dependencies.is_into_dataframe(X)
    is_sequence = isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1
    if isinstance(value, str | int):
        if not is_frame:
            raise TypeError(f"{role}={value!r} names a column, so X must be a data frame.")
        names = [value]
    elif is_frame and is_sequence and len(value) != len(X):
        is_text = all(isinstance(item, str) for item in value)
        names = list(map(str, value)) if is_text and len(set(value)) == len(value) else []
    else:
        return []
    columns = nw.from_native(X, eager_only=True).columns
    if missing := [name for name in names if name not in columns]:
        raise ValueError(f"{role} names {missing[0]!r}, but the columns of X are {columns}.")
    return names
