"""The greedy first pass of a balanced partition. Callers run this Python through `runnable`."""

import numpy as np

from fastcv_kernels import Array

# A bin may exceed its capacity by this fraction. Without that allowance, the last space in a bin
# would always go to the smallest groups.
OVERFLOW = 1 / 16


def fill_emptiest(
    table: tuple[Array, Array, Array],
    sizes: Array,
    rule: tuple[Array, Array],
    turns: tuple[Array, Array],
    bins: Array,
    loads: Array,
) -> None:
    """Assign each group in turn to a bin, and record that in `bins` and `loads`.

    `loads` is float64[columns, bins], and starts at zero. Its columns are the classes of `table` (a
    `Crosstab`), followed by the number of rows, which comes from `sizes` (int32). `rule` holds each
    column's weight and each bin's capacity in rows (float64). `turns` holds the order of the groups
    (int64), and a random number in [0, 1) for each of the first few.

    A group that has a random number draws one of the bins that it fits into, with a probability
    proportional to the room left. If it fits into none, it takes the bin with the most room. Every
    other group takes the bin with the smallest sum(weight * its count * load) / capacity.
    """
    (starts, classes, counts), (weights, capacities), (order, lots) = table, rule, turns
    last, n_bins = len(weights) - 1, len(capacities)
    costs, ends, scales = np.empty(n_bins), np.empty(n_bins), 1 / capacities
    for turn in range(len(order)):
        group = order[turn]
        size, entries = sizes[group], range(starts[group], starts[group + 1])
        if turn < len(lots):
            offered = 0.0
            for place in range(n_bins):
                room = capacities[place] - loads[last, place]
                fits = room > 0 and size <= room + OVERFLOW * capacities[place]
                costs[place], offered = -room, offered + room * fits
                ends[place] = offered
            for place in range(n_bins):
                if lots[turn] * offered < ends[place]:
                    costs[place] = -np.inf
                    break
        else:
            weight = weights[last] * size
            for place in range(n_bins):
                costs[place] = weight * loads[last, place]
            for entry in entries:
                code = classes[entry]
                weight = weights[code] * counts[entry]
                for place in range(n_bins):
                    costs[place] += weight * loads[code, place]
            for place in range(n_bins):
                costs[place] *= scales[place]
        best, least = 0, costs[0]
        for place in range(1, n_bins):
            best, least = place if costs[place] < least else best, min(least, costs[place])
        bins[group] = best
        loads[last, best] += size
        for entry in entries:
            loads[classes[entry], best] += counts[entry]
