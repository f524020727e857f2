"""Classification scores from counts of predicted classes, in scikit-learn's order of arithmetic.

`counts` is int64[3, classes]. For each class it holds the number of correct predictions, of rows
that truly belong to the class, and of rows predicted as the class. A `note` is a bit mask with one
bit for each warning that scikit-learn would give.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.summation import pairwise_sum

ACCURACY, BALANCED_ACCURACY, MCC, PRECISION, RECALL, F1 = range(6)
MICRO, MACRO, WEIGHTED = -1, -2, -3
HITS, TRUE, PREDICTED = range(3)
ZERO_DIVISION, ONE_LABEL, UNSEEN_PREDICTION = 1, 2, 4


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
def _ratio(kind: int, counts: Array, code: int, undefined: float) -> tuple[float, int]:
    """One class's precision, recall or F1."""
    hits, true, predicted = counts[HITS, code], counts[TRUE, code], counts[PREDICTED, code]
    whole = predicted if kind == PRECISION else true if kind == RECALL else true + predicted
    if whole == 0:
        return undefined, ZERO_DIVISION
    return (2 * hits if kind == F1 else hits) / whole, 0


@kernel
def _mean_ratio(
    kind: int, counts: Array, weighted: bool, undefined: float, terms: Array
) -> tuple[float, int]:
    """Average `_ratio` over the classes that occur in the true or the predicted labels."""
    found = weights = notes = 0
    for code in range(counts.shape[1]):
        if counts[TRUE, code] or counts[PREDICTED, code]:
            ratio, note = _ratio(kind, counts, code, undefined)
            weight = counts[TRUE, code] if weighted else 1
            terms[found] = ratio * weight
            found += 1
            weights += weight
            notes |= note
    return pairwise_sum(terms, 0, found) / weights, notes


@kernel
def _of_counts(
    recipe: tuple[int, int, int, float], counts: Array, terms: Array
) -> tuple[float, int]:
    kind, n_classes, average, undefined = recipe
    hits = n = 0.0
    for code in range(n_classes):
        hits += counts[HITS, code]
        n += counts[TRUE, code]
    if kind == BALANCED_ACCURACY:
        return _balanced_accuracy(counts, terms)
    if kind == MCC:
        return _mcc(counts, n, hits)
    if kind == ACCURACY or average == MICRO:
        return hits / n, 0
    if average < 0:
        return _mean_ratio(kind, counts, average == WEIGHTED, undefined, terms)
    return _ratio(kind, counts, average, undefined)


@kernel
def score(
    recipe: tuple[int, int, int, float],
    truth: Array,
    predicted: Array,
    bounds: Array,
    values: Array,
    notes: Array,
) -> None:
    """Score each fold of each permutation from its true and predicted class codes.

    `truth` and `predicted` are int32[permutations, m]. The results go to `values` (float64) and
    `notes` (uint8), both [permutations, folds].

    `recipe` holds the kind of score, the number of classes, the kind of average (or else the code
    of the one class to score), and the value to use for a ratio whose denominator is zero.
    """
    n_classes = recipe[1]
    counts, terms = np.empty((3, n_classes), np.int64), np.empty(n_classes)
    for permutation in range(len(predicted)):
        edges, true = bounds[permutation % len(bounds)], truth[permutation % len(truth)]
        for fold in range(len(edges) - 1):
            start, stop = edges[fold], edges[fold + 1]
            _tally(true[start:stop], predicted[permutation, start:stop], counts)
            values[permutation, fold], notes[permutation, fold] = _of_counts(recipe, counts, terms)


@kernel
def score_counts(
    recipe: tuple[int, int, int, float], counts: Array, values: Array, notes: Array
) -> None:
    """Like `score`, but start from any number of `counts` tables, stacked along a first axis."""
    terms = np.empty(recipe[1])
    for at in range(len(counts)):
        values[at], notes[at] = _of_counts(recipe, counts[at], terms)
