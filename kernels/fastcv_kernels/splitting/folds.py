"""Assign groups and rows to folds. Fold ids are uint8, or int32 where folds are many."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.splitting.shuffle import apply_swaps, draw_swaps


@kernel
def _add_to_lightest(heap: Array, weight: int) -> int:
    """Add `weight` to the smallest entry of a binary heap, and return that entry's new value.

    The heap is padded with huge entries.
    """
    entry, node = heap[0] + weight, 0
    while True:
        child = 2 * node + 1
        child += heap[child + 1] < heap[child]
        if heap[child] > entry:
            heap[node] = entry
            return entry  # type: ignore[no-any-return]
        heap[node] = heap[child]
        node = child


@kernel
def fill_lightest(sizes: Array, n_folds: int, starts: Array, queue: Array, folds: Array) -> None:
    """Put each group, from the largest down, into the fold with the fewest rows so far.

    Among equal groups the later one goes first, and among equal folds the lower id wins. The heap
    holds rows * 2**32 + id for each fold, so that one comparison orders by rows and then by id.

    `sizes` is int32[groups]. `starts` (int32[largest size + 1], zeroed) and `queue` (like `folds`)
    are scratch space. `queue` holds the fold ids in the order in which they are given out.
    """
    heap = np.empty(2 * n_folds + 1, np.int64)
    for node in range(len(heap)):
        heap[node] = node if node < n_folds else 2**63 - 1
    for group in range(len(sizes)):
        starts[np.uint32(sizes[group])] += 1
    at, heaviest = 0, n_folds - 1
    for size in range(len(starts) - 1, -1, -1):
        stop, weight, in_turn = at + starts[size], size << 32, 0
        starts[size] = at
        while at < stop:
            in_turn += heap[0] + weight > heaviest
            queue[at] = heap[0] & 0xFFFFFFFF
            heaviest = max(heaviest, _add_to_lightest(heap, weight))
            at += 1
            if in_turn == n_folds:  # The folds are level, and will keep taking turns in this order.
                rounds = (stop - at) // n_folds
                for _ in range(rounds * n_folds):
                    queue[np.uint64(at)] = queue[np.uint64(at - n_folds)]
                    at += 1
                for node in range(n_folds):
                    heap[node] += rounds * weight
                heaviest += rounds * weight
    for group in range(len(sizes) - 1, -1, -1):
        group_size = np.uint32(sizes[group])
        folds[group] = queue[np.uint32(starts[group_size])]
        starts[group_size] += 1


@kernel
def _queue_classes(codes: Array, sizes: Array, cursors: Array, bounds: Array) -> None:
    """Lay the classes end to end in order of first appearance. Write their starts to `cursors`."""
    for code in range(len(sizes)):
        cursors[code] = -1
    seen = 0
    for row in range(len(codes)):
        if cursors[codes[row]] < 0:
            cursors[codes[row]] = bounds[seen]
            bounds[seen + 1] = bounds[seen] + sizes[codes[row]]
            seen += 1
            if seen == len(sizes):
                return


@kernel
def _deal(bounds: Array, n_folds: int, queue: Array) -> None:
    """Deal the positions to the folds like cards, and write each class's fold ids, sorted."""
    for segment in range(len(bounds) - 1):
        start, stop = bounds[segment], bounds[segment + 1]
        at = start
        for fold in range(n_folds):
            behind = n_folds - 1 - fold
            share = queue[at : at + (stop + behind) // n_folds - (start + behind) // n_folds]
            for i in range(len(share)):
                share[i] = fold
            at += len(share)


@kernel
def stratify(
    codes: Array, sizes: Array, n_folds: int, state: Array, period: int, folds: Array
) -> None:
    """Fill folds[permutations, n] with stratified fold ids for codes (int32[permutations, n]).

    The class sizes `sizes` (int32[classes], none zero) are the same for every permutation. Each
    class's ids are shuffled, unless the MT19937 `state` is empty. If `period` is not zero, the
    generator restarts from `state` every `period` permutations.
    """
    n = codes.shape[1]
    cursors = np.empty(len(sizes), np.int64)
    bounds = np.empty(len(sizes) + 1, np.int64)
    bounds[0] = 0
    queue = np.empty_like(folds[0])
    swaps = np.empty((1, n if len(state) else 0), np.uint32)
    stream = np.empty_like(state) if period else state
    for permutation in range(len(codes)):
        labels, ids = codes[permutation], folds[permutation]
        _queue_classes(labels, sizes, cursors, bounds)
        _deal(bounds, n_folds, queue)
        if len(state):
            if period and permutation % period == 0:
                for word in range(len(state)):
                    stream[word] = state[word]
            draw_swaps(stream, bounds, swaps)
            apply_swaps(swaps[0], bounds, queue)
        for row in range(n):
            code = np.uint32(labels[row])
            ids[row] = queue[np.uint64(cursors[code])]
            cursors[code] += 1
