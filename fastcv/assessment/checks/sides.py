"""Find the labels that are in both the training and the test set of a fold.

The time taken grows with the number of rows that each fold lists.
"""

from dataclasses import dataclass

import numpy as np

from fastcv.assessment.design import Design
from fastcv_kernels import Array


def tally(codes: Array, n_labels: int) -> tuple[Array, Array]:
    """Return the labels that occur in `codes`, and how often each one does."""
    if 16 * len(codes) < n_labels:
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    present = counts.nonzero()[0]
    return present, counts[present]


@dataclass(frozen=True)
class Shared:
    """The `labels` that are in both the training and the test set of some fold.

    `folds` lists the folds where that happens. `is_exposed` marks the test rows whose label is also
    in their fold's training set.
    """

    labels: Array
    folds: tuple[int, ...]
    is_exposed: Array

    @classmethod
    def find(cls, design: Design, codes: Array, sizes: Array) -> "Shared":
        """Find the shared labels, given each row's label (`codes`) and each label's row count."""
        is_shared, is_here = np.zeros((2, len(sizes)), bool)
        folds, is_exposed = [], np.zeros(len(codes), bool)
        for k, (train, test) in enumerate(design.folds()):
            tested = codes.take(test)
            present, counts = tally(tested, len(sizes))
            trained = (
                sizes[present] - counts if train is None else _counts(codes[train], sizes)[present]
            )
            if len(both := present[trained > 0]):
                folds.append(k)
                is_shared[both] = is_here[both] = True
                is_exposed[test[is_here[tested]]], is_here[both] = True, False
        return cls(is_shared.nonzero()[0], tuple(folds), is_exposed)


def _counts(codes: Array, sizes: Array) -> Array:
    return np.bincount(codes, minlength=len(sizes))
