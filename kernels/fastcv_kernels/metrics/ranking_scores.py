"""Areas under the ROC and precision-recall curves, in scikit-learn's order of arithmetic.

Two int64[points + 1] arrays describe a curve. `hits` counts the positive rows, and `misses` the
negative rows, at or above each distinct score. They start with the point (0, 0), and then go from
the highest score down.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.summation import pairwise_sum

ROC_AUC, AVERAGE_PRECISION = range(2)
ONE_CLASS = 1


@kernel
def _roc_auc(hits: Array, misses: Array, points: int, terms: Array) -> tuple[float, int]:
    """The trapezoid rule, leaving out each point that lies midway between its neighbours."""
    positives, negatives = hits[points], misses[points]
    if positives == 0 or negatives == 0:
        return np.nan, ONE_CLASS
    x = y = 0.0
    kept = 0
    for i in range(1, points + 1):
        if (
            1 < i < points
            and hits[i - 1] + hits[i + 1] == 2 * hits[i]
            and misses[i - 1] + misses[i + 1] == 2 * misses[i]
        ):
            continue
        next_x, next_y = misses[i] / negatives, hits[i] / positives
        terms[kept] = (next_x - x) * (next_y + y) / 2.0
        kept += 1
        x, y = next_x, next_y
    return pairwise_sum(terms, 0, kept), 0


@kernel
def _average_precision(hits: Array, misses: Array, points: int, terms: Array) -> tuple[float, int]:
    """Each point's precision times its gain in recall, summed from the lowest score up."""
    positives = hits[points]
    if positives == 0:
        return 0.0, ONE_CLASS
    for i in range(1, points + 1):
        gain = hits[i] / positives - hits[i - 1] / positives
        terms[points - i] = gain * (hits[i] / (hits[i] + misses[i]))
    return pairwise_sum(terms, 0, points), 0


@kernel
def _rank_within_folds(
    order: Array, edges: Array, folds: Array, cursors: Array, ranked: Array
) -> None:
    """Copy each position in `order` to its fold's slice of `ranked`, filling it from the end."""
    for fold in range(len(edges) - 1):
        cursors[fold] = edges[fold + 1]
        for i in range(edges[fold], edges[fold + 1]):
            folds[i] = fold
    for i in range(len(order)):
        fold = folds[order[i]]
        cursors[fold] -= 1
        ranked[cursors[fold]] = order[i]


@kernel
def score(
    kind: int,
    positive: Array,
    scores: Array,
    errors: Array,
    y_index: Array,
    bounds: Array,
    values: Array,
    notes: Array,
    gaps: Array,
) -> None:
    """Compute the area under the curve for each fold of each permutation.

    The outputs are `values`, `notes` (uint8) and `gaps`, all [permutations, folds]. A gap is the
    smallest difference between two of a fold's scores.

    `positive` (int8: 1, 0, or -1 for a row to leave out), `scores` (float64) and their argsort
    `y_index` are [permutations, m]. `errors` has that shape too, or is empty. If errors are given,
    both scores' errors are subtracted from their difference, and a pair of scores that are both
    exact does not count towards the gap.
    """
    m = scores.shape[1]
    folds, ranked = np.empty(m, np.int64), np.empty(m, np.int64)
    cursors = np.empty(bounds.shape[1], np.int64)
    hits, misses, terms = np.empty(m + 1, np.int64), np.empty(m + 1, np.int64), np.empty(m)
    hits[0] = misses[0] = 0
    for permutation in range(len(scores)):
        edges, wanted = bounds[permutation % len(bounds)], positive[permutation % len(positive)]
        _rank_within_folds(y_index[permutation], edges, folds, cursors, ranked)
        for fold in range(len(edges) - 1):
            points = found = seen = 0
            above, least, last_error = np.inf, np.inf, 0.0
            for i in range(edges[fold], edges[fold + 1]):
                value, hit = scores[permutation, ranked[i]], wanted[ranked[i]]
                if hit < 0:
                    continue
                error = errors[permutation, ranked[i]] if errors.size else 0.0
                if error or last_error or not errors.size:
                    least = min(least, above - value - error - last_error)
                points += value != above
                above, last_error, found, seen = value, error, found + hit, seen + 1
                hits[points], misses[points] = found, seen - found
            if kind == ROC_AUC:
                area, note = _roc_auc(hits, misses, points, terms)
            else:
                area, note = _average_precision(hits, misses, points, terms)
            values[permutation, fold], notes[permutation, fold] = area, note
            gaps[permutation, fold] = least


@kernel
def score_weighted(
    kind: int, positive: Array, is_last: Array, units: Array, weights: Array, values: Array
) -> None:
    """Set values[b] to the area (or NaN) when each row counts weights[b, units[row]] times.

    The rows are sorted from the highest score down. `is_last` (bool) marks the last row of each run
    of equal scores.
    """
    for at in range(len(weights)):
        unit_weights = weights[at]
        hits = misses = hits_before = misses_before = area = 0.0
        for row in range(len(units)):
            weight = unit_weights[units[row]]
            hits += weight * positive[row]
            misses += weight * (1 - positive[row])
            if is_last[row]:
                if kind == ROC_AUC:
                    area += (misses - misses_before) * (hits + hits_before) / 2
                elif hits:
                    area += (hits - hits_before) * hits / (hits + misses)
                hits_before, misses_before = hits, misses
        values[at] = area / (hits * misses if kind == ROC_AUC else hits)
