"""Regression scores, with a bound on each score's error.

With one output and an error bound of zero, they follow scikit-learn's order of arithmetic.

`error_bound` bounds the Euclidean norm of the error in a fold's predictions of one output. It
determines the score error: how far the score may lie from the one that the real estimator would
get.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel, reordering_kernel
from fastcv_kernels.numerics.summation import pairwise_sum

R2, EXPLAINED_VARIANCE, MSE, RMSE, MAE, MAPE = range(6)
# These are computed in `order_scores`.
MEDIAN_AE, PEARSON, SPEARMAN = range(6, 9)
TOO_FEW_ROWS = 1
EPS = 2.0**-52
# Subtracting the mean from a one-pass sum of squares may lose at most this factor of precision.
MOST_CANCELLATION = 16


@kernel
def _from_loss(
    kind: int, n: int, size: float, loss: float, error_bound: float
) -> tuple[float, float]:
    """Return the score and its error, or for R2 and explained variance the loss and its error.

    `size` is the total weight of the n rows.
    """
    rounding = 4 * EPS * np.sqrt(n) if error_bound else 0.0
    if kind >= RMSE:
        value = np.sqrt(loss / size) if kind == RMSE else loss / size
        return value, error_bound / np.sqrt(size) + rounding * value
    error = error_bound * (2 * np.sqrt(loss) + error_bound) + rounding * loss
    return (loss / size, error / size) if kind == MSE else (loss, error)


@reordering_kernel
def estimate(
    kind: int,
    truth: Array,
    predicted: Array,
    bounds: Array,
    error_bound: Array,
    out: tuple[Array, ...],
) -> None:
    """Compute R2, MSE or RMSE as `score` does, but in one pass.

    It sets `is_open` for the folds where one pass is not good enough, and `score` must do those. It
    is a separate kernel because most problems need no other, and it compiles much faster.
    """
    values, errors, notes, is_open = out
    for permutation in range(len(predicted)):
        edges, known = bounds[permutation % len(bounds)], truth[permutation % len(truth)]
        for fold in range(len(edges) - 1):
            start, n, value, error = edges[fold], edges[fold + 1] - edges[fold], 0.0, 0.0
            is_settled = n > 0
            for output in range(len(known) if n else 0):
                level = (known[output, start] + known[output, start + n - 1]) / 2
                loss = sums = squares = 0.0
                for i in range(np.uint64(start), np.uint64(start + n)):
                    loss += (known[output, i] - predicted[permutation, output, i]) ** 2
                    sums += known[output, i] - level
                    squares += (known[output, i] - level) ** 2
                term, term_error = _from_loss(
                    kind, n, 1.0 * n, loss, error_bound[permutation, fold, output]
                )
                is_settled &= error_bound[permutation, fold, output] != 0
                if kind == R2:
                    total, rounding = squares - sums * sums / n, 4 * EPS * np.sqrt(n)
                    # Below the second term, the rounding of scikit-learn's mean would matter.
                    least = squares / MOST_CANCELLATION + n * (1e8 * n * EPS * level) ** 2
                    is_settled &= total > least
                    term_error += MOST_CANCELLATION * rounding * loss
                    term, term_error = 1 - loss / total, term_error / total + rounding
                value, error = value + term / len(known), error + term_error / len(known)
            values[permutation, fold], errors[permutation, fold] = value, error
            notes[permutation, fold], is_open[permutation, fold] = 0, not is_settled


@kernel
def _total(values: Array, weights: Array, terms: Array) -> float:
    """The sum of the values, times any weights. `terms` may be `values` itself."""
    for i in range(len(weights)):
        terms[i] = values[i] * weights[i]
    return pairwise_sum(terms if len(weights) else values, 0, len(values))


@kernel
def _scatter(values: Array, weights: Array, size: float, terms: Array) -> tuple[float, float]:
    """The mean, and the sum of squares about it."""
    mean = _total(values, weights, terms) / size
    for i in range(len(values)):
        terms[i] = (values[i] - mean) * (values[i] - mean)
    return mean, _total(terms[: len(values)], weights, terms)


@kernel
def _one_output(
    kind: int, sides: tuple[Array, Array, Array], error_bound: float, alone: bool, scratch: Array
) -> tuple[float, float]:
    """Return one output's score and score error. `sides` is its truth, predictions and weights."""
    (truth, predicted, weights), n = sides, len(sides[0])
    size, misses, terms = (
        pairwise_sum(weights, 0, n) if len(weights) else 1.0 * n,
        scratch[0, :n],
        scratch[1],
    )
    heaviest, least = 0.0 if len(weights) else 1.0, np.inf if kind == MAPE else 1.0
    for weight in weights:
        heaviest = max(heaviest, weight)
    for i in range(n):
        miss = truth[i] - predicted[i]
        misses[i] = (
            miss if kind == EXPLAINED_VARIANCE else abs(miss) if kind >= MAE else miss * miss
        )
    for i in range(n if kind == MAPE else 0):
        misses[i], least = misses[i] / max(abs(truth[i]), EPS), min(least, max(abs(truth[i]), EPS))
    if kind == EXPLAINED_VARIANCE:
        loss = _scatter(misses, weights, size, terms)[1]
    else:
        loss = _total(misses, weights, terms)
    loss, error = _from_loss(kind, n, size, loss, error_bound * np.sqrt(heaviest) / least)
    if kind != R2 and kind != EXPLAINED_VARIANCE:
        return loss, error
    mean, total = _scatter(truth, weights, size, terms)
    # scikit-learn sums several outputs in another order, which matters if one is nearly constant.
    if not alone and total <= 1e12 * size * (n * EPS * mean) ** 2:
        return np.nan, np.inf
    if total == 0:
        return (0.0 if loss else 1.0), (np.inf if error_bound and loss <= error else 0.0)
    ratio = loss / total if kind == R2 else (loss / size) / (total / size)
    return 1 - ratio, error / total + (4 * EPS * np.sqrt(n) if error_bound else 0.0)


@kernel
def score(
    kind: int,
    truth: Array,
    predicted: Array,
    weights: Array,
    bounds: Array,
    error_bound: Array,
    out: tuple[Array, ...],
) -> None:
    """Score the folds that `is_open` marks, and average over the outputs.

    `out` is (values, score errors, notes as uint8, is_open), all [permutations, folds]. `truth` and
    `predicted` are float64[permutations, outputs, m], and `error_bound` is float64[permutations,
    folds, outputs]. If `truth` or `bounds` has only one row, all permutations share it. The same
    goes for `weights`, float64[permutations, m], which may also have no columns.
    """
    (_, outputs, m), (values, errors, notes, is_open) = truth.shape, out
    scratch = np.empty((2, m))
    for permutation in range(len(predicted)):
        edges = bounds[permutation % len(bounds)]
        for fold in range(len(edges) - 1):
            if not is_open[permutation, fold]:
                continue
            start, stop = edges[fold], edges[fold + 1]
            undefined = kind == R2 and stop - start == 1
            value, error = (np.nan if undefined else 0.0), 0.0
            for output in range(0 if undefined else outputs):
                output_value, output_error = _one_output(
                    kind,
                    (
                        truth[permutation % len(truth), output, start:stop],
                        predicted[permutation, output, start:stop],
                        weights[permutation % len(weights), start:stop],
                    ),
                    error_bound[permutation, fold, output],
                    outputs == 1,
                    scratch,
                )
                value += output_value
                error += output_error
            values[permutation, fold], errors[permutation, fold] = value / outputs, error / outputs
            notes[permutation, fold] = TOO_FEW_ROWS * undefined
