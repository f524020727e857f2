"""Kernel matrices that lead to the same steps as those of scikit-learn's libsvm.

libsvm's solver stops early, and a change in one entry can change its path. But it rounds each entry
to float32, apart from the diagonal. So a quick value serves, unless its error bound reaches across
to another float32. Such an entry is computed as libsvm would: by one call of the same BLAS routine,
and then in the same order of arithmetic.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.elementary import exp

LINEAR, POLY, RBF, SIGMOID = range(4)
EPS = 2.0**-52
Rule = tuple[int, float, float, int]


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
def _entry(rule: Rule, dot: float, squares: float) -> float:
    """The kernel of two rows, from their product and the sum of their squared norms."""
    kind, gamma, coef0, degree = rule
    if kind == LINEAR:
        return dot
    if kind == RBF:
        return np.exp(-gamma * (squares - 2 * dot))  # type: ignore[no-any-return]
    return _power(gamma * dot + coef0, degree) if kind == POLY else np.tanh(gamma * dot + coef0)


@kernel
def _dot(X: Array, dots: Array, one: int, other: int) -> float:
    return np.dot(X[one], X[other]) if X.size else dots[one, other]  # type: ignore[no-any-return]


@kernel
def matrix(rule: Rule, X: Array, dots: Array, rows: Array, out: tuple[Array, Array, Array]) -> None:
    """Compute the kernel between some rows of C-ordered X and the first m of them.

    `out` is float32[m, m], its diagonal in float64, and float64[rows - m, m]. `rule` is (kind,
    gamma, coef0, degree), and `dots` is X @ X.T in any order of summation. If X has no columns,
    `dots` is exactly what libsvm would compute.
    """
    (kind, gamma, coef0, degree), (trained, diagonal, tested), m = rule, out, len(out[0])
    squares, norms = np.empty(len(rows)), np.empty(len(rows))
    scratch, errors = np.empty(m), np.empty(m)
    for i, row in enumerate(rows):
        squares[i] = _dot(X, dots, row, row)
        norms[i] = np.sqrt(abs(squares[i]))
    for i, row in enumerate(rows):
        line, products, square = scratch if i < m else tested[i - m], dots[row], squares[i]
        # Two sums of the same p products differ by at most this, times the other row's norm.
        reach = (X.shape[1] + 2) * EPS * norms[i]
        for j in range(m):
            line[j], errors[j] = products[rows[j]], reach * norms[j]
        if kind == RBF:
            for j in range(m):
                line[j] = exp(-gamma * (square + squares[j] - 2 * line[j]))
                errors[j] = line[j] * (
                    2 * gamma * (errors[j] + 4 * EPS * (square + squares[j])) + 8 * EPS
                )
        elif kind != LINEAR:
            for j in range(m):
                error = gamma * errors[j] + 4 * EPS * (gamma * abs(line[j]) + abs(coef0))
                if kind == POLY:
                    error *= degree * _power(
                        abs(gamma * line[j] + coef0) + error, max(degree - 1, 0)
                    )
                line[j] = _entry(rule, line[j], 0.0)
                errors[j] = error + 4 * EPS * abs(line[j])
        if i >= m:  # These rows are only predicted.
            continue
        n_doubted = 0
        for j in range(m):
            n_doubted += np.float32(line[j] - errors[j]) != np.float32(line[j] + errors[j])
        for j in range(m if n_doubted else 0):
            if np.float32(line[j] - errors[j]) != np.float32(line[j] + errors[j]):
                line[j] = _entry(rule, _dot(X, dots, row, rows[j]), square + squares[j])
        line[i] = diagonal[i] = _entry(rule, square, square + square)
        for j in range(m):
            trained[i, j] = line[j]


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
