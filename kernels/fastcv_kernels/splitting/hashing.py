"""Give each distinct value among sparse 64-bit keys its own slot in a hash table.

A `table` is int64[size + 1], and holds each key in its slot. Zero marks a free slot, so the last
slot is reserved for the key zero.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.intrinsics import STREAM_AHEAD, claim, prefetch

AHEAD = 32
ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
HALF = np.uint64(32)
BUCKETS = 1024
MOST_PROBES = 200


@kernel
def mix(key: int) -> int:
    """Scramble an int64, one to one, so that every input bit affects every output bit."""
    mixed = np.uint64(key)
    mixed = (mixed ^ (mixed >> HALF)) * ODD
    mixed = (mixed ^ (mixed >> HALF)) * ODD
    return np.int64(mixed ^ (mixed >> HALF))  # type: ignore[return-value]


@kernel
def least_hashes(keys: Array, least: Array) -> None:
    """Update least (uint32[BUCKETS]) with the smallest hash of the keys (int64[n]) in each bucket.

    With d distinct keys, that minimum is about 2**32 BUCKETS / d, however often each key occurs.
    """
    for i in range(len(keys)):
        mixed = np.uint64(mix(keys[i]))
        bucket = mixed & np.uint64(BUCKETS - 1)
        if mixed >> HALF < least[bucket]:
            least[bucket] = mixed >> HALF


@kernel
def _home(key: int, size: int) -> int:
    """Return the first slot to try for this key."""
    return ((np.uint64(mix(key)) >> HALF) * np.uint64(size)) >> HALF  # type: ignore[return-value]


@kernel
def place_keys(keys: Array, table: Array, slots: Array) -> bool:
    """Fill slots (int32[n]) with the slots of keys (int64[n]), by linear probing.

    Threads may share the table. Returns False, with the work unfinished, if it is too crowded.
    """
    size = len(table) - 1
    for i in range(len(keys)):
        slots[i] = _home(keys[i], size)
    for i in range(len(keys)):
        prefetch(keys, i + STREAM_AHEAD)
        prefetch(slots, i + STREAM_AHEAD)
        prefetch(table, slots[np.uint64(min(i + AHEAD, len(keys) - 1))])
        key, place = keys[i], np.uint64(slots[i] if keys[i] else size)
        for _ in range(MOST_PROBES):
            held = table[place]
            if held == key or (held == 0 and claim(table, place, key) == key):
                break
            place = np.uint64(np.int64(place) + 1 if np.int64(place) + 1 < size else 0)
        else:
            return False
        slots[i] = place
    return True
