"""Encoded labels, and the encoding of numbers."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

import fastcv_kernels as kernels
from fastcv import threads
from fastcv_kernels import Array

# Integers index a table directly if it has at most this many places for each row.
_PLACES_PER_ROW = 2
_FIRST_HASH_SIZE = 2**12


@dataclass(frozen=True)
class Labels:
    """Which of the distinct labels each row has. A label's code is its rank among them.

    Row i sits at place `slots[i] - low` of a table, and label c at `places[c]`. Integers can so be
    their own slots, and the codes of all rows need never be written out. Without `places`, the
    slots are the codes.
    """

    slots: Array
    counts: Array
    places: Array | None = None
    low: int = 0

    @property
    def n_labels(self) -> int:
        return len(self.counts)

    def spread(self, values: Array) -> Array:
        """Give each row its label's entry of `values`."""
        if self.places is None:
            return values[self.slots]
        table = np.empty(self.places.max() + 1, values.dtype)
        table[self.places] = values
        out = np.empty(len(self.slots), values.dtype)
        threads.each(
            lambda rows: kernels.tables.look_up(self.slots[rows], self.low, table, out[rows]),
            threads.row_chunks(len(out)),
        )
        return out

    def codes(self) -> Array:
        """Each row's code, as int32."""
        return self.spread(np.arange(self.n_labels, dtype=np.int32))

    def first_rows(self) -> Array:
        """The row where each label first appears."""
        if self.places is None:
            return np.unique(self.slots, return_index=True)[1]
        rows = np.full(self.places.max() + 1, -1)
        kernels.tables.first_rows(self.slots, self.low, self.n_labels, rows)
        return rows[self.places]

    def reordered(self, order: Array) -> "Labels":
        """The same partition of the rows, where code c is what `order[c]` was."""
        if self.places is None:
            return Labels(np.argsort(order)[self.slots], self.counts[order])
        return replace(self, counts=self.counts[order], places=self.places[order])


def by_sorting(values: Array) -> Labels:
    """Encode anything that NumPy can sort, without kernels."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return Labels(codes, counts.astype(np.int32))


def from_integers(values: Array) -> Labels:
    """Encode one or more integers or booleans of any width."""
    if values.dtype.kind == "u" and values.itemsize == 8:
        values = (values ^ np.uint64(2**63)).view(np.int64)  # Keeps the order.
    slots = frozen(values, np.int32 if np.can_cast(values.dtype, np.int32) else np.int64)
    limit = _PLACES_PER_ROW * len(slots) + 1024
    if int(slots[:64].max()) - int(slots[:64].min()) < limit:
        chunks = threads.row_chunks(len(slots))
        ends = threads.each(lambda rows: kernels.tables.extremes(slots[rows]), chunks)
        low, high = min(end[0] for end in ends), max(end[1] for end in ends)
        if high - low < limit:
            return _tabulate(slots, low, high - low + 1)
    labels, firsts = in_order_of_appearance(slots)
    return labels.reordered(np.argsort(slots[firsts]))


def from_floats(values: Array) -> Labels:
    """Encode floats of at most 64 bits, none of them NaN."""
    values = np.add(values, 0.0, dtype=np.float64)  # Turns -0.0 into 0.0.
    labels, firsts = in_order_of_appearance(values.view(np.int64))
    return labels.reordered(np.argsort(values[firsts]))


def in_order_of_appearance(keys: Array) -> tuple[Labels, Array]:
    """Number integer keys by hashing. Also returns the first row of each."""
    keys = frozen(keys, np.int64)
    slots = np.empty(len(keys), np.int32)
    table, firsts = np.zeros((0, 2), np.int64), np.empty(0, np.int64)
    row = found = 0
    while row < len(keys):
        smaller, table = table, np.zeros((max(_FIRST_HASH_SIZE, 4 * len(table)), 2), np.int64)
        kernels.hashing.move_keys(smaller, table)
        firsts = np.concatenate([firsts, np.empty(len(table) // 2 - found, np.int64)])
        row, found = kernels.hashing.number_keys(keys, row, table, found, slots, firsts)
    return _tabulate(frozen(slots, np.int32), 0, found), firsts[:found]


def frozen(values: Array, dtype: type) -> Array:
    """A contiguous, read-only view or copy: one layout, so that each kernel compiles once."""
    view = np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view


def _tabulate(slots: Array, low: int, size: int) -> Labels:
    def count(rows: slice) -> Array:
        counts = np.zeros(size, np.int32)
        kernels.tables.count(slots[rows], low, counts)
        return counts

    # Each thread fills a table of its own, which pays only while tables are smaller than the data.
    chunks = threads.row_chunks(len(slots), at_most=max(1, len(slots) // (2 * size)))
    counts = reduce(np.add, threads.each(count, chunks))
    places = np.flatnonzero(counts != 0)
    return Labels(slots, counts if len(places) == size else counts[places], places, low)
