"""Regression scores. One output with no slack follows scikit-learn's order of arithmetic.

`error_bound` bounds the Euclidean norm of the error in a fold's predictions of one output. From it
comes a margin: how far the score may lie from the one that the real estimator would get.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel, reordering_kernel
from fastcv_kernels.numerics.summation import pairwise_sum

R2, EXPLAINED_VARIANCE, MSE, RMSE, MAE = range(5)
TOO_FEW_ROWS = 1
EPS = 2.0**-52
# A sum of squares from one pass may lose this factor of its precision to the mean, and no more.
MOST_CANCELLATION = 16


@kernel
def _from_loss(kind: int, n: int, loss: float, error_bound: float) -> tuple[float, float]:
    """The score and its margin; for R2 and explained variance, the loss and its own."""
    rounding = 4 * EPS * np.sqrt(n) if error_bound else 0.0
    if kind == MAE or kind == RMSE:  # noqa: SIM109
        value = loss / n if kind == MAE else np.sqrt(loss / n)
        return value, error_bound / np.sqrt(n) + rounding * value
    doubt = error_bound * (2 * np.sqrt(loss) + error_bound) + rounding * loss
    return (loss / n, doubt / n) if kind == MSE else (loss, doubt)


@reordering_kernel
def estimate(
    kind: int,
    truth: Array,
    predicted: Array,
    bounds: Array,
    error_bound: Array,
    out: tuple[Array, ...],
) -> None:
    """As `score`, in one pass, for R2, MSE and RMSE. Sets `is_open` where that will not do.

    It is a kernel of its own because most jobs need no other, and it compiles much sooner.
    """
    values, margins, notes, is_open = out
    for labelling in range(len(predicted)):
        edges, known = bounds[labelling % len(bounds)], truth[labelling % len(truth)]
        for fold in range(len(edges) - 1):
            start, n, value, margin = edges[fold], edges[fold + 1] - edges[fold], 0.0, 0.0
            is_settled = n > 0
            for output in range(len(known) if n else 0):
                level = (known[output, start] + known[output, start + n - 1]) / 2
                loss = sums = squares = 0.0
                for i in range(np.uint64(start), np.uint64(start + n)):
                    loss += (known[output, i] - predicted[labelling, output, i]) ** 2
                    sums += known[output, i] - level
                    squares += (known[output, i] - level) ** 2
                own, doubt = _from_loss(kind, n, loss, error_bound[labelling, fold, output])
                is_settled &= error_bound[labelling, fold, output] != 0
                if kind == R2:
                    total, rounding = squares - sums * sums / n, 4 * EPS * np.sqrt(n)
                    # The second term is where the rounding of scikit-learn's own mean would show.
                    least = squares / MOST_CANCELLATION + n * (1e8 * n * EPS * level) ** 2
                    is_settled &= total > least
                    doubt += MOST_CANCELLATION * rounding * loss
                    own, doubt = 1 - loss / total, doubt / total + rounding
                value, margin = value + own / len(known), margin + doubt / len(known)
            values[labelling, fold], margins[labelling, fold] = value, margin
            notes[labelling, fold], is_open[labelling, fold] = 0, not is_settled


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
    """The score and its margin."""
    n = len(truth)
    loss, doubt = _from_loss(kind, n, _loss(kind, truth, predicted, terms), error_bound)
    if kind != R2 and kind != EXPLAINED_VARIANCE:
        return loss, doubt
    mean, total = _scatter(truth, terms)
    # scikit-learn sums several outputs in another order, which shows where one is nearly constant.
    if not alone and total <= 1e12 * n * (n * EPS * mean) ** 2:
        return np.nan, np.inf
    if total == 0:
        return (0.0 if loss else 1.0), (np.inf if error_bound and loss <= doubt else 0.0)
    ratio = loss / total if kind == R2 else (loss / n) / (total / n)
    return 1 - ratio, doubt / total + (4 * EPS * np.sqrt(n) if error_bound else 0.0)


@kernel
def score(
    kind: int,
    truth: Array,
    predicted: Array,
    bounds: Array,
    error_bound: Array,
    out: tuple[Array, ...],
) -> None:
    """Score the folds that are open, with means over the outputs.

    `out` is (values, margins, notes as uint8, is_open), all [labellings, folds].
    `truth` and `predicted` are float64[labellings, outputs, m], and `error_bound` is
    float64[labellings, folds, outputs]. One row of `truth` or `bounds` serves all labellings.
    """
    (_, outputs, m), (values, margins, notes, is_open) = truth.shape, out
    terms = np.empty(m)
    for labelling in range(len(predicted)):
        edges = bounds[labelling % len(bounds)]
        for fold in range(len(edges) - 1):
            if not is_open[labelling, fold]:
                continue
            start, stop = edges[fold], edges[fold + 1]
            undefined = kind == R2 and stop - start == 1
            value, margin = (np.nan if undefined else 0.0), 0.0
            for output in range(0 if undefined else outputs):
                own_value, own_margin = _one_output(
                    kind,
                    truth[labelling % len(truth), output, start:stop],
                    predicted[labelling, output, start:stop],
                    error_bound[labelling, fold, output],
                    outputs == 1,
                    terms,
                )
                value += own_value
                margin += own_margin
            values[labelling, fold], margins[labelling, fold] = value / outputs, margin / outputs
            notes[labelling, fold] = TOO_FEW_ROWS * undefined
