"""The criteria, rounded at each step as scikit-learn's are, and the record of the best split."""

import math

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import inlined
from fastcv_kernels.numerics.lanes import pointer
from fastcv_kernels.trees.records import GINI, SQUARED_ERROR, Work


@inlined
def impurity(criterion: int, sums: Array, count: int, weight: float) -> float:
    """Gini's index, or the entropy in bits, of `count` classes with these weights."""
    result = 0.0
    if criterion == GINI:
        for channel in range(count):
            result += sums[channel] * sums[channel]
        return 1.0 - result / (weight * weight)
    for channel in range(count):
        if sums[channel] > 0:
            share = sums[channel] / weight
            result -= share * (math.log(share) / math.log(2.0))
    return result


@inlined
def variance(total: float, squares: float, weight: float) -> float:
    mean = total / weight
    return squares / weight - mean * mean


@inlined
def side_impurities(work: Work, left_weight: float) -> tuple[float, float]:
    """Of the classes in `left`, and of the rest of the node, which go to `right`."""
    state, criterion = work.state, work.limits.criterion
    for channel in range(state.n_present):
        work.right[channel] = work.totals[channel] - work.left[channel]
    return (
        impurity(criterion, work.left, state.n_present, left_weight),
        impurity(criterion, work.right, state.n_present, state.weight - left_weight),
    )


@inlined
def split_score(work: Work, left_weight: float) -> float:
    """The score of the split that has the sums in `left`. The first with the highest score wins."""
    right_weight = work.state.weight - left_weight
    if min(left_weight, right_weight) < work.state.min_weight:
        return -math.inf
    if work.limits.criterion == SQUARED_ERROR:
        left, right = work.left[0], work.totals[0] - work.left[0]
        return left * left / left_weight + right * right / right_weight  # type: ignore[no-any-return]
    left, right = side_impurities(work, left_weight)
    return -right_weight * right - left_weight * left  # type: ignore[no-any-return]


@inlined
def keep_split(work: Work, score: float, cut: int, threshold: float, missing_left: int) -> None:
    """Make a split of the feature in hand the best one."""
    state = work.state
    state.best_score, state.best_feature, state.cut = score, state.feature, cut
    state.threshold, state.missing_left = threshold, missing_left if state.n_missing else -1


@inlined
def midway(work: Work, lower: int, higher: int) -> float:
    """The threshold between two ranks of the feature in hand. Before NaN, it is infinite."""
    if higher > work.state.highest:
        return math.inf
    values = pointer(work.values, work.columns[work.state.feature].first)
    return np.float64(values[lower]) / 2 + np.float64(values[higher]) / 2
