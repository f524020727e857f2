"""K-fold splitting of individual rows, once or repeatedly."""

from collections.abc import Iterator
from typing import Any

from sklearn.utils import indexable

from fastcv._compat import model_selection
from fastcv.data.folds import count_rows
from fastcv.splitters.dropin import is_large, is_standard
from fastcv.splitters.partition import Pair, index_pairs, kfold_ids


class KFold(model_selection.KFold):
    """Cut the rows into `n_splits` folds, each of which is the test set once.

    The folds are those of `sklearn.model_selection.KFold`, index for index.

    Parameters
    ----------
    n_splits : int, default=5
        How many folds; at least 2.
    shuffle : bool, default=False
        Whether rows go to folds at random, and not in consecutive runs.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`. Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import KFold
    >>> [test.tolist() for train, test in KFold(2).split(range(5))]
    [[0, 1, 2], [3, 4]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold. `y` and `groups` are ignored."""
        parent_pairs: Iterator[Pair] = super().split(X, y, groups)  # Warns now if given groups.
        seconds = 2e-8 * bool(self.shuffle) + 2e-9 * self.n_splits
        if is_large(X, seconds) and is_standard(self, model_selection.KFold, count_rows(X)):
            return self._pairs(X, y, groups)
        return parent_pairs

    def _pairs(self, X: Any, y: Any, groups: Any) -> Iterator[Pair]:
        indexable(X, y, groups)
        yield from index_pairs(kfold_ids(self, count_rows(X))[0], self.n_splits)


class RepeatedKFold(model_selection.RepeatedKFold):
    """Repeat a shuffled `KFold` `n_repeats` times.

    The folds are those of `sklearn.model_selection.RepeatedKFold`, index for index.

    Parameters
    ----------
    n_splits : int, default=5
    n_repeats : int, default=10
    random_state : int, RandomState or None, default=None
        Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import RepeatedKFold
    >>> splitter = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    >>> [test.tolist() for train, test in splitter.split(range(4))]
    [[2, 3], [0, 1], [0, 2], [1, 3]]
    """

    def __init__(self, *, n_splits: int = 5, n_repeats: int = 10, random_state: Any = None) -> None:
        super().__init__(n_splits=n_splits, n_repeats=n_repeats, random_state=random_state)
        self.cv = KFold
