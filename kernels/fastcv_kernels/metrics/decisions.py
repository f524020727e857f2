"""From a classifier's decision values to predicted classes."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


@kernel
def by_sign(decisions: Array, bounds: Array, codes: Array, gaps: Array) -> None:
    """Two classes: codes (int32[labellings, m]) is 1 where decisions[labellings, 1, m] is positive.

    gaps[labellings, folds] gets the least distance of a decision from zero.
    """
    for labelling in range(len(codes)):
        edges = bounds[labelling % len(bounds)]
        for fold in range(len(edges) - 1):
            values = decisions[labelling, 0, edges[fold] : edges[fold + 1]]
            # Magnitudes sort as their bits do, and a minimum of integers vectorises.
            bits, out = values.view(np.int64), codes[labelling, edges[fold] : edges[fold + 1]]
            least = 2**63 - 1
            for i in range(len(values)):
                out[i] = values[i] > 0
                least = min(least, bits[i] & (2**63 - 1))
            gaps[labelling, fold] = np.int64(least).view(np.float64)


@kernel
def by_largest(decisions: Array, bounds: Array, known: Array, codes: Array, gaps: Array) -> None:
    """Several classes: codes gets the argmax of decisions[labellings, classes, m].

    Only the classes in known (bool[labellings, folds, classes]) compete. gaps[labellings, folds]
    gets the least lead of a winner over the runner-up.
    """
    for labelling in range(len(codes)):
        edges = bounds[labelling % len(bounds)]
        for fold in range(len(edges) - 1):
            least = np.inf
            for i in range(edges[fold], edges[fold + 1]):
                best = second = -np.inf
                winner = 0
                for code in range(decisions.shape[1]):
                    if known[labelling, fold, code]:
                        value = decisions[labelling, code, i]
                        winner = code if value > best else winner
                        second = max(second, min(best, value))
                        best = max(best, value)
                codes[labelling, i] = winner
                least = min(least, best - second)
            gaps[labelling, fold] = least
