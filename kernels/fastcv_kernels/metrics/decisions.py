"""Turn a classifier's decision values into predicted classes."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, kernel


@borrowing_kernel
def by_sign(decisions: Array, bounds: Array, codes: Array, gaps: Array) -> None:
    """Predict one of two classes from the sign of each decision value.

    `codes` (int32[permutations, m]) is set to 1 where decisions[permutations, 1, m] is positive.
    gaps[permutations, folds] receives each fold's smallest distance of a decision from zero.
    """
    for permutation in range(len(codes)):
        edges = bounds[permutation % len(bounds)]
        for fold in range(len(edges) - 1):
            values = decisions[permutation, 0, edges[fold] : edges[fold + 1]]
            # Absolute values sort like their bit patterns, and an integer minimum vectorises.
            bits, out = values.view(np.int64), codes[permutation, edges[fold] : edges[fold + 1]]
            least = 2**63 - 1
            for i in range(len(values)):
                out[i] = values[i] > 0
                least = min(least, bits[i] & (2**63 - 1))
            gaps[permutation, fold] = np.int64(least).view(np.float64)


@kernel
def by_largest(decisions: Array, bounds: Array, known: Array, codes: Array, gaps: Array) -> None:
    """Predict one of several classes: set `codes` to the argmax of the decision values.

    `decisions` is [permutations, classes, m]. Only the classes marked in `known`
    (bool[permutations, folds, classes]) can be predicted. gaps[permutations, folds] receives each
    fold's smallest difference between a row's largest and second largest value.
    """
    for permutation in range(len(codes)):
        edges = bounds[permutation % len(bounds)]
        for fold in range(len(edges) - 1):
            least = np.inf
            for i in range(edges[fold], edges[fold + 1]):
                best = second = -np.inf
                winner = 0
                for code in range(decisions.shape[1]):
                    if known[permutation, fold, code]:
                        value = decisions[permutation, code, i]
                        winner = code if value > best else winner
                        second = max(second, min(best, value))
                        best = max(best, value)
                codes[permutation, i] = winner
                least = min(least, best - second)
            gaps[permutation, fold] = least
