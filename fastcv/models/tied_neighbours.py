"""Votes for several values of `n_neighbors` where distances tie, as the real search breaks ties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from scipy.linalg.blas import dgemm
from sklearn.neighbors import NearestNeighbors

import fastcv_kernels as kernels
from fastcv._compat.estimators import search_tree, searches_by_brute_force
from fastcv._compat.parallel import openmp_effective_n_threads
from fastcv.models.data import Data
from fastcv.models.solver import spans
from fastcv_kernels import Array

# A tree answers each row alone, so that the real search need confirm only about so many.
_CONFIRMED_ROWS = 256


def tied_votes(models: Sequence[Any], data: Data, train: Array, test: Array) -> Array | None:
    """The mean targets [models, outputs, test rows], for Euclidean models by falling `k`.

    Returns None unless the first model's neighbours are those that the real search finds.
    """
    trained, tested, counts = data.table[train], data.table[test], [model.k for model in models]
    search = NearestNeighbors(**models[0].search_options).fit(trained)
    flags = np.array([model.by_distance for model in models])
    votes = np.array(counts), flags, data.targets.numbers.take(train, axis=1)
    values = np.zeros((len(models), data.targets.n_outputs, len(test)))
    out, some = (values, np.empty((len(test), counts[0]), np.int64)), slice(None)
    if tree := search_tree(search):
        _, order, nodes, boxes = tree.get_arrays()
        nodes = np.column_stack([nodes["idx_start"], nodes["idx_end"], nodes["is_leaf"]])
        arrays = trained[order], np.array(order), nodes, np.array(boxes)
        kernels.tied_neighbours.by_tree(arrays, tested, votes, out)
        some = slice(None, None, len(test) // _CONFIRMED_ROWS + 1)
    elif searches_by_brute_force(search) and openmp_effective_n_threads:
        _by_brute_force(trained, tested, votes, out)
    else:
        return None
    expected = search.kneighbors(tested[some], return_distance=False)
    return values if np.array_equal(np.sort(expected), np.sort(out[1][some])) else None


def _by_brute_force(trained: Array, tested: Array, votes: Any, out: Any) -> None:
    """The distances come from the same products of the same chunks, and so have the same bits."""
    size, n_threads = sklearn.get_config()["pairwise_dist_chunk_size"], openmp_effective_n_threads()
    chunks = [slice(chunk.start, chunk.stop) for chunk in spans(len(trained), size)]
    # Unless there are many test rows, the real search gives each thread some of the training rows.
    is_shared = len(tested) <= min(len(trained), 4 * size * n_threads)
    shares = np.array_split(np.arange(len(chunks)), min(len(chunks), n_threads) if is_shared else 1)
    parts = np.array([0, *(chunks[share[-1]].stop for share in shares)])
    lengths = np.vecdot(trained, trained)
    for some in spans(len(tested), size):
        rows = tested[some.start : some.stop]
        squares = np.empty((len(rows), len(trained)))
        for chunk in chunks:
            squares[:, chunk] = dgemm(-2.0, trained[chunk].T, rows.T, trans_a=True).T
        squares += np.vecdot(rows, rows)[:, np.newaxis]
        squares += lengths
        np.maximum(squares, 0, out=squares)
        kernels.tied_neighbours.by_rows(squares, parts, votes, out, some.start)
