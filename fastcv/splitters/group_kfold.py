"""K-fold splitting that keeps the rows of each group in one fold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import indexable

import fastcv_kernels as kernels
from fastcv._compat import model_selection
from fastcv.splitters.dropin import is_standard, large_groups, overrides_hook, vetted
from fastcv.splitters.partition import Pair, id_dtype, index_pairs, kfold_ids
from fastcv_kernels import Array


class GroupKFold(model_selection.GroupKFold):
    """Cut the rows into `n_splits` folds, so that no group is in both training and test set.

    The folds are those of `sklearn.model_selection.GroupKFold`, index for index. Missing and mixed
    group labels get an error that says where they are. With labels in several columns, each
    distinct row is one group.

    Parameters
    ----------
    n_splits : int, default=5
        How many folds; at least 2, and at most the number of groups.
    shuffle : bool, default=False
        If False, the groups are taken largest first, and each joins the fold that has the fewest
        rows so far. If True, each fold gets an equal number of random groups, whatever their sizes.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`. Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import GroupKFold
    >>> patients = ["ann", "bo", "ann", "cy", "ann"]
    >>> [test.tolist() for train, test in GroupKFold(2).split(range(5), groups=patients)]
    [[0, 2, 4], [1, 3]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's group label."""
        if not overrides_hook(self, model_selection.GroupKFold):
            labels = large_groups(groups, 3e-7)
            if labels and is_standard(self, model_selection.GroupKFold, labels.n_labels):
                indexable(X, y, groups)
                ids = labels.spread(self._assign(labels.counts))
                del labels  # Free up to four bytes per row before yielding the folds.
                yield from index_pairs(ids, self.n_splits)
                return
            groups = vetted(groups)
        yield from super().split(X, y, groups)

    def _assign(self, sizes: Array) -> Array:
        """The fold of each group."""
        if self.shuffle:
            return kfold_ids(self, len(sizes)).ravel()
        ids = np.empty(len(sizes), id_dtype(self.n_splits))
        starts = np.zeros(int(sizes.max()) + 1, np.int32)
        kernels.folds.fill_lightest(sizes, self.n_splits, starts, np.empty_like(ids), ids)
        return ids
