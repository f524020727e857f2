"""Assign groups to bins, each of which should hold a given share of the rows and of each class.

A bin's load is a vector with one count for each class and one for all its rows. The counts are
scaled so that every class has the same weight. The cost of a partition is the sum of the squared
differences between the loads and their targets.
"""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.random import RandomState

import fastcv_kernels as kernels
from fastcv.config import use_kernels
from fastcv.data.labels import Crosstab, Labels, crosstab
from fastcv.splitters.balanced.exchange import exchange
from fastcv.splitters.partition import id_dtype
from fastcv_kernels import Array

# The scaled size of all classes together. With this value, costs fit in 64 bits as long as the
# number of rows is no larger.
_SCALE = 2**29
# In a holdout, the row count has as much weight as the classes. In folds it has less, because a
# larger weight would leave the classes less even than `StratifiedGroupKFold` does.
_ROW_SCALE_IN_FOLDS = _SCALE // 4
# Moves and swaps are searched for in a pool of at most `_POOL` groups. If there are more groups,
# successive random samples of them serve as the pool.
_POOL, _MOST_POOLS, _FRUITLESS_POOLS = 192, 32, 2
_MOST_TARGETS, _CACHED_GROUPS = 32, 2**15
# The time taken without kernels per row, and to try one column of one group in one bin.
_ROW_SECONDS, _TRIAL_SECONDS = 1e-7, 1e-6


@dataclass(frozen=True)
class Partition:
    """An assignment of groups to bins.

    `bins` holds each group's bin, `excess` holds each bin's scaled load minus its target, and
    `order` lists the groups by size.
    """

    bins: Array
    excess: Array
    order: Array

    @property
    def cost(self) -> int:
        return int((self.excess * self.excess).sum())


class Balancer:
    """Partition the groups of one data set into bins, in proportion to `shares`.

    The shares are positive integers. The bins are either folds, or the training, test and unused
    rows of a holdout. Only the bin of unused rows may be empty. `draws` is the number of partitions
    that the caller will need.
    """

    def __init__(
        self, groups: Labels, classes: Labels | None, shares: Array, draws: int, *, is_holdout: bool
    ) -> None:
        n_rows = len(groups.slots)
        if n_rows > _SCALE:
            raise ValueError(f"groups has {n_rows:,} rows; fastcv balances at most {_SCALE:,}.")
        self.sizes, self.is_holdout = groups.counts, is_holdout
        self._n_filled = 2 if is_holdout else len(shares)
        class_sizes = np.empty(0, np.int64) if classes is None else classes.counts.astype(np.int64)
        trials = draws * len(shares) * min(n_rows, groups.n_labels * (1 + len(class_sizes)))
        self.compiled = use_kernels(_ROW_SECONDS * n_rows + _TRIAL_SECONDS * trials)
        if classes is None:
            self._table = Crosstab.empty(groups.n_labels)
        else:
            self._table = crosstab(groups, classes, compiled=self.compiled)
        class_scale = isqrt(_SCALE**2 // max(1, len(class_sizes)))
        row_scale = _SCALE if is_holdout else _ROW_SCALE_IN_FOLDS
        self._units = np.maximum(1, np.append(class_scale // class_sizes, row_scale // n_rows))
        totals = np.append(class_sizes, n_rows) * self._units
        self._targets = np.outer(shares, totals) // shares.sum()
        self.n_trials = groups.n_labels * len(shares)
        self._shares, self._capacities = shares, shares * n_rows / shares.sum()

    @property
    def is_stratified(self) -> bool:
        return len(self._units) > 1

    def widened(self, cost: int, percent: int) -> int:
        """Return `cost`, raised to allow a further miss of `percent`% of the smallest target."""
        smallest = self._targets[: self._n_filled].min(axis=0)
        whole = isqrt(len(self._shares) * int(smallest @ smallest))
        return max(cost, (isqrt(cost) + whole * percent // 100) ** 2)

    def is_perfect(self, partition: Partition) -> bool:
        """Whether every count is less than one row from its target."""
        return bool(np.all(np.abs(partition.excess) < self._units))

    def lacks_a_class(self, partition: Partition) -> bool:
        """Whether a fold, or a side of a holdout, has no row of some class."""
        return not np.all((partition.excess + self._targets)[: self._n_filled])

    def largest_first(self) -> Partition:
        """Place the groups, largest first, each in the bin that needs it most."""
        return self._filled(np.argsort(-self.sizes, kind="stable"), np.empty(0))

    def random_start(self, rng: RandomState, *, by_lot: bool) -> Partition:
        """Like `largest_first`, but sort by each size times a random factor between 1 and 2.

        With `by_lot`, the first groups go to randomly drawn bins, so that a group's size does not
        favour any bin.
        """
        blurred = ((1 + rng.random_sample(len(self.sizes))) * self.sizes).astype(np.float32)
        # Sorting floats by their leading bits keeps their order, and 16-bit keys sort in linear
        # time. Fewer bits give more ties, and tied groups lie close together in memory, which
        # matters once the groups no longer fit in the CPU cache.
        dropped = 15 if len(blurred) < _CACHED_GROUPS else 21
        order = np.argsort(~(blurred.view(np.uint32) >> dropped).astype(np.uint16), kind="stable")
        return self._filled(order, rng.random_sample(min(len(order), _POOL) if by_lot else 0))

    def improve(self, partition: Partition, rng: RandomState, enough: int = 0) -> Partition:
        """Move and swap groups, in place, until the cost is `enough` or stops falling."""
        size = max(16, min(_POOL, isqrt(2**24 // len(self._units))))
        order, spare, fruitless = partition.order, None, 0
        for _ in range(_MOST_POOLS if len(order) > size else 1):
            has_stalled = fruitless == _FRUITLESS_POOLS
            if has_stalled or partition.cost <= enough or self.is_perfect(partition):
                break
            if spare is None:
                spare = np.bincount(partition.bins, minlength=len(self._shares))
                spare[: self._n_filled] -= 1
            pool = order
            if len(order) > size:
                drawn = rng.randint(len(order), size=size * 3 // 4, dtype=np.int64)
                pool = order[np.union1d(drawn, np.arange(-(size // 8), size // 8) % len(order))]
            # Among very many bins, only the emptiest are worth moving a group to.
            emptiest = np.argsort(partition.excess[:, -1], kind="stable")[:_MOST_TARGETS]
            used = np.union1d(partition.bins[pool], emptiest)
            bins = used.searchsorted(partition.bins[pool])
            excess = partition.excess[used]
            left = spare[used]
            has_fallen = exchange(self._vectors(pool), bins, excess, left, enough)
            partition.bins[pool], partition.excess[used], spare[used] = used[bins], excess, left
            fruitless = 0 if has_fallen else fruitless + 1
        return partition

    def _vectors(self, groups: Array) -> Array:
        counts = self._table.dense(groups, len(self._units))
        counts[:, -1] = self.sizes[groups]
        return counts * self._units  # type: ignore[no-any-return]

    def _filled(self, order: Array, lots: Array) -> Partition:
        bins = np.empty(len(order), id_dtype(len(self._shares)))
        loads = np.zeros(self._targets.T.shape)
        rule = (self._units * self._units).astype(np.float64), self._capacities
        fill = kernels.runnable(kernels.balancing.fill_emptiest, compiled=self.compiled)
        fill(self._table.unsigned(), self.sizes, rule, (order, lots), bins, loads)
        partition = Partition(bins, loads.T.astype(np.int64) * self._units - self._targets, order)
        for empty in np.flatnonzero(loads[-1, : self._n_filled] == 0).tolist():
            self._refill(partition, empty)
        return partition

    def _refill(self, partition: Partition, empty: int) -> None:
        """Fill an empty bin with the last group in `order` that another bin can spare."""
        can_spare = np.bincount(partition.bins, minlength=len(self._shares)) > 1
        can_spare[self._n_filled :] = True
        group = partition.order[can_spare[partition.bins[partition.order]]][-1:]
        vector = self._vectors(group)[0]
        partition.excess[partition.bins[group[0]]] -= vector
        partition.excess[empty] += vector
        partition.bins[group] = empty
