"""Areas under the ROC and precision-recall curves, in scikit-learn's order of arithmetic.

Two float64[points + 1] arrays describe a curve. `hits` counts or weighs the positive rows, and
`misses` the negative rows, at or above each distinct score. They start with the point (0, 0), and
then go from the highest score down.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.lanes import WIDTH, double_zeros, load, maximum, store
from fastcv_kernels.numerics.summation import pairwise_sum

ROC_AUC, AVERAGE_PRECISION = range(2)
ONE_CLASS = 1
# Rounding to float64 would make two scores that are further apart equal only by a freak.
LEVEL = 1e-10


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
            and hits[i + 1] - hits[i] == hits[i] - hits[i - 1]
            and misses[i + 1] - misses[i] == misses[i] - misses[i - 1]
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
def rank_within_folds(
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
    rows: tuple[Array, Array, Array, bool],
    ranking: tuple[Array, Array, Array, Array],
    bounds: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Compute the area under the curve for each fold of each permutation.

    `rows` is (int8: 1 for a positive row, 0, or -1 for one to leave out; the weights; int64 numbers
    that are equal for rows that are sure to tie; whether the real scores are in float32). Each
    array is [permutations or 1, m], but the last two may be empty. `ranking` is (the scores
    [permutations, m]; their argsort; their errors, or an empty array; how close two scores of each
    fold may be before their order is in doubt).

    `out` is (values, score errors, notes as uint8), all [permutations, folds]. A score error allows
    for any order within each run of scores that are in doubt.
    """
    (positive, weights, twins, is_narrow), (scores, order, errors, ties) = rows, ranking
    m = scores.shape[1]
    folds, ranked = np.empty(m, np.int64), np.empty(m, np.int64)
    cursors = np.empty(bounds.shape[1], np.int64)
    hits, misses, terms = np.zeros(m + 1), np.zeros(m + 1), np.empty(m)
    for b in range(len(scores)):
        edges, wanted = bounds[b % len(bounds)], positive[b % len(positive)]
        rank_within_folds(order[b], edges, folds, cursors, ranked)
        for fold in range(len(edges) - 1):
            points, above, last_error, last_twin = 0, np.inf, 0.0, -1
            found = missed = doubt = 0.0
            # The negative and positive weight before this run, and before these equal rows.
            before_run = before_equals = 0.0, 0.0
            may_tie = False
            for i in range(edges[fold], edges[fold + 1]):
                row = ranked[i]
                if wanted[row] < 0:
                    continue
                value, error = scores[b, row], errors[b, row] if errors.size else 0.0
                weight = weights[b % len(weights), row] if weights.size else 1.0
                twin = twins[b % len(twins), row] if twins.size else row
                is_exact = errors.size > 0 and error + last_error == 0
                if twin != last_twin and not (is_exact and value == above):
                    before_equals = missed, found
                    is_level = is_narrow or above - value <= LEVEL * max(abs(value), 1.0)
                    may_tie |= weights.size > 0 or is_level
                    if is_exact or above - value - error - last_error > ties[b, fold]:
                        before_run, may_tie = before_equals, False
                # Rows of one class and weight can change places to no effect, but must not tie.
                misses_near, hits_near = (
                    before_equals[0] - before_run[0],
                    before_equals[1] - before_run[1],
                )
                near = (
                    misses_near + hits_near
                    if may_tie
                    else misses_near
                    if wanted[row]
                    else hits_near
                )
                if near:
                    doubt += (
                        weight * near / (1 if kind == ROC_AUC else before_run[0] + before_run[1])
                    )
                points += value != above
                above, last_error, last_twin = value, error, twin
                found, missed = found + weight * wanted[row], missed + weight * (1 - wanted[row])
                hits[points], misses[points] = found, missed
            if kind == ROC_AUC:
                area, note = _roc_auc(hits, misses, points, terms)
            else:
                area, note = _average_precision(hits, misses, points, terms)
            pairs = found * missed if kind == ROC_AUC else found / 2
            out[0][b, fold], out[2][b, fold] = area, note
            out[1][b, fold] = doubt / pairs if doubt else 0.0


@kernel
def score_weighted(
    kind: int,
    sizes: tuple[Array, Array],
    is_last: Array,
    units: Array,
    weights: Array,
    values: Array,
) -> None:
    """Set values[b] to the area (or NaN) when each row counts weights[b, units[row]] times.

    The rows are sorted from the highest score down. `sizes` has their own weights as positives and
    as negatives, and `is_last` (bool) marks the last row of each run of equal scores. Each lane of
    a vector is one weighting.
    """
    (positive, negative), table, out = sizes, np.zeros((weights.shape[1], WIDTH)), np.empty(WIDTH)
    for first in range(0, len(weights), WIDTH):
        count = min(WIDTH, len(weights) - first)
        for unit in range(len(table)):
            for lane in range(count):
                table[unit, lane] = weights[first + lane, unit]
        hits = misses = hits_before = misses_before = area = double_zeros()
        for row in range(len(units)):
            weight = load(table, WIDTH * int(units[row]))
            hits, misses = hits + weight * positive[row], misses + weight * negative[row]
            if is_last[row]:
                if kind == ROC_AUC:
                    area = area + (misses - misses_before) * (hits + hits_before)
                else:
                    area = area + (hits - hits_before) * hits / maximum(hits + misses, 1e-300)
                hits_before, misses_before = hits, misses
        if kind == ROC_AUC:
            hits = hits * misses * 2.0
        store(out, 0, area / hits)
        for lane in range(count):
            values[first + lane] = out[lane]
