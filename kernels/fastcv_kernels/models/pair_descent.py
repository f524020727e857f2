"""Solve an SVM's dual two variables at a time, with the same choices and roundings as libsvm.

The method is that of Fan, Chen and Lin (2005), with shrinking. It minimises b'Kb / 2 - targets'b,
where b sums to zero and each entry lies between zero and its cap, which has the sign of its class.
A variable's residual is its target minus its entry of Kb. A step raises the variable with the
largest residual, and lowers the one that then gains most. Of equals, libsvm takes the last.

`state` is float64[FIELDS, variables], and `rows` has each variable's row in K. In both, the
variables that are still active come first. Searches compare the bits of floats as integers, since
LLVM vectorises the maximum of those only.
"""

from typing import Any

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

# CAN_RISE and CAN_FALL are 0 where a variable has room to move that way, and otherwise infinite.
RESIDUAL, VALUE, CAP, TARGET, DIAGONAL, CAN_RISE, CAN_FALL, FIELDS = range(8)
LEAST_CURVATURE, STEPS_PER_SHRINKING = 1e-12, 1000
# The rows of K that were last used are kept, in the active variables' order, in so many numbers.
CACHED = 2**17


@kernel
def _in_order(bits: Any) -> Any:
    """Turn a float's bits into an integer that has the same order as the float."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@kernel
def _last(keys: Array, count: int, key: int) -> int:
    place = -1
    for k in range(count):
        place = max(place, k if keys[k] == key else -1)
    return place


@kernel
def _highest(state: Array, count: int, keys: Array) -> int:
    """The variable with the largest residual among those that can rise."""
    best = -(2**63)
    for k in range(count):
        keys[k] = _in_order(
            np.float64(state[RESIDUAL, k] + 0.0 - state[CAN_RISE, k]).view(np.int64)
        )
        best = max(best, keys[k])
    return _last(keys, count, best)


@kernel
def _partner(state: Array, count: int, i: int, line: Array, tol: float, keys: Array) -> int:
    """The variable to lower as variable i rises, or -1 if the solution is good enough."""
    top, own = state[RESIDUAL, i] - state[CAN_RISE, i], state[DIAGONAL, i]
    best: Any = -1
    widest: Any = -1
    for k in range(count):
        gap = top - (state[RESIDUAL, k] + state[CAN_FALL, k])
        curvature = own + state[DIAGONAL, k] - 2.0 * line[k]
        gain = gap * gap / (curvature if curvature > 0 else LEAST_CURVATURE)
        keys[k] = np.float64(gain).view(np.int64) if gap > 0 else -1
        best, widest = max(best, keys[k]), max(widest, np.float64(gap).view(np.int64))
    is_done = best < 0 or widest < np.float64(tol).view(np.int64)
    return -1 if is_done else _last(keys, count, best)


@kernel
def _line(K: Array, rows: Array, count: int, i: int, cache: Array, owners: Array, busy: int) -> int:
    """Put variable i's row of K into `cache`, but not at the start `busy`, and return its start."""
    row, n_slots = rows[i], min(len(owners) - 1, CACHED // count + 1)
    slot = row % n_slots
    if owners[slot] != row:
        slot = n_slots if slot * count == busy else slot
        owners[slot], start = row, np.uint64(slot * count)
        for k in range(count):
            cache[start + np.uint64(k)] = K[row, np.uint64(rows[k])]
    return slot * count  # type: ignore[no-any-return]


@kernel
def _clip(state: Array, up: int, down: int, total: float, is_up_first: bool) -> None:
    """Keep one variable under its upper bound and another over its lower, with the same total."""
    high, low = max(state[CAP, up], 0.0), min(state[CAP, down], 0.0)
    if total > high + low or (total == high + low and is_up_first):
        if state[VALUE, up] > high:
            state[VALUE, up], state[VALUE, down] = high, total - high
    elif state[VALUE, down] < low:
        state[VALUE, up], state[VALUE, down] = total - low, low


@kernel
def _note_room(state: Array, k: int) -> None:
    state[CAN_RISE, k] = 0.0 if state[VALUE, k] < max(state[CAP, k], 0.0) else np.inf
    state[CAN_FALL, k] = 0.0 if state[VALUE, k] > min(state[CAP, k], 0.0) else np.inf


@kernel
def _is_capped(state: Array, k: int) -> bool:
    return bool(state[CAN_RISE if state[CAP, k] > 0 else CAN_FALL, k])


@kernel
def _step(state: Array, count: int, i: int, j: int, one: Array, other: Array) -> None:
    """Raise variable i and lower variable j, whose rows of K are `one` and `other`."""
    curvature = state[DIAGONAL, i] + state[DIAGONAL, j] - 2.0 * one[j]
    curvature = curvature if curvature > 0 else LEAST_CURVATURE
    step = (state[RESIDUAL, i] - state[RESIDUAL, j]) / curvature
    old_i, old_j = state[VALUE, i], state[VALUE, j]
    state[VALUE, i], state[VALUE, j] = old_i + step, old_j - step
    # Rounding can leave a variable just past the bound behind it, so both ends are checked.
    up, down = (i, j) if state[CAP, j] > 0 else (j, i)
    _clip(state, up, down, old_i + old_j, state[CAP, i] < 0)
    _clip(state, down, up, old_i + old_j, state[CAP, i] < 0)
    by_i, by_j = state[VALUE, i] - old_i, state[VALUE, j] - old_j
    for k in range(count):
        state[RESIDUAL, k] -= one[k] * by_i + other[k] * by_j


@kernel
def _restore(K: Array, state: Array, rows: Array, count: int, of_capped: Array) -> None:
    """Compute the inactive variables' residuals anew. `of_capped` is Kb for the capped ones."""
    size, n_free = state.shape[1], 0
    for k in range(count, size):
        state[RESIDUAL, k] = state[TARGET, k] - of_capped[rows[k]]
    for k in range(count):
        n_free += state[CAN_RISE, k] == state[CAN_FALL, k]
    # This decides which half of K libsvm reads, and a user's K may not be quite symmetric.
    is_across = n_free * size > 2 * count * (size - count)
    for free in range(count):
        for k in range(count, size if state[CAN_RISE, free] == state[CAN_FALL, free] else 0):
            entry = K[rows[k], rows[free]] if is_across else K[rows[free], rows[k]]
            state[RESIDUAL, k] -= state[VALUE, free] * entry


@kernel
def _extremes(state: Array, count: int) -> tuple[float, float]:
    """The largest residual of a variable that can rise, and the least of one that can fall."""
    top, bottom = -np.inf, np.inf
    for k in range(count):
        top = max(top, state[RESIDUAL, k] - state[CAN_RISE, k])
        bottom = min(bottom, state[RESIDUAL, k] + state[CAN_FALL, k])
    return top, bottom


@kernel
def _is_idle(state: Array, k: int, top: float, bottom: float) -> bool:
    if state[CAN_RISE, k]:
        return state[RESIDUAL, k] > top  # type: ignore[no-any-return]
    return state[CAN_FALL, k] != 0 and state[RESIDUAL, k] < bottom  # type: ignore[no-any-return]


@kernel
def _shrink(state: Array, rows: Array, count: int, top: float, bottom: float) -> int:
    """Swap each idle variable with the last busy one, and return how many are busy."""
    k = 0
    while k < count:
        if _is_idle(state, count - 1, top, bottom):
            count -= 1
            continue
        if _is_idle(state, k, top, bottom):
            count -= 1
            for field in range(FIELDS):
                state[field, k], state[field, count] = state[field, count], state[field, k]
            rows[k], rows[count] = rows[count], rows[k]
        k += 1
    return count


@kernel
def _solve(K: Array, rows: Array, given: Array, rule: tuple[float, bool, int], out: Array) -> float:
    """Add the solution to out[n]. Return the intercept, or NaN at the limit of steps.

    `rows` has each variable's row in K, and `given` its cap, target and diagonal entry.
    """
    (tol, shrinks, max_iter), size = rule, len(rows)
    state = np.zeros((FIELDS, size))
    for k in range(size):
        for field in range(3):
            state[CAP + field, k] = given[field, k]
        state[RESIDUAL, k] = state[TARGET, k]
        _note_room(state, k)
    cache = np.empty(min(CACHED, len(K) * size) + 2 * size, np.float32)
    owners = np.full(len(K) + 1, -1)
    keys, of_capped, period = (
        np.empty(size, np.int64),
        np.zeros(len(K)),
        min(size, STEPS_PER_SHRINKING),
    )
    count, n_steps, due, has_restored = size, 0, period, False
    while n_steps != max_iter:
        if shrinks and n_steps == due:
            top, bottom = _extremes(state, count)
            if not has_restored and top - bottom <= 10 * tol:
                _restore(K, state, rows, count, of_capped)
                count, has_restored = size, True
            count, due = _shrink(state, rows, count, top, bottom), due + period
            owners[:] = -1
        i = j = first = -1
        while True:
            if count:
                i = _highest(state, count, keys)
                first = _line(K, rows, count, i, cache, owners, -count)
                j = _partner(state, count, i, cache[first:], tol, keys)
            if j >= 0 or count == size:
                break
            _restore(K, state, rows, count, of_capped)
            count, due, owners[:] = size, n_steps + 1, -1
        if j < 0:
            break
        second = _line(K, rows, count, j, cache, owners, first)
        _step(state, count, i, j, cache[first:], cache[second:])
        for k in (i, j):
            was_capped = _is_capped(state, k)
            _note_room(state, k)
            if was_capped != _is_capped(state, k):
                change, row = -state[CAP, k] if was_capped else state[CAP, k], rows[k]
                for other in range(len(K)):
                    of_capped[other] += change * K[row, other]
        n_steps += 1
    total = n_free = 0.0
    for k in range(size):
        out[rows[k]] += state[VALUE, k]
        if state[CAN_RISE, k] == state[CAN_FALL, k]:
            total, n_free = total + state[RESIDUAL, k], n_free + 1
    top, bottom = _extremes(state, size)
    return np.nan if n_steps == max_iter else total / n_free if n_free else (top + bottom) / 2


@kernel
def solve(
    matrix: tuple[Array, Array],
    labels: tuple[Array, Array, float],
    costs: Array,
    rule: tuple[float, bool, int],
    out: tuple[Array, Array],
) -> None:
    """Solve the problem of each pair of classes, or the one of a regression.

    `matrix` is K as float32[n, n], and its diagonal. `labels` is (int32 class codes, or none; a
    regression's targets, or none; its epsilon). `rule` is (tol, whether to shrink, the limit of
    steps or -1). `out` is (the rows' coefficients [problems, n], which start at 0; the intercepts).
    """
    (K, diagonal), (codes, y, epsilon), n = matrix, labels, len(costs)
    rows, given, first, second = np.empty(2 * n, np.int64), np.empty((3, 2 * n)), 0, 1
    for problem in range(len(out[1])):
        size = 0
        for sign, code in ((1.0, first), (-1.0, second)):
            for row in range(n):
                if len(y) or codes[row] == code:
                    rows[size], given[0, size], given[2, size] = (
                        row,
                        sign * costs[row],
                        diagonal[row],
                    )
                    given[1, size] = y[row] - sign * epsilon if len(y) else sign
                    size += 1
        out[1][problem] = _solve(K, rows[:size], given, rule, out[0][problem])
        is_last = len(y) or second == codes.max()
        first, second = (first + 1, first + 2) if is_last else (first, second + 1)
