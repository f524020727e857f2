"""Score held-out predictions again for each of many sets of rows, or under many weightings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

import fastcv_kernels as kernels
from fastcv.assessment.held_out import HeldOut
from fastcv.config import get_config
from fastcv.metrics import (
    ClassMetric,
    Condition,
    RankingMetric,
    RegressionMetric,
    Rows,
    Scoring,
    recognise_scorer,
)
from fastcv.metrics.probabilities import ProperScore
from fastcv_kernels import Array

_SETS_AT_ONCE = 2**14
# A scorer is tried on this many entries, to see whether it reads anything else.
_TRIED_ENTRIES = 2000


@dataclass(frozen=True)
class _Sums:
    """A metric that is a function, `finish`, of the sums of some `terms` over the rows."""

    terms: Any
    finish: Callable[[Array], Array]

    def by_set(self, sets: Array, n_sets: int, weights: Array | None) -> Any:
        members = np.ones(len(sets)) if weights is None else weights, sets, np.arange(len(sets) + 1)
        return sparse.csc_array(members, shape=(n_sets, len(sets))) @ self.terms


@dataclass(frozen=True)
class Rescorer:
    """Scores subsets and reweightings of held-out predictions.

    It uses a kernel or a formula if the metric has one. Otherwise it calls the scorer on each set.
    Any weights of the predictions must be above zero.
    """

    predictions: HeldOut
    scorer: Any

    @property
    def is_fast(self) -> bool:
        return self._sums is not None or self._ranking is not None

    @cached_property
    def condition(self) -> Condition | None:
        """The condition that the true targets must meet for the metric to be meaningful."""
        return Condition.of(self.scorer, self.predictions.estimator, self.predictions.y)

    def pooled(self) -> float:
        """Score all entries at once. Like the methods below, it gives NaN where undefined."""
        is_defined = self.condition is None or self.condition.holds_for()
        return self.predictions.score_or_nan(self.scorer) if is_defined else np.nan

    def each(self, sets: Array, n_sets: int) -> Array:
        """Return the score of each set. `sets` gives the set that each entry belongs to."""
        scores = self._each(sets, n_sets)
        if self.condition:
            scores[~self.condition.holds_by_set(sets, n_sets)] = np.nan
        return scores

    def by_fold(self, n_folds: int) -> Array:
        """Return the score of each fold."""
        return self.each(self.predictions.folds, n_folds)

    def weighted(self, units: Array, weights: Array) -> Array:
        """Return a score for each row of `weights`, which has shape (weightings, units).

        `units` gives the unit of each entry, and an entry has the weight of its unit.
        """
        scores = self._weighted(units, weights)
        if self.condition:
            scores[~self.condition.holds_by_weights(units, weights)] = np.nan
        return scores

    def _each(self, sets: Array, n_sets: int) -> Array:
        sizes = np.bincount(sets, minlength=n_sets)
        if summed := self._sums:
            if self._inputs and isinstance(self._inputs[0], RegressionMetric):
                summed = _of_errors(*self._inputs, _representatives(sets, n_sets))
            sums, starts = (
                summed.by_set(sets, n_sets, self.predictions.weights),
                range(0, n_sets, _SETS_AT_ONCE),
            )
            sums = sums.tocsr() if sparse.issparse(sums) else sums
            values = np.concatenate([self._finish(sums[i : i + _SETS_AT_ONCE]) for i in starts])
            return np.where(sizes, values, np.nan)
        order, bounds = np.argsort(sets, kind="stable"), np.append(0, sizes.cumsum())
        if self._ranking:
            (metric, truth, scores), sign = self._ranking, self._sign
            weights = self.predictions.weights
            rows = Rows() if weights is None else Rows(weights[np.newaxis, order])
            found = metric.score(
                truth[None, None, order], scores[None, None, order], bounds[None], rows
            )
            return np.where(sizes, sign * found.values[0], np.nan)
        return np.array([self._score(members) for members in np.split(order, bounds[1:-1])])

    def _weighted(self, units: Array, weights: Array) -> Array:
        own = self.predictions.weights
        if self._sums:
            return self._finish(weights @ self._sums.by_set(units, weights.shape[1], own))
        if not self._ranking:
            places = np.arange(len(units))
            return np.array([self._score(places.repeat(row[units].astype(int))) for row in weights])
        (metric, truth, scores), values = self._ranking, np.empty(len(weights))
        order = np.argsort(-scores)
        is_last = np.diff(scores[order], append=-np.inf) != 0
        sizes = np.ones(len(order)) if own is None else own[order]
        hits = np.where(truth[order] == metric.positive, sizes, 0.0)
        given = (hits, sizes - hits), is_last, units[order].astype(np.uint32)
        kernels.ranking_scores.score_weighted(metric.kind, *given, weights, values)
        return self._sign * values

    def _score(self, places: Array) -> float:
        return self.predictions.take(places).score_or_nan(self.scorer) if len(places) else np.nan

    def _finish(self, sums: Any) -> Array:
        assert self._sums is not None
        with np.errstate(all="ignore"):
            return self._sign * self._sums.finish(sums.toarray() if sparse.issparse(sums) else sums)

    @property
    def _sign(self) -> int:
        return self._scoring.sign if self._scoring else 1

    @cached_property
    def _scoring(self) -> Scoring | None:
        if get_config()["accelerate"] == "never":
            return None
        found = recognise_scorer(self.scorer, self.predictions.estimator, self.predictions.y)
        return None if isinstance(found, str) else found

    @cached_property
    def _inputs(self) -> tuple[Any, Array, Array] | None:
        """The metric, with the true targets and the predictions in the form that it takes."""
        if self._scoring is None:
            return None
        metric, response = self._scoring.metric, self.predictions.respond(self._scoring)
        if isinstance(metric, RegressionMetric):
            if not metric.is_of_sums:
                return None
            return metric, metric.truth, np.asarray(response, float).reshape(len(response), -1).T
        is_float32 = response.dtype == np.float32 and isinstance(metric, RankingMetric)
        predicted = metric.read(response.astype(float) if is_float32 else response)
        return None if predicted is None else (metric, metric.truth, predicted)

    @cached_property
    def _ranking(self) -> tuple[RankingMetric, Array, Array] | None:
        if self._inputs is None or not isinstance(self._inputs[0], RankingMetric):
            return None
        return self._inputs[0], self._inputs[1][0], self._inputs[2][0]

    @cached_property
    def _sums(self) -> _Sums | None:
        makers = {RegressionMetric: _of_errors, ClassMetric: _of_classes, ProperScore: _of_losses}
        make: Any = self._inputs and makers.get(type(self._inputs[0]))
        return make(*self._inputs) if make and self._inputs else None


def rescorer_of(predictions: HeldOut, scorer: Any) -> Rescorer | None:
    """Return a rescorer, or None if the scorer needs more than these predictions."""
    try:
        predictions.take(np.arange(min(len(predictions.y), _TRIED_ENTRIES))).score(scorer)
    except ValueError:  # The metric is undefined here, which each later use finds for itself.
        pass
    except Exception:
        return None
    return Rescorer(predictions, scorer)


def _representatives(sets: Array, n_sets: int) -> Array:
    """Return for each entry the index of one entry that represents its set."""
    members = np.empty(n_sets, np.intp)
    members[sets] = np.arange(len(sets))
    return members[sets]


def _of_errors(
    metric: RegressionMetric, truth: Array, predicted: Array, origins: Array | None = None
) -> _Sums:
    """Express a regression metric as a function of sums over the entries.

    To avoid cancellation in the variances, each value is centred on the entry that `origins` gives
    for it, or on the mean if `origins` is None.
    """
    kind = kernels.regression_scores
    errors = (truth - predicted).T
    centred, moved = (
        values - (values.mean(axis=0) if origins is None else values[origins])
        for values in (truth.T, errors)
    )
    moved = moved if metric.kind == kind.EXPLAINED_VARIANCE else errors
    parts = np.ones_like(centred), centred, centred**2, moved, moved**2, abs(errors)

    def finish(sums: Array) -> Array:
        count, y, yy, e, ee, absolute = sums.reshape(len(sums), len(parts), -1).transpose(1, 0, 2)
        spread, left = yy - y * y / count, ee - e * e / count * (metric.kind != kind.R2)
        explained = 1 - left / spread
        means = {kind.MSE: ee / count, kind.RMSE: np.sqrt(ee / count), kind.MAE: absolute / count}
        return means.get(metric.kind, explained).mean(axis=1)  # type: ignore[no-any-return, unused-ignore]

    return _Sums(np.hstack(parts), finish)


def _of_classes(metric: ClassMetric, truth: Array, predicted: Array) -> _Sums:
    (true, chosen), count = (truth[0], predicted[0]), len(metric.classes)
    columns = np.column_stack([true, count + true, 2 * count + chosen])
    values = np.column_stack([true == chosen, np.ones((len(true), 2))])
    terms = values.ravel(), columns.ravel(), 3 * np.arange(len(true) + 1)

    def finish(sums: Array) -> Array:
        is_filled, scores = sums.any(axis=1), np.full(len(sums), np.nan)
        scores[is_filled] = metric.score_counts(sums[is_filled].reshape(-1, 3, count))[0]
        return scores

    return _Sums(sparse.csr_array(terms, shape=(len(true), 3 * count)), finish)


def _of_losses(metric: ProperScore, truth: Array, shares: Array) -> _Sums:
    is_true = truth == (metric.positive if len(shares) == 1 else np.c_[: len(shares)])
    if metric.kind == kernels.probability_scores.LOG_LOSS:
        given = np.where(is_true, shares, (1 - shares) * (len(shares) == 1)).sum(axis=0)
        losses = -np.log(given.clip(2.0**-52, 1 - 2.0**-52))
    else:
        losses = ((shares - is_true) ** 2).sum(axis=0)
    return _Sums(np.c_[np.ones(len(losses)), losses], lambda sums: sums[:, 1] / sums[:, 0])
