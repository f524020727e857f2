"""Gather targets and features. Where `rows` or `bounds` has one row, all labellings share it."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def relabelled(values: Array, y_index: Array, rows: Array, out: Array) -> None:
    """out[b, t, i] = values[t, orders[b, rows[b, i]]], with uint32 orders and rows."""
    for labelling in range(len(y_index)):
        order, wanted = y_index[labelling], rows[labelling % len(rows)]
        for output in range(len(values)):
            source, target = values[output], out[labelling, output]
            for i in range(len(wanted)):
                target[i] = source[order[wanted[i]]]


@kernel
def count_classes(codes: Array, bounds: Array, counts: Array) -> None:
    """Tally codes (int32[labellings, m]) into counts (int64[labellings, folds, classes])."""
    for labelling in range(len(codes)):
        edges = bounds[labelling % len(bounds)]
        for fold in range(len(edges) - 1):
            for i in range(edges[fold], edges[fold + 1]):
                counts[labelling, fold, codes[labelling, i]] += 1


@kernel
def submatrix(by_column: Array, rows: Array, columns: Array, out: Array) -> None:
    """out[i, j] = by_column[columns[j], rows[i]], a cache line of columns at a time."""
    for start in range(0, len(columns), 8):
        own = columns[start : start + 8]
        for i in range(len(rows)):
            for j in range(len(own)):
                out[i, np.uint64(start + j)] = by_column[np.uint64(own[j]), rows[i]]
