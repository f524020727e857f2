"""Which labels lie on which side of each fold, in time that grows with the rows that it lists."""

from dataclasses import dataclass

import numpy as np

from fastcv.assessment.design import Design
from fastcv_kernels import Array


def tally(codes: Array, n_labels: int) -> tuple[Array, Array]:
    """The labels that occur, and how often."""
    if 16 * len(codes) < n_labels:
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    present = counts.nonzero()[0]
    return present, counts[present]


@dataclass(frozen=True)
class Shared:
    """The `labels` on both sides of some fold, those `folds`, and a mask of such test rows."""

    labels: Array
    folds: tuple[int, ...]
    is_exposed: Array

    @classmethod
    def find(cls, design: Design, codes: Array, sizes: Array) -> "Shared":
        """`codes` has each row's label, and `sizes` each label's count of rows."""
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
