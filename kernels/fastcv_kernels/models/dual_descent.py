"""liblinear's dual coordinate descent for a linear SVM, followed on the matrix of row products.

The method is that of Hsieh and others (2008), with shrinking. A step costs one row of that matrix,
where liblinear reads a row of X twice. No step increases a difference between two solutions, so
rounding errors add up slowly. They matter where they change a branch, since that changes the order
of all later steps. So the descent notes how close it came to taking another one.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.splitting.shuffle import WORDS, _advance, _temper

# liblinear makes no step for a smaller gradient.
LEAST_GRADIENT = 1e-12


@kernel
def _shuffle(order: Array, count: int, state: Array, outputs: Array) -> None:
    """Shuffle the first places from the front, drawing each partner by Lemire's multiplication."""
    place = 0
    while place < count:
        if state[WORDS] == WORDS:
            _advance(state)
            _temper(state, outputs)
            state[WORDS] = 0
        product = np.int64(outputs[state[WORDS]]) * (count - place)
        state[WORDS] += 1
        if product & 0xFFFFFFFF >= count or product & 0xFFFFFFFF >= 2**32 % (count - place):
            partner = place + (product >> 32)
            order[place], order[partner] = order[partner], order[place]
            place += 1


@kernel
def descend(
    dots: Array, signs: Array, terms: Array, limits: tuple[float, int], state: Array, alpha: Array
) -> tuple[int, int, float, float]:
    """Minimise |sum of alpha * sign * row|^2 / 2 + sum of alpha * (ridge * alpha / 2 - 1).

    `dots` is float64[n, n], `terms` holds each row's ridge and its largest alpha, and `limits` is
    (tol, max_iter). `state` is the generator's, as in `shuffle`, and `alpha` starts at zero.
    Returns the numbers of passes and of steps, the least change in a gradient that would have
    changed a branch, and the greatest sum of alpha times the row's norm.
    """
    n, (tol, max_iter), ridges, caps = len(alpha), limits, terms[0], terms[1]
    order, decisions, outputs = np.empty(n, np.int64), np.zeros(n), np.empty(WORDS, np.uint32)
    for row in range(n):
        order[row] = row
    _temper(state, outputs)
    n_active, n_passes, n_steps, closest, size, greatest = n, 0, 0, np.inf, 0.0, 0.0
    # A row at a bound is set aside if its gradient lies beyond those of the pass before.
    above, below = np.inf, -np.inf
    while n_passes < max_iter:
        _shuffle(order, n_active, state, outputs)
        highest, lowest, inner, place = -np.inf, np.inf, np.inf, 0
        while place < n_active:
            row, place = order[place], place + 1
            old, curvature = alpha[row], dots[row, row] + ridges[row]
            gradient = signs[row] * decisions[row] - 1 + ridges[row] * old
            if old == 0 or old == caps[row]:
                excess = gradient - above if old == 0 else below - gradient
                closest = min(closest, abs(excess), abs(abs(gradient) - LEAST_GRADIENT))
                if excess > 0:
                    n_active, place = n_active - 1, place - 1
                    order[place], order[n_active] = order[n_active], row
                    continue
                gradient = min(gradient, 0.0) if old == 0 else max(gradient, 0.0)
            else:
                inner = min(inner, abs(gradient))
            highest, lowest = max(highest, gradient), min(lowest, gradient)
            if abs(gradient) > LEAST_GRADIENT:
                free = old - gradient / curvature
                closest = min(closest, curvature * min(abs(free), abs(caps[row] - free)))
                alpha[row] = min(max(free, 0.0), caps[row])
                step, products = (alpha[row] - old) * signs[row], dots[row]
                for other in range(n):
                    decisions[other] += step * products[other]
                size += (alpha[row] - old) * np.sqrt(dots[row, row])
                n_steps, greatest = n_steps + 1, max(greatest, size)
        n_passes += 1
        closest = min(closest, abs(highest - lowest - tol))
        if highest - lowest > tol:
            # An extreme of zero is exact, unless a row between its bounds comes close to it.
            closest = min(closest, abs(highest) or inner, abs(lowest) or inner)
            above, below = highest if highest > 0 else np.inf, lowest if lowest < 0 else -np.inf
        elif n_active == n:
            break
        else:
            n_active, above, below = n, np.inf, -np.inf
    return n_passes, n_steps, closest, greatest
