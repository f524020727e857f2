"""Iterative stratification of multilabel rows. Callers run this Python through `runnable`."""

import numpy as np

from fastcv_kernels import Array

DONE = 2**63 - 1


def stratify(
    by_row: tuple[Array, Array], by_label: tuple[Array, Array], loads: Array, folds: Array
) -> None:
    """Assign each row to a fold, in `folds` (int32[n], all -1 at first).

    `by_row` lists each row's labels and `by_label` each label's rows, as starts (uint64) and
    entries (uint32). `loads` (int64[labels + 1, folds], zeroed) receives each fold's count of each
    label, followed by its count of rows.

    The label with the fewest unassigned rows is handled next. Each of its rows goes to the fold
    with the lowest count of that label. In a tie, it goes to the fold where the counts of all the
    row's labels and the count of rows have the lowest sum. Rows without a label then fill the
    smallest folds.
    """
    (row_starts, labels), (label_starts, rows) = by_row, by_label
    n_labels, n_folds = len(label_starts) - 1, loads.shape[1]
    # A tournament tree whose leaves hold rows left * 2**32 + label.
    tree = np.empty(2 * n_labels, np.int64)
    for label in range(n_labels):
        tree[n_labels + label] = (int(label_starts[label + 1] - label_starts[label]) << 32) + label
    for node in range(n_labels - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])
    for _ in range(n_labels):
        rarest = tree[1] & 0xFFFFFFFF
        for at in range(label_starts[rarest], label_starts[rarest + 1]):
            row = rows[at]
            if folds[row] >= 0:
                continue
            entries = range(row_starts[row], row_starts[row + 1])
            best, fewest, least = 0, DONE, DONE
            for fold in range(n_folds):
                if loads[rarest, fold] <= fewest:
                    load = loads[n_labels, fold]
                    for entry in entries:
                        load += loads[labels[entry], fold]
                    if loads[rarest, fold] < fewest or load < least:
                        best, fewest, least = fold, loads[rarest, fold], load
            folds[row] = best
            loads[n_labels, best] += 1
            for entry in entries:
                loads[labels[entry], best] += 1
                node = n_labels + int(labels[entry])
                key = tree[node] - 2**32
                while node and key < tree[node]:
                    tree[node] = key
                    node >>= 1
        node = n_labels + rarest
        tree[node] = DONE
        while node > 1:
            node >>= 1
            tree[node] = min(tree[2 * node], tree[2 * node + 1])
    for row in range(len(folds)):
        if folds[row] < 0:
            best = 0
            for fold in range(n_folds):
                best = fold if loads[n_labels, fold] < loads[n_labels, best] else best
            folds[row] = best
            loads[n_labels, best] += 1
