"""Gather targets and features. If `rows` or `bounds` has one row, all permutations share it."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def relabelled(values: Array, y_index: Array, rows: Array, out: Array) -> None:
    """out[b, t, i] = values[t, y_index[b, rows[b, i]]], where `y_index` and `rows` are uint32."""
    for permutation in range(len(y_index)):
        order, wanted = y_index[permutation], rows[permutation % len(rows)]
        for output in range(len(values)):
            source, target = values[output], out[permutation, output]
            for i in range(len(wanted)):
                target[i] = source[order[wanted[i]]]


@kernel
def count_classes(codes: Array, bounds: Array, counts: Array) -> None:
    """Tally codes (int32[permutations, m]) into counts (int64[permutations, folds, classes])."""
    for permutation in range(len(codes)):
        edges = bounds[permutation % len(bounds)]
        for fold in range(len(edges) - 1):
            for i in range(edges[fold], edges[fold + 1]):
                counts[permutation, fold, codes[permutation, i]] += 1


@kernel
def submatrix(by_column: Array, rows: Array, columns: Array, out: Array) -> None:
    """out[i, j] = by_column[columns[j], rows[i]], a cache line of columns at a time."""
    for start in range(0, len(columns), 8):
        chunk = columns[start : start + 8]
        for i in range(len(rows)):
            for j in range(len(chunk)):
                out[i, np.uint64(start + j)] = by_column[np.uint64(chunk[j]), rows[i]]


@kernel
def repeat_sets(rows: Array, bounds: Array, step: int, out: Array) -> None:
    """Copy each set of rows as often as `out` has room for, adding `step` to each further copy."""
    count = out.shape[1] // max(1, rows.shape[1])
    for permutation in range(len(rows)):
        edges = bounds[permutation]
        for fold in range(len(edges) - 1):
            source = rows[permutation, edges[fold] : edges[fold + 1]]
            for copy in range(count):
                target = out[permutation, count * edges[fold] + copy * len(source) :]
                for i in range(len(source)):
                    target[i] = source[i] + copy * step


@kernel
def all_but_training(folds: tuple[Array, Array, Array, Array], rows: Array, places: Array) -> bool:
    """List in `rows` what each fold does not train on, and in `places` its test rows' places.

    `folds` is as in `fold_rows`, with sets for each permutation. Returns False if some fold trains
    twice on a row, or on one that it tests.
    """
    tests, test_bounds, trains, train_bounds = folds
    n_folds = train_bounds.shape[1] - 1
    found = np.empty((rows.shape[1] + trains.shape[1]) // n_folds, np.int64)
    for b in range(len(rows)):
        count = 0
        for fold in range(n_folds):
            found[:] = 0
            for i in range(train_bounds[b, fold], train_bounds[b, fold + 1]):
                if found[trains[b, i]]:
                    return False
                found[trains[b, i]] = -1
            for row in range(len(found)):
                if found[row] == 0 and count < rows.shape[1]:
                    rows[b, count], found[row] = row, count
                    count += 1
            for i in range(test_bounds[b, fold], test_bounds[b, fold + 1]):
                places[b, i] = found[tests[b, i]]
                if places[b, i] < 0:
                    return False
    return True
