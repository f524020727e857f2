"""K folds by row."""

from collections.abc import Iterator
from typing import Any

from sklearn import model_selection
from sklearn.utils import indexable

from fastcv import _sklearn
from fastcv.config import use_kernels
from fastcv.splitters.partition import Pair, generator_of, index_pairs, is_standard, shuffled_ids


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
        """Yield the training and the test rows of each fold. `y` and `groups` play no part."""
        return self._split(super().split(X, y, groups), X, y, groups)

    def _split(self, parents: Iterator[Pair], X: Any, y: Any, groups: Any) -> Iterator[Pair]:
        n_rows = _sklearn.num_samples(indexable(X, y, groups)[0])
        seconds = n_rows * (2e-8 * bool(self.shuffle) + 2e-9 * self.n_splits)
        if use_kernels(seconds) and is_standard(self, model_selection.KFold, n_rows):
            ids = shuffled_ids(n_rows, self.n_splits, generator_of(self))[0]
            yield from index_pairs(ids, self.n_splits)
        else:
            yield from parents
