"""The median absolute error and the correlations, for one output, with a bound on each one's error.

With an error bound of zero, they equal NumPy's to the last bit. The arguments have the shapes that
`regression_scores` describes, less the axis of the outputs.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.metrics.ranking_scores import rank_within_folds
from fastcv_kernels.numerics.summation import pairwise_sum

EPS = 2.0**-52
CONSTANT = 1


@kernel
def medians(values: Array, order: Array, bounds: Array, out: Array) -> None:
    """Fill out[permutations, folds] with each fold's median. `order` is the values' argsort."""
    folds, ranked = np.empty(values.shape[1], np.int64), np.empty(values.shape[1], np.int64)
    for b in range(len(values)):
        edges = bounds[b % len(bounds)]
        rank_within_folds(order[b], edges, folds, np.empty(len(edges), np.int64), ranked)
        for fold in range(len(edges) - 1):
            ends = edges[fold] + edges[fold + 1]
            out[b, fold] = (values[b, ranked[(ends - 1) // 2]] + values[b, ranked[ends // 2]]) / 2


@kernel
def ranks(
    values: Array, order: Array, twins: Array, bounds: Array, out: Array, gaps: Array
) -> None:
    """Rank each fold's values from 1 up, giving equal ones their mean rank.

    gaps[permutations, folds] receives the least distance between two values that are not `twins`,
    which are as in `ranking_scores`.
    """
    folds, ranked = np.empty(values.shape[1], np.int64), np.empty(values.shape[1], np.int64)
    for b in range(len(out)):
        edges, line = bounds[b % len(bounds)], values[b % len(values)]
        rank_within_folds(
            order[b % len(order)], edges, folds, np.empty(len(edges), np.int64), ranked
        )
        for fold in range(len(edges) - 1):
            first, stop, gaps[b, fold] = edges[fold], edges[fold + 1], np.inf
            for i in range(first + 1, stop + 1):
                gap = line[ranked[i - 1]] - line[ranked[i]] if i < stop else np.inf
                kinds = twins[b % len(twins)]
                if i < stop and not (len(kinds) and kinds[ranked[i - 1]] == kinds[ranked[i]]):
                    gaps[b, fold] = min(gaps[b, fold], gap)
                if gap:
                    for equal in range(first, i):
                        out[b, ranked[equal]] = stop - (first + i - 1) / 2
                    first = i


@kernel
def correlations(
    truth: Array, predicted: Array, bounds: Array, error_bound: Array, out: tuple[Array, ...]
) -> None:
    """Fill `out`, which is (values, score errors, notes), with each fold's Pearson correlation."""
    terms = np.empty((3, truth.shape[1]))
    for b in range(len(predicted)):
        edges, y, guesses = bounds[b % len(bounds)], truth[b % len(truth)], predicted[b]
        for fold in range(len(edges) - 1):
            start, n, error = edges[fold], edges[fold + 1] - edges[fold], error_bound[b, fold]
            y_mean, mean = pairwise_sum(y, start, n) / n, pairwise_sum(guesses, start, n) / n
            y_varies = varies = False
            for i in range(n):
                one, other = y[start + i] - y_mean, guesses[start + i] - mean
                terms[0, i], terms[1, i], terms[2, i] = one * other, one * one, other * other
                y_varies |= y[start + i] != y[start]
                varies |= guesses[start + i] != guesses[start]
            y_spread = np.sqrt(pairwise_sum(terms[1], 0, n))
            spread = np.sqrt(pairwise_sum(terms[2], 0, n))
            value = min(max(pairwise_sum(terms[0], 0, n) / (y_spread * spread), -1.0), 1.0)
            if error and y_varies:
                error = 2 * error / spread + 4 * EPS * np.sqrt(n) if spread > 4 * error else np.inf
            is_defined = y_varies and varies
            out[0][b, fold], out[2][b, fold] = (value, 0) if is_defined else (np.nan, CONSTANT)
            out[1][b, fold] = error if y_varies else 0.0
