"""Log loss and the Brier score, in scikit-learn's order of arithmetic."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.summation import pairwise_sum

LOG_LOSS, BRIER = range(2)
EPS = 2.0**-52


@kernel
def terms(kind: int, truth: Array, shares: Array, errors: Array, out: Array) -> None:
    """Fill out[2, permutations, m] with each row's term and a bound on the error of its loss.

    For log loss, the term is the clipped probability of the true class, because NumPy must be the
    one to take the log. `truth` is int32[permutations or 1, m]. The probabilities `shares` and
    their `errors` are float64[permutations, classes, m]. For two classes they are [permutations, 1,
    m], and hold the probability of the class with code 1.
    """
    count, width, m = shares.shape
    squares = np.empty(max(2, width))
    for b in range(count):
        codes = truth[b % len(truth)]
        for i in range(m):
            term = bound = 0.0
            for code in range(len(squares)):
                share, error = shares[b, code % width, i], errors[b, code % width, i]
                if width == 1 and code == 0:
                    share, error = 1 - share, error + EPS * (error > 0)
                miss = (code == codes[i]) - share
                if kind == BRIER:
                    squares[code], bound = miss * miss, bound + error * (2 * abs(miss) + error)
                elif code == codes[i]:
                    low, high = max(share - error, EPS), max(share + error, EPS)
                    term, bound = min(max(share, EPS), 1 - EPS), (high - low) / low
            if kind == BRIER:
                term = pairwise_sum(squares, 0, len(squares)) * (0.5 if width == 1 else 1.0)
            out[0, b, i], out[1, b, i] = term, bound


@kernel
def sums(values: Array, bounds: Array, out: Array) -> None:
    """Fill out[permutations, folds] with each fold's sum of values[permutations, m]."""
    for permutation in range(len(values)):
        edges = bounds[permutation % len(bounds)]
        for fold in range(len(edges) - 1):
            size = edges[fold + 1] - edges[fold]
            out[permutation, fold] = pairwise_sum(values[permutation], edges[fold], size)
