"""Assign groups to folds as `StratifiedGroupKFold` does.

Its choices depend on the last bits of some sums, so those sums follow NumPy's order. A `table` is a
`Crosstab`'s `unsigned` arrays: starts, classes and counts.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.summation import pairwise_sum

# The defaults of `np.isclose`.
ABSOLUTE, RELATIVE = 1e-8, 1e-5
# NumPy adds fewer numbers than this one after another, so a plain loop saves a call.
IN_ORDER_BELOW = 8


@kernel
def _row_deviation(values: Array) -> float:
    """`np.std` of contiguous values, which it overwrites."""
    mean = pairwise_sum(values, 0, len(values)) / len(values)
    for i in range(len(values)):
        values[i] = (values[i] - mean) * (values[i] - mean)
    return np.sqrt(pairwise_sum(values, 0, len(values)) / len(values))  # type: ignore[no-any-return]


@kernel
def class_deviations(table: tuple[Array, Array, Array], n_classes: int, out: Array) -> None:
    """out[g] (float64) = the standard deviation of group g's counts over the classes."""
    starts, classes, counts = table
    row = np.empty(n_classes)
    for group in range(len(out)):
        for code in range(n_classes):
            row[code] = 0.0
        for entry in range(starts[group], starts[group + 1]):
            row[classes[entry]] = counts[entry]
        if n_classes >= IN_ORDER_BELOW:
            out[group] = _row_deviation(row)
            continue
        total = squares = 0.0
        for code in range(n_classes):
            total += row[code]
        for code in range(n_classes):
            squares += (row[code] - total / n_classes) * (row[code] - total / n_classes)
        out[group] = np.sqrt(squares / n_classes)


@kernel
def fill_evenest(
    table: tuple[Array, Array, Array], totals: Array, order: Array, n_folds: int, folds: Array
) -> None:
    """Put each group of `order` (int64) in the fold that leaves the classes most evenly spread.

    Each fold holds some share of a class's total in `totals` (int32[classes]). The class's spread
    is the standard deviation of those shares, and the lowest mean spread over the classes wins. If
    two folds are close, the one with fewer rows wins.
    """
    starts, classes, counts = table
    n_classes = len(totals)
    held, shares = np.zeros((n_classes, n_folds)), np.zeros((n_classes, n_folds))
    # spreads[f, c] is what class c's spread would be with the group in fold f.
    spreads, rows, column = np.zeros((n_folds, n_classes)), np.zeros(n_folds), np.empty(n_folds)
    flat = spreads.reshape(-1)
    for group in order:
        entries = range(starts[group], starts[group + 1])
        for entry in entries:
            code = classes[entry]
            for fold in range(n_folds):
                tried = (held[code, fold] + counts[entry]) / totals[code]
                # NumPy sums a single column pairwise, and several columns row by row.
                if n_classes == 1:
                    for other in range(n_folds):
                        column[other] = tried if other == fold else shares[code, other]
                    spreads[fold, code] = _row_deviation(column)
                    continue
                total = squares = 0.0
                for other in range(n_folds):
                    total += tried if other == fold else shares[code, other]
                mean = total / n_folds
                for other in range(n_folds):
                    gap = (tried if other == fold else shares[code, other]) - mean
                    squares += gap * gap
                spreads[fold, code] = np.sqrt(squares / n_folds)
        best, least = 0, np.inf
        for fold in range(n_folds):
            spread = 0.0
            if n_classes < IN_ORDER_BELOW:
                for class_code in range(n_classes):
                    spread += spreads[fold, class_code]
            else:
                spread = pairwise_sum(flat, fold * n_classes, n_classes)
            spread /= n_classes
            is_close = abs(spread - least) <= ABSOLUTE + RELATIVE * least
            if (spread < least) | (is_close & (rows[fold] < rows[best])):
                best, least = fold, spread
        folds[group] = best
        for entry in entries:
            code = classes[entry]
            rows[best] += counts[entry]
            held[code, best] += counts[entry]
            shares[code, best] = held[code, best] / totals[code]
            for fold in range(n_folds):
                spreads[fold, code] = spreads[best, code]


@kernel
def tabulate_each(
    groups: Array, n_groups: int, codes: Array, totals: Array, table: tuple[Array, Array, Array]
) -> None:
    """Count the classes in codes (int32[permutations, n]) for each group, and overall.

    The overall counts go to the zeroed totals[permutations, classes]. The counts by group go to
    `table`, where group g of permutation b has the number b * n_groups + g.
    """
    starts, classes, counts = table
    dense, entry = np.zeros((n_groups, totals.shape[1]), np.int32), 0
    starts[0] = 0
    for permutation in range(len(codes)):
        for row in range(len(groups)):
            dense[np.uint32(groups[row]), np.uint32(codes[permutation, row])] += 1
        for group in range(n_groups):
            for code in range(totals.shape[1]):
                classes[entry], counts[entry] = code, dense[group, code]
                totals[permutation, code] += dense[group, code]
                entry += dense[group, code] > 0
                dense[group, code] = 0
            starts[permutation * n_groups + group + 1] = entry


@kernel
def fill_each(
    table: tuple[Array, Array, Array], totals: Array, y_index: Array, n_folds: int, folds: Array
) -> None:
    """Fill folds[permutations, groups] by running `fill_evenest` on `tabulate_each`'s output."""
    starts, classes, counts = table
    for perm in range(len(y_index)):
        subtable = starts[perm * y_index.shape[1] :], classes, counts
        fill_evenest(subtable, totals[perm], y_index[perm], n_folds, folds[perm])
