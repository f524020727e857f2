"""`y` in the form that kernels read. Each reader returns None for a `y` of another kind."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from fastcv._compat.inputs import is_foreign_array
from fastcv.config import use_kernels
from fastcv.data.folds import count_rows, take_rows
from fastcv.data.labels import Labels, encode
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
        values = _sample(y, labels.first_rows())
        kind = type_of_target(values)
    except (TypeError, ValueError):  # scikit-learn gets to name the fault.
        return None
    return Classes(labels, values.ravel()) if kind in ("binary", "multiclass") else None


def read_strata(y: Any) -> Labels | None:
    """Read labels of any kind on the kernels, in the order that `StratifiedShuffleSplit` gives."""
    if not _is_on_host(y):
        return None
    try:
        if _sample(y, np.zeros(1, np.intp)).ndim == 1:
            return encode(y, "y", compiled=True, checked=True)
        # Rows of several labels sort, and count as equal, by their text: -0.0 is not 0.0.
        table = check_array(y, dtype=None)
        if table.dtype.kind == "O":
            table = table.astype(str)
        exact = table.view(f"i{table.itemsize}") if table.dtype.kind == "f" else table
        rows = encode(exact, "y", compiled=True)
        texts = np.array([" ".join(row) for row in table[rows.first_rows()].astype(str).tolist()])
        return encode(rows.spread(encode(texts, "y", compiled=True).codes()), "y", compiled=True)
    except (TypeError, ValueError):
        return None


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


def refuse_missing_targets(y: Any) -> None:
    """Raise a ValueError that counts the missing values of a y with one column."""
    shape, kind = getattr(y, "shape", None), getattr(getattr(y, "dtype", None), "kind", "O")
    if not _is_on_host(y) or issparse(y) or (shape and tuple(shape[1:]) not in ((), (1,))):
        return
    if type(y) is np.ndarray and kind in "biufUS" and not (kind == "f" and np.isnan(y).any()):
        return
    with suppress(TypeError):  # Only the estimator may understand such labels.
        encode(y, "y", compiled=use_kernels(2e-7 * count_rows(y)))


def sample_of(labels: Any, rows: Array) -> Any:
    """Some rows of any container of labels."""
    return labels[rows] if is_pandas_index(labels) else take_rows(labels, rows)


def _sample(y: Any, rows: Array) -> Array:
    """Some rows of `y`, as scikit-learn's splitters would convert them."""
    return check_array(sample_of(y, rows), ensure_2d=False, dtype=None)  # type: ignore[no-any-return]


def _is_on_host(y: Any) -> bool:
    return y is not None and not is_foreign_array(y)
