"""Splitters that test every combination of a given number of groups, one split at a time."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations
from math import comb
from operator import ior
from typing import Any

import numpy as np
from sklearn.utils import indexable

from fastcv._compat import model_selection
from fastcv.splitters.dropin import large_groups, overrides_hook, vetted
from fastcv.splitters.partition import Pair, index_pair

# The time that scikit-learn takes per row, summed over a few dozen splits.
_ROW_SECONDS = 3e-7


class LeaveOneGroupOut(model_selection.LeaveOneGroupOut):
    """Test each group on its own, in the sorted order of their labels.

    The splits are those of `sklearn.model_selection.LeaveOneGroupOut`, index for index.

    Examples
    --------
    >>> from fastcv import LeaveOneGroupOut
    >>> [test.tolist() for train, test in LeaveOneGroupOut().split(range(4), groups=list("baab"))]
    [[1, 2], [0, 3]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split, given each row's group label."""
        if overrides_hook(self, model_selection.LeaveOneGroupOut):
            return super().split(X, y, groups)  # type: ignore[no-any-return]
        return _pairs(super().split, X, y, groups, 1)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of groups."""
        labels = large_groups(groups, _ROW_SECONDS)
        return labels.n_labels if labels else int(super().get_n_splits(X, y, vetted(groups)))


class LeavePGroupsOut(model_selection.LeavePGroupsOut):
    """Test each set of `n_groups` groups.

    The splits are those of `sklearn.model_selection.LeavePGroupsOut`, index for index.

    Parameters
    ----------
    n_groups : int
        The number of groups in each test set. It must be less than the total number of groups.

    Examples
    --------
    >>> from fastcv import LeavePGroupsOut
    >>> [test.tolist() for train, test in LeavePGroupsOut(2).split(range(4), groups=list("aabc"))]
    [[0, 1, 2], [0, 1, 3], [2, 3]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split, given each row's group label."""
        if overrides_hook(self, model_selection.LeavePGroupsOut) or not _is_count(self.n_groups):
            return super().split(X, y, groups)  # type: ignore[no-any-return]
        return _pairs(super().split, X, y, groups, self.n_groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of sets of `n_groups` groups."""
        if _is_count(self.n_groups) and (labels := large_groups(groups, _ROW_SECONDS)):
            return comb(labels.n_labels, self.n_groups)
        return int(super().get_n_splits(X, y, vetted(groups)))


def _is_count(size: Any) -> bool:
    return isinstance(size, int | np.integer) and bool(size > 0)


def _pairs(fallback: Callable[..., Any], X: Any, y: Any, groups: Any, size: int) -> Iterator[Pair]:
    labels = large_groups(groups, _ROW_SECONDS)
    if labels and size < labels.n_labels:
        indexable(X, y, groups)
        codes = labels.narrow_codes()
        for tested in combinations(range(labels.n_labels), size):
            yield index_pair(reduce(ior, (codes == code for code in tested)))
    else:
        yield from fallback(X, y, vetted(groups, least=size + 1))
