"""The logistic and multinomial losses with their gradients, at two points in one pass.

`columns` is float64[q, n] and holds one feature in each row, where q is a multiple of 4. A point is
float64[outputs * q] and holds the coefficients of one output after another. Two classes have one
output.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.numerics.elementary import exp, log

# This many rows are processed at once, so that their data stay in the cache.
CHUNK = 512


@reordering_kernel
def _decide(columns: Array, start: int, u: Array, v: Array, by_u: Array, by_v: Array) -> None:
    """by_u = u @ columns[:, start:] and by_v likewise, for as many rows as they hold."""
    by_u[:], by_v[:], stop = 0.0, 0.0, start + len(by_u)
    for j in range(0, len(u), 4):
        a, b = columns[j, start:stop], columns[j + 1, start:stop]
        c, d = columns[j + 2, start:stop], columns[j + 3, start:stop]
        ua, ub, uc, ud = u[j], u[j + 1], u[j + 2], u[j + 3]
        va, vb, vc, vd = v[j], v[j + 1], v[j + 2], v[j + 3]
        for i in range(len(by_u)):
            ai, bi, ci, di = a[i], b[i], c[i], d[i]
            by_u[i] += ua * ai + ub * bi + uc * ci + ud * di
            by_v[i] += va * ai + vb * bi + vc * ci + vd * di


@reordering_kernel
def _project(columns: Array, start: int, r: Array, s: Array, on_r: Array, on_s: Array) -> None:
    """on_r += columns[:, start:] @ r, and on_s likewise."""
    stop = start + len(r)
    for j in range(0, len(on_r), 4):
        a, b = columns[j, start:stop], columns[j + 1, start:stop]
        c, d = columns[j + 2, start:stop], columns[j + 3, start:stop]
        ra = rb = rc = rd = sa = sb = sc = sd = 0.0
        for i in range(len(r)):
            ra, rb, rc, rd = ra + r[i] * a[i], rb + r[i] * b[i], rc + r[i] * c[i], rd + r[i] * d[i]
            sa, sb, sc, sd = sa + s[i] * a[i], sb + s[i] * b[i], sc + s[i] * c[i], sd + s[i] * d[i]
        for k, (by_r, by_s) in enumerate(((ra, sa), (rb, sb), (rc, sc), (rd, sd))):
            on_r[j + k] += by_r
            on_s[j + k] += by_s


@reordering_kernel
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


@reordering_kernel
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


@reordering_kernel
def add_losses(
    rows: tuple[Array, Array, Array], points: Array, gradients: Array, losses: Array, space: Array
) -> None:
    """Evaluate both of points[2, size], and add the results to losses[2] and gradients[2, size].

    `rows` is (columns, each row's class, each row's weight); `space` is [2, outputs + 2, CHUNK].
    """
    (columns, codes, weights), outputs = rows, space.shape[1] - 2
    q, n = columns.shape
    for start in range(0, n, CHUNK):
        size = min(CHUNK, n - start)
        for t in range(outputs):
            u, v = points[0, t * q : (t + 1) * q], points[1, t * q : (t + 1) * q]
            _decide(columns, start, u, v, space[0, t, :size], space[1, t, :size])
        labels = codes[start : start + size], weights[start : start + size]
        if outputs == 1:
            both = _binary(space[0, 0], space[1, 0], space[0, 1], *labels)
        else:
            both = _multinomial(space[0], *labels), _multinomial(space[1], *labels)
        losses[0], losses[1] = losses[0] + both[0], losses[1] + both[1]
        for t in range(outputs):
            u, v = gradients[0, t * q : (t + 1) * q], gradients[1, t * q : (t + 1) * q]
            _project(columns, start, space[0, t, :size], space[1, t, :size], u, v)
