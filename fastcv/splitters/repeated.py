"""Repeated K-fold splitting of individual rows."""

from typing import Any

from fastcv._compat import model_selection
from fastcv.splitters.kfold import KFold
from fastcv.splitters.stratified import StratifiedKFold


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


class RepeatedStratifiedKFold(model_selection.RepeatedStratifiedKFold):
    """Repeat a shuffled `StratifiedKFold` `n_repeats` times.

    The folds are those of `sklearn.model_selection.RepeatedStratifiedKFold`, index for index.

    Parameters
    ----------
    n_splits : int, default=5
    n_repeats : int, default=10
    random_state : int, RandomState or None, default=None
        Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import RepeatedStratifiedKFold
    >>> splitter = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1)
    >>> [test.tolist() for train, test in splitter.split(range(4), [0, 0, 1, 1])]
    [[0, 2], [1, 3], [1, 3], [0, 2]]
    """

    def __init__(self, *, n_splits: int = 5, n_repeats: int = 10, random_state: Any = None) -> None:
        super().__init__(n_splits=n_splits, n_repeats=n_repeats, random_state=random_state)
        self.cv = StratifiedKFold
