"""Kernel matrices that equal, bit for bit, those that scikit-learn's libsvm computes.

libsvm's solver stops early, and a change in the last bit can change its path. So each dot product
is one call of the same BLAS routine, and the rest follows the same order of arithmetic.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

LINEAR, POLY, RBF, SIGMOID = range(4)
TILE = 8


@kernel
def products(X: Array, out: Array) -> None:
    """out[n, n] = X @ X.T, for C-ordered X."""
    for first in range(0, len(X), TILE):
        for j in range(min(first + TILE, len(X))):
            for i in range(max(first, j), min(first + TILE, len(X))):
                out[i, j] = out[j, i] = np.dot(X[i], X[j])


@kernel
def _power(base: float, exponent: int) -> float:
    """Compute base**exponent by repeated squaring, starting from the exponent's lowest bit."""
    result = 1.0
    while exponent:
        result = result * base if exponent & 1 else result
        base = base * base
        exponent = exponent >> 1
    return result


@kernel
def matrix(
    rule: tuple[int, float, float, int], dots: Array, rows: Array, columns: Array, out: Array
) -> None:
    """Fill out[rows, columns] from `products`. `rule` is (kind, gamma, coef0, degree)."""
    kind, gamma, coef0, degree = rule
    for i, row in enumerate(rows):
        line = out[i]
        for j, column in enumerate(columns):
            line[j] = dots[row, column]
        if kind == RBF:
            for j, column in enumerate(columns):
                line[j] = np.exp(-gamma * (dots[row, row] + dots[column, column] - 2 * line[j]))
        elif kind != LINEAR:
            for j in range(len(columns)):
                inner = gamma * line[j] + coef0
                line[j] = _power(inner, degree) if kind == POLY else np.tanh(inner)


@kernel
def against_the_rest(pairs: Array, out: Array) -> float:
    """Turn one-vs-one decisions [m, pairs] into one-vs-rest decisions, out[classes, m].

    Each class gets its number of votes, plus the sum of its decisions scaled to below 1/3 in
    absolute value. Returns the smallest absolute value of any one-vs-one decision.
    """
    least, sums = np.inf, np.empty(len(out))
    for i in range(len(pairs)):
        out[:, i], sums[:], pair = 0.0, 0.0, 0
        for one in range(len(out)):
            for other in range(one + 1, len(out)):
                decision, pair = pairs[i, pair], pair + 1
                out[one if decision > 0 else other, i] += 1
                sums[one], sums[other] = sums[one] + decision, sums[other] - decision
                least = np.minimum(least, abs(decision))
            out[one, i] += sums[one] / (3 * (abs(sums[one]) + 1))
    return least
