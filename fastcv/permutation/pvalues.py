"""From permuted scores to p-values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaincinv

from fastcv._compat.scorers import named_scorers
from fastcv.engine.certify import NEAR
from fastcv.engine.observed_scores import Observed
from fastcv.engine.problem import Problem
from fastcv.metrics import is_unitless
from fastcv_kernels import Array

# As in `scipy.stats.permutation_test`, scores within this many machine epsilons are tied.
_TIE = 100
# The probability in each tail outside `pvalue_interval`.
_TAIL = 0.025


def thresholds_for(observed: Observed, problem: Problem) -> Array:
    """Return, for each of `observed.scores`, the lowest score that counts as reaching it.

    The tolerance is not relative to the score itself. The rounding error of a mean scales with the
    size of its terms, and that of a score such as R2 or MCC scales with 1, even near zero.
    """
    scorers, roundings = named_scorers(problem.scorer), []
    for name, values in observed.columns.items():
        least_scale = 1.0 if is_unitless(scorers.get(name), problem.estimator) else 0.0
        scale = np.maximum(np.mean(np.abs(values), axis=-1, dtype=np.float64), least_scale)
        is_float32 = np.asarray(values).dtype == np.float32
        roundings.append(scale * 2.0 ** (-23 if is_float32 else -52))
    reach = _TIE * np.array(roundings).T.ravel() + NEAR * observed.score_errors
    return observed.scores.astype(np.float64) - reach  # type: ignore[no-any-return]


def reaches(scores: Array, thresholds: Any) -> Array:
    """Mark the "hits": scores that reach the threshold. NaN counts as one, against the model."""
    return ~(scores < thresholds)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Verdict:
    """The null scores, the p-value and its interval, for one metric."""

    null: Array
    pvalue: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, null: Array, threshold: float, stop_after: int | None) -> "Verdict":
        """Compute the p-value from random permutations, up to the `stop_after`-th hit."""
        hits = np.flatnonzero(reaches(null, threshold))
        if stop_after is not None and len(hits) >= stop_after:
            draws = int(hits[stop_after - 1]) + 1
            # The last draw is a hit by design, so the upper limit uses only the earlier draws.
            interval = _lower_limit(stop_after, draws), _upper_limit(stop_after - 1, draws - 1)
            return cls(null[:draws].copy(), stop_after / draws, interval)
        interval = _lower_limit(len(hits), len(null)), _upper_limit(len(hits), len(null))
        return cls(null.copy(), (len(hits) + 1) / (len(null) + 1), interval)

    @classmethod
    def exact(cls, null: Array, threshold: float) -> "Verdict":
        """Compute the p-value from every distinct permutation, including the observed labels."""
        pvalue = int(np.count_nonzero(reaches(null, threshold))) / len(null)
        return cls(null, pvalue, (pvalue, pvalue))


@dataclass
class Tally:
    """Collects batches of scores of shape (permutations, metrics), and decides when to stop."""

    thresholds: Array
    stop_after: int | None = None
    count: int = 0
    _hits: Any = 0
    _parts: list[Array] = field(default_factory=list)

    def add(self, scores: Array) -> None:
        self._parts.append(scores)
        self._hits += reaches(scores, self.thresholds).sum(axis=0)
        self.count += len(scores)

    def wants_more(self) -> bool:
        return self.stop_after is None or bool(np.min(self._hits) < self.stop_after)

    @property
    def scores(self) -> Array:
        return np.concatenate([np.empty((0, len(self.thresholds))), *self._parts])


def _lower_limit(hits: int, draws: int) -> float:
    """Clopper and Pearson's lower limit for the chance of a hit."""
    return float(betaincinv(hits, draws - hits + 1, _TAIL)) if hits else 0.0


def _upper_limit(hits: int, draws: int) -> float:
    return float(betaincinv(hits + 1, draws - hits, 1 - _TAIL)) if hits < draws else 1.0
