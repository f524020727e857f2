"""K folds that keep the classes' shares."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import indexable

import fastcv_kernels as kernels
from fastcv import _sklearn, streams
from fastcv.config import use_kernels
from fastcv.labels import Labels
from fastcv.splitters.partition import Pair, generator_of, id_dtype, index_pairs, is_standard
from fastcv.targets import Classes, read_classes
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
        if classes is None or classes.labels.counts.max() < self.n_splits:
            return super().split(X, y, groups)  # type: ignore[no-any-return]
        if groups is not None:
            # The parent warns when it is called, and does nothing else that one row could fail.
            super().split(None, [0], groups)
        return self._split(X, y, groups, classes.labels)

    def _split(self, X: Any, y: Any, groups: Any, classes: Labels) -> Iterator[Pair]:
        n_rows = _sklearn.num_samples(indexable(X, y, groups)[0])
        if not is_standard(self, model_selection.StratifiedKFold, n_rows):
            yield from super().split(X, y)
            return
        if (rarest := classes.counts.min()) < self.n_splits:
            warnings.warn(
                f"The least populated class in y has only {rarest} members, so some of the "
                f"n_splits={self.n_splits} test folds lack it.",
                UserWarning,
                stacklevel=2,
            )
        ids = stratified_ids(self, classes.codes()[np.newaxis], classes.counts)[0]
        del classes
        yield from index_pairs(ids, self.n_splits)


def large_classes(y: Any) -> Classes | None:
    """Read `y` on the kernels, or None if it is too small for that or is not valid classes."""
    try:
        n_rows = _sklearn.num_samples(y)
    except TypeError:  # scikit-learn gets to name the fault.
        return None
    worthwhile = 0 < n_rows <= streams.MAX_ROWS and use_kernels(1e-7 * n_rows)
    return read_classes(y) if worthwhile else None


def stratified_ids(splitter: Any, codes: Array, sizes: Array) -> Array:
    """The fold ids that one call of `split` for each row of codes[labellings, n] would give."""
    ids = np.empty(codes.shape, id_dtype(splitter.n_splits))
    rng = generator_of(splitter)
    if rng is None:
        kernels.folds.stratify(codes, sizes, splitter.n_splits, np.empty(0, np.uint32), False, ids)
    else:
        restart = isinstance(splitter.random_state, int | np.integer)
        with streams.borrowed_state(rng) as state:
            kernels.folds.stratify(codes, sizes, splitter.n_splits, state, restart, ids)
    return ids
