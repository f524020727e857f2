"""Reduce strings to 64-bit keys.

The strings lie end to end in `data` (uint8): string i is data[offsets[i] : offsets[i + 1]].
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.intrinsics import load_word, prefetch
from fastcv_kernels.splitting.hashing import mix

AHEAD = 24


@kernel
def hash_strings(data: Array, offsets: Array, keys: Array) -> None:
    """Fill keys (int64[n]) with a hash of each string; offsets is int64[n + 1]."""
    for i in range(len(keys)):
        start, stop = offsets[i], offsets[i + 1]
        key = mix(stop - start)
        if stop - start < 8:
            for at in range(start, stop):
                key ^= np.int64(data[at]) << (8 * (at - start))
        else:
            for at in range(start, stop - 8, 8):
                key = mix(key ^ load_word(data, at))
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
    """Fill words (uint64[labels]) with each string's first 8 bytes after the common prefix.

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
