"""Cluster masses and threshold-free cluster enhancement, over a grid or any other adjacency."""

from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

import fastcv_kernels as kernels
from fastcv_kernels import Array


@dataclass(frozen=True)
class Clustering:
    """Clusters of the places whose statistic exceeds `level`, or with `is_tfce` every level."""

    adjacency: Any
    level: float
    is_tfce: bool

    def enhance(self, statistics: Array) -> tuple[Array, Array]:
        """Each place's mass or enhancement, and its cluster's label or -1, as [maps, places]."""
        statistics = np.ascontiguousarray(statistics, np.float64)
        out = np.zeros(statistics.shape), np.full(statistics.shape, -1)
        graph = self.adjacency.indptr.astype(np.int64), self.adjacency.indices.astype(np.int64)
        kernels.clusters.enhance(
            (statistics, statistics.argsort()), graph, self.level, self.is_tfce, out
        )
        return out


def read_adjacency(given: Any, shape: tuple[int, ...], *, has_free_axis: bool) -> Any:
    """The neighbours of each place of a map, in C order, as a symmetric CSR array.

    `given` is for all the places, or for one axis. Along any other axis, places touch the next.
    `has_free_axis` says that the first axis has no such order.
    """
    axes = [sparse.eye_array(length, k=1) for length in shape]
    if given is None and has_free_axis:
        raise ValueError(
            "Regions and neighborhoods lie on no grid, so clusters of them need `adjacency`: a "
            f"sparse matrix of {shape[0]:,} x {shape[0]:,} that marks which touch."
        )
    if given is not None:
        if isinstance(given, list | tuple | dict) and not all(
            len(row) == len(given) for row in given
        ):
            raise ValueError("adjacency must be a square matrix, and not lists of neighbours.")
        matrix = sparse.csr_array(given) != 0
        fitting = [axis for axis, length in enumerate(shape) if matrix.shape == (length, length)]
        fitting = [axis for axis in fitting if not (has_free_axis and axis)]
        if matrix.shape == (prod(shape),) * 2:
            axes = [matrix]
        elif len(fitting) == 1:
            axes[fitting[0]] = matrix
        elif fitting:
            raise ValueError(
                f"adjacency fits several axes of the map {shape}. Give it a row for each of the "
                f"{prod(shape):,} places, or leave it out for a grid."
            )
        else:
            raise ValueError(
                f"adjacency has the shape {matrix.shape}, and the map {shape}. It must be square, "
                f"with a row for each of the {prod(shape):,} places, or of one axis."
            )
    edges = reduce(lambda outer, inner: sparse.kronsum(inner, outer), (1.0 * axis for axis in axes))
    return sparse.csr_array(edges + edges.T)
