"""L-BFGS as SciPy's L-BFGS-B runs it with no bounds, one evaluation at a time.

The state of a run is `vectors` (float64[ROWS, size]) and `numbers` (float64[NUMBERS]), which both
start at zero. The caller evaluates the gradient at vectors[POINT], writes it to vectors[GRADIENT],
and calls `advance`.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models import line_search
from fastcv_kernels.models.line_search import FOUND, GOING, LOST, SIZE, STEP, VALUE, begin

MEMORY = 10
POINT, GRADIENT, START, START_GRADIENT, DIRECTION, STEPS = range(6)
CHANGES, ROWS = STEPS + MEMORY, STEPS + 2 * MEMORY
STARTED, ITERATIONS, CURVATURES = range(SIZE, SIZE + 3)
SHARES, NUMBERS = CURVATURES + MEMORY, CURVATURES + 2 * MEMORY
TESTS = 5
LEAST_DECREASE = 64 * 2.0**-52
__all__ = ["FOUND", "GOING", "LOST"]


@reordering_kernel
def dot(one: Array, other: Array) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@reordering_kernel
def _combine(out: Array, one: Array, factor: float, other: Array) -> None:
    for i in range(len(out)):
        out[i] = one[i] + factor * other[i]


@reordering_kernel
def _add(out: Array, factor: float, other: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * other[i]


@reordering_kernel
def _direct(vectors: Array, numbers: Array) -> None:
    """Remember the last step, and find the next direction by the two-loop recursion."""
    count, direction = int(numbers[ITERATIONS]), vectors[DIRECTION]
    newest, scale = (count - 1) % MEMORY, 1.0
    if count:
        change = vectors[CHANGES + newest]
        _combine(change, vectors[GRADIENT], -1.0, vectors[START_GRADIENT])
        for i in range(len(direction)):
            vectors[STEPS + newest, i] = numbers[STEP] * direction[i]
        numbers[CURVATURES + newest] = dot(change, vectors[STEPS + newest])
        scale = numbers[CURVATURES + newest] / dot(change, change)
    for i in range(len(direction)):
        vectors[START, i], vectors[START_GRADIENT, i] = vectors[POINT, i], vectors[GRADIENT, i]
        direction[i] = -vectors[GRADIENT, i]
    for at in range(count - 1, max(0, count - MEMORY) - 1, -1):
        slot = at % MEMORY
        numbers[SHARES + slot] = dot(vectors[STEPS + slot], direction) / numbers[CURVATURES + slot]
        _add(direction, -numbers[SHARES + slot], vectors[CHANGES + slot])
    for i in range(len(direction)):
        direction[i] *= scale
    for at in range(max(0, count - MEMORY), count):
        slot = at % MEMORY
        excess = dot(vectors[CHANGES + slot], direction) / numbers[CURVATURES + slot]
        _add(direction, numbers[SHARES + slot] - excess, vectors[STEPS + slot])


@reordering_kernel
def advance(
    vectors: Array, numbers: Array, value: float, excess: float, max_iter: int, tests: Array
) -> int:
    """Advance the optimiser by one evaluation, and return its status.

    `value` is the objective at the current point, and `excess` is how far the gradient exceeds its
    tolerance. If the status is GOING, vectors[POINT] holds the next point to evaluate. tests[TESTS]
    receives the numbers whose signs decided which branches were taken.
    """
    tests[:] = 1.0
    status = FOUND
    if numbers[STARTED]:
        slope = dot(vectors[GRADIENT], vectors[DIRECTION])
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
        slope = dot(vectors[GRADIENT], vectors[DIRECTION])
        step = 1.0 if numbers[STARTED] else 1 / np.sqrt(-slope)
        if not (slope < 0 and step < line_search.LONGEST):
            return LOST
        begin(numbers[:SIZE], step, value, slope)
        numbers[STARTED] = 1.0
    _combine(vectors[POINT], vectors[START], numbers[STEP], vectors[DIRECTION])
    return GOING
