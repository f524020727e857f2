"""The `Labels` class, and functions that encode numeric labels.

The functions that use hashing return None if the keys collide too often, which should happen only
with deliberately crafted keys.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd

import numpy as np

import fastcv_kernels as kernels
from fastcv import threads
from fastcv_kernels import Array

# Integer labels index a table directly if that table needs at most this many entries per row.
_PLACES_PER_ROW = 2
_PLACES_PER_KEY = 2.5


@dataclass(frozen=True)
class Labels:
    """The label of each row, in encoded form. A label's code is its rank among the distinct labels.

    Rows and labels are linked through positions in a lookup table. Row i has the position `slots[i]
    - low`, and the label with code c has the position `places[c]`. Integer labels can therefore
    serve as `slots` directly, and no array of every row's code has to be stored. If `places` is
    None, `slots` holds the codes themselves.
    """

    slots: Array
    counts: Array
    places: Array | None = None
    low: int = 0

    @property
    def n_labels(self) -> int:
        return len(self.counts)

    def spread(self, values: Array) -> Array:
        """Expand `values`, which has one entry per label, to one entry per row."""
        if self.places is None:
            return values[self.slots]
        table = np.empty(self.places.max() + 1, values.dtype)
        table[self.places] = values
        out = np.empty(len(self.slots), values.dtype)

        def look_up(rows: slice) -> None:
            kernels.tables.look_up(self.slots[rows], self.low, table, out[rows])

        threads.each(look_up, threads.row_chunks(len(out)))
        return out

    def codes(self) -> Array:
        """Each row's code, as int32."""
        return self.spread(np.arange(self.n_labels, dtype=np.int32))

    def narrow_codes(self) -> Array:
        """Each row's code, in a byte where that is enough."""
        return self.spread(np.arange(self.n_labels, dtype=np.min_scalar_type(self.n_labels)))

    def first_rows(self) -> Array:
        """The row where each label first appears."""
        if self.places is None:
            return np.unique(self.slots, return_index=True)[1]
        rows = np.full(self.places.max() + 1, -1)
        kernels.tables.first_rows(self.slots, self.low, self.n_labels, rows)
        return rows[self.places]

    def sorted_rows(self) -> Array:
        """Return the row indices sorted by label, and in increasing order within each label."""
        return np.argsort(self.narrow_codes(), kind="stable")  # A radix sort, up to 16 bits.

    def first_stray(self, other: "Labels") -> int | None:
        """Return the first row that shows `other` to vary within one of these labels, or None.

        Each row's `other` label is compared with that of the first row that has the same label
        here.
        """
        codes = other.codes()
        is_stray = self.spread(codes[self.first_rows()]) != codes
        return int(is_stray.argmax()) if is_stray.any() else None

    def detached(self) -> "Labels":
        """Return a copy that is not affected by later changes to the array it was read from."""
        return replace(self, slots=frozen(self.slots.copy(), self.slots.dtype.type))

    def reordered(self, order: Array) -> "Labels":
        """Renumber the labels, so that the label that had code `order[c]` now has code c."""
        if self.places is None:
            return Labels(np.argsort(order)[self.slots], self.counts[order])
        return replace(self, counts=self.counts[order], places=self.places[order])


def by_sorting(values: Array) -> Labels:
    """Encode anything that NumPy can sort, without kernels."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return Labels(codes, counts.astype(np.int32))


def from_integers(values: Array) -> Labels | None:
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
    return by_hashing(slots)


def from_floats(values: Array) -> Labels | None:
    """Encode floats of at most 64 bits, none of them NaN."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # Turns -0.0 into 0.0.
    bits ^= (bits >> 63) & (2**63 - 1)  # Now they sort as the floats do.
    return by_hashing(bits)


def by_hashing(keys: Array) -> Labels | None:
    """Encode integers of any range. Only the distinct ones are sorted."""
    keys, hashing, chunks = frozen(keys, np.int64), kernels.hashing, threads.row_chunks(len(keys))
    least = np.full((len(chunks), hashing.BUCKETS), 2**32 - 1, np.uint32)
    threads.each(lambda c: hashing.least_hashes(keys[chunks[c]], least[c]), [*range(len(chunks))])
    distinct = min(len(keys), 2**32 * hashing.BUCKETS / (least.min(axis=0).mean() + 1))
    table = np.zeros(min(int(_PLACES_PER_KEY * distinct) + 1, 2**31 - 1), np.int64)

    def place(keys: Array) -> Array | None:
        slots = np.empty(len(keys), np.int32)
        parts = threads.row_chunks(len(keys))
        found = threads.each(lambda rows: hashing.place_keys(keys[rows], table, slots[rows]), parts)
        return frozen(slots, np.int32) if all(found) else None

    if (slots := place(keys)) is None:
        return None
    counts = count_slots(slots, 0, len(table))
    present = table.compress(counts != 0)
    present.sort()
    places = place(frozen(present, np.int64))
    return Labels(slots, counts.take(places), places)  # type: ignore[arg-type]


def frozen(values: Array, dtype: type) -> Array:
    """Return a contiguous, read-only view or copy.

    Kernels then always see the same array layout, so each is compiled only once.
    """
    view = np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view


def _tabulate(slots: Array, low: int, size: int) -> Labels:
    counts = count_slots(slots, low, size)
    places = np.flatnonzero(counts != 0)
    return Labels(slots, counts if len(places) == size else counts.take(places), places, low)


def count_slots(slots: Array, low: int, size: int) -> Array:
    """Count how often each of low, low + 1, ... occurs in `slots`, as int32[size].

    `slots` must come from `frozen`.
    """

    def count(rows: slice) -> Array:
        units, counts = np.zeros(size, np.uint8), np.zeros(size, np.int32)
        kernels.tables.count(slots[rows], low, units, counts)
        return np.add(counts, units, out=counts)

    # Each thread fills a separate table, which is worthwhile only if the tables are smaller than
    # the data.
    chunks = threads.row_chunks(len(slots), at_most=max(1, len(slots) // size))
    return reduce(iadd, threads.each(count, chunks))
