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

R2, EXPLAINED_VARIANCE, MSE, RMSE, MAE = range(5)
TOO_FEW_ROWS = 1
EPS = 2.0**-52
# Subtracting the mean from a one-pass sum of squares may lose at most this factor of precision.
MOST_CANCELLATION = 16


@kernel
def _from_loss(kind: int, n: int, loss: float, error_bound: float) -> tuple[float, float]:
    """Return the score and its error, or for R2 and explained variance the loss and its error."""
    rounding = 4 * EPS * np.sqrt(n) if error_bound else 0.0
    if kind == MAE or kind == RMSE:  # noqa: SIM109
        value = loss / n if kind == MAE else np.sqrt(loss / n)
        return value, error_bound / np.sqrt(n) + rounding * value
    error = error_bound * (2 * np.sqrt(loss) + error_bound) + rounding * loss
    return (loss / n, error / n) if kind == MSE else (loss, error)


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
                term, term_error = _from_loss(kind, n, loss, error_bound[permutation, fold, output])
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
def _scatter(values: Array, terms: Array) -> tuple[float, float]:
    """The mean, and the sum of squares about it. `terms` may be `values` itself."""
    mean = pairwise_sum(values, 0, len(values)) / len(values)
    for i in range(len(values)):
        terms[i] = (values[i] - mean) * (values[i] - mean)
    return mean, pairwise_sum(terms, 0, len(values))


@kernel
def _loss(kind: int, truth: Array, predicted: Array, terms: Array) -> float:
    """The sum of the absolute, the centred and squared, or the squared residuals."""
    n = len(truth)
    if kind == EXPLAINED_VARIANCE:
        for i in range(n):
            terms[i] = truth[i] - predicted[i]
        return _scatter(terms[:n], terms)[1]
    if kind == MAE:
        for i in range(n):
            terms[i] = abs(truth[i] - predicted[i])
    else:
        for i in range(n):
            terms[i] = (truth[i] - predicted[i]) * (truth[i] - predicted[i])
    return pairwise_sum(terms, 0, n)


@kernel
def _one_output(
    kind: int, truth: Array, predicted: Array, error_bound: float, alone: bool, terms: Array
) -> tuple[float, float]:
    """Return the score of one output, and its score error."""
    n = len(truth)
    loss, error = _from_loss(kind, n, _loss(kind, truth, predicted, terms), error_bound)
    if kind != R2 and kind != EXPLAINED_VARIANCE:
        return loss, error
    mean, total = _scatter(truth, terms)
    # scikit-learn sums several outputs in another order, which matters if one is nearly constant.
    if not alone and total <= 1e12 * n * (n * EPS * mean) ** 2:
        return np.nan, np.inf
    if total == 0:
        return (0.0 if loss else 1.0), (np.inf if error_bound and loss <= error else 0.0)
    ratio = loss / total if kind == R2 else (loss / n) / (total / n)
    return 1 - ratio, error / total + (4 * EPS * np.sqrt(n) if error_bound else 0.0)


@kernel
def score(
    kind: int,
    truth: Array,
    predicted: Array,
    bounds: Array,
    error_bound: Array,
    out: tuple[Array, ...],
) -> None:
    """Score the folds that `is_open` marks, and average over the outputs.

    `out` is (values, score errors, notes as uint8, is_open), all [permutations, folds]. `truth` and
    `predicted` are float64[permutations, outputs, m], and `error_bound` is float64[permutations,
    folds, outputs]. If `truth` or `bounds` has only one row, all permutations share it.
    """
    (_, outputs, m), (values, errors, notes, is_open) = truth.shape, out
    terms = np.empty(m)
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
                    truth[permutation % len(truth), output, start:stop],
                    predicted[permutation, output, start:stop],
                    error_bound[permutation, fold, output],
                    outputs == 1,
                    terms,
                )
                value += output_value
                error += output_error
            values[permutation, fold], errors[permutation, fold] = value / outputs, error / outputs
            notes[permutation, fold] = TOO_FEW_ROWS * undefined
