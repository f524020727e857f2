"""Convert a holdout's `test_size` and `train_size` to numbers of rows or groups."""

from copy import copy
from math import ceil, floor
from typing import Any

import numpy as np

from fastcv._compat.splitting import default_test_size, validate_shuffle_split


def holdout_sizes(n_items: int, test_size: Any, train_size: Any, default: float) -> tuple[int, int]:
    """Return the numbers of training and test items, or raise if the sizes are impossible."""
    test_size = fitting_test_size(n_items, test_size, train_size)
    n_train, n_test = validate_shuffle_split(n_items, test_size, train_size, default)
    return n_train, n_test


def sizes_of(splitter: Any, n_items: int) -> tuple[int, int]:
    """The `holdout_sizes` of a `BaseShuffleSplit`."""
    default = default_test_size(splitter)
    return holdout_sizes(n_items, splitter.test_size, splitter.train_size, default)


def fitting_test_size(n_items: int, test_size: Any, train_size: Any) -> Any:
    """Return `test_size`, as a whole number of items if rounding error alone makes it too large.

    For example, 0.55 * 100 is a little over 55 in floating point. scikit-learn rounds that up, and
    then refuses to train on 45 rows and test on 56.
    """
    if not (_is_share(test_size) and isinstance(train_size, int | float | np.number)):
        return test_size
    wanted = test_size * n_items
    n_train = floor(train_size * n_items) if _is_share(train_size) else train_size
    is_whole = abs(wanted - floor(wanted)) <= 4 * np.spacing(wanted)
    return floor(wanted) if is_whole and n_train + ceil(wanted) > n_items else test_size


def with_fitting_sizes(splitter: Any, n_items: int) -> Any:
    """Return the `BaseShuffleSplit`, or a corrected copy if `fitting_test_size` changes it."""
    test_size = fitting_test_size(n_items, splitter.test_size, splitter.train_size)
    if test_size is not splitter.test_size:
        (splitter := copy(splitter)).test_size = test_size
    return splitter


def _is_share(size: Any) -> bool:
    return isinstance(size, float | np.floating) and bool(0 < size < 1)
