"""Put a node's samples into the very order that scikit-learn's sort and partitions leave.

Rounded sums depend on that order, even among samples with equal values. scikit-learn uses a
quicksort around the median of three, with Dijkstra's three-way partition. It finishes ranges of up
to 15 samples with a stable sort, and those that are nested too deeply with a heapsort.

Here a counting sort finds where each group of equal values will lie. The partitions then decide
only the order within the groups, so they are followed only into ranges that have ties, and in a
form that has no branch to mispredict. A key is a sample's slot times 2**32, plus its place.
"""

from fastcv_kernels import Array
from fastcv_kernels.jit import inlined, int64, subroutine
from fastcv_kernels.numerics.lanes import (
    WIDTH,
    choose,
    load,
    minimum,
    pointer,
    running_sums,
    store,
    where,
    zeros,
)
from fastcv_kernels.trees.records import Work
from fastcv_kernels.trees.slots import fill_slots

_STABLE_UP_TO = 15
_PLACE = 2**32 - 1


@inlined
def sort_by_rank(work: Work, highest: int) -> None:
    """Sort `order` by `ranks`, which go up to `highest`. Missing values come last."""
    state, order = work.state, work.order
    count = state.count - state.n_missing
    if state.n_missing:
        _swap_missing_to_end(work, count)
    if state.lowest == state.highest:
        return
    if count <= _STABLE_UP_TO:
        _sort_few(work, count)
        return
    n_slots, keys = fill_slots(work, state.lowest, highest), work.keys
    # Each slot's first position, and the number of slots before it that have any sample.
    starts, groups = work.tallies, pointer(work.tallies, state.stride)
    for at in range(0, n_slots + 1, WIDTH):
        store(starts, at, zeros())
    for i in range(count):
        slot = int64(work.slots[order[i]])
        keys[i] = (slot << 32) + order[i]
        starts[slot + 1] += 1
    positions = filled = zeros()
    for at in range(0, n_slots + 1, WIDTH):
        sizes = load(starts, at)
        positions = running_sums(sizes, positions)
        filled = running_sums(minimum(sizes, zeros() + 1), filled)
        store(starts, at, positions)
        store(groups, at, filled)
    _follow_quicksort(keys, work.spare, starts, groups, n_slots, work.stack)
    for i in range(count):
        slot = keys[i] >> 32
        order[starts[slot]] = keys[i] & _PLACE
        starts[slot] += 1


@inlined
def _swap_missing_to_end(work: Work, count: int) -> None:
    """The first missing value trades places with the last other one, and so on."""
    order, highest, last = work.order, work.state.highest, work.state.count - 1
    for i in range(count):
        if work.ranks[order[i]] > highest:
            while work.ranks[order[last]] > highest:
                last -= 1
            order[i], order[last] = order[last], order[i]


@inlined
def _sort_few(work: Work, count: int) -> None:
    """A stable sort of one vector: each sample goes to the number of samples before it."""
    order, keys, places = work.order, work.slots, work.tallies
    for i in range(count):
        keys[i] = work.ranks[order[i]] * WIDTH + i
    store(places, WIDTH, load(order, 0))
    every, before = load(keys, 0), zeros()
    for i in range(count):
        before = where(zeros() + keys[i] < every, before + 1, before)
    store(places, 0, before)
    for i in range(count):
        order[places[i]] = places[WIDTH + i]


@subroutine
def _follow_quicksort(
    keys: Array, spare: Array, starts: Array, groups: Array, n_slots: int, stack: Array
) -> None:
    """Each entry of the stack is a range of slots, and how often it may still be partitioned."""
    budget = 0
    while starts[n_slots] >> (budget // 2 + 1):
        budget += 2
    stack[0], stack[1], stack[2], top = 0, n_slots, budget, 3
    while top:
        top -= 3
        first, stop, budget = stack[top], stack[top + 1], stack[top + 2]
        start, end = int64(starts[first]), int64(starts[stop])
        if end - start <= _STABLE_UP_TO or not 1 < groups[stop] - groups[first] < end - start:
            continue
        if not budget:
            _heapsort(pointer(keys, start), end - start)
            continue
        one, two, three = keys[start], keys[(start + end) >> 1], keys[end - 1]
        pivot = max(min(one, two), min(max(one, two), three)) >> 32
        partition(keys, spare, start, int64(starts[pivot]), int64(starts[pivot + 1]), end, pivot)
        stack[top + 1], stack[top + 2] = pivot, budget - 1
        top += 3 * (starts[pivot] - start > _STABLE_UP_TO)
        stack[top], stack[top + 1], stack[top + 2] = pivot + 1, stop, budget - 1
        top += 3 * (end - starts[pivot + 1] > _STABLE_UP_TO)


@inlined
def partition(
    keys: Array, spare: Array, start: int, equal: int, greater: int, end: int, pivot: int
) -> None:
    """Arrange keys[start:end] around a slot, given where its keys and the greater ones will begin.

    Dijkstra's method reads from the left until it meets a greater key, and then from the right
    until it meets one that is not. Greater keys fill the end backwards, in the order in which they
    are met. Each smaller key sends the first of the equal ones to the back of them.
    """
    low, high, count = pivot << 32, (pivot + 1) << 32, 0
    for i in range(start, greater):
        spare[count] = keys[i]
        count += keys[i] >= high
    spare[count] = keys[greater]
    # `spare` now has the greater keys that the left gives up. Those that it gets come after them.
    met, given, spare, count = spare[0], spare, pointer(spare, count + 1), 0
    for i in range(end - 1, greater - 1, -1):
        key = keys[i]
        keys[i], spare[count] = met, key
        count += key < high
        met = choose(key < high, given[count], key)
    count, smaller, lone = 0, start, keys[start]
    if greater - equal > 1:
        for i in range(start, greater):
            key = choose(keys[i] >= high, spare[count], keys[i])
            count += keys[i] >= high
            keys[i] = key
            first = keys[smaller]
            keys[i], keys[smaller] = choose(key < low, first, key), choose(key < low, key, first)
            smaller += key < low
        return
    for i in range(start, greater):
        key = choose(keys[i] >= high, spare[count], keys[i])
        count += keys[i] >= high
        keys[smaller], lone = key, choose(key < low, lone, key)
        smaller += key < low
    if greater > equal:
        keys[equal] = lone


@subroutine
def _heapsort(keys: Array, count: int) -> None:
    """A key sinks only below a greater slot, and between equal children it takes the left."""
    for step in range(count // 2 + count - 1):
        at, size = count // 2 - 1 - step, count
        if at < 0:
            at, size = 0, count + at
            keys[0], keys[size] = keys[size], keys[0]
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and keys[child] >> 32 < keys[child + 1] >> 32:
                child += 1
            if keys[child] >> 32 <= keys[at] >> 32:
                break
            keys[at], keys[child], at = keys[child], keys[at], child


@inlined
def divide_in_order(work: Work, cut: int) -> int:
    """Move the samples whose rank is at most `cut` to the front of `order`, and count them."""
    size, order, keys, n_left = work.state.count, work.order, work.keys, int64(0)
    for i in range(size):
        is_left = work.ranks[order[i]] <= cut
        keys[i] = (int64(not is_left) << 33) + order[i]
        n_left += is_left
    partition(keys, work.spare, int64(0), n_left, n_left, size, int64(1))
    for i in range(size):
        order[i] = keys[i] & _PLACE
    return n_left  # type: ignore[no-any-return]
