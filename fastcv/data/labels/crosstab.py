"""Count the rows of each class in each group."""

from typing import NamedTuple

import numpy as np

from fastcv.data.labels.table import Labels, count_slots, frozen
from fastcv_kernels import Array


class Crosstab(NamedTuple):
    """A sparse table: group g has counts[i] rows of classes[i], for i in starts[g]:starts[g + 1].

    `starts` is int64 and the others are int32. Each group's classes are in increasing order, and a
    count may be zero.
    """

    starts: Array
    classes: Array
    counts: Array

    @classmethod
    def empty(cls, n_groups: int) -> "Crosstab":
        return cls(np.zeros(n_groups + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int32))

    def unsigned(self) -> tuple[Array, Array, Array]:
        """Return the arrays with unsigned indices, so kernels need not handle negative ones."""
        return self.starts.view(np.uint64), self.classes.view(np.uint32), self.counts

    def dense(self, groups: Array, n_columns: int) -> Array:
        """Return the class counts of the given groups, as int64[groups, n_columns]."""
        lengths = self.starts[groups + 1] - self.starts[groups]
        owners = np.repeat(np.arange(len(groups)), lengths)
        entries = np.arange(len(owners)) + (self.starts[groups + 1] - lengths.cumsum())[owners]
        table = np.zeros((len(groups), n_columns), np.int64)
        table[owners, self.classes[entries]] = self.counts[entries]
        return table


def crosstab(groups: Labels, classes: Labels, *, compiled: bool) -> Crosstab:
    """Count the rows of each (group, class) pair.

    Memory use grows with the number of rows, and not with the number of possible pairs.
    """
    width, size = classes.n_labels, groups.n_labels * classes.n_labels
    edges = np.arange(0, size + 1, width)
    cells = groups.spread(edges[:-1].astype(np.int32 if size < 2**31 else np.int64))
    cells += classes.narrow_codes() if width < 2**16 else classes.codes()
    if compiled and size <= len(cells):
        counts = count_slots(frozen(cells, np.int32), 0, size)
        return Crosstab(edges, np.tile(np.arange(width, dtype=np.int32), groups.n_labels), counts)
    cells, counts = np.unique(cells, return_counts=True)
    starts = cells.searchsorted(edges)
    return Crosstab(starts, (cells % width).astype(np.int32), counts.astype(np.int32))
