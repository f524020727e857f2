"""The logistic and multinomial losses with their gradients, at two points in one pass.

A point is float64[outputs * q], and holds the coefficients of one output after another. Two classes
have one output. An output's d features are followed by its intercept, and q is a multiple of WIDTH.

`Rows` describes the training rows as (columns, sparse, each row's class, each row's weight). Dense
features are in `columns`, float64[d + 1, n], whose last feature is 1 for an intercept and otherwise
0. Sparse ones are given as in a CSR matrix, with that feature at the end of each row. The form that
is not used is empty. Rows of weight 0 make n a multiple of WIDTH.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import bare_kernel, borrowing_kernel
from fastcv_kernels.numerics.elementary import exp, log
from fastcv_kernels.numerics.lanes import WIDTH, double_total, double_zeros, load, store

# Where each row starts (int64), and each entry's column (uint32) and value.
Sparse = tuple[Array, Array, Array]
Rows = tuple[Array, Sparse, Array, Array]
# This many rows are processed at once, so that their data stay in the cache.
CHUNK = 512


@bare_kernel
def _decide_sparse(X: Sparse, start: int, u: Array, v: Array, by_u: Array, by_v: Array) -> None:
    """by_u = X[start:] @ u and by_v likewise, for as many rows as they hold."""
    starts, places, entries = X
    for i in range(len(by_u)):
        first = second = 0.0
        for at in range(np.uint64(starts[start + i]), np.uint64(starts[start + i + 1])):
            first += entries[at] * u[places[at]]
            second += entries[at] * v[places[at]]
        by_u[i], by_v[i] = first, second


@bare_kernel
def _project_sparse(X: Sparse, start: int, r: Array, s: Array, on_r: Array, on_s: Array) -> None:
    """on_r += r @ X[start:], and on_s likewise."""
    starts, places, entries = X
    for i in range(len(r)):
        first, second = r[i], s[i]
        for at in range(np.uint64(starts[start + i]), np.uint64(starts[start + i + 1])):
            place, entry = places[at], entries[at]
            on_r[place] += first * entry
            on_s[place] += second * entry


@borrowing_kernel
def _decide(columns: Array, start: int, u: Array, v: Array, by_u: Array, by_v: Array) -> None:
    """As `_decide_sparse`."""
    for i in range(0, len(by_u), WIDTH):
        firsts = seconds = double_zeros()
        for j in range(len(columns)):
            values = load(columns, j * columns.shape[1] + start + i)
            firsts, seconds = firsts + values * u[j], seconds + values * v[j]
        store(by_u, i, firsts)
        store(by_v, i, seconds)


@borrowing_kernel
def _project(columns: Array, start: int, r: Array, s: Array, on_r: Array, on_s: Array) -> None:
    """As `_project_sparse`."""
    for j in range(len(columns)):
        firsts = seconds = double_zeros()
        for i in range(0, len(r), WIDTH):
            values = load(columns, j * columns.shape[1] + start + i)
            firsts, seconds = firsts + values * load(r, i), seconds + values * load(s, i)
        on_r[j] += double_total(firsts)
        on_s[j] += double_total(seconds)


@borrowing_kernel
def _binary(
    z: Array, z_near: Array, small: Array, codes: Array, weights: Array
) -> tuple[float, float]:
    """Return the weighted losses of the decisions `z` and of the perturbed decisions `z_near`.

    Both arrays are overwritten with the derivatives of their loss, and `small` is scratch space.
    `z_near` is so close to `z` that a first-order expansion around `z` is accurate enough.
    """
    loss = change = 0.0
    for i in range(len(codes)):
        small[i] = exp(-abs(z[i]))
    for i in range(len(codes)):
        loss += weights[i] * log(1 + small[i])
    for i in range(len(codes)):
        sign, share, step = 1.0 - 2.0 * codes[i], 1 / (1 + small[i]), z_near[i] - z[i]
        is_wrong = sign * z[i] > 0
        loss += weights[i] * (sign * z[i] if is_wrong else 0.0)
        z[i] = sign * weights[i] * (1.0 if is_wrong else small[i]) * share
        change += z[i] * step
        z_near[i] = z[i] + weights[i] * small[i] * share * share * step
    return loss, loss + change


@borrowing_kernel
def _multinomial(z: Array, codes: Array, weights: Array) -> float:
    """One weighted loss, for z[classes + 2, rows], whose last two rows are scratch space."""
    n, n_classes, loss = len(codes), len(z) - 2, 0.0
    top, total = z[n_classes], z[n_classes + 1]
    top[:], total[:] = -np.inf, 0.0
    for logits in z[:n_classes]:
        for i in range(n):
            top[i] = logits[i] if logits[i] > top[i] else top[i]
    for i in range(n):
        loss += weights[i] * (top[i] - z[codes[i], i])
    for code in range(n_classes):
        logits = z[code]
        for i in range(n):
            logits[i] = exp(logits[i] - top[i])
            total[i] += logits[i]
    for i in range(n):
        loss += weights[i] * log(total[i])
        total[i] = weights[i] / total[i]
    for code in range(n_classes):
        logits = z[code]
        for i in range(n):
            logits[i] = logits[i] * total[i] - (weights[i] if codes[i] == code else 0.0)
    return loss


@borrowing_kernel
def add_losses(rows: Rows, points: Array, gradients: Array, losses: Array, space: Array) -> None:
    """Evaluate both of points[2, size], and add the results to losses[2] and gradients[2, size].

    `space` is float64[2, outputs + 2, CHUNK].
    """
    (columns, sparse, codes, weights), outputs = rows, space.shape[1] - 2
    q, n = points.shape[1] // outputs, len(codes)
    for start in range(0, n, CHUNK):
        size = min(CHUNK, n - start)
        for t in range(outputs):
            u, v = points[0, t * q : (t + 1) * q], points[1, t * q : (t + 1) * q]
            if columns.size:
                _decide(columns, start, u, v, space[0, t, :size], space[1, t, :size])
            else:
                _decide_sparse(sparse, start, u, v, space[0, t, :size], space[1, t, :size])
        labels = codes[start : start + size], weights[start : start + size]
        if outputs == 1:
            both = _binary(space[0, 0], space[1, 0], space[0, 1], *labels)
        else:
            both = _multinomial(space[0], *labels), _multinomial(space[1], *labels)
        losses[0], losses[1] = losses[0] + both[0], losses[1] + both[1]
        for t in range(outputs):
            u, v = gradients[0, t * q : (t + 1) * q], gradients[1, t * q : (t + 1) * q]
            if columns.size:
                _project(columns, start, space[0, t, :size], space[1, t, :size], u, v)
            else:
                _project_sparse(sparse, start, space[0, t, :size], space[1, t, :size], u, v)
