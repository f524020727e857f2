"""Put one fit's rows into the form that `logistic_loss` reads."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models.logistic_loss import Sparse


@reordering_kernel
def transpose(table: Array, n: int, level: float, columns: Array, squares: Array) -> None:
    """Fill `columns` from the first n rows of a table, and add up each column's squares."""
    d = table.shape[1]
    for i in range(n):
        for j in range(d):
            columns[j, i] = table[i, j]
        columns[d, i] = level
    for i in range(n):
        for j in range(d):
            squares[j] += table[i, j] * table[i, j]


@reordering_kernel
def gather(X: Sparse, rows: Array, count: int, d: int, level: float) -> Sparse:
    """Some rows of a sparse X, each with `level` in column d, and then empty rows up to `count`."""
    starts = np.zeros(count + 1, np.int64)
    for i in range(count):
        length = X[0][rows[i] + 1] - X[0][rows[i]] + 1 if i < len(rows) else 0
        starts[i + 1] = starts[i] + length
    places, entries = np.empty(starts[count], np.uint32), np.empty(starts[count])
    for i in range(len(rows)):
        shift, last = X[0][rows[i]] - starts[i], starts[i + 1] - 1
        for at in range(starts[i], last):
            places[at], entries[at] = X[1][at + shift], X[2][at + shift]
        places[last], entries[last] = d, level
    return starts, places, entries


@reordering_kernel
def weigh(codes: Array, weights: Array, factors: Array, is_balanced: bool) -> float:
    """Multiply `weights` by the class factors, and scale them to sum to 1.

    Returns their sum before scaling, or 0 if some class has no weight.
    """
    totals, total = np.zeros(len(factors)), 0.0
    for i in range(len(codes)):
        totals[codes[i]] += weights[i]
    if not totals.min() > 0:
        return 0.0
    factors = totals.mean() / totals if is_balanced else factors
    for code in range(len(factors)):
        total += factors[code] * totals[code]
    for i in range(len(codes)):
        weights[i] *= factors[codes[i]] / total
    return total
