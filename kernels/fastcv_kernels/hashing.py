"""Number the distinct values among sparse 64-bit keys, and reduce strings to such keys.

Strings lie end to end in `data` (uint8): string i is data[offsets[i] : offsets[i + 1]].
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.intrinsics import load_word, prefetch
from fastcv_kernels.jit import kernel

AHEAD = 24
ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


@kernel
def _mix(key: int) -> int:
    """Scramble an int64, one to one, so that every bit of it bears on the low bits."""
    half = np.uint64(32)
    mixed = np.uint64(key)
    mixed = (mixed ^ (mixed >> half)) * ODD
    mixed = (mixed ^ (mixed >> half)) * ODD
    return np.int64(mixed ^ (mixed >> half))  # type: ignore[return-value]


@kernel
def _place(table: Array, key: int) -> int:
    """The entry that holds key, or the empty one where it belongs (linear probing)."""
    mask = len(table) - 1
    place = _mix(key) & mask
    while table[place, 1] != 0 and table[place, 0] != key:
        place = (place + 1) & mask
    return place


@kernel
def number_keys(
    keys: Array, row: int, table: Array, found: int, slots: Array, firsts: Array
) -> tuple[int, int]:
    """Give keys (int64[n]) numbers in order of first appearance, from `row` on.

    `table` is int64[a power of two, 2], each entry a key and its number plus one, and holds
    `found` keys. Numbers go to slots (int32[n]), and each one's first row to firsts (int64).
    Stops when `firsts` is full, and returns the next row and the new `found`.
    """
    mask = len(table) - 1
    last = len(keys) - 1
    for i in range(row, len(keys)):
        prefetch(table, 2 * (_mix(keys[min(i + AHEAD, last)]) & mask))
        place = _place(table, keys[i])
        if table[place, 1] == 0:
            if found == len(firsts):
                return i, found
            firsts[found] = i
            found += 1
            table[place, 0] = keys[i]
            table[place, 1] = found
        slots[i] = table[place, 1] - 1
    return len(keys), found


@kernel
def move_keys(old: Array, table: Array) -> None:
    """Put the entries of one table of `number_keys` into a larger, zeroed one."""
    for i in range(len(old)):
        if old[i, 1] != 0:
            place = _place(table, old[i, 0])
            table[place, 0] = old[i, 0]
            table[place, 1] = old[i, 1]


@kernel
def hash_strings(data: Array, offsets: Array, keys: Array) -> None:
    """Fill keys (int64[n]) with a hash of each string; offsets is int64[n + 1]."""
    for i in range(len(keys)):
        start, stop = offsets[i], offsets[i + 1]
        key = _mix(stop - start)
        if stop - start < 8:
            for at in range(start, stop):
                key ^= np.int64(data[at]) << (8 * (at - start))
        else:
            for at in range(start, stop - 8, 8):
                key = _mix(key ^ load_word(data, at))
            key ^= load_word(data, stop - 8)
        keys[i] = key


@kernel
def same_strings(data: Array, offsets: Array, slots: Array, spans: Array) -> bool:
    """Whether each string i equals the one at spans[slots[i]] (int64[labels, 2]: start, stop)."""
    difference = 0
    last = len(slots) - 1
    for i in range(len(slots)):
        prefetch(spans, 2 * slots[min(i + 2 * AHEAD, last)])
        prefetch(data, spans[slots[min(i + AHEAD, last)], 0])
        start, other = offsets[i], spans[slots[i], 0]
        size = offsets[i + 1] - start
        if size != spans[slots[i], 1] - other:
            return False
        if size < 8:
            for at in range(size):
                difference |= data[start + at] ^ data[other + at]
        else:
            for at in range(0, size - 8, 8):
                difference |= load_word(data, start + at) ^ load_word(data, other + at)
            difference |= load_word(data, start + size - 8) ^ load_word(data, other + size - 8)
    return difference == 0


@kernel
def leading_words(data: Array, spans: Array, words: Array) -> None:
    """Fill words (uint64[labels]) with each string's first 8 bytes after the prefix all share.

    The first byte is the most significant and zeros pad the end, so unequal words sort as their
    strings do.
    """
    first = spans[0, 0]
    shared = spans[0, 1] - first
    for label in range(1, len(spans)):
        start, length = spans[label, 0], 0
        shared = min(shared, spans[label, 1] - start)
        while length < shared and data[start + length] == data[first + length]:
            length += 1
        shared = length
    for label in range(len(spans)):
        word = np.uint64(0)
        for at in range(spans[label, 0] + shared, spans[label, 0] + shared + 8):
            word = (word << np.uint64(8)) | np.uint64(data[at] if at < spans[label, 1] else 0)
        words[label] = word
