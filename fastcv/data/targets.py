"""Convert `y` to the arrays that kernels read.

Each `read_*` function returns None if `y` is not of the kind that it handles.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from fastcv._compat.inputs import is_foreign_array, is_plain_array
from fastcv.config import use_kernels
from fastcv.data.folds import count_rows, take_rows
from fastcv.data.labels import Labels, encode
from fastcv_kernels import Array


@dataclass(frozen=True)
class Classes:
    """A single column of classes: each row's encoded class, and the sorted distinct classes."""

    labels: Labels
    values: Array


def read_classes(y: Any, *, compiled: bool = True) -> Classes | None:
    """Read binary or multiclass labels. `y` must have at least one row."""
    if not _is_on_host(y):
        return None
    try:
        labels = encode(y, "y", compiled=compiled, checked=True)
        if is_plain_array(y, "biuU", 1):
            return Classes(labels, y[labels.first_rows()])
        # `type_of_target` gives the same answer for one row of each class as for all of y.
        values = _sample(y, labels.first_rows())
        kind = type_of_target(values)
    except (TypeError, ValueError):  # Leave it to scikit-learn to report the problem.
        return None
    return Classes(labels, values.ravel()) if kind in ("binary", "multiclass") else None


def read_strata(y: Any) -> Labels | None:
    """Encode labels of any kind with the kernels, ordered as in `StratifiedShuffleSplit`."""
    if not _is_on_host(y):
        return None
    try:
        if _sample(y, np.zeros(1, np.intp)).ndim == 1:
            return encode(y, "y", compiled=True, checked=True)
        # Rows with several labels are sorted and compared as text, so -0.0 differs from 0.0.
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
        is_plain = is_plain_array(y, "biuf", 1, 2) and np.isfinite(y).all()
        values = y if is_plain else check_array(y, ensure_2d=False, dtype="numeric")
    except (TypeError, ValueError):
        return None
    if values.dtype.kind not in "biuf" or values.itemsize > 8:
        return None
    return np.array(values.reshape(len(values), -1).T, np.float64, order="C")


def refuse_missing_targets(y: Any) -> None:
    """If `y` has one column and missing values, raise a ValueError that says how many."""
    shape, kind = getattr(y, "shape", None), getattr(getattr(y, "dtype", None), "kind", "O")
    if not _is_on_host(y) or issparse(y) or (shape and tuple(shape[1:]) not in ((), (1,))):
        return
    if type(y) is np.ndarray and kind in "biufUS" and not (kind == "f" and np.isnan(y).any()):
        return
    with suppress(TypeError):  # The estimator may still accept labels that cannot be encoded.
        encode(y, "y", compiled=use_kernels(2e-7 * count_rows(y)))


def sample_of(labels: Any, rows: Array) -> Any:
    """Return the given rows of any container of labels."""
    return labels[rows] if is_pandas_index(labels) else take_rows(labels, rows)


def _sample(y: Any, rows: Array) -> Array:
    """Return the given rows of `y`, converted as scikit-learn's splitters would convert them."""
    return check_array(sample_of(y, rows), ensure_2d=False, dtype=None)  # type: ignore[no-any-return]


def _is_on_host(y: Any) -> bool:
    return y is not None and not is_foreign_array(y)
