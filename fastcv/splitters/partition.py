"""Assign a fold id to each item, and turn fold ids into training and test indices."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

import fastcv_kernels as kernels
from fastcv import rng as streams, threads
from fastcv.splitters.dropin import is_large
from fastcv_kernels import Array

Pair = tuple[Array, Array]


def id_dtype(n_folds: int) -> type[np.integer[Any]]:
    """Return the dtype for fold ids, which is a single byte if that is enough."""
    return np.uint8 if n_folds <= 256 else np.int32


def even_sizes(n_items: int, n_folds: int) -> Array:
    """Return fold sizes that differ by at most one, with the larger ones first."""
    return (n_items + np.arange(n_folds)[::-1]) // n_folds


def shuffled_ids(sizes: Array, rng: np.random.RandomState | None, draws: int = 1) -> Array:
    """Cut the items into consecutive folds of these sizes, and return ids of shape [draws, items].

    If `rng` is not None, the items are shuffled anew before each draw.
    """
    ids = np.repeat(np.arange(len(sizes), dtype=id_dtype(len(sizes))), sizes)[np.newaxis]
    if draws > 1:
        ids = ids.repeat(draws, axis=0)
    if rng is not None:
        # Applying the inverse shuffle to the ids moves single bytes. Shuffling row numbers instead
        # would move whole machine words.
        swaps = streams.draw_swaps(rng, np.array([0, ids.shape[1]]), draws)
        kernels.shuffle.undo_swaps(swaps, ids)
    return ids


def kfold_ids(splitter: Any, n_items: int) -> Array:
    """Return the fold that `KFold`'s rule gives each row or group, with shape [1, items]."""
    return shuffled_ids(even_sizes(n_items, splitter.n_splits), generator_of(splitter))


def generator_of(splitter: Any) -> Any:
    """The `RandomState` that the splitter's next call shuffles with, or None."""
    return check_random_state(splitter.random_state) if getattr(splitter, "shuffle", True) else None


def index_pairs(ids: Array, n_folds: int, *, compiled: bool = True) -> Iterator[Pair]:
    """Yield new train and test index arrays for each fold."""
    for fold in range(n_folds):
        yield index_pair(ids, fold, compiled=compiled)


def index_pair(marks: Array, tested: int | None = None, *, compiled: bool = True) -> Pair:
    """Return the training and the test indices of one split.

    The test rows are those where `marks` equals `tested`. If `tested` is None, they are those where
    `marks` is not zero.
    """

    def is_tested(rows: slice) -> Array:
        return marks[rows] if tested is None else marks[rows] == tested

    def pack(rows: slice) -> tuple[Array, int]:
        flags = is_tested(rows)
        return np.packbits(flags), int(np.count_nonzero(flags))

    if not compiled:
        flags = is_tested(slice(None))
        return np.logical_not(flags).nonzero()[0], flags.nonzero()[0]
    chunks = threads.row_chunks(len(marks))
    masks, counts = zip(*threads.each(pack, chunks), strict=True)
    ends = [0, *accumulate(counts)]
    train, test = np.empty(len(marks) - ends[-1], np.intp), np.empty(ends[-1], np.intp)

    def write(chunk: int) -> None:
        rows, mask, before, after = chunks[chunk], masks[chunk], ends[chunk], ends[chunk + 1]
        sides = train[rows.start - before : rows.stop - after], test[before:after]
        kernels.indices.write_pair(mask, rows.start, *sides)

    threads.each(write, list(range(len(chunks))))
    return train, test


def rows_between(marks: Array, low: int, high: int, *, outside: bool = False) -> Array:
    """The rows whose unsigned mark is from `low` up to `high`, or the others."""

    def pack(rows: slice) -> tuple[Array, int]:
        flags = marks[rows] - marks.dtype.type(low) < high - low  # Lower marks wrap around.
        count = int(np.count_nonzero(flags))
        return np.packbits(flags), len(flags) - count if outside else count

    if not is_large(marks, 1e-7):
        return np.flatnonzero(((marks >= low) & (marks < high)) != outside)
    chunks = threads.row_chunks(len(marks))
    masks, counts = zip(*threads.each(pack, chunks), strict=True)
    ends = [0, *accumulate(counts)]
    out = np.empty(ends[-1], np.intp)

    def write(chunk: int) -> None:
        part = out[ends[chunk] : ends[chunk + 1]]
        kernels.indices.write_rows(masks[chunk], 255 * outside, chunks[chunk].start, part)

    threads.each(write, list(range(len(chunks))))
    return out
