"""K-fold splitting that keeps groups whole and class proportions similar across folds."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import indexable

import fastcv_kernels as kernels
from fastcv._compat import model_selection
from fastcv.config import use_kernels
from fastcv.data.folds import MAX_ROWS, count_rows
from fastcv.data.labels import Crosstab, Labels, crosstab, encode
from fastcv.data.targets import read_classes
from fastcv.rng import is_seed
from fastcv.splitters.dropin import is_large, overrides_hook
from fastcv.splitters.partition import Pair, generator_of, id_dtype, index_pairs
from fastcv.splitters.stratified import warn_of_rare_class
from fastcv_kernels import Array

# The time that scikit-learn takes per row, and to try one group in one fold.
_ROW_SECONDS, _TRIAL_SECONDS = 1e-6, 4e-5


class StratifiedGroupKFold(model_selection.StratifiedGroupKFold):
    """Cut the rows into `n_splits` folds of whole groups, with similar shares of every class.

    The folds are those of `sklearn.model_selection.StratifiedGroupKFold`, index for index. Its
    algorithm can leave a fold empty, and fastcv then warns. `BalancedGroupKFold` leaves none empty.

    Parameters
    ----------
    n_splits : int, default=5
        How many folds; at least 2, and at most the number of groups.
    shuffle : bool, default=False
        Whether groups whose class counts are equally uneven are assigned in random order.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`. Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import StratifiedGroupKFold
    >>> y, patients = [0, 0, 1, 1, 0, 0, 1, 1], list("aabbccdd")
    >>> [test.tolist() for train, test in StratifiedGroupKFold(2).split(y, y, patients)]
    [[0, 1, 6, 7], [2, 3, 4, 5]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's class and group."""
        if overrides_hook(self, model_selection.StratifiedGroupKFold):
            yield from super().split(X, y, groups)
            return
        if groups is None:
            raise ValueError(
                "The 'groups' parameter should not be None: groups are required, one label a row. "
                "StratifiedKFold needs none."
            )
        has_warned = False
        for train, test in self._pairs(X, y, groups):
            if not (len(test) or has_warned):
                has_warned = True
                warnings.warn(
                    f"StratifiedGroupKFold(n_splits={self.n_splits}) leaves a test fold empty on "
                    "these data. BalancedGroupKFold(stratify=True) never does.",
                    UserWarning,
                    stacklevel=2,
                )
            yield train, test

    def _pairs(self, X: Any, y: Any, groups: Any) -> Iterator[Pair]:
        if n_rows := count_rows(groups):
            labels = encode(groups, "groups", compiled=is_large(groups, _ROW_SECONDS))
            seconds = _ROW_SECONDS * n_rows + _TRIAL_SECONDS * labels.n_labels * self.n_splits
            if n_rows <= MAX_ROWS and use_kernels(seconds):
                indexable(X, y, groups)
                if (ids := self._assign(y, labels)) is not None:
                    return index_pairs(labels.spread(ids), self.n_splits)
            groups = labels.codes()
        return super().split(X, y, groups)  # type: ignore[no-any-return]

    def _assign(self, y: Any, groups: Labels) -> Array | None:
        """Return the fold of each group, or None for input that the parent class will reject."""
        classes = read_classes(y)
        most = min(groups.n_labels, classes.labels.counts.max()) if classes else 0
        if not (classes and isinstance(self.n_splits, int) and 2 <= self.n_splits <= most):
            return None
        warn_of_rare_class(classes.labels, self.n_splits)
        table = crosstab(groups, classes.labels, compiled=True).unsigned()
        deviations = np.empty(groups.n_labels)
        kernels.stratified_groups.class_deviations(table, classes.labels.n_labels, deviations)
        rng = generator_of(self)
        order = np.arange(groups.n_labels) if rng is None else rng.permutation(groups.n_labels)
        order = order[encode(-deviations[order], "groups", compiled=True).sorted_rows()]
        ids = np.empty(groups.n_labels, id_dtype(self.n_splits))
        totals = classes.labels.counts
        kernels.stratified_groups.fill_evenest(table, totals, order, self.n_splits, ids)
        return ids


def stratified_group_ids(splitter: Any, groups: Array, codes: Array, n_classes: int) -> Array:
    """Return the fold that `split` would give each group, as an array [permutations, groups].

    `codes` holds the classes as [permutations, n], and `groups` holds each row's group code. Every
    permutation must contain every class.
    """
    count, n_groups, module = len(codes), int(groups.max()) + 1, kernels.stratified_groups
    most = count * min(len(groups), n_groups * n_classes) + 1
    starts = np.empty(count * n_groups + 1, np.int64)
    table = Crosstab(starts, np.empty(most, np.int32), np.empty(most, np.int32)).unsigned()
    totals, deviations = np.zeros((count, n_classes), np.int32), np.empty((count, n_groups))
    module.tabulate_each(groups, n_groups, codes, totals, table)
    module.class_deviations(table, n_classes, deviations.reshape(-1))
    if (rng := generator_of(splitter)) is None:
        order = np.argsort(-deviations, kind="stable")
    else:
        draws = 1 if is_seed(splitter.random_state) else count
        turns = np.array([rng.permutation(n_groups) for _ in range(draws)])
        ranks = np.argsort(-np.take_along_axis(deviations, turns, axis=1), kind="stable")
        order = np.take_along_axis(turns, ranks, axis=1)
    ids = np.empty((count, n_groups), id_dtype(splitter.n_splits))
    module.fill_each(table, totals, order, splitter.n_splits, ids)
    return ids
