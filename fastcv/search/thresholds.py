"""Tune a classifier's decision threshold."""

import warnings
from collections.abc import Iterator
from copy import copy
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.metrics import brier_score_loss, check_scoring, log_loss
from sklearn.utils.metadata_routing import get_routing_for_object

from fastcv._compat import model_selection
from fastcv._compat.scorers import scorer_parts
from fastcv.metrics import RANKING_METRICS, ThresholdCurve
from fastcv.splitters import StratifiedShuffleSplit, check_cv
from fastcv.splitters.resolve import accelerated


class TunedThresholdClassifierCV(model_selection.TunedThresholdClassifierCV):
    """A classifier that predicts by the threshold with the best cross-validated score.

    The parameters, attributes and results are those of its namesake in `sklearn.model_selection`.
    A metric that counts is computed for all thresholds in one sorted pass. With `refit=False`, the
    threshold is tuned on the very split that the model was fitted on, seeded or not.

    Examples
    --------
    >>> from fastcv import TunedThresholdClassifierCV
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = make_classification(500, weights=[0.9], random_state=0)
    >>> tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring="f1").fit(X, y)
    >>> print(f"{tuned.best_threshold_:.2f}")
    0.25
    """

    def _fit(self, X: Any, y: Any, **params: Any) -> Self:
        """The parent does the work, on a copy that has fastcv's splitter and curve."""
        twin, plain = copy(self), self._get_curve_scorer
        if not isinstance(self.cv, str):
            twin.cv = self._splitter(y)
        scorer = check_scoring(self.estimator, self.scoring)
        _warn_unless_of_classes(scorer)
        twin._get_curve_scorer = lambda: ThresholdCurve.like(plain(), scorer)
        model_selection.TunedThresholdClassifierCV._fit(twin, X, y, **params)
        for name in (own for own in vars(twin) if own.endswith("_")):
            setattr(self, name, getattr(twin, name))
        self._curve_scorer = plain()  # Pickles then hold none of fastcv's private classes.
        return self

    def _splitter(self, y: Any) -> Any:
        if isinstance(self.cv, Real) and 0 < float(self.cv) < 1:
            cv = StratifiedShuffleSplit(1, test_size=self.cv, random_state=self.random_state)
        else:
            cv = accelerated(check_cv(self.cv, y, classifier=True))
        return cv if self.refit else _SplitOnce(cv)


def _warn_unless_of_classes(scorer: Any) -> None:
    """The metric gets each threshold's predicted classes, whatever it is meant to read."""
    if not (parts := scorer_parts(scorer)):
        return
    function, methods = getattr(parts[0], "func", parts[0]), np.ravel(parts[3])
    if methods[0] != "predict" or function in (*RANKING_METRICS, brier_score_loss, log_loss):
        warnings.warn(
            "A ranking metric, or one of probabilities, cannot choose a threshold, since no "
            "threshold changes it. Here it is computed on the predicted classes instead. Use a "
            'metric of classes, such as scoring="balanced_accuracy" or "f1".',
            UserWarning,
            stacklevel=5,
        )


class _SplitOnce:
    """Every call of `split` repeats the first."""

    def __init__(self, cv: Any) -> None:
        self._cv, self._pairs, self.get_n_splits = cv, list[Any](), cv.get_n_splits

    def split(self, X: Any, y: Any, **params: Any) -> Iterator[Any]:
        self._pairs = self._pairs or list(self._cv.split(X, y, **params))
        return iter(self._pairs)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._cv)
