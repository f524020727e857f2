"""Apply linear fits to their test rows as those are at every time."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, reordering_kernel
from fastcv_kernels.numerics.alignment import aligned_zeros
from fastcv_kernels.numerics.lanes import WIDTH, double_zeros, load, pointer, store

# So many fits' predictions fit the cache until they are put in order.
BLOCK = 8


def padded_times(count: int) -> int:
    """So many times, rounded up to whole vectors."""
    return count + -count % WIDTH


@borrowing_kernel
def _multiply(table: Array, weights: Array, starts: Array, found: Array, row: int) -> None:
    """found[fit, row] = the q `weights` from starts[fit] on, times table[q, times].

    Each pass is for four fits and one vector of times.
    """
    q, width = table.shape
    for fit in range(0, len(starts), 4):
        first, second = pointer(weights, starts[fit]), pointer(weights, starts[fit + 1])
        third, fourth = pointer(weights, starts[fit + 2]), pointer(weights, starts[fit + 3])
        for time in range(0, width, WIDTH):
            a = b = c = d = double_zeros()
            for j in range(q):
                z = load(table, j * width + time)
                a, b, c, d = (
                    a + z * first[j],
                    b + z * second[j],
                    c + z * third[j],
                    d + z * fourth[j],
                )
            at, step = (fit * found.shape[1] + row) * width + time, found.shape[1] * width
            store(found, at, a)
            store(found, at + step, b)
            store(found, at + 2 * step, c)
            store(found, at + 3 * step, d)


@borrowing_kernel
def _put_in_order(found: Array, rows: Array, bounds: Array, out: Array) -> None:
    n_times, at = len(out) // len(rows), np.uint64(0)
    for fold in range(len(bounds) - 1):
        tested = rows[bounds[fold] : bounds[fold + 1]]
        for time in range(n_times):
            for i in range(len(tested)):
                out[at + np.uint64(i)] = found[tested[i], time]
            at += np.uint64(len(tested))


@reordering_kernel
def predict(Z: Array, coefficients: Array, folds: tuple[Array, Array], out: Array) -> None:
    """Predict every row at every time, reading a row once for several fits.

    Z is [n, q, times], with the times padded to whole vectors. `coefficients` is [permutations,
    folds, outputs, q]. `folds` is the test rows (uint32[permutations, n]) and their bounds, and
    tests each row once. `out` is [permutations, outputs, times * n], fold by fold and time by time.
    """
    (rows, bounds), (n, q, width), (count, n_folds, outputs, _) = folds, Z.shape, coefficients.shape
    starts, found = np.zeros((n, BLOCK), np.int64), aligned_zeros(BLOCK * n * width)
    by_fit = found.reshape(BLOCK, n, width)
    for first in range(0, count * outputs, BLOCK):
        some = min(BLOCK, count * outputs - first)
        for fit in range(some):
            b, output = divmod(first + fit, outputs)
            for fold in range(n_folds):
                for i in range(bounds[b, fold], bounds[b, fold + 1]):
                    starts[rows[b, i], fit] = ((b * n_folds + fold) * outputs + output) * q
        for row in range(n):
            _multiply(Z[row], coefficients, starts[row, : some + -some % 4], by_fit, row)
        for fit in range(some):
            b, output = divmod(first + fit, outputs)
            _put_in_order(by_fit[fit], rows[b], bounds[b], out[b, output])
