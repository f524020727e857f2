"""Cyclic coordinate descent for an elastic net with many columns, along scikit-learn's path.

It minimises |y - Xw|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2. After a pass that changes little, it stops if
the duality gap is small, and otherwise drops the columns that the gap-safe rule (Fercoq, Gramfort
and Salmon, 2015) proves to be useless.

A column at zero is skipped until the residual has moved far enough to wake it. And each product
with the residual starts before the previous step is known, and is then corrected for it.

No step lengthens an error, measured as |Xe|^2 + l2 |e|^2, so rounding errors add up slowly. They
matter where they change a branch, so the descent notes the least error that would have done that.

`columns` is float64[p, n], whose rows, like `y`, are filled up with zeros to a multiple of WIDTH.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, inner_kernel, reordering_kernel
from fastcv_kernels.numerics.alignment import aligned_zeros
from fastcv_kernels.numerics.lanes import WIDTH, choose, double_total, double_zeros, load, store

# l1, l2, tol, max_iter, and whether the weights must be positive.
Rule = tuple[float, float, float, int, bool]
# For each column. One at zero stays there until the residual's path is WAKES_AT long. PARTNER is
# the column that was last visited just before it, and OVERLAP is their product. A dropped column
# never wakes, and cannot affect the gap until the path is MATTERS_AT long.
WEIGHT, SQUARE, NORM, INVERSE, WAKES_AT, PARTNER, OVERLAP, SLOPE, MATTERS_AT, FIELDS = range(10)
# The residual's distance from where a pass began is measured after so many visits.
VISITS_PER_MEASURE = 64


@inner_kernel
def _dot(one: Array, start: int, other: Array, other_start: int, n: int) -> float:
    sums = double_zeros()
    for i in range(0, n, WIDTH):
        sums = sums + load(one, start + i) * load(other, other_start + i)
    return double_total(sums)


@inner_kernel
def _add_then_dot(columns: Array, residual: Array, added: int, factor: float, read: int) -> float:
    n, sums = len(residual), double_zeros()
    for i in range(0, n, WIDTH):
        values = load(residual, i) + load(columns, added * n + i) * factor
        store(residual, i, values)
        sums = sums + values * load(columns, read * n + i)
    return double_total(sums)


@inner_kernel
def _distance(one: Array, other: Array) -> float:
    sums = double_zeros()
    for i in range(0, len(one), WIDTH):
        sums = sums + (load(one, i) - load(other, i)) * (load(one, i) - load(other, i))
    return np.sqrt(double_total(sums))  # type: ignore[no-any-return]


@borrowing_kernel
def _list_awake(state: Array, first: int, path: float, awake: Array) -> int:
    """List and count the columns from `first` on that a path of this length wakes."""
    count = 0
    for j in range(first, state.shape[1]):
        awake[count] = j
        count += path >= state[WAKES_AT, j]
    return count


@borrowing_kernel
def _sweep(
    rule: Rule,
    columns: Array,
    state: Array,
    work: tuple[Array, Array, Array],
    path: float,
    expected: float,
) -> tuple[float, float, float, int]:
    """Make one pass. Return the path's new length, the largest step and weight, and the steps.

    The path joins the residuals at the ends of the passes. `work` is the residual, and scratch
    space for a copy of it and for a list of columns. The residual is `expected` to move so far.
    """
    (residual, start, awake), l1, n = work, rule[0], len(work[0])
    for i in range(n):
        start[i] = residual[i]
    last = older = n_visits = at = 0
    last_step = older_step = distance = longest = heaviest = 0.0
    count, allowed, j = 0, -1.0, -1
    while True:
        # A list spares the processor from guessing which column is next.
        if distance > allowed:
            allowed = 2 * distance + expected
            count, at = _list_awake(state, j + 1, path + allowed, awake), 0
        if at == count:
            break
        j, at = awake[at], at + 1
        if state[PARTNER, j] != last:
            state[PARTNER, j], state[OVERLAP, j] = last, _dot(columns, j * n, columns, last * n, n)
        old = state[WEIGHT, j]
        pull = _add_then_dot(columns, residual, older, older_step, j) + old * state[SQUARE, j]
        pull += last_step * state[OVERLAP, j]
        excess = (pull if rule[4] else abs(pull)) - l1
        new = np.copysign(choose(excess > 0, excess, 0.0), pull) * state[INVERSE, j]
        step, n_visits = old - new, n_visits + 1
        if n_visits % VISITS_PER_MEASURE == 0:
            distance = _distance(residual, start) + abs(last_step) * state[NORM, last]
        distance += abs(step) * state[NORM, j]
        wakes_at = choose(excess > 0, -1.0, path - excess / state[NORM, j] - distance)
        state[WEIGHT, j], state[WAKES_AT, j] = new, wakes_at
        longest, heaviest = max(longest, abs(step)), max(heaviest, abs(new))
        older, older_step, last, last_step = last, last_step, j, step
    _add_then_dot(columns, residual, older, older_step, older)
    _add_then_dot(columns, residual, last, last_step, last)
    return path + _distance(residual, start), longest, heaviest, n_visits


@borrowing_kernel
def _check(
    rule: Rule, columns: Array, y: Array, state: Array, residual: Array, path: float
) -> tuple[bool, float, float]:
    """Return whether the gap is small enough, and otherwise drop what it rules out.

    Also return the least error that would have changed a branch, and how far the residual moved.
    """
    (l1, l2, tol, _, is_positive), n = rule, len(y)
    steepest = absolutes = squares = widest = moved = 0.0
    for j in range(len(columns)):
        if path < state[MATTERS_AT, j]:
            continue
        weight = state[WEIGHT, j]
        slope = state[SLOPE, j] = _dot(columns, j * n, residual, 0 * j, n) - l2 * weight
        steepest, widest = (
            max(steepest, slope if is_positive else abs(slope)),
            max(widest, state[NORM, j]),
        )
        if state[WAKES_AT, j] == np.inf:
            state[MATTERS_AT, j] = path + (l1 - abs(slope)) / state[NORM, j]
        absolutes, squares = absolutes + abs(weight), squares + weight * weight
    zero, steepest = 0 * n, max(steepest, l1)
    loss, total = _dot(residual, zero, residual, zero, n) + l2 * squares, _dot(y, zero, y, zero, n)
    overlap, shrink = _dot(residual, zero, y, zero, n), l1 / steepest
    gap = (1 + shrink * shrink) * loss / 2 + l1 * absolutes - shrink * overlap
    # How much the gap can change for each unit of error.
    reach = 4 * np.sqrt(total) + widest * (absolutes + abs(overlap - shrink * loss) / l1)
    closest = abs(gap - tol * total) / reach
    if gap <= tol * total:
        return True, closest, moved
    radius, reach = np.sqrt(2 * gap) / l1, (2 + reach / np.sqrt(2 * gap)) / l1
    for j in range(len(columns)):
        if state[WAKES_AT, j] == np.inf:
            continue
        excess = (1 - abs(state[SLOPE, j]) / steepest) * np.sqrt(state[INVERSE, j]) - radius
        closest = min(closest, abs(excess) / reach)
        if excess > 0:
            if state[WEIGHT, j]:
                _add_then_dot(columns, residual, j, state[WEIGHT, j], j)
                moved += abs(state[WEIGHT, j]) * state[NORM, j]
            state[WEIGHT, j], state[WAKES_AT, j] = 0.0, np.inf
    return False, closest, moved


@reordering_kernel
def descend(rule: Rule, columns: Array, squares: Array, y: Array, out: Array) -> tuple[float, int]:
    """Fill out[p] with the weights, given each column's sum of `squares`.

    Returns the least error that would have changed a branch, negated if the descent did not
    converge, and the number of steps.
    """
    state, narrowest = np.zeros((FIELDS, len(columns))), np.inf
    for j, square in enumerate(squares):
        state[SQUARE, j], state[NORM, j], state[PARTNER, j] = square, np.sqrt(square), -1.0
        state[INVERSE, j] = 1 / (square + rule[1])
        if square:
            narrowest = min(narrowest, np.sqrt(square + rule[1]))
        else:
            state[WAKES_AT, j] = np.inf
    residual, expected = aligned_zeros(len(y)), 0.0
    work = residual, aligned_zeros(len(y)), np.empty(len(columns), np.int64)
    for i in range(len(y)):
        residual[i] = y[i]
    is_done, closest, path = _check(rule, columns, y, state, residual, 0.0)
    n_passes = n_steps = 0
    while not is_done and n_passes < rule[3]:
        end, longest, heaviest, n_visits = _sweep(rule, columns, state, work, path, expected)
        path, expected = end, 4 * (end - path)
        n_passes, n_steps = n_passes + 1, n_steps + n_visits
        closest = min(closest, abs(longest - rule[2] * heaviest) * narrowest / 2)
        if longest <= rule[2] * heaviest or n_passes == rule[3]:
            is_done, margin, moved = _check(rule, columns, y, state, residual, path)
            closest, path = min(closest, margin), path + moved
    for j in range(len(out)):
        out[j] = state[WEIGHT, j]
    return closest * (1 if is_done else -1), n_steps
