"""A 64-bit hash of each row's values, whatever the container.

Holdout ledgers depend on these hashes, so the way they are computed must not change.
"""

import hashlib
from collections.abc import Iterator
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from fastcv._compat.inputs import num_samples, on_host
from fastcv.fingerprints import fingerprint
from fastcv_kernels import Array

_CELLS_AT_ONCE = 2**17
_NAN = np.float64("nan").view(np.uint64)


def hash_rows(X: Any) -> Array:
    """Return a uint64 hash for each row.

    It is the sum, over the columns, of the cell's hash times an odd multiplier for the column. A
    cell that is 0 hashes to 0.
    """
    if issparse(X):
        rows = X.tocsr(copy=True)
        rows.sum_duplicates()
        terms = hash_cells(rows.data) * multipliers(rows.shape[1])[rows.indices]
        return np.diff(np.append(np.uint64(0), terms.cumsum())[rows.indptr])  # type: ignore[no-any-return]
    hashes, done = np.zeros(num_samples(X), np.uint64), 0
    for table in tables_of(X):
        factors, done = multipliers(done + table.shape[1])[done:], done + table.shape[1]
        step = _CELLS_AT_ONCE // max(1, table.shape[1]) + 1
        for start in range(0, len(table), step):
            hashes[start : start + step] += hash_cells(table[start : start + step]) @ factors
    return hashes


def tables_of(X: Any) -> Iterator[Array]:
    """Yield the columns of a dense X, from left to right, as one or more 2-D arrays."""
    if nw.dependencies.is_into_dataframe(X):
        yield from map(_column, nw.from_native(X, eager_only=True).iter_columns())
    elif nw.dependencies.is_into_series(X):
        yield _column(nw.from_native(X, series_only=True))
    else:
        if not isinstance(X, list | tuple):
            table = on_host(X)
        elif len({getattr(row, "shape", None) for row in X}) > 1:
            table = np.fromiter(X, object)
        else:
            table = np.array(X, object)
        yield table.reshape(len(table), table.size // len(table))


def hash_cells(values: Array) -> Array:
    """Hash each value. Equal numbers of any type get one hash, and so do all missing values."""
    if values.dtype.kind in "mM":
        nanoseconds = values.astype(f"{values.dtype.kind}8[ns]").astype(np.int64)
        return _mixed(np.where(np.isnat(values), _NAN, nanoseconds.view(np.uint64)))
    if values.dtype.kind not in "biuf":
        keys = np.fromiter(map(_key, values.ravel().tolist()), np.uint64, values.size)
        return _mixed(keys.reshape(values.shape))
    floats = np.add(values, 0.0, dtype=np.float64)  # Turns -0.0 into 0.0.
    keys = floats.view(np.uint64)
    if values.dtype.kind == "f":
        keys[np.isnan(floats)] = _NAN
    else:
        keys = np.where(abs(floats) < 2**53, keys, values.astype(np.uint64))
    return _mixed(keys)


def _column(series: Any) -> Array:
    values: Array = series.to_numpy()
    if values.dtype == object:
        values = np.where(series.is_null().to_numpy(), None, values)  # type: ignore[call-overload]
    return values.reshape(len(values), -1)


def _key(value: Any) -> int:
    if isinstance(value, int | np.integer) and abs(int(value)) >= 2**53:
        return int(value) % 2**64
    if value is None or isinstance(value, Real | np.bool_):
        is_missing = value is None or value != value
        return int(_NAN if is_missing else np.float64(float(value or 0) + 0.0).view(np.uint64))
    text = value if isinstance(value, str) else fingerprint(value)
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest)


def _mixed(keys: Array) -> Array:
    """Scramble the bits of each key. Distinct keys stay distinct, and 0 stays 0."""
    for _ in range(2):
        keys ^= keys >> np.uint64(32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
    return keys ^ keys >> np.uint64(29)  # type: ignore[no-any-return]


def multipliers(count: int) -> Array:
    return _mixed(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)
