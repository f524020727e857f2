"""Search for partitions that are well balanced, and then for others that differ from them."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import islice

import numpy as np

from fastcv.splitters.balanced.balancer import Balancer, Partition
from fastcv_kernels import Array

# So that partitions can differ, a later one may miss its targets by this many percent more than the
# first one does. The tolerances are tried in order.
_FOLD_TOLERANCES, _HOLDOUT_TOLERANCES = (0, 2, 5), (0, 2, 5, 10)
# The search stops at a holdout within `_NEAR_PERCENT` of its targets. If there is none, it accepts
# any within `_LOOSE_PERCENT` of the best one found. Otherwise, data with few groups would give the
# same holdout for every seed.
_NEAR_PERCENT, _LOOSE_PERCENT = 1, 5
_MOST_ATTEMPTS, _TRIALS_IN_ALL_ATTEMPTS = 12, 2**18
# Up to this many partitions are drawn before the first is yielded, so that any warning comes early.
_MOST_DRAWN_AHEAD = 100


@dataclass
class Search:
    """Draw partitions of the groups into interchangeable folds, or into the sets of a holdout.

    Attributes
    ----------
    n_distinct : int
        The number of distinct partitions drawn so far.
    lacks_a_class : bool
        Whether any of them has left a fold, a training set or a test set without some class.
    """

    balancer: Balancer
    rng: np.random.RandomState
    n_distinct: int = 1
    lacks_a_class: bool = False
    _seen: set[bytes] = field(default_factory=set)

    @property
    def tolerances(self) -> tuple[int, ...]:
        return _HOLDOUT_TOLERANCES if self.balancer.is_holdout else _FOLD_TOLERANCES

    def partitions(self) -> Iterator[Array]:
        """Yield partitions endlessly, each as an array of every group's bin.

        No partition is repeated until the search fails to find a new one.
        """
        first, bar = self._balanced()
        yield self._accepted(first)
        self._is_new(first)
        for percent in self.tolerances:
            while found := self._new(self.balancer.widened(bar, percent), is_loose=percent > 0):
                self.n_distinct += 1
                yield self._accepted(found)
        while True:
            again = self._balanced()[0]
            self.n_distinct += self._is_new(again)
            yield self._accepted(again)

    def some_partitions(self, name: str, count: int) -> Iterator[Array]:
        """Yield the first `count` partitions, and warn if they repeat or lack a class.

        `name` is the splitter's parameter that set `count`. The warning quotes it.
        """
        partitions, has_warned = self.partitions(), False
        n_ahead = count if count <= _MOST_DRAWN_AHEAD else 1
        for n_drawn in range(n_ahead, count + 1, n_ahead):
            drawn = list(islice(partitions, n_ahead))
            if not has_warned and (self.n_distinct < n_drawn or self.lacks_a_class):
                self.warn_of_shortfalls(name, count, n_drawn)
                has_warned = True
            yield from drawn

    def warn_of_shortfalls(self, name: str, count: int, n_drawn: int) -> None:
        """Warn if the partitions drawn so far repeat or lack a class.

        `name` is the splitter's parameter that set `count`. The warning quotes it.
        """
        if self.n_distinct < n_drawn:
            warnings.warn(
                f"These {len(self.balancer.sizes):,} groups allow too little variety: only "
                f"{self.n_distinct} of the {name}={count} partitions differ, and the others are "
                f"identical to one of them. No more were found within {self.tolerances[-1]}% of "
                f"the best balance. Lower {name}.",
                UserWarning,
                stacklevel=4,
            )
        if self.lacks_a_class:
            place = "the training or the test rows" if self.balancer.is_holdout else "a test fold"
            message = f"Some class of y lies in too few groups, and is absent from {place}."
            warnings.warn(message, UserWarning, stacklevel=4)

    def _attempts(self, *, by_lot: bool, enough: int = 0) -> Iterator[Partition]:
        """Yield improved partitions from several random starts.

        The more groups there are, the fewer starts are made: many groups balance well on the first
        attempt, and with few groups another attempt is cheap.
        """
        balancer = self.balancer
        for _ in range(max(2, min(_MOST_ATTEMPTS, _TRIALS_IN_ALL_ATTEMPTS // balancer.n_trials))):
            yield balancer.improve(balancer.random_start(self.rng, by_lot=by_lot), self.rng, enough)

    def _balanced(self) -> tuple[Partition, int]:
        """Return a partition, and the cost that counts as good enough.

        The partition is a random one that is good enough, or else the best one found.
        """
        balancer = self.balancer
        if balancer.is_holdout:
            return self._near_targets()
        greedy = None
        for attempt in self._attempts(by_lot=False):
            if balancer.is_perfect(attempt):
                return attempt, attempt.cost
            greedy = greedy or balancer.largest_first()
            if self._is_no_worse(attempt, greedy):
                return attempt, greedy.cost
        assert greedy is not None
        bar = greedy.cost
        return balancer.improve(greedy, self.rng), bar

    def _near_targets(self) -> tuple[Partition, int]:
        balancer, missed = self.balancer, []
        bar = balancer.widened(0, _NEAR_PERCENT)
        for attempt in self._attempts(by_lot=True):
            if attempt.cost <= bar or balancer.is_perfect(attempt):
                return attempt, max(bar, attempt.cost)
            missed.append(attempt)
        best = min(missed, key=lambda attempt: attempt.cost)
        bar = balancer.widened(best.cost, _LOOSE_PERCENT)
        loose = self._attempts(by_lot=True, enough=bar)
        return next((attempt for attempt in loose if attempt.cost <= bar), best), best.cost

    def _is_no_worse(self, attempt: Partition, greedy: Partition) -> bool:
        """Whether `attempt` is at least as balanced as the greedy partition.

        Without classes, the greedy folds have the same sizes as those of `GroupKFold`, and no fold
        of `attempt` may be outside their range.
        """
        excess, limits = attempt.excess, greedy.excess
        is_within = limits.min() <= excess.min() and excess.max() <= limits.max()
        return attempt.cost <= greedy.cost and bool(self.balancer.is_stratified or is_within)

    def _new(self, bar: int, *, is_loose: bool) -> Partition | None:
        """Return a partition not seen before that is perfect or costs at most `bar`, or None.

        Many random starts lead to the same partition if they are improved as far as possible. With
        `is_loose`, the improvement therefore stops as soon as the cost reaches `bar`.
        """
        by_lot, enough = self.balancer.is_holdout or is_loose, bar if is_loose else 0
        for attempt in self._attempts(by_lot=by_lot, enough=enough):
            if (attempt.cost <= bar or self.balancer.is_perfect(attempt)) and self._is_new(attempt):
                return attempt
        return None

    def _is_new(self, partition: Partition) -> bool:
        """Record a partition, and return whether it had not been seen before."""
        bins = partition.bins
        if not self.balancer.is_holdout:  # Name each fold by its first group.
            bins = np.unique(bins, return_index=True)[1][bins]
        before = len(self._seen)
        self._seen.add(blake2b(bins.tobytes()).digest())
        return len(self._seen) > before

    def _accepted(self, partition: Partition) -> Array:
        """Record whether the partition lacks a class, and return each group's bin.

        Folds are renumbered at random. Otherwise the largest group would always be tested first.
        """
        self.lacks_a_class |= self.balancer.lacks_a_class(partition)
        if self.balancer.is_holdout:
            return partition.bins
        names: Array = self.rng.permutation(len(partition.excess)).astype(partition.bins.dtype)
        return names.take(partition.bins)
