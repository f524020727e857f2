"""Assign groups and rows to folds. Fold ids are uint8, or int32 where folds are many."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.shuffle import apply_swaps, draw_swaps


@kernel
def largest_first(sizes: Array, starts: Array, order: Array) -> None:
    """Counting sort: fill order (int32[groups]) by falling size, the later group first in a tie.

    `sizes` is int32[groups]; `starts` is int32[largest size + 1], zeroed.
    """
    for group in range(len(sizes)):
        starts[sizes[group]] += 1
    total = 0
    for size in range(len(starts) - 1, -1, -1):
        starts[size], total = total, total + starts[size]
    for group in range(len(sizes) - 1, -1, -1):
        order[starts[sizes[group]]] = group
        starts[sizes[group]] += 1


@kernel
def fill_lightest(sizes: Array, order: Array, n_folds: int, folds: Array) -> None:
    """Put each group, in `order`, into the fold with the fewest rows (the lowest id in a tie).

    A binary heap holds rows * 2**32 + id for each fold, so one comparison applies both rules.
    """
    heap = np.empty(2 * n_folds + 1, np.int64)
    for node in range(len(heap)):
        heap[node] = node if node < n_folds else 2**63 - 1
    for i in range(len(order)):
        group = order[i]
        folds[group] = heap[0] & 0xFFFFFFFF
        entry = heap[0] + (np.int64(sizes[group]) << 32)
        node = 0
        while True:
            child = 2 * node + 1
            child += heap[child + 1] < heap[child]
            if heap[child] > entry:
                break
            heap[node] = heap[child]
            node = child
        heap[node] = entry


@kernel
def _queue_classes(codes: Array, sizes: Array, cursors: Array, bounds: Array) -> None:
    """Lay the classes end to end in order of first appearance; cursors get their starts."""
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
    """Give each class, in rising order, the fold ids of its places when dealt out like cards."""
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
    codes: Array, sizes: Array, n_folds: int, state: Array, restart: bool, folds: Array
) -> None:
    """Fill folds[labellings, n] with stratified fold ids for codes (int32[labellings, n]).

    `sizes` (int32[classes], none zero) holds for every labelling. Unless the MT19937 `state` is
    empty, each class's ids are shuffled; with `restart` every labelling starts from that state.
    """
    n = codes.shape[1]
    cursors = np.empty(len(sizes), np.int64)
    bounds = np.empty(len(sizes) + 1, np.int64)
    bounds[0] = 0
    queue = np.empty_like(folds[0])
    swaps = np.empty((1, n if len(state) else 0), np.uint32)
    stream = np.empty_like(state) if restart else state
    for labelling in range(len(codes)):
        labels, ids = codes[labelling], folds[labelling]
        _queue_classes(labels, sizes, cursors, bounds)
        _deal(bounds, n_folds, queue)
        if len(state):
            for word in range(len(state)):
                stream[word] = state[word]
            draw_swaps(stream, bounds, swaps)
            apply_swaps(swaps[0], bounds, queue)
        for row in range(n):
            code = np.uint32(labels[row])
            ids[row] = queue[np.uint64(cursors[code])]
            cursors[code] += 1
