"""K-fold splitting that keeps the proportion of each class, once or repeatedly."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import indexable

import fastcv_kernels as kernels
from fastcv import rng as streams
from fastcv._compat import model_selection
from fastcv._compat.splitting import stratify_by_scikit_learn
from fastcv.data.labels import Labels
from fastcv.data.targets import Classes, read_classes
from fastcv.rng import is_seed
from fastcv.splitters.dropin import is_large, is_standard
from fastcv.splitters.partition import Pair, generator_of, id_dtype, index_pairs
from fastcv_kernels import Array


class StratifiedKFold(model_selection.StratifiedKFold):
    """Cut the rows into `n_splits` folds that each hold about the same share of every class.

    The folds are those of `sklearn.model_selection.StratifiedKFold`, index for index.

    Parameters
    ----------
    n_splits : int, default=5
        How many folds; at least 2.
    shuffle : bool, default=False
        Whether each class's rows go to folds at random, and not in consecutive runs.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`. Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import StratifiedKFold
    >>> y = ["ill", "ill", "well", "well", "well", "well"]
    >>> [test.tolist() for train, test in StratifiedKFold(2).split(range(6), y)]
    [[0, 2, 3], [1, 4, 5]]
    """

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's class in `y`."""
        classes = large_classes(y)
        largest = int(classes.labels.counts.max()) if classes else 0
        if classes is None or not is_standard(self, model_selection.StratifiedKFold, largest):
            return super().split(X, y, groups)  # type: ignore[no-any-return]
        if groups is not None:
            # Call the parent class only for its warning that groups are ignored. It does nothing
            # else at this point that could fail on a single dummy row.
            super().split(None, [0], groups)
        return self._pairs(X, y, groups, classes.labels)

    def _pairs(self, X: Any, y: Any, groups: Any, classes: Labels) -> Iterator[Pair]:
        indexable(X, y, groups)
        warn_of_rare_class(classes, self.n_splits)
        ids = stratified_ids(self, self.n_splits, classes.codes()[np.newaxis], classes.counts)[0]
        del classes
        yield from index_pairs(ids, self.n_splits)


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


def large_classes(y: Any) -> Classes | None:
    """Encode `y` with the kernels. Return None if it is too small for that, or is not classes."""
    return read_classes(y) if is_large(y, 1e-7) else None


def warn_of_rare_class(classes: Labels, n_folds: int) -> None:
    """If a class has fewer rows than there are folds, give scikit-learn's own warning."""
    if (rarest := classes.counts.min()) < n_folds:
        stratify_by_scikit_learn(np.repeat([0, 1], [rarest, n_folds]), n_folds)


def stratified_ids(
    splitter: Any, n_folds: int, codes: Array, sizes: Array, repeats: int = 1
) -> Array:
    """Return the fold ids that successive calls of `split` would give.

    Each row of `codes` holds the classes of all n samples. One call of `split` corresponds to
    `repeats` consecutive rows.
    """
    ids = np.empty(codes.shape, id_dtype(n_folds))
    rng = generator_of(splitter)
    if rng is None:
        kernels.folds.stratify(codes, sizes, n_folds, np.empty(0, np.uint32), 0, ids)
    else:
        period = repeats if is_seed(splitter.random_state) else 0
        with streams.borrowed_state(rng) as state:
            kernels.folds.stratify(codes, sizes, n_folds, state, period, ids)
    return ids
