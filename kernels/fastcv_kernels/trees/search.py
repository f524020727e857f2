"""Draw a node's features as scikit-learn does, and find the best split among them."""

from typing import Any

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import inlined, int64
from fastcv_kernels.numerics.lanes import (
    WIDTH,
    gather,
    largest,
    load,
    maximum,
    minimum,
    pointer,
    store,
    where,
    zeros,
)
from fastcv_kernels.trees.counted import count_left, search_counted
from fastcv_kernels.trees.impurity import keep_split, split_score
from fastcv_kernels.trees.ordered import search_ordered, sum_left
from fastcv_kernels.trees.records import Work
from fastcv_kernels.trees.slots import are_apart, read_feature, replace_rank
from fastcv_kernels.trees.tie_order import divide_in_order, sort_by_rank

_LARGEST_DRAW, _WORD = 2**31 - 1, 2**32 - 1


@inlined
def _draw(state: Any) -> Any:
    """The next number of Marsaglia's 32-bit xorshift generator, without its highest bit."""
    word = state.seed or 1
    word ^= (word << 13) & _WORD
    word ^= word >> 17
    state.seed = word ^ ((word << 5) & _WORD)
    return np.uint32(state.seed & _LARGEST_DRAW)


@inlined
def search(work: Work, n_known: int) -> int:
    """Set the state's best split, and return how many features are now known to be constant.

    `features` starts with the `n_known` constant ones, of which those drawn so far come first. Any
    that are found constant here follow, then those not yet drawn, and last those that were
    searched. A constant one counts towards `max_features`, but the draws go on until one varies.
    """
    state, limits, features = work.state, work.limits, work.features
    state.best_score, state.best_feature = -np.inf, -1
    n_redrawn, n_constant, searched = 0, n_known, limits.n_features
    n_draws = 0
    while searched > n_constant and (
        n_draws < limits.max_features or searched == limits.n_features
    ):
        n_draws += 1
        n_found = n_constant - n_known
        drawn = n_redrawn + int64(_draw(state) % np.uint32(searched - n_found - n_redrawn))
        if drawn < n_known:
            goal = n_redrawn
            n_redrawn += 1
        else:
            drawn += n_found
            varies = _try_feature(work, int64(features[drawn]))
            goal = searched - 1 if varies else n_constant
            searched, n_constant = searched - varies, n_constant + (not varies)
        features[drawn], features[goal] = features[goal], features[drawn]
    for i in range(n_known):
        features[i] = work.constants[i]
    for i in range(n_known, n_constant):
        work.constants[i] = features[i]
    return n_constant


@inlined
def _try_feature(work: Work, feature: int) -> bool:
    """Search one feature, and return whether it varies in the node."""
    state, limits, column = work.state, work.limits, work.columns[feature]
    if not read_feature(work, feature):
        return False
    lowest, highest = state.lowest, state.highest
    # Missing values go right, and in a second search they go left.
    above, below = highest + column.reach + 1, lowest - column.reach - 1
    top = above if state.n_missing else highest
    if limits.is_ordered and not limits.is_random:
        sort_by_rank(work, top)
    if not are_apart(pointer(work.values, column.first), column.reach, lowest, top):
        return False
    if limits.is_random:
        _split_at_random(work, above, below)
        return True
    for missing_left in range(1 + (state.n_missing > 0)):
        if limits.is_ordered:
            search_ordered(work, missing_left)
        elif state.best_score < 0:  # Nothing beats two pure sides.
            if missing_left:
                replace_rank(work, above, below)
                lowest, top = below, highest
            search_counted(work, lowest, top, missing_left)
    return True


@inlined
def _split_at_random(work: Work, above: int, below: int) -> None:
    """Try one threshold from between the feature's extremes, as an extra tree does."""
    state, limits = work.state, work.limits
    values = pointer(work.values, work.columns[state.feature].first)
    least, most = np.float64(values[state.lowest]), np.float64(values[state.highest])
    threshold = (most - least) * np.float64(_draw(state)) / _LARGEST_DRAW + least
    threshold = least if threshold == most else threshold
    missing_left = int64(_draw(state) & 1) if state.n_missing else 0
    cut = _rank_under(work, values, threshold)
    if missing_left:
        replace_rank(work, above, below)
    if limits.is_ordered:
        n_left = divide_in_order(work, cut)
        left_weight = sum_left(work, n_left, 2 * n_left > state.count)
    else:
        n_left, left_weight = count_left(work, cut)
    if min(n_left, state.count - n_left) >= limits.min_leaf:
        score = split_score(work, left_weight)
        if score > state.best_score:
            keep_split(work, score, cut, threshold, missing_left)
            for channel in range(state.n_present):
                work.best_left[channel] = work.left[channel]


@inlined
def _rank_under(work: Work, values: Array, threshold: float) -> Any:
    """The highest rank in the node whose value is at most the threshold."""
    highest, cuts, rounded = work.state.highest, zeros(), np.float32(threshold)
    for at in range(0, work.state.count, WIDTH):
        ranks = minimum(load(work.ranks, at), zeros() + highest)
        store(work.slots, at, ranks)
        found = gather(values, work.slots, at)
        is_under = found < rounded if rounded > threshold else found <= rounded
        cuts = where(is_under, maximum(cuts, ranks), cuts)
    return int64(largest(cuts))
