"""One fit's outputs for its test rows, each computed only once."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial, wraps
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)

from fastcv._compat.boosters import library_of
from fastcv._compat.pipelines import is_pipeline
from fastcv._compat.scorers import map_scorers, scorer_parts

_METHODS = "predict", "predict_proba", "decision_function"
_PROBED_ROWS, _FEWEST_ROWS = 16, 1000


class FitOutputs:
    """Stands for an estimator, whose methods then answer for the rows `test`, whatever their X.

    `take` makes a new X of some rows, since a model may write to its input. `wanted` names the
    methods that will be called in any case.
    """

    def __init__(self, estimator: Any, take: Callable[[Any], Any], test: Any, wanted: Any) -> None:
        self._estimator, self._take, self._test = estimator, take, np.asarray(test)
        self._wanted, self._known = wanted, dict[str, Any]()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._estimator, name)
        return wraps(found)(lambda X: deepcopy(self.of(name))) if name in _METHODS else found

    def of(self, method: str) -> Any:
        if method not in self._known:
            derived = self._derived(method)
            self._known[method] = self._call(method, self._test) if derived is None else derived
        return self._known[method]

    def scorer(self, scorer: Any) -> Any:
        """The scorer, with these outputs for each member that reads only predictions."""
        return map_scorers(
            scorer, lambda one: partial(self._score, one) if scorer_parts(one) else one
        )

    def _score(self, scorer: Any, estimator: Any, X: Any, y: Any) -> Any:
        return scorer(self, X, y)

    def _call(self, method: str, rows: Any) -> Any:
        return getattr(self._estimator, method)(self._take(rows))

    def _derived(self, method: str) -> Any:
        """What follows from another output of an ensemble of trees, or None.

        A few rows confirm it, as a booster may have an objective of its own.
        """
        model, found = _innermost(self._estimator), None
        is_forest = type(model) in (RandomForestClassifier, ExtraTreesClassifier)
        is_booster = type(model) is HistGradientBoostingClassifier or library_of(model)
        if len(self._test) < _FEWEST_ROWS or not (is_forest or is_booster):
            return None
        if method == "predict" and "predict_proba" in self._wanted:
            shares = self.of("predict_proba")
            if getattr(shares, "shape", ())[1:] == (len(model.classes_),):
                is_best = shares == shares.max(axis=1, keepdims=True)
                is_clear = is_forest or (is_best.sum(axis=1) == 1).all()
                found = model.classes_[is_best.argmax(axis=1)] if is_clear else None
        elif method == "predict_proba" and np.ndim(self._known.get("decision_function", 0)) == 1:
            shares = expit(self._known["decision_function"])
            found = np.column_stack([1 - shares, shares])
        if found is None:
            return None
        probed = self._call(method, self._test[:_PROBED_ROWS])
        return found.astype(probed.dtype) if np.array_equal(probed, found[:_PROBED_ROWS]) else None


def _innermost(fitted: Any) -> Any:
    if is_pipeline(fitted):
        return _innermost(fitted.steps[-1][1])
    return _innermost(fitted.estimator_) if hasattr(fitted, "_scores_as_inner") else fitted
