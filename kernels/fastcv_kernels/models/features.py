"""Loops over a feature matrix that suit its memory layout, whether C or Fortran order."""

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def largest(bits: Array, start: int, stop: int, out: Array) -> None:
    """Update out (int64[p]) with each column's largest absolute value in the rows start:stop.

    `bits` is float64[n, p] viewed as int64. Absolute values sort like their bit patterns, and NaN
    sorts above them all. An entry of `out` that is already larger is kept.
    """
    if bits.strides[0] < bits.strides[1]:
        for j in range(len(out)):
            most = out[j]
            for i in range(stop - start):
                most = max(most, bits[start + i, j] & (2**63 - 1))
            out[j] = most
    else:
        for i in range(start, stop):
            for j in range(len(out)):
                out[j] = max(out[j], bits[i, j] & (2**63 - 1))


@kernel
def shifted(X: Array, shift: Array, rows: Array, out: Array) -> None:
    """out[m, p + 1] = X[rows] - shift, and a last column of ones. `rows` is uint32[m]."""
    p = len(shift)
    if X.strides[0] < X.strides[1]:
        for j in range(p):
            for i in range(len(rows)):
                out[i, j] = X[rows[i], j] - shift[j]
    else:
        for i in range(len(rows)):
            row = rows[i]
            for j in range(p):
                out[i, j] = X[row, j] - shift[j]
    for i in range(len(rows)):
        out[i, p] = 1.0
