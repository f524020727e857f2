"""Split arrays once into a training set and a test set."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state, indexable

from fastcv import threads
from fastcv._compat import model_selection
from fastcv._compat.inputs import is_foreign_array, validate_arguments
from fastcv.data.folds import count_rows, take_rows
from fastcv.splitters import arguments
from fastcv.splitters.balanced.holdouts import grouped_holdouts
from fastcv.splitters.dropin import is_large
from fastcv.splitters.partition import Pair
from fastcv.splitters.shuffle import ShuffleSplit
from fastcv.splitters.sizes import fitting_test_size, holdout_sizes
from fastcv.splitters.stratified_shuffle import StratifiedShuffleSplit
from fastcv_kernels import Array

_DEFAULT_TEST_SIZE = 0.25


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
) -> list[Any]:
    """Split the rows of arrays into a training part and a test part.

    Without `groups`, the parts are those of `sklearn.model_selection.train_test_split`.

    Parameters
    ----------
    *arrays : arrays, lists, sparse matrices, series or data frames
        All with the same number of rows.
    test_size, train_size : float, int or None, default=None
        A fraction or a number of rows. If one is None, it takes the rows that the other leaves.
        If both are None, a quarter of the rows are tested.
    random_state : int, RandomState or None, default=None
    shuffle : bool, default=True
        If False, the first rows are trained on and the next ones tested.
    stratify : array-like, optional
        Each row's class. Both parts then have about the same share of every class.
    groups : array-like, optional
        Each row's group. No group is then divided between the parts. The sizes still count rows,
        and are met as closely as whole groups allow. See `StratifiedGroupShuffleSplit`.

    Returns
    -------
    list
        The training part and the test part of each array in turn.

    Examples
    --------
    >>> from fastcv import train_test_split
    >>> patients = list("aaaaaabc")
    >>> train, test = train_test_split(patients, groups=patients, random_state=0)
    >>> sorted(test)
    ['b', 'c']
    """
    n_rows = count_rows(arrays[0]) if arrays else 0
    options = {
        "test_size": fitting_test_size(n_rows, test_size, train_size),
        "train_size": train_size,
        "random_state": random_state,
        "shuffle": shuffle,
        "stratify": stratify,
    }
    if not arrays or (groups is None and not _is_worth_kernels(arrays, shuffle, stratify)):
        return model_selection.train_test_split(*arrays, **options)  # type: ignore[no-any-return]
    validate_arguments(model_selection.train_test_split, options)
    arrays = indexable(*arrays)
    sizes = holdout_sizes(n_rows, test_size, train_size, _DEFAULT_TEST_SIZE)
    if groups is None:
        kind = ShuffleSplit if stratify is None else StratifiedShuffleSplit
        splitter = kind(1, train_size=sizes[0], test_size=sizes[1], random_state=random_state)
        pair = next(splitter.split(arrays[0], stratify))
    elif shuffle:
        pair = _by_group(arrays[0], stratify, groups, sizes, check_random_state(random_state))
    else:
        raise ValueError(
            "shuffle=False cannot be combined with groups, which are drawn at random. Leave "
            "shuffle=True, or use GroupTimeSeriesSplit to hold out the latest groups."
        )
    return [_take(array, rows) for array in arrays for rows in pair]


def _is_worth_kernels(arrays: tuple[Any, ...], shuffle: Any, stratify: Any) -> bool:
    is_worthwhile = shuffle is True and is_large(arrays[0], 3e-8 if stratify is None else 2e-7)
    return is_worthwhile and not is_foreign_array(arrays[0])


def _by_group(X: Any, stratify: Any, groups: Any, sizes: tuple[int, int], rng: Any) -> Pair:
    labels = arguments.required_groups(X, stratify, groups)
    classes = None if stratify is None else arguments.required_classes(stratify, "stratify")
    train, test = next(grouped_holdouts(labels, classes, sizes, rng))
    return rng.permutation(train), rng.permutation(test)


def _take(data: Any, rows: Array) -> Any:
    """Copy the given rows, using all threads if `data` is a contiguous array without objects."""
    if type(data) is not np.ndarray or not data.flags.c_contiguous or data.dtype.hasobject:
        return take_rows(data, rows)
    out = np.empty((len(rows), *data.shape[1:]), data.dtype)
    # With any mode other than "raise", NumPy writes to `out` without an intermediate buffer.
    chunks = threads.row_chunks(len(rows))
    threads.each(lambda part: data.take(rows[part], axis=0, out=out[part], mode="clip"), chunks)
    return out
