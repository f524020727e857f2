"""Visit one node: decide whether it is a leaf, and if not, divide its samples between children."""

from typing import Any

from fastcv_kernels import Array
from fastcv_kernels.jit import inlined, int64
from fastcv_kernels.numerics.lanes import choose, pointer, store, zeros
from fastcv_kernels.trees.impurity import impurity, side_impurities, variance
from fastcv_kernels.trees.ordered import sum_left
from fastcv_kernels.trees.records import CLASS_BITS, ROW_SHIFT, SQUARED_ERROR, WEIGHT_BITS, Work
from fastcv_kernels.trees.search import search
from fastcv_kernels.trees.slots import inlined_most_slots
from fastcv_kernels.trees.tie_order import divide_in_order

_EPSILON = 2.0**-52


@inlined
def add_node(work: Work, start: int, end: int, depth: int, n_constant: int) -> Any:
    node = work.nodes[work.state.n_nodes]
    work.state.n_nodes += 1
    node.start, node.end, node.depth, node.n_constant = start, end, depth, n_constant
    node.child = node.missing_left = node.feature = 0
    node.number, node.improvement = -1, 0.0
    return node


@inlined
def visit(work: Work, index: int) -> None:
    state, limits, node = work.state, work.limits, work.nodes[index]
    sums, size = pointer(work.sums, index * limits.n_channels), int64(node.end - node.start)
    node.number = state.n_visited
    state.n_visited += 1
    # Exact sums are handed down by the parent, and the root's come with its samples.
    squares = _add_up(work, node, sums) if limits.is_ordered else 0.0
    if not index and limits.criterion == SQUARED_ERROR:
        node.impurity = variance(sums[0], squares, node.weight)
    elif not index:
        node.impurity = impurity(limits.criterion, sums, limits.n_channels, node.weight)
    is_small = size < limits.min_split or node.weight < 2 * state.min_weight
    if is_small or node.impurity <= _EPSILON or node.depth >= limits.max_depth:
        return
    state.deepest, state.smallest = max(state.deepest, node.depth), min(state.smallest, size)
    state.count, state.weight = size, node.weight
    _take_in_hand(work, node, sums)
    n_constant = search(work, int64(0 if limits.max_leaves else node.n_constant))
    if state.best_feature >= 0:
        _split(work, node, n_constant, squares)


@inlined
def _add_up(work: Work, node: Any, sums: Array) -> float:
    """Set the node's weight and sums, and return its weighted sum of squared targets."""
    weight = total = squares = 0.0
    for channel in range(work.limits.n_channels):
        sums[channel] = 0.0
    is_regression = work.limits.criterion == SQUARED_ERROR
    for i in range(node.start, node.end):
        each, target = work.sample_weights[i], work.sample_targets[i]
        weight += each
        if is_regression:
            total, squares = total + each * target, squares + each * target * target
        else:
            sums[int64(target)] += each
    sums[0] += total
    node.weight = weight
    return squares


@inlined
def _take_in_hand(work: Work, node: Any, sums: Array) -> None:
    """Gather what the search needs of the node's samples, and of the classes that they have."""
    state, limits, samples = work.state, work.limits, pointer(work.samples, int64(node.start))
    size, is_regression = state.count, limits.criterion == SQUARED_ERROR
    state.stride = inlined_most_slots(size)
    n_present, place_of = 0, work.spare
    for channel in range(limits.n_channels):
        work.present[n_present], work.totals[n_present] = channel, sums[channel]
        place_of[channel] = n_present
        n_present += is_regression | (sums[channel] != 0)
    state.n_present = n_present
    # The last vector is filled up with copies of the first sample's row.
    store(work.rows, size, zeros() + (samples[0] >> ROW_SHIFT))
    if limits.is_ordered:
        for i in range(size):
            weight, target = (
                work.sample_weights[node.start + i],
                work.sample_targets[node.start + i],
            )
            work.rows[i], work.order[i] = samples[i] >> ROW_SHIFT, i
            work.weights[i], work.targets[i] = weight, target
            work.amounts[i] = weight * target if is_regression else weight
            work.channels[i] = 0 if is_regression else place_of[int64(target)]
        return
    for channel in range(n_present):
        work.present[n_present + channel] = work.totals[channel]
    for i in range(size):
        sample = samples[i]
        work.rows[i], work.counts[i] = sample >> ROW_SHIFT, sample & (2**WEIGHT_BITS - 1)
        work.channels[i] = place_of[(sample >> WEIGHT_BITS) & (2**CLASS_BITS - 1)] * state.stride


@inlined
def _split(work: Work, node: Any, n_constant: int, squares: float) -> None:
    """Give the node children by the best split, unless that improves too little."""
    state, limits = work.state, work.limits
    n_left = _divide(work, int64(node.start))
    if limits.is_ordered:
        left_weight = sum_left(work, n_left, 2 * n_left > state.count)
    else:
        left_weight = 0.0
        for channel in range(state.n_present):
            work.left[channel] = work.best_left[channel]
            left_weight += work.left[channel]
    weight, right_weight = state.weight, state.weight - left_weight
    if limits.criterion == SQUARED_ERROR:
        left_squares = 0.0
        for i in range(n_left):
            target = work.sample_targets[node.start + i]
            left_squares += work.sample_weights[node.start + i] * target * target
        left = variance(work.left[0], left_squares, left_weight)
        right = variance(work.totals[0] - work.left[0], squares - left_squares, right_weight)
    else:
        left, right = side_impurities(work, left_weight)
    decrease = node.impurity - right_weight / weight * right - left_weight / weight * left
    improvement = weight / work.nodes[0].weight * decrease
    if improvement + _EPSILON < limits.min_decrease:
        return
    node.child, node.feature, node.threshold = state.n_nodes, state.best_feature, state.threshold
    node.missing_left = (
        2 * n_left > state.count if state.missing_left < 0 else state.missing_left > 0
    )
    node.improvement, middle = improvement, node.start + n_left
    for side in range(2):
        sums, given = (
            pointer(work.sums, state.n_nodes * limits.n_channels),
            work.right if side else work.left,
        )
        start, end = (middle, int64(node.end)) if side else (int64(node.start), middle)
        child = add_node(work, start, end, node.depth + 1, n_constant)
        child.impurity, child.weight = (right, right_weight) if side else (left, left_weight)
        for channel in range(limits.n_channels):
            sums[channel] = 0.0
        for channel in range(state.n_present):
            sums[work.present[channel]] = given[channel]


@inlined
def _divide(work: Work, start: int) -> int:
    """Put the samples that go left first, and count them."""
    state, limits, size, spare = work.state, work.limits, work.state.count, work.spare
    table = pointer(work.table, state.best_feature * limits.n_rows)
    missing = work.columns[state.best_feature].n_values if state.missing_left > 0 else -1
    samples, cut, n_left = pointer(work.samples, start), state.cut, 0
    if not limits.is_ordered:
        for i in range(size):
            rank, sample = table[work.rows[i]], samples[i]
            samples[n_left] = spare[i - n_left] = sample
            n_left += (rank <= cut) | (rank == missing)
        for i in range(n_left, size):
            samples[i] = spare[i - n_left]
        return n_left
    for i in range(size):
        rank = int64(table[work.rows[i]])
        work.ranks[i] = rank = choose(rank == missing, cut, rank)
        n_left += rank <= cut
    # An extra tree leaves the samples as they are if its last try was the best.
    if not (limits.is_random and state.feature == state.best_feature):
        divide_in_order(work, cut)
    for i in range(size):
        place = work.order[i]
        samples[i] = int64(work.rows[place]) << ROW_SHIFT
        work.sample_weights[start + i] = work.weights[place]
        work.sample_targets[start + i] = work.targets[place]
    return n_left
