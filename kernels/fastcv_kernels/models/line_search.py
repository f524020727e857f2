"""The line search of Moré and Thuente (1994) for a convex function, with L-BFGS-B's constants.

The state of a `search` is float64[SIZE]. A point is (step, value, slope). The best point so far is
stored from index BEST on, and the other end of the interval from index OTHER on.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

Point = tuple[float, float, float]
STEP, VALUE, SLOPE, LOW, HIGH, WIDTH, EARLIER_WIDTH, BRACKETED, SETTLED, TRIALS = range(10)
BEST, OTHER, SIZE = 10, 13, 16
DECREASE, CURVATURE, NARROWEST, LONGEST, MOST_TRIALS = 1e-3, 0.9, 0.1, 1e10, 20
GOING, FOUND, LOST = range(3)


@kernel
def begin(search: Array, step: float, value: float, slope: float) -> None:
    """Start from a point with this value and slope, and try `step` first."""
    search[:] = 0.0
    search[STEP], search[VALUE], search[SLOPE], search[HIGH] = step, value, slope, 5 * step
    search[WIDTH], search[EARLIER_WIDTH] = LONGEST, 2 * LONGEST
    for end in (BEST, OTHER):
        search[end + 1], search[end + 2] = value, slope


@kernel
def _cubic(one: Point, other: Point) -> tuple[float, bool]:
    """The minimum of the cubic through two points, and whether it lies past the second."""
    (a, value_a, slope_a), (b, value_b, slope_b) = one, other
    bend = 3 * (value_a - value_b) / (b - a) + slope_a + slope_b
    root = np.sqrt(max(0.0, bend * bend - slope_a * slope_b)) * (-1 if b > a else 1)
    share = (root - slope_b + bend) / (2 * root + slope_a - slope_b)
    return b + share * (a - b), share < 0 and root != 0


@kernel
def _next_step(search: Array, best: Point, trial: Point) -> float:
    """Return the next step length to try.

    It is NaN if the slope has grown steeper, which for a convex function only rounding can cause.
    """
    (a, value_a, slope_a), (b, value_b, slope_b) = best, trial
    cubic, is_past = _cubic(best, trial)
    secant = b + slope_b / (slope_b - slope_a) * (a - b)
    if value_b > value_a:
        quadratic = a + slope_a / ((value_a - value_b) / (b - a) + slope_a) / 2 * (b - a)
        return cubic if abs(cubic - a) < abs(quadratic - a) else (cubic + quadratic) / 2
    if slope_a * slope_b < 0:
        return cubic if abs(cubic - b) > abs(secant - b) else secant
    if abs(slope_b) >= abs(slope_a):
        return np.nan
    cubic = cubic if is_past else search[HIGH if b > a else LOW]
    if search[BRACKETED]:
        step = cubic if abs(cubic - b) < abs(secant - b) else secant
        limit = b + 0.66 * (search[OTHER] - b)
        return min(limit, step) if b > a else max(limit, step)
    step = cubic if abs(cubic - b) > abs(secant - b) else secant
    return max(search[LOW], min(search[HIGH], step))


@kernel
def advance(search: Array, value: float, slope: float, tests: Array) -> int:
    """Advance the search, given the value and slope at search[STEP], and return its status.

    If the status is GOING, search[STEP] holds the next step to try. LOST means that the search
    ended without meeting its conditions. tests[:3] receives the numbers whose signs decided which
    branches were taken.
    """
    step, wanted = search[STEP], DECREASE * search[SLOPE]
    tests[0] = value - (search[VALUE] + step * wanted)
    tests[1] = abs(slope) + CURVATURE * search[SLOPE]
    if tests[0] <= 0 and tests[1] <= 0:
        return FOUND
    tests[2] = value - search[BEST + 1]
    search[SETTLED] += tests[0] <= 0 and slope >= 0
    # Until the search has settled, a step that lowers the value, but not by enough, is judged
    # against the required decrease.
    tilt = wanted if not search[SETTLED] and tests[2] <= 0 < tests[0] else 0.0
    best = search[BEST], search[BEST + 1] - search[BEST] * tilt, search[BEST + 2] - tilt
    trial = step, value - step * tilt, slope - tilt
    proposal, end = _next_step(search, best, trial), OTHER if trial[1] > best[1] else BEST
    if end == OTHER or trial[2] * best[2] < 0:
        search[BRACKETED] = 1.0
        for field in range(3):
            search[OTHER + field] = search[BEST + field]
    search[end], search[end + 1], search[end + 2] = step, value, slope
    near, width = search[BEST], abs(search[OTHER] - search[BEST])
    search[LOW], search[HIGH] = proposal + 1.1 * (proposal - near), proposal + 4 * (proposal - near)
    is_proper = 0 < proposal < LONGEST and search[TRIALS] < MOST_TRIALS
    if search[BRACKETED]:
        if width >= 0.66 * search[EARLIER_WIDTH]:
            proposal = near + (search[OTHER] - near) / 2
        search[EARLIER_WIDTH], search[WIDTH] = search[WIDTH], width
        search[LOW], search[HIGH] = min(near, search[OTHER]), max(near, search[OTHER])
        is_proper &= search[LOW] < proposal < search[HIGH] and width > NARROWEST * search[HIGH]
    search[STEP], search[TRIALS] = proposal, search[TRIALS] + 1
    return GOING if is_proper else LOST
