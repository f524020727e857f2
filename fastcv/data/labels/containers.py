"""Encode each type of container in the cheapest way, without importing a data frame library."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from fastcv.data.labels import objects, strings, table
from fastcv.data.labels.table import Labels
from fastcv_kernels import Array

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def encode(
    values: Any, name: str, *, compiled: bool, checked: bool = False, ordered: bool = False
) -> Labels:
    """Encode labels, of which there must be at least one row, as integer codes.

    If there are several columns, each distinct row is a label. Missing labels raise a ValueError.
    Labels whose types cannot be compared raise a TypeError.

    Parameters
    ----------
    values : array-like, series or data frame
    name : str
        The name to use for the labels in error messages.
    compiled : bool
        Whether to use kernels. The codes are the same either way.
    checked : bool
        Read numbers as `check_array` does, which is how scikit-learn's splitters see them:
        infinite and complex ones are refused, and pandas' nullable integers become float64.
    ordered : bool
        Rank an ordered categorical by the order of its categories, and not by their values.
    """
    return _Reader(name, compiled, checked, ordered).read(values)


def _is(values: Any, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return any(isinstance(values, getattr(library, name, ())) for name in classes)


@dataclass(frozen=True)
class _Reader:
    name: str
    compiled: bool
    checked: bool
    ordered: bool

    def read(self, values: Any) -> Labels:
        if type(values) is np.ndarray:
            return self._array(values)
        if isinstance(values, list | tuple):
            return self._sequence(values)
        if _is(values, "pandas", "DataFrame"):
            return self._rows([column for _, column in values.items()])
        if _is(values, "pandas", "MultiIndex"):
            return self.read(values.to_frame(index=False, allow_duplicates=True))
        if _is(values, "pandas", "Series", "Index"):
            is_numpy = isinstance(values.dtype, np.dtype)
            return self._array(np.asarray(values)) if is_numpy else self._pandas(values.array)
        if _is(values, "pandas.api.extensions", "ExtensionArray"):
            return self._pandas(values)
        if _is(values, "polars", "DataFrame"):
            return self._rows(values.get_columns())
        if _is(values, "polars", "Series"):
            return self._polars(values)
        if _is(values, "pyarrow", "Table", "RecordBatch"):
            return self._rows(values.columns)
        if _is(values, "pyarrow", "Array", "ChunkedArray"):
            return self._arrow(values)
        if isinstance(values, np.ma.MaskedArray) and values.dtype.names is None:
            masked = np.ma.getmaskarray(values).reshape(len(values), -1)
            objects.refuse_missing(np.asarray(masked.any(axis=1)), self.name)
        if issparse(values):
            check_array(values, input_name=self.name)  # Raises: labels must be dense.
        return self._array(np.asarray(values))

    def _rows(self, columns: Sequence[Any]) -> Labels:
        if len(columns) == 0:
            raise ValueError(f"{self.name} has no columns.")
        if len(columns) == 1:
            return self.read(columns[0])
        reader = replace(self, checked=False)
        parts = (
            replace(reader, name=f"Column {number} of {self.name}").read(column)
            for number, column in enumerate(columns)
        )
        labels = next(parts)
        for part in parts:
            labels = self._array(labels.codes() * np.int64(part.n_labels) + part.codes())
        return labels

    def _array(self, values: Array) -> Labels:
        kind = values.dtype.kind
        if values.ndim == 2:
            return self._rows(list(values.T))
        if values.ndim != 1:
            raise ValueError(f"{self.name} must have 1 or 2 dimensions, got shape {values.shape}.")
        if kind in "OT":
            return self._objects(values.tolist())
        if kind in "mM":
            objects.refuse_missing(np.isnat(values), self.name)
            return self._array(values.astype(np.int64))
        if kind == "c" or (kind == "f" and not np.isfinite(values).all()):
            objects.refuse_missing(np.isnan(values), self.name)
            if self.checked:
                check_array(values, input_name=self.name, ensure_2d=False, dtype=None)
        labels = None
        if self.compiled and kind in "biu":
            labels = table.from_integers(values)
        elif self.compiled and kind == "f" and values.itemsize <= 8:
            labels = table.from_floats(values)
        elif self.compiled and kind in "US":
            labels = strings.from_fixed_width(values)
        return labels or table.by_sorting(values)

    def _sequence(self, values: Sequence[Any]) -> Labels:
        """Read a list or tuple.

        Only lists of numbers are converted by NumPy first, because it would turn [1, "1"] into two
        equal strings.
        """
        if _all_of(values, _NUMBERS):
            return self._array(np.asarray(values))
        labels = self._objects(list(values))
        if isinstance(values[0], str | bytes):
            distinct = [values[row] for row in labels.first_rows().tolist()]
            # scikit-learn reads a list through NumPy, which drops the NULs that end a string.
            if any(text[-1:] in ("\0", b"\0") for text in distinct):
                return self._array(np.asarray(values))
        return labels

    def _objects(self, values: list[Any]) -> Labels:
        if self.compiled and (labels := strings.from_objects(values)):
            return labels
        if _all_of(values, int):
            integers = np.asarray(values)
            if integers.dtype.kind == "i":
                return self._array(integers)
        if _all_of(values, (list, tuple, np.ndarray)):
            if len(set(map(len, values))) == 1:
                return self._rows(list(zip(*values, strict=True)))
            values = list(map(tuple, values))
        return objects.from_hashables(values, self.name)

    def _pandas(self, values: Any) -> Labels:
        """Read an extension array."""
        objects.refuse_missing(np.asarray(values.isna()), self.name)
        if _is(values, "pandas", "Categorical"):
            if self.ordered and values.ordered:
                return self._array(values.codes)
            return self._dictionary(values.codes, values.categories, values)
        if self.checked and values.dtype.kind in "iu" and hasattr(values.dtype, "numpy_dtype"):
            return self._array(values.to_numpy(np.float64))
        if _is(values, "pandas.arrays", "ArrowExtensionArray"):
            return self._arrow(values.__arrow_array__())
        if _is(values, "pandas.arrays", "DatetimeArray", "PeriodArray"):
            return self._array(values.astype(np.int64))
        return self._array(np.asarray(values))

    def _polars(self, values: Any) -> Labels:
        polars = sys.modules["polars"]
        if values.null_count():
            objects.refuse_missing(values.is_null().to_numpy(), self.name)
        if values.dtype == polars.Struct:
            return self.read(values.struct.unnest())
        if self.ordered and values.dtype == polars.Enum:
            values = values.to_physical()
        elif values.dtype in (polars.String, polars.Categorical, polars.Enum):
            in_order = polars.Enum(values.unique().cast(polars.String).sort())
            values = values.cast(polars.String).cast(in_order).to_physical()
        return self._array(values.to_numpy())

    def _arrow(self, values: Any) -> Labels:
        arrow = sys.modules["pyarrow"]
        if values.null_count:
            objects.refuse_missing(np.asarray(values.is_null()), self.name)
        is_text = values.type in (arrow.string(), arrow.large_string(), arrow.string_view())
        if is_text:
            values = values.cast(arrow.large_string())
        if isinstance(values, arrow.ChunkedArray):
            values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        if arrow.types.is_dictionary(values.type):
            if self.ordered and values.type.ordered:
                return self._array(values.indices.to_numpy())
            return self._dictionary(values.indices.to_numpy(), values.dictionary, values)
        if arrow.types.is_struct(values.type):
            return self._rows(values.flatten())
        labels = strings.from_arrow(values) if is_text and self.compiled else None
        return labels or self._array(values.to_numpy(zero_copy_only=False))

    def _dictionary(self, indices: Array, entries: Any, values: Any) -> Labels:
        """Read labels held as indices into `entries`, which may be unused, unsorted or repeated."""
        labels = self._array(indices)
        used = indices[labels.first_rows()]
        try:
            ranks = self.read(entries.take(used))
        except (TypeError, ValueError):  # Read it the slow way, for a message with the right rows.
            return self._objects(list(values.tolist()))
        if ranks.n_labels < labels.n_labels:
            return self._array(labels.spread(ranks.codes()))
        return labels.reordered(ranks.first_rows())


def _all_of(values: Sequence[Any], types: type | tuple[type, ...]) -> bool:
    if not isinstance(values[0], types):
        return False
    return all(issubclass(kind, types) for kind in set(map(type, values)))
