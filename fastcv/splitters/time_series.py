"""Splitters whose test rows come later in time than their training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcv._compat import model_selection
from fastcv._compat.splitting import GroupsConsumerMixin
from fastcv.data.folds import count_rows
from fastcv.splitters import arguments
from fastcv.splitters.chronology import warn_of_text_order
from fastcv.splitters.dropin import overrides_hook
from fastcv.splitters.partition import Pair

_Span = tuple[int, int]


class TimeSeriesSplit(model_selection.TimeSeriesSplit):
    """Test consecutive ranges of rows, training each time on the rows that come before.

    The folds are those of `sklearn.model_selection.TimeSeriesSplit`, index for index, but no two
    index arrays share memory.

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
        """Yield the training and the test rows of each fold. `y` and `groups` are ignored."""
        parent_pairs = super().split(X, y, groups)  # Warns now if given groups.
        has_own_rules = overrides_hook(self, model_selection.TimeSeriesSplit)
        if not has_own_rules and (spans := _spans(self, count_rows(X))):
            return ((np.arange(*train), np.arange(*test)) for train, test in spans)
        return ((train.copy(), test.copy()) for train, test in parent_pairs)


class GroupTimeSeriesSplit(GroupsConsumerMixin, model_selection.BaseCrossValidator):
    """`TimeSeriesSplit` over whole groups, such as dates. The rows may come in any order.

    Time is the sorted order of the labels, or the order of an ordered categorical's categories.
    With several columns, such as year and month, the labels are sorted by the first column first.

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
        self.test_size = arguments.optional_count("test_size", test_size)
        self.max_train_size = arguments.optional_count("max_train_size", max_train_size)
        self.gap = arguments.count("gap", gap, 0)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's time in `groups`."""
        labels = arguments.required_groups(X, y, groups, ordered=True)
        warn_of_text_order(groups, labels)
        if not (spans := _spans(self, labels.n_labels)):
            raise ValueError(
                f"n_splits={self.n_splits} with test_size={self.test_size} and gap={self.gap} is "
                f"too much for {labels.n_labels:,} groups. Lower n_splits, test_size or gap, or "
                "provide more groups: at least one must come before the first gap and test set."
            )
        times = labels.narrow_codes()
        for sides in spans:
            train, test = (np.flatnonzero((times >= low) & (times < high)) for low, high in sides)
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits


def _spans(splitter: Any, n_times: int) -> list[tuple[_Span, _Span]]:
    """Return each fold's training and test range, or [] if the sizes are unusual or do not fit."""
    count, gap, longest = splitter.n_splits, splitter.gap, splitter.max_train_size or n_times
    size = n_times // (count + 1) if splitter.test_size is None else splitter.test_size
    if not (type(size) is type(gap) is type(longest) is int and size > 0 and longest > 0):
        return []
    first = n_times - count * size
    starts = range(first, n_times, size) if 0 <= gap < first else ()
    return [((max(0, cut - gap - longest), cut - gap), (cut, cut + size)) for cut in starts]
