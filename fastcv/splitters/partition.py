"""What the splitters that put each row in one test fold share: fold ids, and pairs from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

import fastcv_kernels as kernels
from fastcv import _sklearn, streams, threads
from fastcv_kernels import Array

Pair = tuple[Array, Array]


def id_dtype(n_folds: int) -> type[np.integer[Any]]:
    """The type of fold ids: a byte a row where that is enough."""
    return np.uint8 if n_folds <= 256 else np.int32


def shuffled_ids(n_items: int, n_folds: int, rng: Any, draws: int = 1) -> Array:
    """Fold ids [draws, n_items] from cutting the items into even runs, the longer ones first.

    With an `rng`, each draw cuts a new shuffle of the items instead.
    """
    sizes = (n_items + np.arange(n_folds)[::-1]) // n_folds
    ids = np.repeat(np.arange(n_folds, dtype=id_dtype(n_folds)), sizes)[np.newaxis]
    if draws > 1:
        ids = ids.repeat(draws, axis=0)
    if rng is not None:
        # Sending the ids back through the shuffle moves bytes, where row numbers would be words.
        kernels.shuffle.undo_swaps(streams.draw_swaps(rng, np.array([0, n_items]), draws), ids)
    return ids


def generator_of(splitter: Any) -> Any:
    """The `RandomState` that the splitter's next call shuffles with, or None."""
    return check_random_state(splitter.random_state) if splitter.shuffle else None


def overrides_hook(splitter: Any, parent: type) -> bool:
    """Whether a user's subclass makes its folds by rules other than `parent`'s."""
    return any(
        getattr(type(splitter), hook, None) is not getattr(parent, hook, None)
        for hook in _sklearn.SPLIT_HOOKS
    )


def is_standard(splitter: Any, parent: type, n_items: int) -> bool:
    """Whether kernels know the folds: `parent`'s own rules, a valid request and a known stream."""
    seed = splitter.random_state
    return (
        not overrides_hook(splitter, parent)
        and isinstance(splitter.n_splits, int)
        and 2 <= splitter.n_splits <= n_items <= streams.MAX_ROWS
        and (
            not splitter.shuffle
            or isinstance(seed, int | np.integer)
            or streams.can_follow(check_random_state(seed))
        )
    )


def index_pairs(ids: Array, n_folds: int) -> Iterator[Pair]:
    """Yield new train and test index arrays for each fold."""
    for fold in range(n_folds):
        yield index_pair(ids == fold)


def index_pair(is_tested: Array) -> Pair:
    """The rows where a boolean mask is clear, and those where it is set."""
    chunks, tested = threads.row_chunks(len(is_tested)), [0]
    for rows in chunks:
        tested.append(tested[-1] + int(np.count_nonzero(is_tested[rows])))
    train, test = np.empty(len(is_tested) - tested[-1], np.intp), np.empty(tested[-1], np.intp)

    def write(chunk: int) -> None:
        rows, before, after = chunks[chunk], tested[chunk], tested[chunk + 1]
        mask, write_rows = np.packbits(is_tested[rows]), kernels.indices.write_rows
        write_rows(mask, 255, rows.start, train[rows.start - before : rows.stop - after])
        write_rows(mask, 0, rows.start, test[before:after])

    threads.each(write, list(range(len(chunks))))
    return train, test
