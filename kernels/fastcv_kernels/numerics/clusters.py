"""Clusters of neighbouring places whose statistic lies above some level."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def enhance(
    maps: tuple[Array, Array],
    graph: tuple[Array, Array],
    level: float,
    is_tfce: bool,
    out: tuple[Array, Array],
) -> None:
    """Give each place above `level` its cluster's mass, or its threshold-free enhancement.

    The mass is the sum of the statistic. The enhancement (Smith and Nichols, 2009) is the integral,
    over the heights h from `level` up to the place's own, of sqrt(its cluster's size at h) * h**2.
    `maps` is (the statistic, its argsort), both [maps, places]. `graph` has the bounds and the
    indices of each place's neighbours. `out` is (those values, a label for each place's cluster at
    `level`), and must hold zeros and -1.

    Places are added from the highest down. Each becomes the root of the clusters that it joins, so
    a place's cluster changes at the height of the root `above` it.
    """
    (statistics, orders), (bounds, neighbours), n = maps, graph, maps[0].shape[1]
    roots, above = np.empty(n, np.int64), np.empty(n, np.int64)
    sizes, masses = np.empty(n), np.empty(n)
    for number, heights in enumerate(statistics):
        order, values, labels, first = orders[number], out[0][number], out[1][number], n
        roots[:] = -1
        while first > 0 and heights[order[first - 1]] > level:
            first -= 1
            place = order[first]
            roots[place], above[place], sizes[place], masses[place] = place, -1, 1.0, heights[place]
            for edge in range(bounds[place], bounds[place + 1]):
                root = neighbours[edge]
                if roots[root] < 0:
                    continue
                while roots[root] != root:
                    roots[root] = roots[roots[root]]
                    root = roots[root]
                if root != place:
                    roots[root] = above[root] = place
                    sizes[place] += sizes[root]
                    masses[place] += masses[root]
        for place in order[first:]:
            parent = above[place]
            labels[place] = place if parent < 0 else labels[parent]
            if is_tfce:
                low, below = (level, 0.0) if parent < 0 else (heights[parent], values[parent])
                values[place] = below + np.sqrt(sizes[place]) * (heights[place] ** 3 - low**3) / 3
            else:
                values[place] = masses[labels[place]]
