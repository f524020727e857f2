"""Split a node whose sums are rounded, adding its samples up in scikit-learn's order.

To move a split, scikit-learn adds the samples that it passes to the left side's sums. But if fewer
samples remain than it would pass, it takes those off the node's totals, from the last one back.
"""

import numpy as np

from fastcv_kernels.jit import inlined, int64
from fastcv_kernels.numerics.lanes import choose, pointer
from fastcv_kernels.trees.impurity import keep_split, midway, split_score
from fastcv_kernels.trees.records import SQUARED_ERROR, Work
from fastcv_kernels.trees.slots import are_apart


@inlined
def sum_left(work: Work, n_left: int, is_backwards: bool) -> float:
    """Set `left` for the first samples of `order`, and return their weight."""
    state, sign = work.state, -1 if is_backwards else 1
    weight, at = state.weight * is_backwards, (state.count - 1) * is_backwards
    for channel in range(state.n_present):
        work.left[channel] = work.totals[channel] if is_backwards else 0.0
    for _ in range(state.count - n_left if is_backwards else n_left):
        place = work.order[at]
        work.left[work.channels[place]] += sign * work.amounts[place]
        weight, at = weight + sign * work.weights[place], at + sign
    return weight  # type: ignore[no-any-return]


@inlined
def search_ordered(work: Work, missing_left: int) -> None:
    """Keep the best split of the sorted `order`, if it beats the best so far."""
    state, order, ranks, column = (
        work.state,
        work.order,
        work.ranks,
        work.columns[work.state.feature],
    )
    values, reach, size = pointer(work.values, column.first), column.reach, state.count
    if missing_left:
        for i in range(size):
            work.spare[i] = order[i]
        for i in range(size):
            order[i] = work.spare[i - state.n_missing + size * (i < state.n_missing)]
    fewest = max(work.limits.min_leaf, 1 + missing_left * state.n_missing)
    is_regression, min_weight = work.limits.criterion == SQUARED_ERROR, state.min_weight
    node_sum, node_weight, best, best_size = (
        work.totals[0],
        state.weight,
        state.best_score,
        int64(0),
    )
    left = left_weight = 0.0
    for channel in range(state.n_present):
        work.left[channel] = 0.0
    last_split = int64(0)
    for n_left in range(1, size - work.limits.min_leaf + 1):
        place = order[n_left - 1]
        left, left_weight = left + work.amounts[place], left_weight + work.weights[place]
        if not is_regression:
            work.left[work.channels[place]] += work.amounts[place]
        is_split = are_apart(values, reach, int64(ranks[place]), int64(ranks[order[n_left]]))
        is_split &= n_left >= fewest
        if choose(is_split, 2 * n_left - last_split, int64(0)) > size:
            left_weight = sum_left(work, n_left, is_split)
            left = work.left[0]
        last_split = choose(is_split, n_left, last_split)
        if is_regression:  # This is `split_score` without its branches.
            right, right_weight = node_sum - left, node_weight - left_weight
            score = left * left / left_weight + right * right / right_weight
            is_split &= min(left_weight, right_weight) >= min_weight
        else:
            score = split_score(work, left_weight) if is_split else best
        score = choose(is_split, score, -np.inf)
        best_size = choose(score > best, n_left, best_size)
        best = score if score > best else best
    if best_size:
        lower, higher = int64(ranks[order[best_size - 1]]), int64(ranks[order[best_size]])
        keep_split(work, best, lower, midway(work, lower, higher), missing_left)
