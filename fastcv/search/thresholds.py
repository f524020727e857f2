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
from fastcv.routes import note_route
from fastcv.splitters import StratifiedShuffleSplit, check_cv
from fastcv.splitters.resolve import accelerated


class TunedThresholdClassifierCV(model_selection.TunedThresholdClassifierCV):
    """A classifier that predicts by the threshold with the best cross-validated score.

    The parameters, attributes and results are those of the class of the same name in
    `sklearn.model_selection`. A metric that depends only on the confusion matrix is computed for
    all thresholds in one pass over the sorted scores. With `refit=False`, the threshold is tuned on
    the same split that the model was fitted on, even if the splitter has no seed.

    Parameters
    ----------
    estimator : classifier
        A binary classifier that has `predict_proba` or `decision_function`. It must already be
        fitted if `cv` is "prefit".
    scoring : str or callable, default="balanced_accuracy"
        The metric to maximise, as a name or a scorer from `make_scorer`. It should take predicted
        classes, as "f1" does. A metric of rankings or probabilities gives a warning.
    response_method : "auto", "predict_proba" or "decision_function", default="auto"
        The method whose output is compared with the threshold. "auto" uses probabilities if the
        classifier has them, and decision values otherwise.
    thresholds : int or array-like, default=100
        The thresholds to try, or how many to space evenly over the range of the classifier's
        output.
    cv : int, float, splitter, iterable of (train, test) pairs, "prefit" or None, default=None
        The rows on which thresholds are scored. An integer (None is 5) gives that many stratified
        folds. A float between 0 and 1 holds out that share of the rows once, stratified by class.
        "prefit" fits nothing, and scores on all rows passed to `fit`, which should therefore be new
        to the classifier.
    refit : bool, default=True
        If True, the final classifier is fitted on all rows. If False, it is fitted on the training
        rows of `cv`, which must then have only one split. "prefit" requires False.
    n_jobs : int or None, default=None
        How many workers may fit at the same time. -1 asks for one per CPU core. None means one
        worker, unless a joblib context sets another number.
    random_state : int, RandomState or None, default=None
        The seed for the holdout that a float `cv` asks for.
    store_cv_results : bool, default=False
        Whether to keep every threshold that was tried, with its score, in `cv_results_`.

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
        """Run the parent's `_fit` on a copy that uses fastcv's splitter and curve scorer."""
        note_route("refit", "Tuning a threshold needs real fits. Only its scores are sped up.")
        tuner, plain = copy(self), self._get_curve_scorer
        if not isinstance(self.cv, str):
            tuner.cv = self._splitter(y)
        scorer = check_scoring(self.estimator, self.scoring)
        _warn_if_metric_needs_scores(scorer)
        tuner._get_curve_scorer = lambda: ThresholdCurve.like(plain(), scorer)
        model_selection.TunedThresholdClassifierCV._fit(tuner, X, y, **params)
        for name in (key for key in vars(tuner) if key.endswith("_")):
            setattr(self, name, getattr(tuner, name))
        self._curve_scorer = plain()  # Pickles then hold none of fastcv's private classes.
        return self

    def _splitter(self, y: Any) -> Any:
        if isinstance(self.cv, Real) and 0 < float(self.cv) < 1:
            cv = StratifiedShuffleSplit(1, test_size=self.cv, random_state=self.random_state)
        else:
            cv = accelerated(check_cv(self.cv, y, classifier=True))
        return cv if self.refit else _SplitOnce(cv)


def _warn_if_metric_needs_scores(scorer: Any) -> None:
    """Warn if the metric expects scores or probabilities.

    At each threshold, the metric receives predicted classes, whatever input it was designed for.
    """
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
    """Wrap a splitter so that every call of `split` returns the splits of the first call."""

    def __init__(self, cv: Any) -> None:
        self._cv, self._pairs, self.get_n_splits = cv, list[Any](), cv.get_n_splits

    def split(self, X: Any, y: Any, **params: Any) -> Iterator[Any]:
        self._pairs = self._pairs or list(self._cv.split(X, y, **params))
        return iter(self._pairs)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._cv)
