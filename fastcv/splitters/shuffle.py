"""Random holdouts of rows or of groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import indexable

from fastcv import rng as streams
from fastcv._compat import model_selection
from fastcv.data.folds import count_rows
from fastcv.data.labels import Labels
from fastcv.rng import is_seed
from fastcv.splitters.dropin import is_known, is_large, large_groups, overrides_hook, vetted
from fastcv.splitters.partition import Pair, generator_of, index_pair, shuffled_ids
from fastcv.splitters.sizes import sizes_of, with_fitting_sizes
from fastcv_kernels import Array

_TEST, _TRAIN, _UNUSED = range(3)
# `ShuffleSplit` yields slices of a permutation, which is int32 on Windows.
_DRAWN = np.random.RandomState(0).permutation(1).dtype
_BITS = 1 << np.arange(8, dtype=np.uint8)


class ShuffleSplit(model_selection.ShuffleSplit):
    """Hold out random rows, `n_splits` times. The test sets may overlap.

    The splits are those of `sklearn.model_selection.ShuffleSplit`, index for index.

    Parameters
    ----------
    n_splits : int, default=10
    test_size, train_size : float, int or None, default=None
        A fraction or a number of rows. If one is None, it takes the rows that the other leaves.
        If both are None, a tenth of the rows are tested.
    random_state : int, RandomState or None, default=None
        Only an integer gives the same splits at every call.

    Examples
    --------
    >>> from fastcv import ShuffleSplit
    >>> [test.tolist() for _, test in ShuffleSplit(2, test_size=2, random_state=0).split(range(6))]
    [[5, 2], [1, 3]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split. `y` and `groups` are ignored."""
        parent: Any = super(ShuffleSplit, with_fitting_sizes(self, count_rows(X)))
        parent_pairs: Iterator[Pair] = parent.split(X, y, groups)  # Warns now if given groups.
        if is_known(self, model_selection.ShuffleSplit) and is_large(X, 1e-8 * self.n_splits):
            return self._pairs(X, y, groups)
        return parent_pairs

    def _pairs(self, X: Any, y: Any, groups: Any) -> Iterator[Pair]:
        indexable(X, y, groups)
        n_rows = count_rows(X)
        n_train, n_test = sizes_of(self, n_rows)
        rng = generator_of(self)
        for _ in range(self.n_splits):
            rows = np.arange(n_rows, dtype=np.uint32)
            streams.shuffle(rng, rows)
            yield rows[n_test:][:n_train].astype(_DRAWN), rows[:n_test].astype(_DRAWN)


class GroupShuffleSplit(model_selection.GroupShuffleSplit):
    """Hold out random groups, `n_splits` times. Sizes count groups, not rows.

    The splits are those of `sklearn.model_selection.GroupShuffleSplit`, index for index. For
    holdouts sized in rows, see `StratifiedGroupShuffleSplit` and `train_test_split`.

    Parameters
    ----------
    n_splits : int, default=5
    test_size, train_size : float, int or None, default=None
        A fraction or a number of groups. If one is None, it takes the groups that the other leaves.
        If both are None, a fifth of the groups are tested.
    random_state : int, RandomState or None, default=None
        Only an integer gives the same splits at every call.

    Examples
    --------
    >>> from fastcv import GroupShuffleSplit
    >>> splitter = GroupShuffleSplit(2, test_size=1, random_state=0)
    >>> [test.tolist() for train, test in splitter.split(range(6), groups=list("aabbcd"))]
    [[4], [0, 1]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split, given each row's group label."""
        splitter = self
        if not overrides_hook(self, model_selection.GroupShuffleSplit):
            is_usual = is_known(self, model_selection.GroupShuffleSplit)
            if is_usual and (labels := large_groups(groups, 1e-7 + 2e-8 * self.n_splits)):
                indexable(X, y, groups)
                yield from self._pairs(labels)
                return
            groups = vetted(groups)
            if self.train_size is not None and count_rows(groups):
                splitter = with_fitting_sizes(self, len(np.unique(np.asarray(groups))))
        yield from super(GroupShuffleSplit, splitter).split(X, y, groups)

    def _pairs(self, groups: Labels) -> Iterator[Pair]:
        n_train, n_test = sizes_of(self, groups.n_labels)
        sizes = np.array([n_test, n_train, groups.n_labels - n_test - n_train])
        rng = generator_of(self)
        # With an integer seed, no other code can see the generator, so it is safe to draw ahead.
        # Eight splits then share one pass over the rows.
        batch = len(_BITS) if is_seed(self.random_state) else 1
        if self.n_splits > batch:
            groups = groups.detached()
        for done in range(0, self.n_splits, batch):
            sides = shuffled_ids(sizes, rng, min(batch, self.n_splits - done))
            tested = groups.spread(_as_bits(sides == _TEST))
            trained = groups.spread(_as_bits(sides == _TRAIN)) if sizes[_UNUSED] else None
            for bit in _BITS[: len(sides)]:
                if trained is None:
                    yield index_pair(tested & bit)
                else:
                    yield np.flatnonzero((trained & bit) != 0), np.flatnonzero((tested & bit) != 0)


def _as_bits(masks: Array) -> Array:
    """Pack up to eight boolean masks of length n into the bits of one uint8[n] array."""
    joined: Array = np.bitwise_or.reduce(masks.view(np.uint8) * _BITS[: len(masks), np.newaxis])
    return joined
