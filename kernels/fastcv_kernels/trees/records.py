"""The records that the tree kernels read and write. This module does not import Numba.

A "channel" is one of the sums that describe some rows: the weight of a class or, in regression,
the one sum of weight times target.
"""

from typing import Any, NamedTuple

import numpy as np

from fastcv_kernels import Array

GINI, ENTROPY, SQUARED_ERROR = range(3)
# Values that differ by no more than this, in float32, have no threshold between them.
CLOSE = np.float32(1e-7)
# A sample with a whole weight holds it in its lowest bits. Its class follows, and then its row.
WEIGHT_BITS, CLASS_BITS = 24, 13
ROW_SHIFT = WEIGHT_BITS + CLASS_BITS


def _record(integers: str, floats: str = "", size: str = "i8") -> np.dtype[Any]:
    fields = [(name, "f8") for name in floats.split()] + [(name, size) for name in integers.split()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


# A column's `n_values` distinct values start at `first`, and NaN follows them. Two values that are
# `CLOSE` differ by at most `reach` in rank.
COLUMN = _record("first n_values reach")

# How to grow a tree. `is_ordered` says that sums are rounded, so that the order of rows matters.
# `max_leaves` is 0 for no limit. `n_rows` is the number of rows in the ranked table.
LIMITS = _record(
    "criterion is_random is_ordered n_rows n_features n_channels "
    "max_features max_depth min_split min_leaf max_leaves",
    "min_decrease",
)

# A node holds samples[start:end]. Its children are `child` and the node after it, and a leaf has 0
# there. `number` is its place in scikit-learn's tree, or -1 if it has none. `n_constant` features
# are known to be constant in it.
NODE = _record(
    "child feature missing_left start end depth n_constant number",
    "threshold impurity weight improvement",
    "i4",
)

# What changes as a tree grows. The tree has the generator's `seed`, its counts of nodes, the depth
# of the `deepest` and the size of the `smallest` node that was searched, and a leaf's least weight.
# The node in hand has a `count` of samples, a `weight` and `n_present` channels.
# The feature in hand has the `lowest` and `highest` rank among the node's values, and `n_missing`.
# The best split so far sends the ranks up to `cut` left. `missing_left` is -1 if none are missing.
STATE = _record(
    "seed n_nodes n_visited deepest smallest count n_present stride feature lowest highest "
    "n_missing best_feature cut missing_left",
    "min_weight weight best_score threshold",
)


class Work(NamedTuple):
    """Everything that growing a tree uses. Only records have a length; the rest are pointers.

    Attributes
    ----------
    table, values, columns
        The ranks of all rows [features, rows], and the distinct values of each `COLUMN`.
    samples, sample_weights, sample_targets
        The samples that have any weight, node by node. Each is a row, shifted by `ROW_SHIFT`. If
        the order does not matter, the same number has the class and the weight.
    sums
        The channels of each node, [nodes, channels].
    features, constants
        The features in the order that drawing has left them, and those found constant above.
    rows, weights, targets, amounts, counts, channels
        For each sample of the node in hand: its row, weight and target, what it adds to its channel
        (as a float, or as an integer if the order does not matter), and which channel that is.
    ranks, slots
        Those samples' ranks in the feature in hand, and smaller numbers in the same order.
    order
        Their places in the node, in the order in which scikit-learn would hold them.
    present, totals, left, right, best_left
        For each channel that the node has: its number, and its sums in the node, on each side of a
        split, and on the left of the best split.
    pending, frontier
        The stack of nodes to visit, and the heap of those that wait to be split.
    tallies, scores, keys, spare, words, summary, stack
        Scratch space.
    """

    limits: Any
    state: Any
    nodes: Array
    columns: Array
    table: Array
    values: Array
    samples: Array
    sample_weights: Array
    sample_targets: Array
    sums: Array
    features: Array
    constants: Array
    rows: Array
    weights: Array
    targets: Array
    amounts: Array
    counts: Array
    channels: Array
    ranks: Array
    slots: Array
    order: Array
    present: Array
    totals: Array
    left: Array
    right: Array
    best_left: Array
    pending: Array
    frontier: Array
    tallies: Array
    scores: Array
    keys: Array
    spare: Array
    words: Array
    summary: Array
    stack: Array
