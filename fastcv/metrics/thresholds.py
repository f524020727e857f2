"""Compute a metric at every decision threshold, sorting the scores only once."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import metrics

from fastcv._compat.inputs import is_foreign_array
from fastcv._compat.scorers import CurveScorer, scorer_parts
from fastcv.config import get_config, use_kernels
from fastcv.metrics.families import ClassMetric
from fastcv.metrics.scorers import recognise_scorer
from fastcv_kernels import Array

# These metrics depend only on the confusion matrix. They give the same result, to the last bit, for
# four rows that have the counts of that matrix as their sample weights.
_COUNTING = (
    metrics.accuracy_score,
    metrics.balanced_accuracy_score,
    metrics.cohen_kappa_score,
    metrics.f1_score,
    metrics.fbeta_score,
    metrics.jaccard_score,
    metrics.matthews_corrcoef,
    metrics.precision_score,
    metrics.recall_score,
    metrics.zero_one_loss,
)
_CALL_SECONDS = 3e-3


_Parent: Any = CurveScorer if isinstance(CurveScorer, type) else object


class ThresholdCurve(_Parent):
    """A curve scorer that computes a metric from the confusion matrix at each threshold.

    It falls back to the parent class for other metrics, for sample weights, and for unusual labels
    or scores.
    """

    _scorer: Any

    @classmethod
    def like(cls, curve: Any, scorer: Any) -> Any:
        """Return a faster replacement for `curve`, which was made from `scorer`, if possible."""
        if get_config()["accelerate"] == "never" or not CurveScorer or scorer_parts(scorer) is None:
            return curve
        drop_in: Any = object.__new__(cls)
        vars(drop_in).update(vars(curve), _scorer=scorer)
        return drop_in

    def _score(self, method_caller: Any, estimator: Any, X: Any, y: Any, **params: Any) -> Any:
        positive = self._get_pos_label()
        values = method_caller(estimator, self._response_method, X, pos_label=positive)
        is_counted = any(self._score_func is metric for metric in _COUNTING)
        is_counted &= not params and "sample_weight" not in self._kwargs
        if not (is_counted and _are_plain(values, y, classes := estimator.classes_)):
            return super()._score(lambda *_, **__: values, estimator, X, y, **params)
        thresholds = self._thresholds
        if isinstance(thresholds, Integral):
            thresholds = np.linspace(values.min(), values.max(), int(thresholds))
        thresholds, tables = np.asarray(thresholds), np.empty((len(thresholds), 2, 2), np.int64)
        above = 1 if positive is None else classes.tolist().index(positive)
        for code, label in enumerate(classes):
            sorted_values = np.sort(values[np.asarray(y) == label])
            tables[:, code, 1 - above] = below = sorted_values.searchsorted(thresholds)
            tables[:, code, above] = len(sorted_values) - below
        return self._sign * self._of_tables(tables, estimator), thresholds

    def _of_tables(self, tables: Array, estimator: Any) -> Array:
        """Compute the metric for each matrix in tables[thresholds, true class, predicted class]."""
        classes, scores = estimator.classes_, np.empty(len(tables))
        real: Any = range(len(tables))
        if use_kernels(_CALL_SECONDS * len(tables)):
            scoring = recognise_scorer(self._scorer, estimator, classes)
            if not isinstance(scoring, str) and isinstance(scoring.metric, ClassMetric):
                counts = tables.diagonal(0, 1, 2), tables.sum(axis=2), tables.sum(axis=1)
                scores, notes = scoring.metric.score_counts(np.stack(counts, axis=1))
                kinds, firsts = np.unique(notes, return_index=True)
                real = firsts[kinds != 0]  # Call the real metric once per kind of warning.
        for index in real:
            true, predicted = tables[index].nonzero()
            weights = tables[index][true, predicted]
            scores[index] = self._score_func(
                classes[true], classes[predicted], sample_weight=weights, **self._kwargs
            )
        return scores


def _are_plain(values: Any, y: Any, classes: Any) -> bool:
    """Whether there are two sorted classes, and each row has one of them and a finite score."""
    if not (type(values) is type(classes) is np.ndarray and not is_foreign_array(y)):
        return False
    is_shaped = classes.shape == (2,) and values.ndim == 1 and np.shape(y) == values.shape != (0,)
    is_labelled = is_shaped and classes[0] < classes[1] and np.isin(y, classes).all()
    return bool(is_labelled and np.isfinite(values).all())
