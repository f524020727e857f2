"""`y` in the form that kernels read. Each reader returns None for a `y` of another kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from fastcv import _sklearn
from fastcv.labels import Labels, encode
from fastcv.rowsets import take_rows
from fastcv_kernels import Array


@dataclass(frozen=True)
class Classes:
    """A single column of classes: which one each row has, and their values in sorted order."""

    labels: Labels
    values: Array


def read_classes(y: Any, *, compiled: bool = True) -> Classes | None:
    """Read binary or multiclass labels, from one or more rows."""
    if not _is_on_host(y):
        return None
    try:
        labels = encode(y, "y", compiled=compiled, checked=True)
        # One row of each class gets the verdict that all of y would.
        rows = labels.first_rows()
        sample = y[rows] if is_pandas_index(y) else take_rows(y, rows)
        values = check_array(sample, ensure_2d=False, dtype=None)
        kind = type_of_target(values)
    except (TypeError, ValueError):  # scikit-learn gets to name the fault.
        return None
    return Classes(labels, values.ravel()) if kind in ("binary", "multiclass") else None


def read_numbers(y: Any) -> Array | None:
    """Read finite numbers, as float64[outputs, rows]."""
    if not _is_on_host(y):
        return None
    try:
        values = check_array(y, ensure_2d=False, dtype="numeric")
    except (TypeError, ValueError):
        return None
    if values.dtype.kind not in "biuf" or values.itemsize > 8:
        return None
    return np.array(values.reshape(len(values), -1).T, np.float64, order="C")


def _is_on_host(y: Any) -> bool:
    return y is not None and not _sklearn.is_foreign_array(y)
