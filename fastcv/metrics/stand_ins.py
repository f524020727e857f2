"""Scorers that give scikit-learn's values to the last bit, from the metric kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastcv._compat.scorers import PassthroughScorer, map_scorers, with_metric
from fastcv.metrics.scorers import Metric, default_parts, recognise_scorer


def on_kernels(scorer: Any, estimator: Any, y: Any) -> Any:
    """A copy of a scorer, or of a set of them, with a kernel for each metric that has one."""

    def stand_in(one: Any) -> Any:
        scoring = recognise_scorer(one, estimator, y)
        if isinstance(scoring, str):
            return one
        # The scorer is given each fold's truth, so all of it need not travel to the workers.
        metric = replace(scoring.metric, truth=np.empty((len(scoring.metric.truth), 0)))
        function = _KernelMetric(metric, scoring.function)
        if type(one) is PassthroughScorer:
            return _DefaultScore(one, function)
        return with_metric(one, function)

    return map_scorers(scorer, stand_in)


@dataclass(frozen=True)
class _KernelMetric:
    """A metric function. The real one takes any fold that is odd or should warn."""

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
    """`estimator.score`, which a candidate may have replaced with another step's."""

    real: Any
    function: _KernelMetric

    def __call__(self, estimator: Any, X: Any, y: Any) -> Any:
        parts = default_parts(estimator)
        if parts and parts[0] is self.function.real:
            return self.function(y, estimator.predict(X))
        return self.real(estimator, X, y)
