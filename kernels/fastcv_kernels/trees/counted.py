"""Split a node of a classifier whose weights are whole, so that sums are exact in any order.

Nothing is sorted. Each class's weights are tallied by slot, and their running sums give all splits
at once. Those are scored roughly, in float32, and only the few that could win are scored exactly.
`tallies` has a stretch of `stride` slots for each class, and then one that counts samples.
"""

from typing import Any

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import inlined, int64
from fastcv_kernels.numerics.lanes import (
    WIDTH,
    as_bits,
    as_floats,
    count_bits,
    first_bit,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    pointer,
    reinterpreted,
    running_sums,
    smallest,
    store,
    total,
    where,
    zeros,
)
from fastcv_kernels.trees.impurity import keep_split, midway, split_score
from fastcv_kernels.trees.records import GINI, Work
from fastcv_kernels.trees.slots import are_apart, fill_slots

# log2(1.5 + t) for t from -0.5 to 0.5, to within 1e-7, from the highest power down.
_LOG_SERIES = tuple(
    np.polynomial.chebyshev.Chebyshev.interpolate(lambda t: np.log2(1.5 + t), 8, [-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .tolist()
)
# A rough score errs by less than this share of its size, for each class and for four more steps.
_ROUGHNESS = 2.0**-21
_NO_RANK = 2**30


@inlined
def search_counted(work: Work, lowest: int, highest: int, missing_left: int) -> None:
    """Keep the best split of the feature in hand, if it beats the best so far."""
    state, column = work.state, work.columns[work.state.feature]
    values = pointer(work.values, column.first)
    n_slots = fill_slots(work, lowest, highest)
    _tally(work, n_slots)
    rough = _score_roughly(work, n_slots)
    while True:
        slot, score = _best_exactly(work, n_slots, rough)
        if slot < 0:
            return
        lower, higher = _ranks_around(work, slot)
        if are_apart(values, column.reach, lower, higher):
            break
        rough = _rule_out_close(work, n_slots, values, column.reach)
    keep_split(work, score, lower, midway(work, lower, higher), missing_left)
    for channel in range(state.n_present):
        work.best_left[channel] = work.tallies[channel * state.stride + slot]


@inlined
def _tally(work: Work, n_slots: int) -> None:
    """Set each stretch of `tallies` to its running sums."""
    state, tallies, counts_samples = work.state, work.tallies, work.limits.min_leaf > 1
    stride, size, n_present = state.stride, state.count, state.n_present
    end = stride * (n_present + counts_samples)
    for start in range(0, end, stride):
        for at in range(start, start + n_slots, WIDTH):
            store(tallies, at, zeros())
    for i in range(size):
        tallies[work.channels[i] + work.slots[i]] += work.counts[i]
    for i in range(size if counts_samples else 0):
        tallies[n_present * stride + work.slots[i]] += 1
    for start in range(0, end, stride):
        sums = zeros()
        for at in range(start, start + n_slots, WIDTH):
            sums = running_sums(load(tallies, at), sums)
            store(tallies, at, sums)


@inlined
def _times_log(x: Array) -> Array:
    """x log2(x), which is 0 at 0."""
    bits = reinterpreted(x)
    offset = reinterpreted((bits & 0x7FFFFF) + 0x3F800000) - 1.5
    series = as_floats(zeros()) + _LOG_SERIES[0]
    for power in range(1, len(_LOG_SERIES)):
        series = series * offset + _LOG_SERIES[power]
    return x * (as_floats((bits >> 23) - 127) + series)  # type: ignore[no-any-return]


@inlined
def _score_roughly(work: Work, n_slots: int) -> Any:
    """Set `scores` to the weighted impurity after a split at each slot, and return the least.

    Gini's is halved: it is a side's sum of products of two classes' weights, over its weight.
    """
    state, min_leaf, is_gini = work.state, work.limits.min_leaf, work.limits.criterion == GINI
    stride, n_present, size = state.stride, state.n_present, state.count
    nothing, min_weight = as_floats(zeros()), max(1.0, np.ceil(state.min_weight))
    least = nothing + np.inf
    for at in range(0, n_slots, WIDTH):
        left = right = left_mix = right_mix = nothing
        for channel in range(n_present):
            below = as_floats(load(work.tallies, channel * stride + at))
            above = as_floats(zeros() + work.present[n_present + channel]) - below
            if is_gini:
                left_mix, right_mix = left_mix + below * left, right_mix + above * right
            else:
                left_mix = left_mix + _times_log(below) + _times_log(above)
            left, right = left + below, right + above
        if is_gini:
            scores = (left_mix * right + right_mix * left) / (left * right)
        else:
            scores = _times_log(left) + _times_log(right) - left_mix
        is_allowed = minimum(left, right) >= min_weight
        if min_leaf > 1:
            n_left = load(work.tallies, n_present * stride + at)
            is_allowed = is_allowed & (n_left >= min_leaf) & (n_left <= size - min_leaf)
        scores = where(is_allowed, scores, nothing + np.inf)
        store(work.scores, at, scores)
        least = minimum(least, scores)
    return smallest(least)


@inlined
def _best_exactly(work: Work, n_slots: int, rough: Any) -> tuple[int, float]:
    """The first slot with the highest exact score, or -1 if it does not beat the best so far."""
    state, best_slot, best = work.state, -1, work.state.best_score
    error = (state.n_present + 4) * _ROUGHNESS
    if work.limits.criterion == GINI:
        limit = min(rough, -best / 2) * (1 + error)
    else:
        limit = min(rough, -best) + error * state.weight * (np.log2(state.weight) + 2)
    if rough > limit or rough == np.inf:
        return best_slot, best
    last_weight = 0.0
    for at in range(0, n_slots, WIDTH):
        near = as_bits(load(work.scores, at) <= limit)
        while near:
            slot, left_weight = at + first_bit(near), 0.0
            near &= near - 1
            for channel in range(state.n_present):
                work.left[channel] = work.tallies[channel * state.stride + slot]
                left_weight += work.left[channel]
            if left_weight != last_weight:  # An empty slot repeats the split before it.
                score, last_weight = split_score(work, left_weight), left_weight
                if score > best:
                    best_slot, best = slot, score
    return best_slot, best


@inlined
def _ranks_around(work: Work, slot: int) -> tuple[int, int]:
    """The highest rank in the slots up to this one, and the lowest in those after it."""
    lower, higher = zeros() - _NO_RANK, zeros() + _NO_RANK
    for at in range(0, work.state.count, WIDTH):
        ranks, slots = load(work.ranks, at), load(work.slots, at)
        is_sample = lane_numbers() < work.state.count - at
        lower = where(is_sample & (slots <= slot), maximum(lower, ranks), lower)
        higher = where(is_sample & (slots >= slot + 1), minimum(higher, ranks), higher)
    return int64(largest(lower)), int64(smallest(higher))


@inlined
def _rule_out_close(work: Work, n_slots: int, values: Array, reach: int) -> Any:
    """Give up the splits between values that are too close, and return the least score left."""
    rank_in, least = work.order, np.float32(np.inf)
    for slot in range(n_slots):
        rank_in[slot] = _NO_RANK
    for i in range(work.state.count):
        rank_in[work.slots[i]] = work.ranks[i]
    following = int64(_NO_RANK)
    for slot in range(n_slots - 1, -1, -1):
        rank = int64(rank_in[slot])
        if rank == _NO_RANK or not are_apart(values, reach, rank, following):
            work.scores[slot] = np.inf
        following = following if rank == _NO_RANK else rank
        least = min(least, work.scores[slot])
    return least


@inlined
def count_left(work: Work, cut: int) -> tuple[int, float]:
    """Set `left` for the samples whose rank is at most `cut`. Return their number and weight."""
    state, n_left, left_weight = work.state, 0, 0.0
    for channel in range(state.n_present):
        weights, n_left = zeros(), 0
        for at in range(0, state.count, WIDTH):
            is_left = (load(work.ranks, at) <= cut) & (lane_numbers() < state.count - at)
            is_counted = is_left & (load(work.channels, at) == channel * state.stride)
            weights = where(is_counted, weights + load(work.counts, at), weights)
            n_left += count_bits(as_bits(is_left))
        work.left[channel] = total(weights)
        left_weight += work.left[channel]
    return n_left, left_weight
