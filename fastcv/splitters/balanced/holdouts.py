"""Random holdouts of whole groups, sized in rows."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastcv._compat import model_selection
from fastcv._compat.splitting import GroupsConsumerMixin
from fastcv.data.labels import Labels
from fastcv.splitters import arguments
from fastcv.splitters.balanced.balancer import Balancer
from fastcv.splitters.balanced.search import Search
from fastcv.splitters.partition import Pair, index_pair
from fastcv.splitters.sizes import holdout_sizes

_DEFAULT_TEST_SIZE = 0.2


class StratifiedGroupShuffleSplit(GroupsConsumerMixin, model_selection.BaseShuffleSplit):
    """Hold out random groups with the same share of every class, `n_splits` times.

    The sizes count rows, and are met as closely as whole groups allow. Neither the training set nor
    the test set is ever empty. The test sets of different splits may overlap.

    The splitter warns if a set has less than half or more than twice the requested size, or lacks a
    class. It also warns if a split is repeated because too few combinations of groups come close to
    the targets.

    Parameters
    ----------
    n_splits : int, default=5
    test_size, train_size : float, int or None, default=None
        A fraction or a number of rows. If one is None, it takes the rows that the other leaves.
        If both are None, a fifth of the rows are tested.
    random_state : int, RandomState or None, default=None
        Only an integer gives the same splits at every call.

    Examples
    --------
    >>> from fastcv import StratifiedGroupShuffleSplit
    >>> y, patients = [0, 0, 0, 0, 1, 1, 1, 1], list("aaabcddd")
    >>> train, test = next(StratifiedGroupShuffleSplit(1, test_size=0.25).split(y, y, patients))
    >>> test.tolist()
    [3, 4]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Any = None,
    ) -> None:
        n_splits = arguments.count("n_splits", n_splits, 1)
        super().__init__(
            n_splits, test_size=test_size, train_size=train_size, random_state=random_state
        )

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split, given each row's class and group."""
        labels, classes = arguments.required_groups(X, y, groups), arguments.required_classes(y)
        n_rows = len(labels.slots)
        sizes = holdout_sizes(n_rows, self.test_size, self.train_size, _DEFAULT_TEST_SIZE)
        rng = check_random_state(self.random_state)
        yield from grouped_holdouts(labels, classes, sizes, rng, self.n_splits)


def grouped_holdouts(
    groups: Labels, classes: Labels | None, sizes: tuple[int, int], rng: Any, count: int = 1
) -> Iterator[Pair]:
    """Yield `count` pairs with about `sizes` training and test rows."""
    if groups.n_labels < 2:
        raise ValueError(
            "groups has 1 distinct label, and a holdout of whole groups needs 2. Provide more "
            "groups, or split by row."
        )
    unused = len(groups.slots) - sum(sizes)
    shares = np.array([*sizes, unused] if unused else sizes, np.int64)
    balancer = Balancer(groups, classes, shares, count, is_holdout=True)
    groups = groups.detached() if count > 1 else groups
    search = Search(balancer, rng)
    for number, bins in zip(range(1, count + 1), search.partitions(), strict=False):
        if number == count:
            search.warn_of_shortfalls("n_splits", count, count)
        sides = groups.spread(bins)
        if unused:
            pair = np.flatnonzero(sides == 0), np.flatnonzero(sides == 1)
        else:
            pair = index_pair(sides, compiled=balancer.compiled)
        for name, rows, wanted in zip(("train_size", "test_size"), pair, sizes, strict=True):
            if not wanted / 2 <= len(rows) <= 2 * wanted:
                warnings.warn(
                    f"{name} asks for {wanted:,} rows, but whole groups gave {len(rows):,}. The "
                    f"groups have {groups.counts.min():,} to {groups.counts.max():,} rows each; "
                    "choose a size that they can add up to.",
                    UserWarning,
                    stacklevel=3,
                )
        yield pair
