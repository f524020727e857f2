"""Log loss and the Brier score, in scikit-learn's order of arithmetic."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.summation import pairwise_sum

LOG_LOSS, BRIER = range(2)
EPS = 2.0**-52


@kernel
def terms(kind: int, truth: Array, shares: Array, errors: Array, out: Array) -> None:
    """Fill out[2, labellings, m] with each row's term, and how far the errors may move its loss.

    For log loss, the term is the clipped probability of the true class: NumPy must take the log.
    `truth` is int32[labellings or 1, m]. `shares` and their `errors` are float64[labellings,
    classes, m], or for two classes [labellings, 1, m] with the probability of code 1.
    """
    count, width, m = shares.shape
    squares = np.empty(max(2, width))
    for b in range(count):
        codes = truth[b % len(truth)]
        for i in range(m):
            term = doubt = 0.0
            for code in range(len(squares)):
                share, error = shares[b, code % width, i], errors[b, code % width, i]
                if width == 1 and code == 0:
                    share, error = 1 - share, error + EPS * (error > 0)
                miss = (code == codes[i]) - share
                if kind == BRIER:
                    squares[code], doubt = miss * miss, doubt + error * (2 * abs(miss) + error)
                elif code == codes[i]:
                    low, high = max(share - error, EPS), max(share + error, EPS)
                    term, doubt = min(max(share, EPS), 1 - EPS), (high - low) / low
            if kind == BRIER:
                term = pairwise_sum(squares, 0, len(squares)) * (0.5 if width == 1 else 1.0)
            out[0, b, i], out[1, b, i] = term, doubt


@kernel
def means(values: Array, bounds: Array, out: Array) -> None:
    """out[labellings, folds] gets each fold's mean of values[labellings, m]."""
    for labelling in range(len(values)):
        edges = bounds[labelling % len(bounds)]
        for fold in range(len(edges) - 1):
            size = edges[fold + 1] - edges[fold]
            out[labelling, fold] = pairwise_sum(values[labelling], edges[fold], size) / size
