"""Random holdouts that keep the proportion of each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import indexable

import fastcv_kernels as kernels
from fastcv import rng as streams, threads
from fastcv._compat import model_selection
from fastcv._compat.splitting import approximate_mode
from fastcv.data.folds import count_rows
from fastcv.data.labels import Labels
from fastcv.data.targets import read_strata
from fastcv.rng import is_seed
from fastcv.splitters.dropin import is_known, is_large
from fastcv.splitters.partition import Pair, generator_of
from fastcv.splitters.sizes import sizes_of, with_fitting_sizes
from fastcv_kernels import Array

# The random draws for one split: the training and test counts of each class, the swaps that shuffle
# the rows within each class, and the swaps that shuffle the training and test sets.
_Draws = tuple[Array, Array, Array]


class StratifiedShuffleSplit(model_selection.StratifiedShuffleSplit):
    """Hold out random rows with the same share of every class, `n_splits` times.

    The splits are those of `sklearn.model_selection.StratifiedShuffleSplit`, index for index.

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
    >>> from fastcv import StratifiedShuffleSplit
    >>> y = [0, 0, 0, 1, 1, 1]
    >>> splitter = StratifiedShuffleSplit(2, test_size=2, random_state=0)
    >>> [test.tolist() for train, test in splitter.split(y, y)]
    [[0, 4], [2, 5]]
    """

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each split, given each row's class in `y`."""
        is_usual = is_known(self, model_selection.StratifiedShuffleSplit) and approximate_mode
        classes = read_strata(y) if is_usual and is_large(y, 1e-7 * (1 + self.n_splits)) else None
        if classes is None:
            parent: Any = super(StratifiedShuffleSplit, with_fitting_sizes(self, count_rows(X)))
            return parent.split(X, y, groups)  # type: ignore[no-any-return]
        if groups is not None:
            # Call the parent class only for its warning that groups are ignored. It does nothing
            # else at this point that could fail on a single dummy row.
            super().split(None, [0], groups)
        return self._pairs(X, y, groups, classes.sorted_rows().astype(np.uint32), classes)

    def _pairs(self, X: Any, y: Any, groups: Any, rows: Array, classes: Labels) -> Iterator[Pair]:
        indexable(X, y, groups)
        n_train, n_test = sizes_of(self, count_rows(X))
        sizes = classes.counts.astype(np.int64)
        if sizes.min() < 2 or min(n_train, n_test) < len(sizes):
            yield from super().split(X, y)
            return
        rng = generator_of(self)
        by_class, by_side = np.append(0, sizes.cumsum()), np.array([0, n_train, n_train + n_test])

        def draw(_: int) -> _Draws:
            trained = approximate_mode(sizes, n_train, rng)
            tested = approximate_mode(sizes - trained, n_test, rng)
            swaps = (streams.draw_swaps(rng, bounds, 1)[0] for bounds in (by_class, by_side))
            return np.array([trained, tested]), *swaps  # type: ignore[return-value]

        def finish(draws: _Draws) -> Pair:
            counts, class_swaps, side_swaps = draws
            shuffled, chosen = rows.copy(), np.empty(by_side[-1], np.uint32)
            kernels.shuffle.apply_swaps(class_swaps, by_class, shuffled)
            kernels.indices.take_runs(shuffled, by_class, counts, chosen)
            kernels.shuffle.apply_swaps(side_swaps, by_side, chosen)
            return chosen[:n_train].astype(np.intp), chosen[n_train:].astype(np.intp)

        # With an integer seed, no other code can see the generator, so it is safe to draw ahead.
        # Each thread then finishes a different split.
        batch = len(threads.row_chunks(len(rows), at_most=4)) if is_seed(self.random_state) else 1
        for done in range(0, self.n_splits, batch):
            count = min(batch, self.n_splits - done)
            yield from threads.drain(finish, map(draw, range(count)), count)
