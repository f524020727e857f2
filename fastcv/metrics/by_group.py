"""Let any scorer score one prediction per group, instead of one per row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.metaestimators import available_if

from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.inputs import on_host
from fastcv.metrics.scorers import default_metric
from fastcv_kernels import Array


def _has(method: str) -> Callable[["ByGroup"], bool]:
    return lambda self: hasattr(self.fitted, method)


class ByGroup:
    """Wrap a fitted estimator so that it gives one output per group, given each row's group.

    Attributes
    ----------
    firsts : int array
        The index of the first row of each group.
    """

    def __init__(self, fitted: Any, groups: Array) -> None:
        self.fitted = fitted
        _, self.firsts, self._cells, self._sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.fitted, name)

    def __sklearn_tags__(self) -> Any:
        return self.fitted.__sklearn_tags__()

    def predict(self, X: Any) -> Array:
        """Predict one value per group.

        Numeric predictions are averaged. For a classifier, the class with the highest mean
        probability or decision value wins. If the estimator's predictions follow neither of those,
        the group's rows take a majority vote.
        """
        predicted = on_host(self.fitted.predict(X))
        if not is_classifier(self.fitted):
            is_numeric = is_regressor(self.fitted) or predicted.dtype.kind == "f"
            return self.mean(predicted) if is_numeric else self._vote(predicted)
        for method in ("predict_proba", "decision_function") if predicted.ndim == 1 else ():
            if hasattr(self.fitted, method):
                classes = on_host(self.fitted.classes_)
                values = on_host(getattr(self.fitted, method)(X))
                values = np.c_[np.zeros(len(values)), values] if values.ndim == 1 else values
                is_by_class = values.shape[1] == len(classes)
                if is_by_class and np.array_equal(classes[values.argmax(axis=1)], predicted):
                    return classes.take(self.mean(values).argmax(axis=1))  # type: ignore[no-any-return]
        return self._vote(predicted)

    @available_if(_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        return self.mean(self.fitted.decision_function(X))

    @available_if(_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        shares = self.fitted.predict_proba(X)
        return list(map(self.mean, shares)) if isinstance(shares, list) else self.mean(shares)

    @available_if(_has("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any) -> Any:
        fitted = self.fitted
        if isinstance(fitted, BaseSearchCV):
            scorers = fitted.scorer_ if fitted.multimetric_ else {fitted.refit: fitted.scorer_}
            if fitted.scoring is not None:
                return scorers[fitted.refit](self, X, y)
            fitted = fitted.best_estimator_
        if not (metric := default_metric(fitted)):
            raise TypeError(
                f'score_by="group" cannot use the score method of {type(fitted).__name__}, which '
                "takes rows. Name a metric in `scoring`."
            )
        return metric(y, self.predict(X))

    def mean(self, values: Any) -> Array:
        values = on_host(values)
        if len(values) != len(self._cells):
            raise TypeError('With score_by="group", a scorer must predict all of its X at once.')
        sums = np.zeros((len(self._sizes), *values.shape[1:]))
        np.add.at(sums, self._cells, values)
        return (sums.T / self._sizes).T

    def _vote(self, predicted: Array) -> Array:
        """Return the most frequent prediction in each group. A tie goes to the first class."""
        if predicted.ndim > 1:
            return np.column_stack([self._vote(column) for column in predicted.T])
        classes, codes = np.unique(predicted, return_inverse=True)
        shares = self.mean(codes[:, np.newaxis] == np.arange(len(classes)))
        return classes.take(shares.argmax(axis=1))  # type: ignore[no-any-return, unused-ignore]
