"""Classification scores from counts of predicted classes, in scikit-learn's order of arithmetic.

`counts` is float64[3, classes]. For each class it holds the number or the weight of correct
predictions, of rows that truly belong to the class, and of rows predicted as the class. A `note` is
a bit mask with one bit for each warning that scikit-learn would give.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import borrowing_kernel, kernel
from fastcv_kernels.numerics.summation import pairwise_sum

ACCURACY, BALANCED_ACCURACY, MCC, KAPPA, PRECISION, RECALL, F_BETA = range(7)
MICRO, MACRO, WEIGHTED = -1, -2, -3
HITS, TRUE, PREDICTED = range(3)
ZERO_DIVISION, ONE_LABEL, UNSEEN_PREDICTION = 1, 2, 4
# The kind of score, the number of classes, the kind of average (or else the code of the one class
# to score), the value of a ratio whose denominator is zero, and beta squared.
Recipe = tuple[int, int, int, float, float]


@kernel
def _tally(truth: Array, predicted: Array, counts: Array) -> None:
    # Plain sums vectorise, whereas increments of a table must wait for each other.
    if counts.shape[1] == 2:
        true = chosen = both = 0
        for i in range(len(truth)):
            true += truth[i]
            chosen += predicted[i]
            both += truth[i] & predicted[i]
        counts[HITS, 0], counts[HITS, 1] = len(truth) - true - chosen + both, both
        counts[TRUE, 0], counts[TRUE, 1] = len(truth) - true, true
        counts[PREDICTED, 0], counts[PREDICTED, 1] = len(truth) - chosen, chosen
        return
    for code in range(counts.shape[1]):
        counts[HITS, code] = counts[TRUE, code] = counts[PREDICTED, code] = 0
    for i in range(len(truth)):
        counts[HITS, truth[i]] += truth[i] == predicted[i]
        counts[TRUE, truth[i]] += 1
        counts[PREDICTED, predicted[i]] += 1


@kernel
def _weigh(truth: Array, predicted: Array, weights: Array, counts: Array) -> None:
    counts[:] = 0.0
    for i in range(len(truth)):
        counts[HITS, truth[i]] += weights[i] if truth[i] == predicted[i] else 0.0
        counts[TRUE, truth[i]] += weights[i]
        counts[PREDICTED, predicted[i]] += weights[i]
    for code in range(counts.shape[1]):
        for side in (TRUE, PREDICTED):  # scikit-learn goes by way of the misses.
            counts[side, code] = counts[side, code] - counts[HITS, code] + counts[HITS, code]


@kernel
def _weighted_accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    hits = np.empty(len(truth))
    for i in range(len(truth)):
        hits[i] = weights[i] if truth[i] == predicted[i] else 0.0
    return pairwise_sum(hits, 0, len(hits)) / pairwise_sum(weights, 0, len(hits))


@kernel
def _kappa(counts: Array, n: float, hits: float) -> tuple[float, int]:
    """One minus the misses over those that chance would give."""
    present, found = np.empty(counts.shape[1], np.int64), 0
    for code in range(counts.shape[1]):
        present[found] = code
        found += counts[TRUE, code] + counts[PREDICTED, code] > 0
    if found < 2:
        return np.nan, ONE_LABEL
    terms = np.zeros(found * found)
    for i in range(found):
        for j in range(found):
            expected = counts[PREDICTED, present[i]] * counts[TRUE, present[j]] / n
            terms[i * found + j] = expected if i != j else 0.0
    return 1 - (n - hits) / pairwise_sum(terms, 0, len(terms)), 0


@kernel
def _balanced_accuracy(counts: Array, terms: Array) -> tuple[float, int]:
    """Return the mean recall of the classes that occur in the true labels, and the note."""
    found = note = 0
    for code in range(counts.shape[1]):
        if counts[TRUE, code]:
            terms[found] = counts[HITS, code] / counts[TRUE, code]
            found += 1
        elif counts[PREDICTED, code]:
            note = UNSEEN_PREDICTION
    return pairwise_sum(terms, 0, found) / found, ONE_LABEL if found == 1 and not note else note


@kernel
def _mcc(counts: Array, n: float, hits: float) -> tuple[float, int]:
    """(hits n - t.p) / sqrt((n n - p.p)(n n - t.t)), for true and predicted counts t and p."""
    tp = pp = tt = 0.0
    for code in range(counts.shape[1]):
        true, predicted = float(counts[TRUE, code]), float(counts[PREDICTED, code])
        tp += true * predicted
        pp += predicted * predicted
        tt += true * true
    spread = (n * n - pp) * (n * n - tt)
    return (hits * n - tp) / np.sqrt(spread) if spread else 0.0, ONE_LABEL * (tp == n * n)


@kernel
def _ratio(recipe: Recipe, counts: Array, code: int) -> tuple[float, int]:
    """One class's precision, recall or F-score."""
    kind, _, _, undefined, square = recipe
    hits, true, predicted = counts[HITS, code], counts[TRUE, code], counts[PREDICTED, code]
    whole = (
        predicted if kind == PRECISION else true if kind == RECALL else square * true + predicted
    )
    if whole == 0:
        return undefined, ZERO_DIVISION
    return ((1 + square) * hits if kind == F_BETA else hits) / whole, 0


@kernel
def _mean_ratio(recipe: Recipe, counts: Array, terms: Array) -> tuple[float, int]:
    """Average `_ratio` over the classes that occur in the true or the predicted labels."""
    found = notes = 0
    for code in range(counts.shape[1]):
        if counts[TRUE, code] or counts[PREDICTED, code]:
            ratio, note = _ratio(recipe, counts, code)
            weight = counts[TRUE, code] if recipe[2] == WEIGHTED else 1.0
            terms[found], terms[recipe[1] + found] = ratio * weight, weight
            found += 1
            notes |= note
    return pairwise_sum(terms, 0, found) / pairwise_sum(terms, recipe[1], found), notes


@kernel
def _of_counts(recipe: Recipe, counts: Array, terms: Array) -> tuple[float, int]:
    """`terms` is scratch space for two numbers a class."""
    kind, n_classes, average, _, square = recipe
    hits = n = 0.0
    for code in range(n_classes):
        hits += counts[HITS, code]
        n += counts[TRUE, code]
    if kind == BALANCED_ACCURACY:
        return _balanced_accuracy(counts, terms)
    if kind == MCC:
        return _mcc(counts, n, hits)
    if kind == KAPPA:
        return _kappa(counts, n, hits)
    if kind == F_BETA and average == MICRO:
        return (1 + square) * hits / (square * n + n), 0
    if kind == ACCURACY or average == MICRO:
        return hits / n, 0
    if average < 0:
        return _mean_ratio(recipe, counts, terms)
    return _ratio(recipe, counts, average)


@kernel
def score(
    recipe: Recipe,
    truth: Array,
    predicted: Array,
    weights: Array,
    bounds: Array,
    values: Array,
    notes: Array,
) -> None:
    """Score each fold of each permutation from its true and predicted class codes.

    `truth` and `predicted` are int32[permutations, m]. The results go to `values` (float64) and
    `notes` (uint8), both [permutations, folds].

    `weights` is empty, or float64 like `truth`. Only accuracy and the ratios take them, and not
    with the micro average.
    """
    counts, terms = np.empty((3, recipe[1])), np.empty(2 * recipe[1])
    for permutation in range(len(predicted)):
        edges, true = bounds[permutation % len(bounds)], truth[permutation % len(truth)]
        for fold in range(len(edges) - 1):
            start, stop = edges[fold], edges[fold + 1]
            sides = true[start:stop], predicted[permutation, start:stop]
            if weights.size:
                _weigh(*sides, weights[permutation % len(weights), start:stop], counts)
            else:
                _tally(*sides, counts)
            value, notes[permutation, fold] = _of_counts(recipe, counts, terms)
            if weights.size and recipe[0] == ACCURACY:
                value = _weighted_accuracy(*sides, weights[permutation % len(weights), start:stop])
            values[permutation, fold] = value


@borrowing_kernel
def accuracies(truth: Array, predicted: Array, bounds: Array, values: Array) -> None:
    """Like `score`, for unweighted accuracy. It costs far less for each fold."""
    for permutation in range(len(predicted)):
        edges, true = bounds[permutation % len(bounds)], truth[permutation % len(truth)]
        for fold in range(len(edges) - 1):
            hits = 0
            for i in range(np.uint64(edges[fold]), np.uint64(edges[fold + 1])):
                hits += true[i] == predicted[permutation, i]
            values[permutation, fold] = hits / (edges[fold + 1] - edges[fold])


@kernel
def score_counts(recipe: Recipe, counts: Array, values: Array, notes: Array) -> None:
    """Like `score`, but start from any number of `counts` tables, stacked along a first axis."""
    terms = np.empty(2 * recipe[1])
    for at in range(len(counts)):
        values[at], notes[at] = _of_counts(recipe, counts[at], terms)
