"""Read a feature's ranks for the samples of a node, and squeeze them into a short range."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import inlined, int64
from fastcv_kernels.numerics.lanes import (
    WIDTH,
    as_bits,
    count_bits,
    first_bit,
    gather,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    pointer,
    smallest,
    store,
    where,
    zeros,
)
from fastcv_kernels.trees.records import CLOSE, Work

# Ranks serve as they are while they span a few times the size, and their tallies fit a cache.
_SPARSEST, _WIDEST = 4, 2**16
# In a node up to this size, it is quickest to compare each rank with each other one.
_ALL_PAIRS = 96


def most_slots(size: int) -> int:
    """How many slots a node of this size may need, in whole vectors and with one to spare."""
    return (max(size, min(_SPARSEST * size, _WIDEST)) // WIDTH + 2) * WIDTH


inlined_most_slots = inlined(most_slots)


@inlined
def read_feature(work: Work, feature: int) -> bool:
    """Set `ranks`, and the state's facts about them. Return False if all values are missing."""
    state, ranks, missing = work.state, work.ranks, work.columns[feature].n_values
    table, n_missing = pointer(work.table, feature * work.limits.n_rows), 0
    lowest, highest = zeros() + missing, zeros()
    for at in range(0, state.count, WIDTH):
        found = gather(table, work.rows, at)
        store(ranks, at, found)
        lowest, highest = minimum(lowest, found), maximum(highest, found)
    if largest(highest) == missing:
        highest = zeros()
        for at in range(0, state.count, WIDTH):
            found = load(ranks, at)
            highest = where(found == missing, highest, maximum(highest, found))
            is_sample = lane_numbers() < state.count - at
            n_missing += count_bits(as_bits((found == missing) & is_sample))
        replace_rank(work, missing, largest(highest) + work.columns[feature].reach + 1)
    state.feature, state.lowest, state.highest = feature, smallest(lowest), largest(highest)
    state.n_missing = n_missing
    return n_missing < state.count  # type: ignore[no-any-return]


@inlined
def replace_rank(work: Work, old: int, new: int) -> None:
    for at in range(0, work.state.count, WIDTH):
        ranks = load(work.ranks, at)
        store(work.ranks, at, where(ranks == old, zeros() + new, ranks))


@inlined
def are_apart(values: Array, reach: int, lower: int, higher: int) -> bool:
    """Whether a threshold can lie between two ranks of a column with these values."""
    if np.uint64((higher - lower - 1) & 0xFFFFFFFF) < np.uint64(reach):
        return values[higher] > values[lower] + CLOSE  # type: ignore[no-any-return]
    return higher > lower


@inlined
def fill_slots(work: Work, lowest: int, highest: int) -> int:
    """Set `slots` so that they compare as `ranks` do, and return a number above them all."""
    size, span, ranks = work.state.count, highest - lowest + 1, work.ranks
    if span <= (work.state.stride - WIDTH if size > _ALL_PAIRS // 2 else max(WIDTH, size)):
        for at in range(0, size, WIDTH):
            store(work.slots, at, load(ranks, at) - lowest)
        return span
    if size > _ALL_PAIRS:
        return _count_distinct_below(work, lowest, span)
    for at in range(0, size, 2 * WIDTH):
        first, second = load(ranks, at), load(ranks, at + WIDTH)
        below_first = below_second = zeros()
        for i in range(size):
            rank = zeros() + ranks[i]
            below_first = where(rank < first, below_first + 1, below_first)
            below_second = where(rank < second, below_second + 1, below_second)
        store(work.slots, at, below_first)
        store(work.slots, at + WIDTH, below_second)
    return size  # type: ignore[no-any-return]


@inlined
def _count_distinct_below(work: Work, lowest: int, span: int) -> int:
    """Mark the ranks in a set of bits, and count the bits below each. The set is left empty.

    Each word of the set is followed by a copy of it, and by the count of bits before it. A second
    set, `summary`, marks the words to look at.
    """
    size, ranks, words, summary = work.state.count, work.ranks, work.words, work.summary
    one, n_words, count = int64(1), (span >> 6) + 1, 0
    for i in range(size):
        rank = ranks[i] - lowest
        words[3 * (rank >> 6)] |= one << (rank & 63)
    if n_words > size:
        for i in range(size):
            word = (ranks[i] - lowest) >> 6
            summary[word >> 6] |= one << (word & 63)
    for part in range((n_words + 63) >> 6):
        marked = (
            summary[part] if n_words > size else ~(-2 * one << min(63, n_words - 1 - 64 * part))
        )
        summary[part] = 0
        while marked:
            at = 3 * (64 * part + first_bit(marked))
            marked &= ~(one << first_bit(marked))
            words[at], words[at + 1], words[at + 2] = 0, words[at], count
            count += count_bits(words[at + 1])
    for i in range(size):
        rank = ranks[i] - lowest
        at = 3 * (rank >> 6)
        work.slots[i] = words[at + 2] + count_bits(words[at + 1] & ~(-one << (rank & 63)))
    return count
