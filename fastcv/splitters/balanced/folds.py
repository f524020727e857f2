"""Random K-fold splitting of whole groups into balanced folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastcv._compat import model_selection
from fastcv._compat.splitting import GroupsConsumerMixin
from fastcv.splitters import arguments
from fastcv.splitters.balanced.balancer import Balancer
from fastcv.splitters.balanced.search import Search
from fastcv.splitters.partition import Pair, index_pairs


class _BalancedFolds(GroupsConsumerMixin, model_selection.BaseCrossValidator):
    n_splits: int
    random_state: Any
    stratify = False
    n_repeats = 1

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold. `y` is used only to stratify."""
        labels = arguments.required_groups(X, y, groups)
        arguments.refuse_fewer(labels.n_labels, "groups", self.n_splits)
        classes = arguments.required_classes(y) if self.stratify else None
        shares = np.ones(self.n_splits, np.int64)
        balancer = Balancer(labels, classes, shares, self.n_repeats, is_holdout=False)
        search = Search(balancer, check_random_state(self.random_state))
        labels = labels.detached() if self.n_repeats > 1 else labels
        for folds in search.some_partitions("n_repeats", self.n_repeats):
            yield from index_pairs(labels.spread(folds), self.n_splits, compiled=balancer.compiled)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds, over all repeats."""
        return self.n_splits * self.n_repeats


class BalancedGroupKFold(_BalancedFolds):
    """Cut the rows into `n_splits` random folds of whole groups, as equal in rows as can be found.

    No fold is empty. Without `stratify`, no fold is larger than the largest fold of `GroupKFold`,
    or smaller than its smallest.

    Parameters
    ----------
    n_splits : int, default=5
        How many folds; at least 2, and at most the number of groups.
    stratify : bool, default=False
        Whether to balance each class of `y` too.
    random_state : int, RandomState or None, default=None
        Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import BalancedGroupKFold
    >>> patients = list("aaabbbccddee")
    >>> [len(test) for train, test in BalancedGroupKFold(2).split(patients, groups=patients)]
    [6, 6]
    """

    def __init__(
        self, n_splits: int = 5, *, stratify: bool = False, random_state: Any = None
    ) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.stratify = arguments.flag("stratify", stratify, " Pass the classes to split, as y.")
        self.random_state = random_state


class _RepeatedFolds(_BalancedFolds):
    def __init__(self, n_splits: int = 5, n_repeats: int = 10, random_state: Any = None) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.n_repeats = arguments.count("n_repeats", n_repeats, 1)
        self.random_state = random_state


class RepeatedGroupKFold(_RepeatedFolds):
    """Repeat `BalancedGroupKFold` `n_repeats` times, with a different partition each time.

    If too few partitions reach the best balance, later repeats may be a few percent less balanced.
    The splitter warns if the repeats still cannot all differ.

    Parameters
    ----------
    n_splits : int, default=5
    n_repeats : int, default=10
    random_state : int, RandomState or None, default=None
        Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import RepeatedGroupKFold
    >>> splitter = RepeatedGroupKFold(n_splits=2, n_repeats=3, random_state=0)
    >>> sorted(test.tolist() for train, test in splitter.split(range(4), groups=list("abcd")))
    [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    """


class RepeatedStratifiedGroupKFold(_RepeatedFolds):
    """`RepeatedGroupKFold` that balances each class of `y` too.

    Parameters
    ----------
    n_splits : int, default=5
    n_repeats : int, default=10
    random_state : int, RandomState or None, default=None
        Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import RepeatedStratifiedGroupKFold
    >>> splitter = RepeatedStratifiedGroupKFold(n_splits=2, n_repeats=2, random_state=0)
    >>> y = [0, 0, 1, 1]
    >>> sorted(test.tolist() for train, test in splitter.split(y, y, list("abcd")))
    [[0, 2], [0, 3], [1, 2], [1, 3]]
    """

    stratify = True
