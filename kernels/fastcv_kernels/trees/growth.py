"""Grow trees, and find the leaves of some rows."""

from typing import Any

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import bare_kernel, inlined, int64
from fastcv_kernels.numerics.lanes import WIDTH, pointer
from fastcv_kernels.numerics.references import by_reference
from fastcv_kernels.trees.nodes import add_node, visit
from fastcv_kernels.trees.records import NODE, ROW_SHIFT, STATE, WEIGHT_BITS, Work
from fastcv_kernels.trees.slots import most_slots

# So many rows go down a tree together.
_BLOCK = 128


def scratch(limits: Any, n_samples: int) -> tuple[Array, ...]:
    """The arrays that `grow` works in. The first two keep the last tree's nodes and their sums."""
    n_nodes = min(2 * n_samples // limits.min_leaf + 1, 2 << min(limits.max_depth, 40))
    n_nodes = min(n_nodes, 4 * limits.max_leaves or n_nodes)
    n_slots = most_slots(n_samples) + WIDTH
    length = max(n_samples, _BLOCK, limits.n_features, 2 * limits.n_channels) + 3 * WIDTH
    return (
        np.empty(n_nodes, NODE),
        np.empty((n_nodes, limits.n_channels)),
        np.empty(1, STATE),
        np.empty((9, length), np.int32),
        np.empty((limits.n_channels + 2, n_slots), np.int32),
        np.empty(n_slots, np.float32),
        np.empty((5 * limits.is_ordered, length)),
        np.empty((4, limits.n_channels)),
        np.empty((3, length), np.int64),
        np.zeros((2, limits.n_rows // 7 + 400), np.int64),
        np.empty(n_nodes, np.int32),
    )


@bare_kernel
def grow(
    limits: Any,
    ranked: tuple[Array, Array, Array],
    samples: tuple[Array, Array],
    trees: tuple[Array, Array, Array],
    space: tuple[Any, ...],
    asked: Array,
    out: tuple[Array, Array, Array],
) -> int:
    """Grow one tree after another, and return the last one's number of nodes.

    Parameters
    ----------
    limits : a `LIMITS` record
    ranked : ranks int32[features, n], values float32 and columns, as in `Work`
    samples : rows uint32[m] and targets float64[m]
    trees : seeds int64[trees], weights float64[trees or 1, m] and least weights of a leaf, likewise
    space : from `scratch`
    asked : float32[k, features]
        The rows to predict.
    out : values float64[trees, channels, k], extents int64[trees, 2] and leaves int32[k]
        A tree's extent is the depth of the deepest node that was searched, and the size of the
        smallest. The leaves are those of the last tree.
    """
    nodes, sums, states, integers, tallies, scores, floats, by_channel, keys, bits, frontier = space
    seeds, weights, min_weights = trees
    length, n_channels, n_samples = integers.shape[1], limits.n_channels, len(samples[0])
    for tree in range(len(seeds)):
        fields = Work(
            limits,
            states[0],
            nodes,
            ranked[2],
            table=pointer(ranked[0], 0),
            values=pointer(ranked[1], 0),
            samples=pointer(keys, 2 * length),
            sample_weights=pointer(floats, 2 * length),
            sample_targets=pointer(floats, 3 * length),
            sums=pointer(sums, 0),
            features=pointer(integers, length),
            constants=pointer(integers, 2 * length),
            rows=pointer(integers, 3 * length),
            weights=pointer(floats, 0),
            targets=pointer(floats, 4 * length),
            amounts=pointer(floats, length),
            counts=pointer(integers, 4 * length),
            channels=pointer(integers, 5 * length),
            ranks=pointer(integers, 6 * length),
            slots=pointer(integers, 7 * length),
            order=pointer(tallies, (n_channels + 1) * tallies.shape[1]),
            present=pointer(integers, 8 * length),
            totals=pointer(by_channel, 0),
            left=pointer(by_channel, n_channels),
            right=pointer(by_channel, 2 * n_channels),
            best_left=pointer(by_channel, 3 * n_channels),
            pending=pointer(integers, 0),
            frontier=pointer(frontier, 0),
            tallies=pointer(tallies, 0),
            scores=pointer(scores, 0),
            keys=pointer(keys, 0),
            spare=pointer(keys, length),
            words=pointer(bits, 0),
            summary=pointer(bits, bits.shape[1] + 390),
            stack=pointer(bits, bits.shape[1]),
        )
        work = by_reference(fields)
        work.state.seed, work.state.min_weight = seeds[tree], min_weights[tree % len(weights)]
        _plant(work, samples, pointer(weights, tree % len(weights) * n_samples))
        _grow_tree(work)
        out[1][tree, 0], out[1][tree, 1] = work.state.deepest, work.state.smallest
        for start in range(0, len(asked), _BLOCK):
            count, leaves = min(_BLOCK, len(asked) - start), pointer(out[2], start)
            _find_leaves(work, pointer(asked, start * limits.n_features), count, leaves)
            for channel in range(n_channels):
                values = pointer(out[0], (tree * n_channels + channel) * len(asked) + start)
                for i in range(count):
                    total = work.sums[leaves[i] * n_channels + channel]
                    values[i] = total / nodes[np.uint32(leaves[i])].weight
    return states[0].n_nodes  # type: ignore[no-any-return]


@inlined
def _plant(work: Work, given: tuple[Array, Array], weights: Array) -> None:
    """Start a tree with the samples that have any weight."""
    state, limits, count = work.state, work.limits, int64(0)
    rows, targets = pointer(given[0], 0), pointer(given[1], 0)
    for channel in range(limits.n_channels):
        work.spare[channel] = 0
    for i in range(len(given[0])):
        work.samples[count] = int64(rows[i]) << ROW_SHIFT
        if limits.is_ordered:
            work.sample_weights[count], work.sample_targets[count] = weights[i], targets[i]
        else:
            work.samples[count] += (int64(targets[i]) << WEIGHT_BITS) + int64(weights[i])
            work.spare[int64(targets[i])] += int64(weights[i])
        count += weights[i] != 0
    for feature in range(limits.n_features):
        work.features[feature] = feature
    state.n_nodes = state.n_visited = zero = int64(0)
    state.deepest, state.smallest = -1, count + 1
    root = add_node(work, zero, count, zero, zero)
    root.weight = 0.0
    for channel in range(limits.n_channels):
        work.sums[channel] = work.spare[channel]
        root.weight += work.spare[channel]


@inlined
def _grow_tree(work: Work) -> None:
    """Depth first or, with `max_leaves`, by always splitting the leaf that improves most."""
    limits, pending = work.limits, work.pending
    pending[0], n_pending, n_waiting, n_leaves = 0, 1, int64(0), 1
    while n_pending or n_waiting:
        if n_pending:
            n_pending -= 1
            index = int64(pending[n_pending])
            visit(work, index)
            if limits.max_leaves:
                _rise(work, n_waiting, index)
                n_waiting += 1
                continue
        else:
            n_waiting -= 1
            index = _take_best(work, n_waiting)
            if n_leaves == limits.max_leaves:
                work.nodes[index].child = 0
        child = work.nodes[index].child
        if child:
            pending[n_pending], pending[n_pending + 1] = child + 1, child
            n_pending, n_leaves = n_pending + 2, n_leaves + 1


@inlined
def _rise(work: Work, at: int, index: int) -> None:
    """Put a node into the free place `at` of the heap, or above it while it improves more."""
    heap, improvement = work.frontier, work.nodes[index].improvement
    while at and work.nodes[heap[(at - 1) >> 1]].improvement < improvement:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at] = index


@inlined
def _take_best(work: Work, n_left: int) -> int:
    """Remove the top of the heap. Ties fall as in the GNU C++ library, which scikit-learn uses."""
    heap, best, at = work.frontier, int64(work.frontier[0]), int64(0)
    while 2 * at + 1 < n_left:
        child = 2 * at + 1
        if child + 1 < n_left:
            left, right = work.nodes[heap[child]], work.nodes[heap[child + 1]]
            child += not right.improvement < left.improvement
        heap[at], at = heap[child], child
    _rise(work, at, int64(heap[n_left]))
    return best  # type: ignore[no-any-return]


@inlined
def _find_leaves(work: Work, rows: Array, count: int, leaves: Array) -> None:
    """All rows step down one level at a time, so that the processor can overlap their steps."""
    moving, n_features = work.rows, work.limits.n_features
    for i in range(count):
        moving[i], leaves[i] = i, 0
    n_moving = count if work.nodes[0].child else 0
    while n_moving:
        n_before, n_moving = n_moving, 0
        for at in range(n_before):
            i = moving[at]
            node = work.nodes[np.uint32(leaves[i])]
            value = rows[i * n_features + node.feature]
            is_right = (value > node.threshold) | (np.isnan(value) & (node.missing_left == 0))
            leaves[i] = leaf = node.child + is_right
            moving[n_moving] = i
            n_moving += work.nodes[np.uint32(leaf)].child != 0
