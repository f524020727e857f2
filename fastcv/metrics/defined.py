"""Conditions that the true values of a set of rows must meet for a metric to be meaningful.

scikit-learn returns a number for balanced accuracy on one class, and for R2 on a constant target,
but that number says nothing about the model. fastcv's own results report such a score as undefined.
"""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import passed_through_to, scorer_parts
from fastcv.metrics.names import CORRELATIONS
from fastcv.metrics.scorers import spelt_out
from fastcv_kernels import Array

_AGAINST_THE_SPREAD = (
    metrics.d2_absolute_error_score,
    metrics.d2_pinball_score,
    metrics.d2_tweedie_score,
    metrics.explained_variance_score,
    metrics.r2_score,
    *CORRELATIONS,
)
_RELATIVE = metrics.mean_absolute_percentage_error
RANKING_METRICS = metrics.average_precision_score, metrics.roc_auc_score
_BETWEEN_CLASSES = (
    *RANKING_METRICS,
    metrics.adjusted_mutual_info_score,
    metrics.adjusted_rand_score,
    metrics.balanced_accuracy_score,
    metrics.completeness_score,
    metrics.homogeneity_score,
    metrics.normalized_mutual_info_score,
    metrics.v_measure_score,
    metrics.cohen_kappa_score,
    metrics.d2_brier_score,
    metrics.d2_log_loss_score,
    metrics.f1_score,
    metrics.fbeta_score,
    metrics.jaccard_score,
    metrics.matthews_corrcoef,
    metrics.precision_score,
    metrics.recall_score,
)
_WITH_A_CONDITION = (*_AGAINST_THE_SPREAD, *_BETWEEN_CLASSES, _RELATIVE)
# Targets whose relative difference is at most this many machine epsilons count as equal.
_ROUNDINGS = 8
# Checking only this many units is enough to decide nearly every resample.
_FIRST_UNITS = 64


@dataclass(frozen=True)
class Condition:
    """A condition that a set of rows must meet for a metric to be defined on it.

    By default, every column of `values` must vary among the rows. If `needs_ones` is `np.any` or
    `np.all`, then any or all of the rows must instead have the value 1.

    Attributes
    ----------
    values : float64[rows, columns]
        The targets, as numbers or class codes.
    rounding : float
        The relative difference up to which two values count as equal.
    flaw : str
        What is wrong with rows that fail the condition, worded to follow "the rows" in a message.
    """

    values: Array
    flaw: str
    rounding: float = 0.0
    needs_ones: Any = None

    @classmethod
    def of(cls, scorer: Any, estimator: Any, y: Any) -> "Condition | None":
        """Return the scorer's condition, or None if it has none or is a user-defined metric."""
        parts: Any = scorer_parts(spelt_out(scorer, estimator)) or (None, 1, {})
        function, _, keywords, *_ = parts
        if _scores_against_the_spread(passed_through_to(scorer)):
            function = metrics.r2_score
        if not any(function is known for known in _WITH_A_CONDITION):
            return None
        y = on_host(y)
        if not y.ndim or not len(y):
            return None
        y = y.reshape(len(y), -1)
        if function is _RELATIVE:
            return None if y.all() else cls(1.0 * (y != 0), "have a y of zero", needs_ones=np.all)
        if function in _AGAINST_THE_SPREAD:
            eps = float(np.finfo(y.dtype if y.dtype.kind == "f" else np.float64).eps)
            return cls(y.astype(np.float64), "have only one value of y", _ROUNDINGS * eps)
        defaults = {name: param.default for name, param in signature(function).parameters.items()}
        options = defaults | keywords
        is_accuracy = options.get("average") == "micro" and "zero_division" in options
        is_accuracy |= function is metrics.recall_score and options["average"] == "weighted"
        # If the user sets `zero_division`, the metric is defined for any rows.
        if y.shape[1] > 1 or is_accuracy or options.get("zero_division", "warn") != "warn":
            return None
        if function is metrics.recall_score and options["average"] == "binary":
            is_positive = y == options["pos_label"]
            if not is_positive.any():
                return None
            return cls(1.0 * is_positive, "hold no positive", needs_ones=np.any)
        codes = np.unique(y[:, 0], return_inverse=True)[1]
        return cls(codes[:, np.newaxis].astype(np.float64), "hold only one class")

    def holds_for(self, rows: Any = ...) -> bool:
        values = self.values[rows]
        return bool(len(values) and self._holds(values.min(axis=0), values.max(axis=0)))

    def holds_by_set(self, sets: Array, n_sets: int) -> Array:
        """Return whether the condition holds in each set, given the set of each row."""
        return self._holds(*self._extremes(sets, n_sets))

    def holds_by_weights(self, units: Array, weights: Array) -> Array:
        """Return whether the condition holds in each resample.

        `weights` has shape [resamples, units], and `units` holds the unit of each row. A resample
        contains the units that have a positive weight.
        """
        lows, highs = self._extremes(units, weights.shape[1])
        holds = np.zeros(len(weights), bool)
        # A condition that all rows must meet cannot be confirmed from the first units alone.
        passes = [slice(None)] if self.needs_ones is np.all else [slice(_FIRST_UNITS), slice(None)]
        for some in passes:
            is_drawn = weights[~holds, some, np.newaxis] > 0
            shape = *is_drawn.shape[:2], self.values.shape[1]
            low = np.broadcast_to(lows[some], shape).min(axis=1, where=is_drawn, initial=np.inf)
            high = np.broadcast_to(highs[some], shape).max(axis=1, where=is_drawn, initial=-np.inf)
            holds[~holds] = self._holds(low, high)
        return holds

    def _extremes(self, sets: Array, n_sets: int) -> tuple[Array, Array]:
        low, high = (np.full((self.values.shape[1], n_sets), fill) for fill in (np.inf, -np.inf))
        for column, lowest, highest in zip(self.values.T, low, high, strict=True):
            np.minimum.at(lowest, sets, column)
            np.maximum.at(highest, sets, column)
        return low.T, high.T

    def _holds(self, low: Array, high: Array) -> Array:
        with np.errstate(invalid="ignore"):  # An empty set has infinite extremes.
            varies = high - low > self.rounding * np.maximum(abs(low), abs(high))
        if self.needs_ones:
            varies = (high if self.needs_ones is np.any else np.minimum(low, high)) > 0
        return np.all(varies, axis=-1)  # type: ignore[no-any-return]


def _scores_against_the_spread(estimator: Any) -> bool:
    """Whether `score` is that of one of scikit-learn's regressors, which all give R2 or D2."""
    if isinstance(estimator, Pipeline) and estimator.steps:
        return _scores_against_the_spread(estimator[-1])
    if isinstance(estimator, BaseSearchCV):
        return estimator.scoring is None and _scores_against_the_spread(estimator.estimator)
    is_known = type(estimator).__module__.startswith("sklearn.")
    return is_known and is_regressor(estimator)
