"""Scorers that use the metric kernels, and match scikit-learn's values to the last bit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastcv._compat.scorers import PassthroughScorer, map_scorers, with_metric
from fastcv.metrics.scorers import Metric, default_metric, recognise_scorer


def on_kernels(scorer: Any, estimator: Any, y: Any) -> Any:
    """Copy a scorer, or a set of scorers, using a kernel for each metric that has one."""

    def stand_in(member: Any) -> Any:
        scoring = recognise_scorer(member, estimator, y)
        if isinstance(scoring, str):
            return member
        # The scorer receives each fold's true values, so workers need no copy of all of y.
        metric = replace(scoring.metric, truth=np.empty((len(scoring.metric.truth), 0)))
        function = _KernelMetric(metric, scoring.function)
        if type(member) is PassthroughScorer:
            return _DefaultScore(member, function)
        return with_metric(member, function)

    return map_scorers(scorer, stand_in)


@dataclass(frozen=True)
class _KernelMetric:
    """A metric function that runs a kernel.

    It falls back to the real metric for any fold that has unusual input or should give a warning.
    """

    metric: Metric
    real: Callable[..., Any]

    def __call__(self, y_true: Any, response: Any, **keywords: Any) -> Any:
        truth, predicted = self.metric.read_truth(np.asarray(y_true)), self.metric.read(response)
        if truth is not None and predicted is not None and truth.size == predicted.shape[1] > 0:
            bounds = np.array([[0, truth.size]])
            scores = self.metric.score(truth[np.newaxis], predicted[np.newaxis], bounds)
            if np.isfinite(scores.values[0, 0]) and not scores.notes[0, 0]:
                return float(scores.values[0, 0])
        return self.real(y_true, response, **keywords)


@dataclass(frozen=True)
class _DefaultScore:
    """A replacement for the scorer that calls `estimator.score`.

    It checks the estimator on every call, because a candidate may have swapped in a pipeline step
    that has a different `score` method.
    """

    real: Any
    function: _KernelMetric

    def __call__(self, estimator: Any, X: Any, y: Any) -> Any:
        if default_metric(estimator) is self.function.real:
            return self.function(y, estimator.predict(X))
        return self.real(estimator, X, y)
