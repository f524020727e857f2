"""The scorer names that fastcv adds to scikit-learn's."""

import warnings
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn import config_context, metrics
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from fastcv_kernels import Array


def pearson_r(y_true: Any, y_pred: Any) -> float:
    """Pearson's correlation. It is NaN, with a warning, if either side is constant."""
    return _correlation(*_columns(y_true, y_pred))


def spearman_r(y_true: Any, y_pred: Any) -> float:
    """Pearson's correlation of the ranks, where equal values share their mean rank."""
    return _correlation(*map(_ranks, _columns(y_true, y_pred)))


CORRELATIONS = pearson_r, spearman_r
_SCORERS = {function.__name__: function for function in CORRELATIONS}


def check_scoring(estimator: Any, scoring: Any, **options: Any) -> Any:
    """As `sklearn.metrics.check_scoring`, with fastcv's names too."""
    scoring = resolved(scoring)
    is_usual = scoring is None or callable(scoring) or _are_scorers(scoring)
    is_valid = is_usual and callable(getattr(estimator, "fit", None))
    # Checking these two arguments would take scikit-learn longer than a small fit takes us.
    with config_context(skip_parameter_validation=True) if is_valid else nullcontext():
        return metrics.check_scoring(estimator, scoring, **options)


def resolved(scoring: Any) -> Any:
    """The same `scoring`, with a scorer in the place of each name that scikit-learn lacks."""
    if isinstance(scoring, str):
        return metrics.make_scorer(_SCORERS[scoring]) if scoring in _SCORERS else scoring
    if isinstance(scoring, dict):
        return {
            name: resolved(item) if isinstance(item, str) else item
            for name, item in scoring.items()
        }
    are_names = isinstance(scoring, list | tuple | set) and all(isinstance(s, str) for s in scoring)
    if are_names and len(set(scoring)) == len(scoring) and _SCORERS.keys() & scoring:
        return {name: resolved(name) for name in scoring}
    return scoring


def _are_scorers(scoring: Any) -> bool:
    return isinstance(scoring, dict) and all(map(callable, scoring.values()))


def _columns(*sides: Any) -> list[Array]:
    check_consistent_length(*sides)
    return [column_or_1d(check_array(side, dtype=np.float64, ensure_2d=False)) for side in sides]


def _ranks(values: Array) -> Array:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[places]  # type: ignore[no-any-return]


def _correlation(one: Array, other: Array) -> float:
    if not (np.ptp(one) and np.ptp(other)):
        message = "A correlation is not defined where y or the predictions are constant."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
        return np.nan
    one, other = one - one.mean(), other - other.mean()
    spreads = np.sqrt(np.sum(one * one)) * np.sqrt(np.sum(other * other))
    return float(np.clip(np.sum(one * other) / spreads, -1, 1))
