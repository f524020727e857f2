"""Move and swap groups between bins, the best exchange first."""

import numpy as np

from fastcv_kernels import Array


def exchange(vectors: Array, bins: Array, excess: Array, spare: Array, enough: int) -> bool:
    """Lower the sum of squares of `excess` until it reaches `enough`, or no move or swap helps.

    All arithmetic is in integers, so that every machine makes the same choices. Return whether the
    sum decreased.

    Parameters
    ----------
    vectors : int64[groups, columns]
        What each group adds to its bin.
    bins : int64[groups]
        Each group's bin. This array, `excess` and `spare` are updated in place.
    excess : int64[bins, columns]
        What each bin holds beyond its target.
    spare : int64[bins]
        How many groups each bin can give up without receiving one in exchange.
    """
    products = vectors @ vectors.T
    norms = products.diagonal()
    distances = norms[:, np.newaxis] + norms - 2 * products
    pulls, groups = excess @ vectors.T, np.arange(len(bins))
    cost = start = int((excess * excess).sum())
    while cost > enough:
        # Sending d from bin p to q changes half the cost by |d|**2 + d . (excess[q] - excess[p]).
        slopes = pulls - pulls[bins, groups]
        moves = (slopes + norms) * (spare[bins] > 0)
        swaps = slopes[bins]
        swaps = swaps + swaps.T + distances
        if (change := min(moves.min(), swaps.min())) >= 0:
            break
        if moves.min() == change:
            target, group = divmod(int(moves.argmin()), len(bins))
            sent = [(group, target)]
        else:
            group, other = divmod(int(swaps.argmin()), len(bins))
            sent = [(group, bins[other]), (other, bins[group])]
        for group, target in sent:
            for place, sign in ((bins[group], -1), (target, 1)):
                excess[place] += sign * vectors[group]
                pulls[place] += sign * products[group]
                spare[place] += sign
            bins[group] = target
        cost += 2 * int(change)
    return cost < start
