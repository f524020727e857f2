"""Folds that test on what comes after their training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import model_selection

from fastcv import _sklearn
from fastcv.splitters import arguments
from fastcv.splitters.chronology import warn_of_text_order
from fastcv.splitters.partition import Pair


class TimeSeriesSplit(model_selection.TimeSeriesSplit):
    """Test consecutive runs of rows, each on the rows before it.

    The folds are those of `sklearn.model_selection.TimeSeriesSplit`, index for index, but no two
    share memory.

    Parameters
    ----------
    n_splits : int, default=5
    max_train_size : int, optional
        Train on only this many of the latest rows.
    test_size : int, optional
        The default is the number of rows // (n_splits + 1).
    gap : int, default=0
        How many rows before each test set are not trained on.

    Examples
    --------
    >>> from fastcv import TimeSeriesSplit
    >>> [(train.tolist(), test.tolist()) for train, test in TimeSeriesSplit(2).split(range(3))]
    [([0], [1]), ([0, 1], [2])]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold. `y` and `groups` play no part."""
        return ((train.copy(), test.copy()) for train, test in super().split(X, y, groups))


class GroupTimeSeriesSplit(_sklearn.GroupsConsumerMixin, model_selection.BaseCrossValidator):
    """`TimeSeriesSplit` over whole groups, such as dates. The rows may come in any order.

    Time is the sorted order of the labels, or the order of an ordered categorical's categories.
    With several columns, such as year and month, the first counts most.

    Parameters
    ----------
    n_splits : int, default=5
    test_size : int, optional
        How many groups each fold tests. The default is the number of groups // (n_splits + 1).
    max_train_size : int, optional
        Train on only this many of the latest groups.
    gap : int, default=0
        How many groups before each test set are not trained on.

    Examples
    --------
    >>> from fastcv import GroupTimeSeriesSplit
    >>> years = [2022, 2020, 2021, 2020, 2022]
    >>> for train, test in GroupTimeSeriesSplit(2).split(range(5), groups=years):
    ...     print(train, test)
    [1 3] [2]
    [1 2 3] [0 4]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        test_size: int | None = None,
        max_train_size: int | None = None,
        gap: int = 0,
    ) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.test_size = None if test_size is None else arguments.count("test_size", test_size, 1)
        self.max_train_size = (
            None if max_train_size is None else arguments.count("max_train_size", max_train_size, 1)
        )
        self.gap = arguments.count("gap", gap, 0)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's time in `groups`."""
        labels = arguments.required_groups(X, y, groups, ordered=True)
        warn_of_text_order(groups, labels)
        n_groups, times = labels.n_labels, labels.narrow_codes()
        size = self.test_size or max(1, n_groups // (self.n_splits + 1))
        if (needed := self.n_splits * size + self.gap + 1) > n_groups:
            raise ValueError(
                f"n_splits={self.n_splits} with test_size={size} and gap={self.gap} needs at least "
                f"{needed:,} groups, and there are {n_groups:,}. Lower n_splits, test_size or gap."
            )
        for start in range(n_groups - self.n_splits * size, n_groups, size):
            stop = start - self.gap
            first = max(0, stop - (self.max_train_size or stop))
            spans = (first, stop), (start, start + size)
            train, test = (np.flatnonzero((times >= low) & (times < high)) for low, high in spans)
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits
