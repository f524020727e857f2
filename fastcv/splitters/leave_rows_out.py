"""Splitters that test every combination of a given number of rows.

Splits are made one at a time, by copying the ranges of indices between the test rows.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from sklearn.utils import indexable

from fastcv._compat import model_selection
from fastcv.config import get_config
from fastcv.data.folds import count_rows
from fastcv.splitters.dropin import overrides_hook
from fastcv.splitters.partition import Pair


class LeaveOneOut(model_selection.LeaveOneOut):
    """Test each row on its own.

    The splits are those of `sklearn.model_selection.LeaveOneOut`, index for index.

    Examples
    --------
    >>> from fastcv import LeaveOneOut
    >>> [train.tolist() for train, test in LeaveOneOut().split(range(3))]
    [[1, 2], [0, 2], [0, 1]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split. `y` and `groups` are ignored."""
        parent_pairs: Iterator[Pair] = super().split(X, y, groups)  # Warns now if given groups.
        is_usual = _is_usual(self, model_selection.LeaveOneOut, X, 1)
        return _pairs(X, y, groups, 1) if is_usual else parent_pairs


class LeavePOut(model_selection.LeavePOut):
    """Test each set of `p` rows.

    The splits are those of `sklearn.model_selection.LeavePOut`, index for index.

    Parameters
    ----------
    p : int
        The number of rows in each test set. It must be less than the total number of rows.

    Examples
    --------
    >>> from fastcv import LeavePOut
    >>> [test.tolist() for train, test in LeavePOut(2).split(range(3))]
    [[0, 1], [0, 2], [1, 2]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split. `y` and `groups` are ignored."""
        parent_pairs: Iterator[Pair] = super().split(X, y, groups)  # Warns now if given groups.
        is_usual = _is_usual(self, model_selection.LeavePOut, X, self.p)
        return _pairs(X, y, groups, self.p) if is_usual else parent_pairs


def _is_usual(splitter: Any, parent: type, X: Any, size: Any) -> bool:
    """Whether fastcv should make the splits, instead of the scikit-learn parent class.

    With more than a few test rows, there are too many ranges between them to copy one by one.
    """
    return (
        isinstance(size, int | np.integer)
        and 0 < int(size) < min(count_rows(X), 8 + count_rows(X) // 256)
        and not overrides_hook(splitter, parent)
        and get_config()["accelerate"] != "never"
    )


def _pairs(X: Any, y: Any, groups: Any, size: int) -> Iterator[Pair]:
    indexable(X, y, groups)
    rows = np.arange(count_rows(X))
    for test in combinations(range(len(rows)), size):
        runs = [rows[before + 1 : after] for before, after in pairwise((-1, *test, len(rows)))]
        yield np.concatenate(runs), np.array(test)
