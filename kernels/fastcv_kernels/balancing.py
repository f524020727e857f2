"""The greedy start of a balanced partition. Plain Python, for `runnable`."""

import numpy as np

from fastcv_kernels import Array


def fill_emptiest(
    table: tuple[Array, Array, Array],
    sizes: Array,
    rule: tuple[Array, Array],
    turns: tuple[Array, Array],
    bins: Array,
    loads: Array,
) -> None:
    """Put groups in `bins` one at a time, and add them to `loads` (int64[columns, bins], zeroed).

    The columns are the classes of `table` (a `Crosstab`), then the rows, from `sizes` (int32).
    `rule` is each column's weight and each bin's capacity in rows (float64). `turns` is the order
    of the groups, and the bins drawn by lot for the first of them (int64).

    A group with a lot takes that bin if it fits, and otherwise the one with the most room. Any
    other takes the bin with the least sum(weight * its count * load) / capacity.
    """
    (starts, classes, counts), (weights, capacities), (order, lots) = table, rule, turns
    last, n_bins = len(weights) - 1, len(capacities)
    for turn in range(len(order)):
        group = order[turn]
        size, entries = sizes[group], range(starts[group], starts[group + 1])
        best, least = 0, np.inf
        if turn < len(lots) and loads[last, lots[turn]] + size <= capacities[lots[turn]]:
            best = lots[turn]
        else:
            for place in range(n_bins):
                if turn < len(lots):
                    cost = loads[last, place] - capacities[place]
                else:
                    cost = weights[last] * size * loads[last, place]
                    for entry in entries:
                        code = classes[entry]
                        cost += weights[code] * counts[entry] * loads[code, place]
                    cost /= capacities[place]
                best, least = (place, cost) if cost < least else (best, least)
        bins[group] = best
        loads[last, best] += size
        for entry in entries:
            loads[classes[entry], best] += counts[entry]
