"""Encode strings from their bytes, which in UTF-8 sort in the same order as the code points.

Each function returns None for the rare input whose strings it cannot tell apart in this way.
"""

from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv import threads
from fastcv.data.labels.table import Labels, by_hashing, frozen
from fastcv_kernels import Array


def from_objects(values: list[Any]) -> Labels | None:
    """Encode a list, if it holds only `str` and none of them contains a NUL."""
    try:
        text = "\0".join(values)
    except TypeError:
        return None
    data = np.frombuffer(f"\0{text}\0".encode(errors="surrogatepass"), np.uint8)
    offsets = np.flatnonzero(data == 0)
    return _from_bytes(data, offsets) if len(offsets) == len(values) + 1 else None


def from_fixed_width(values: Array) -> Labels | None:
    """Encode a NumPy array of dtype `U` or `S`."""
    units = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.dtype.kind == "U":
        units = units.view(np.uint32)
        units = units.astype(np.min_scalar_type(units.max(initial=0)).newbyteorder(">"))
    data = units.view(np.uint8)
    return _from_bytes(data, np.arange(len(values) + 1) * (len(data) // len(values)))


def from_arrow(values: Any) -> Labels | None:
    """Encode a pyarrow `large_string` array that has no nulls."""
    _, offsets, data = values.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset)
    return _from_bytes(np.frombuffer(data or b"", np.uint8), offsets)


def _from_bytes(data: Array, offsets: Array) -> Labels | None:
    data, offsets = frozen(data, np.uint8), frozen(offsets, np.int64)
    keys = np.empty(len(offsets) - 1, np.int64)
    chunks = threads.row_chunks(len(keys))
    threads.each(
        lambda rows: kernels.strings.hash_strings(data, offsets[rows.start :], keys[rows]), chunks
    )
    if (labels := by_hashing(keys)) is None:
        return None
    firsts, codes = labels.first_rows(), labels.codes()
    spans = np.column_stack([offsets[firsts], offsets[firsts + 1]])

    def no_collision(rows: slice) -> bool:
        return kernels.strings.same_strings(data, offsets[rows.start :], codes[rows], spans)

    if not all(threads.each(no_collision, chunks)):
        return None
    return labels.reordered(_sorted_order(data, spans))


def _sorted_order(data: Array, spans: Array) -> Array:
    """Sort distinct strings by a key of eight of their bytes, and break ties by all their bytes."""
    words = np.empty(len(spans), np.uint64)
    kernels.strings.leading_words(data, spans, words)
    order = np.argsort(words)
    equal = np.diff(words[order]) == 0
    tied = np.append(equal, False) | np.append(False, equal)
    rivals, view = order[tied], data.data
    texts = [view[start:stop].tobytes() for start, stop in spans[rivals].tolist()]
    order[tied] = rivals[sorted(range(len(texts)), key=texts.__getitem__)]
    return order
