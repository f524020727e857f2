"""L-BFGS as SciPy's L-BFGS-B runs it with no bounds, one evaluation at a time.

The state of a run is `vectors` (float64[ROWS, size]) and `numbers` (float64[NUMBERS]), which both
start at zero. The caller evaluates the gradient at vectors[POINT], writes it to vectors[GRADIENT],
and calls `advance`. The size is a multiple of `lanes.WIDTH`.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, inner_kernel, int64
from fastcv_kernels.models import line_search
from fastcv_kernels.models.line_search import FOUND, GOING, LOST, SIZE, STEP, VALUE, begin
from fastcv_kernels.numerics.lanes import WIDTH, double_total, double_zeros, load, store

MEMORY = 10
POINT, GRADIENT, START, START_GRADIENT, DIRECTION, ZERO, STEPS = range(7)
CHANGES, ROWS = STEPS + MEMORY, STEPS + 2 * MEMORY
# INVERSES are those of the curvature along each remembered step.
STARTED, ITERATIONS, INVERSES = range(SIZE, SIZE + 3)
SHARES, NUMBERS = INVERSES + MEMORY, INVERSES + 2 * MEMORY
TESTS = 5
LEAST_DECREASE = 64 * 2.0**-52
__all__ = ["FOUND", "GOING", "LOST"]


@borrowing_kernel
def dot(one: Array, other: Array) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@inner_kernel
def _product(vectors: Array, one: int, other: int) -> float:
    """vectors[one] @ vectors[other]"""
    size, sums = vectors.shape[1], double_zeros()
    for i in range(0, size, WIDTH):
        sums = sums + load(vectors, one * size + i) * load(vectors, other * size + i)
    return double_total(sums)


@inner_kernel
def _combine(vectors: Array, out: int, one: int, factor: float, other: int) -> None:
    """vectors[out] = vectors[one] + factor * vectors[other]"""
    size = vectors.shape[1]
    for i in range(0, size, WIDTH):
        added = load(vectors, other * size + i) * factor
        store(vectors, out * size + i, load(vectors, one * size + i) + added)


@borrowing_kernel
def _direct(vectors: Array, numbers: Array) -> None:
    """Remember the last step, and find the next direction by the two-loop recursion."""
    count, direction, zero = int(numbers[ITERATIONS]), int64(DIRECTION), int64(ZERO)
    point, gradient, start, old = int64(POINT), int64(GRADIENT), int64(START), int64(START_GRADIENT)
    newest, scale = (count - 1) % MEMORY, 1.0
    if count:
        change, step = CHANGES + newest, STEPS + newest
        _combine(vectors, change, gradient, -1.0, old)
        _combine(vectors, step, zero, numbers[STEP], direction)
        curvature = _product(vectors, change, step)
        numbers[INVERSES + newest] = 1 / curvature
        scale = curvature / _product(vectors, change, change)
    _combine(vectors, start, zero, 1.0, point)
    _combine(vectors, old, zero, 1.0, gradient)
    _combine(vectors, direction, zero, -1.0, gradient)
    for at in range(count - 1, max(0, count - MEMORY) - 1, -1):
        slot = at % MEMORY
        share = _product(vectors, STEPS + slot, direction) * numbers[INVERSES + slot]
        numbers[SHARES + slot] = share
        _combine(vectors, direction, direction, -share, CHANGES + slot)
    _combine(vectors, direction, zero, scale, direction)
    for at in range(max(0, count - MEMORY), count):
        slot = at % MEMORY
        excess = _product(vectors, CHANGES + slot, direction) * numbers[INVERSES + slot]
        _combine(vectors, direction, direction, numbers[SHARES + slot] - excess, STEPS + slot)


@borrowing_kernel
def advance(
    vectors: Array, numbers: Array, value: float, excess: float, max_iter: int, tests: Array
) -> int:
    """Advance the optimiser by one evaluation, and return its status.

    `value` is the objective at the current point, and `excess` is how far the gradient exceeds its
    tolerance. If the status is GOING, vectors[POINT] holds the next point to evaluate. tests[TESTS]
    receives the numbers whose signs decided which branches were taken.
    """
    tests[:] = 1.0
    status, gradient, direction = FOUND, int64(GRADIENT), int64(DIRECTION)
    if numbers[STARTED]:
        slope = _product(vectors, gradient, direction)
        status = line_search.advance(numbers, value, slope, tests)
        numbers[ITERATIONS] += status == FOUND
    if status == LOST or numbers[ITERATIONS] >= max_iter:
        return LOST
    if status == FOUND:
        tests[3], before = excess, numbers[VALUE]
        if numbers[STARTED] and excess > 0:
            tests[4] = before - value - LEAST_DECREASE * max(abs(before), abs(value), 1.0)
        if tests[3] <= 0 or tests[4] <= 0:
            return FOUND
        _direct(vectors, numbers)
        slope = _product(vectors, gradient, direction)
        step = 1.0 if numbers[STARTED] else 1 / np.sqrt(-slope)
        if not (slope < 0 and step < line_search.LONGEST):
            return LOST
        begin(numbers[:SIZE], step, value, slope)
        numbers[STARTED] = 1.0
    _combine(vectors, int64(POINT), int64(START), numbers[STEP], direction)
    return GOING
