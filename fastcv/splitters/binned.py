"""K-fold splitting that keeps the distribution of a continuous target in each fold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_array, indexable

from fastcv._compat import model_selection
from fastcv._compat.splitting import GroupsConsumerMixin
from fastcv.data.labels import encode
from fastcv.muting import ignoring
from fastcv.splitters import arguments
from fastcv.splitters.balanced.folds import BalancedGroupKFold
from fastcv.splitters.partition import Pair
from fastcv.splitters.stratified import StratifiedKFold
from fastcv_kernels import Array


class BinnedStratifiedKFold(GroupsConsumerMixin, model_selection.BaseCrossValidator):
    """Cut the rows into `n_splits` folds that each span the range of a continuous target.

    The target is cut at its quantiles, with equal values in one bin. The bins are then the classes
    of a `StratifiedKFold` or, given groups, of a `BalancedGroupKFold`, which keeps groups whole.

    Parameters
    ----------
    n_splits : int, default=5
    n_bins : int, default=10
        The maximum number of bins. Fewer are used if the target has ties, or if there are too few
        rows for every bin to appear in every fold.
    shuffle : bool, default=False
        Whether the folds are random.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`. Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import BinnedStratifiedKFold
    >>> y = [0.1, 0.2, 5.0, 6.5, 70.0, 99.0]
    >>> [test.tolist() for train, test in BinnedStratifiedKFold(2).split(y, y)]
    [[0, 2, 4], [1, 3, 5]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_bins: int = 10,
        shuffle: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.n_bins = arguments.count("n_bins", n_bins, 1)
        self.shuffle = arguments.shuffling(shuffle, random_state)
        self.random_state = random_state

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given a numeric target `y`."""
        indexable(X, y, groups)
        values = _read_target(y)
        arguments.refuse_fewer(len(values), "rows", self.n_splits)
        bins = quantile_bins(values, min(self.n_bins, len(values) // self.n_splits))
        seed = self.random_state
        if groups is None:
            by_row = StratifiedKFold(self.n_splits, shuffle=self.shuffle, random_state=seed)
            pairs = by_row.split(X, bins)
        else:
            seed = seed if self.shuffle else 0
            by_group = BalancedGroupKFold(self.n_splits, stratify=True, random_state=seed)
            pairs = by_group.split(X, bins, groups)
        # The user did not choose the bins, so do not warn that some folds lack one.
        with ignoring("The least populated class", "Some class of y"):
            first = next(pairs)
        yield first
        yield from pairs

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits


def quantile_bins(values: Array, n_bins: int) -> Array:
    """Return the quantile bin of each value, using at most `n_bins` bins.

    A bin edge that falls among equal values is moved to the nearer end of those values.
    """
    ordered, n = np.sort(values), len(values)
    ideal = np.arange(1, n_bins) * n // n_bins
    before, after = (ordered.searchsorted(ordered[ideal], side) for side in ("left", "right"))
    cuts = np.setdiff1d(np.where(ideal - before <= after - ideal, before, after), [0, n])
    return ordered[cuts].searchsorted(values, "right")  # type: ignore[no-any-return]


def _read_target(y: Any) -> Array:
    if y is None:
        raise ValueError("y is None, but the bins are cut from it. Pass the target as y.")
    try:
        values: Array = check_array(y, input_name="y", ensure_2d=False, dtype="numeric")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold finite numbers; for classes, use StratifiedKFold. {error}"
        ) from None
    if values.size != len(values):
        raise ValueError(f"y has shape {values.shape}. Pass the one column to stratify by.")
    if values.dtype.kind in "biuf" and not np.ma.is_masked(y):
        return values.ravel()
    # Ranks are enough for binning, and `encode` raises the error for missing values.
    return encode(y, "y", compiled=False).codes()
