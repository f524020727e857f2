"""Tests of the difference between models that were scored on the same folds."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from fastcv.assessment.bootstrap import interval
from fastcv.assessment.display import Table
from fastcv_kernels import Array

# Scores that agree to this share of their size differ only by a solver's rounding.
_ROUNDING = 1e-9


def paired_tests(names: list[Any], scores: Array, test_over_training: float) -> Table:
    """Run Nadeau and Bengio's (2003) two-sided t-test on each pair of models.

    `scores` has shape (models, folds). Training sets overlap, so the variance of a mean difference
    is taken to be s**2 (1 / folds + n_test / n_train). The 95% interval has the same variance.
    """
    first, second = np.array([*combinations(range(len(names)), 2)], int).reshape(-1, 2).T
    gaps, count = scores[first] - scores[second], scores.shape[1]
    sizes = np.maximum(abs(scores[first]), abs(scores[second]))
    gaps[(abs(gaps) <= _ROUNDING * sizes).all(axis=1)] = 0
    means = gaps.mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = ((gaps.T - means) ** 2).sum(axis=0) / (count - 1)
        errors = np.sqrt(variances * (1 / count + test_over_training))
        t = np.where(means == 0, 0, means / errors)
    pvalues = 2 * stdtr(count - 1, -abs(t))
    return Table(
        better=[names[model] for model in first],
        worse=[names[model] for model in second],
        difference=means,
        low=means - stdtrit(count - 1, 0.975) * errors,
        high=means + stdtrit(count - 1, 0.975) * errors,
        t=t,
        pvalue=pvalues,
        pvalue_holm=holm(pvalues),
    )


def pooled_differences(names: list[Any], pooled: Array, resampled: list[Array]) -> Table:
    """The same table for pooled scores, with no tests. The intervals come from shared resamples."""
    pairs = [*combinations(range(len(names)), 2)]
    ends = np.full((len(pairs), 2), np.nan)
    for place, (better, worse) in enumerate(pairs):
        if len(resampled[better]) and len(resampled[worse]):
            ends[place] = interval(resampled[better] - resampled[worse]) or np.nan
    return Table(
        better=[names[better] for better, _ in pairs],
        worse=[names[worse] for _, worse in pairs],
        difference=np.array([pooled[better] - pooled[worse] for better, worse in pairs]),
        low=ends[:, 0],
        high=ends[:, 1],
        **{name: np.full(len(pairs), np.nan) for name in ("t", "pvalue", "pvalue_holm")},
    )


def holm(pvalues: Array) -> Array:
    """Holm's step-down adjustment."""
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
