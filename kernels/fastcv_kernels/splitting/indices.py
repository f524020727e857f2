"""Turn fold ids into row indices."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import int64, kernel
from fastcv_kernels.numerics.intrinsics import store_eight

# For each byte: the positions of its set bits, then those of its clear ones; and how many are set.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, np.newaxis], axis=1)
POSITIONS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint8)
PACKED_POSITIONS = POSITIONS.view(np.int64).ravel()
SET = _BITS.sum(axis=1, dtype=np.uint8)


@kernel
def write_rows(mask: Array, flip: int, first: int, out: Array) -> None:
    """Fill out (int64) with `first` plus the positions of the first set bits of mask ^ flip.

    `mask` comes from `np.packbits`. For each byte, the loop stores eight numbers at once and then
    advances by the number of set bits, so no branch depends on the data.
    """
    at = 0
    for byte in range(len(mask)):
        bits, row = np.uint8(mask[byte] ^ flip), first + 8 * byte
        if at + 8 <= len(out):
            store_eight(out, at, row, PACKED_POSITIONS[bits])
        else:
            for j in range(min(len(out) - at, SET[bits])):
                out[at + j] = row + POSITIONS[bits, j]
        at += int(SET[bits])


@kernel
def write_pair(mask: Array, first: int, train: Array, test: Array) -> None:
    """`write_rows` for the clear bits and for the set ones, in one pass while both have room."""
    byte = n_train = n_test = 0
    while n_train + 8 <= len(train) and n_test + 8 <= len(test):
        bits, row = mask[np.uint64(byte)], first + 8 * byte
        store_eight(train, n_train, row, PACKED_POSITIONS[np.uint8(bits ^ 255)])
        store_eight(test, n_test, row, PACKED_POSITIONS[bits])
        byte, n_test = byte + 1, n_test + int(SET[bits])
        n_train = 8 * byte - n_test
    write_rows(mask[byte:], int64(255), first + 8 * byte, train[n_train:])
    write_rows(mask[byte:], int64(0), first + 8 * byte, test[n_test:])


@kernel
def sort_rows(folds: Array, rows: Array, bounds: Array) -> None:
    """Counting sort of each permutation's rows by their id in folds[permutations, n].

    Fills rows (uint32[permutations, n]) and bounds (int64[permutations, ids + 1], zeroed).
    """
    cursors = np.empty(bounds.shape[1], np.int64)
    for permutation in range(len(folds)):
        ids, edges, out = folds[permutation], bounds[permutation], rows[permutation]
        for row in range(len(ids)):
            edges[np.uint32(ids[row] + 1)] += 1
        for fold in range(len(edges) - 1):
            cursors[fold] = edges[fold]
            edges[fold + 1] += edges[fold]
        for row in range(len(ids)):
            fold_id = np.uint32(ids[row])
            out[np.uint64(cursors[fold_id])] = row
            cursors[fold_id] += 1


@kernel
def take_runs(rows: Array, bounds: Array, lengths: Array, out: Array) -> None:
    """Copy the first run of each segment of `rows` to `out`, then the second runs, and so on.

    `rows` and `out` are uint32, and `lengths` is int64[runs, segments]. A segment's runs are
    consecutive, and begin at the segment's start in `bounds`.
    """
    cursors, at = bounds.copy(), 0
    for run in range(len(lengths)):
        for segment in range(lengths.shape[1]):
            source, target = rows[cursors[segment] :], out[at : at + lengths[run, segment]]
            for i in range(len(target)):
                target[i] = source[i]
            cursors[segment] += len(target)
            at += len(target)
