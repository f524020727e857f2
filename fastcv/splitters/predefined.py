"""Folds that the user has chosen."""

from collections.abc import Iterator
from typing import Any

from fastcv._compat import model_selection
from fastcv.splitters.dropin import is_large, overrides_hook
from fastcv.splitters.partition import Pair, index_pair


class PredefinedSplit(model_selection.PredefinedSplit):
    """Test each fold that `test_fold` names, in increasing order.

    The folds are those of `sklearn.model_selection.PredefinedSplit`, index for index.

    Parameters
    ----------
    test_fold : array-like of int
        Each row's fold, or -1 for a row that is always trained on.

    Examples
    --------
    >>> from fastcv import PredefinedSplit
    >>> [test.tolist() for train, test in PredefinedSplit([1, 0, -1, 1]).split()]
    [[1], [0, 3]]
    """

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold. The arguments are ignored."""
        parent_pairs: Iterator[Pair] = super().split(X, y, groups)  # Warns now if given groups.
        has_own_rules = overrides_hook(self, model_selection.PredefinedSplit)
        if has_own_rules or not is_large(self.test_fold, 5e-8):
            return parent_pairs
        return (index_pair(self.test_fold == fold) for fold in self.unique_folds)
