"""Choose among equally distant neighbours as scikit-learn does, for many counts in one search.

scikit-learn offers the training rows to a max-heap of the k nearest so far, which takes a row only
if it is nearer than the top one. Which of several equal rows is at the top depends on all the rows
taken before. A larger heap takes every row that a smaller one does, so its record can be replayed.

A list of rows is float64[2, length]: their squared distances, and their numbers. `votes` is (each
model's k, whether it weighs by distance, the targets [outputs, training rows]). `out` receives the
mean targets [models, outputs, test rows], and the first model's neighbours [test rows, k]. That
model has the largest k.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, kernel

Votes = tuple[Array, Array, Array]
DISTANCE, ROW = range(2)


@borrowing_kernel
def _replace_top(heap: Array, k: int, distance: float, row: float) -> None:
    """The new row sinks past each farther one, and goes left between equals."""
    place = 0
    while 2 * place + 1 < k:
        child = 2 * place + 1
        child += child + 1 < k and heap[DISTANCE, child + 1] > heap[DISTANCE, child]
        if not heap[DISTANCE, child] > distance:
            break
        heap[DISTANCE, place], heap[ROW, place] = heap[DISTANCE, child], heap[ROW, child]
        place = child
    heap[DISTANCE, place], heap[ROW, place] = distance, row


@borrowing_kernel
def _offer(heap: Array, k: int, rows: Array, start: int, stop: int) -> None:
    for at in range(start, stop):
        if rows[DISTANCE, at] < heap[DISTANCE, 0]:
            _replace_top(heap, k, rows[DISTANCE, at], rows[ROW, at])


@borrowing_kernel
def _replay(record: Array, ends: Array, k: int, heap: Array, merged: Array) -> None:
    """Fill `merged` with k neighbours. Each part between `ends` had a heap of its own."""
    for j in range(k):
        merged[DISTANCE, j] = np.inf
    if len(ends) == 2:
        _offer(merged, k, record, ends[0], ends[1])
        return
    for part in range(1, len(ends)):
        for j in range(k):
            heap[DISTANCE, j] = np.inf
        _offer(heap, k, record, ends[part - 1], ends[part])
        _offer(merged, k, heap, ends[0], k)


@borrowing_kernel
def _is_settled(nearest: Array, k: int, targets: Array) -> bool:
    """Whether the first k of some rising neighbours give the same vote, however a tie is broken."""
    last, first = nearest[DISTANCE, k - 1], int(nearest[ROW, k - 1])
    if nearest[DISTANCE, nearest.shape[1] - 1] == last:
        return False
    for j in range(nearest.shape[1] if nearest[DISTANCE, k] == last else 0):
        for output in range(len(targets) if nearest[DISTANCE, j] == last else 0):
            if targets[output, int(nearest[ROW, j])] != targets[output, first]:
                return False
    return True


@borrowing_kernel
def _sort(rows: Array, out: Array) -> None:
    for j in range(rows.shape[1]):
        place = j
        while place and out[DISTANCE, place - 1] > rows[DISTANCE, j]:
            out[DISTANCE, place], out[ROW, place] = out[DISTANCE, place - 1], out[ROW, place - 1]
            place -= 1
        out[DISTANCE, place], out[ROW, place] = rows[DISTANCE, j], rows[ROW, j]


@borrowing_kernel
def _vote(
    record: Array, ends: Array, votes: Votes, out: tuple[Array, Array], i: int, space: Array
) -> None:
    """Vote for test row i, given its record. `space` holds three lists of the largest k."""
    (counts, by_distance, targets), (values, neighbours) = votes, out
    heap, merged, nearest = space[0], space[1], space[2]
    for model in range(len(counts)):
        k, found, total = counts[model], nearest, 0.0
        if model == 0 or not _is_settled(nearest, k, targets):
            _replay(record, ends, k, heap, merged)
            found = merged
        if model == 0:
            _sort(merged, nearest)
        for j in range(k):
            weight, row, square = 1.0, int(found[ROW, j]), found[DISTANCE, j]
            if by_distance[model]:
                weight = 1 / np.sqrt(square) if nearest[DISTANCE, 0] else 1.0 * (square == 0)
            for output in range(len(targets)):
                values[model, output, i] += weight * targets[output, row]
            total += weight
            if model == 0:
                neighbours[i, j] = row
        for output in range(len(targets)):
            values[model, output, i] /= total


@kernel
def by_rows(
    squares: Array, parts: Array, votes: Votes, out: tuple[Array, Array], first: int
) -> None:
    """The search by brute force, for the test rows from `first` on, given their squared distances.

    One thread takes the training rows between each two of `parts`.
    """
    k, ends = votes[0][0], np.zeros(len(parts), np.int64)
    heap, record = np.empty((2, k)), np.empty((2, squares.shape[1]))
    space = np.empty((3, 2, k))
    for i in range(len(squares)):
        count = 0
        for part in range(1, len(parts)):
            heap[DISTANCE] = np.inf
            for row in range(parts[part - 1], parts[part]):
                if squares[i, row] < heap[DISTANCE, 0]:
                    record[DISTANCE, count], record[ROW, count] = squares[i, row], row
                    _replace_top(heap, k, squares[i, row], 1.0 * row)
                    count += 1
            ends[part] = count
        _vote(record, ends, votes, out, first + i, space)


@kernel
def _from_box(boxes: Array, node: int, point: Array) -> float:
    total = 0.0
    for j in range(len(point)):
        gap = max(boxes[0, node, j] - point[j], point[j] - boxes[1, node, j], 0.0)
        total += gap * gap
    return total


@kernel
def by_tree(tree: tuple[Array, ...], tested: Array, votes: Votes, out: tuple[Array, Array]) -> None:
    """The search of a k-d tree, depth first, with the nearer child first.

    `tree` is (the training rows in the tree's order, their numbers, each node's start, stop and
    whether it is a leaf, the nodes' lower and upper bounds).
    """
    (points, numbers, nodes, boxes), k, ends = tree, votes[0][0], np.zeros(2, np.int64)
    heap, record, waiting = np.empty((2, k)), np.empty((2, len(points))), np.empty((2, 128))
    space = np.empty((3, 2, k))
    for i in range(len(tested)):
        heap[DISTANCE], waiting[DISTANCE, 0], waiting[ROW, 0] = np.inf, 0.0, 0.0
        point, count, depth = tested[i], 0, 1
        while depth:
            depth -= 1
            node = int(waiting[ROW, depth])
            if waiting[DISTANCE, depth] > heap[DISTANCE, 0]:
                continue
            if not nodes[node, 2]:
                left, right = (
                    _from_box(boxes, 2 * node + 1, point),
                    _from_box(boxes, 2 * node + 2, point),
                )
                waiting[DISTANCE, depth], waiting[DISTANCE, depth + 1] = (
                    max(left, right),
                    min(left, right),
                )
                waiting[ROW, depth] = 2 * node + 1 + (left <= right)
                waiting[ROW, depth + 1] = 2 * node + 1 + (left > right)
                depth += 2
                continue
            for at in range(nodes[node, 0], nodes[node, 1]):
                square = 0.0
                for j in range(len(point)):
                    square += (point[j] - points[at, j]) * (point[j] - points[at, j])
                if square < heap[DISTANCE, 0]:
                    record[DISTANCE, count], record[ROW, count] = square, numbers[at]
                    _replace_top(heap, k, square, 1.0 * numbers[at])
                    count += 1
        ends[1] = count
        _vote(record, ends, votes, out, i, space)
