"""Find the searches inside an estimator, and what they chose."""

from contextlib import suppress
from typing import Any, NamedTuple

from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.pipelines import is_pipeline
from fastcv.inner_folds import as_given


class Choice(NamedTuple):
    """What the searches in one fit chose, and among how many candidates."""

    params: dict[str, Any]
    n_candidates: int


def choice_of(fitted: Any) -> Choice:
    params, count = dict[str, Any](), 0
    for prefix, search in searches_in(fitted).items():
        if hasattr(search, "best_iteration_"):
            params[f"{prefix}best_iteration"], count = search.best_iteration_, count or 1
        elif hasattr(search, "best_params_"):
            for name, value in search.best_params_.items():
                params[prefix + name] = as_given(value)
            count += getattr(search, "n_candidates_", [len(search.cv_results_["params"])])[0]
    return Choice(params, count)


def searches_in(estimator: Any) -> dict[str, Any]:
    """Find the searches and early stops that run once per fit, keyed by parameter prefix."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{prefix}": search
            for name, step in estimator.steps
            for prefix, search in searches_in(step).items()
        }
    if isinstance(estimator, TransformedTargetRegressor):
        return searches_in(getattr(estimator, "regressor_", estimator.regressor))
    chooses = isinstance(estimator, BaseSearchCV) or hasattr(estimator, "_splitting_parameters")
    return {"": estimator} if chooses else {}


def last_search(estimator: Any) -> Any:
    """The search that an estimator is or that a pipeline ends with, or None."""
    with suppress(TypeError, IndexError):  # The real fit will say what is wrong with the steps.
        while is_pipeline(estimator):
            estimator = estimator.steps[-1][1]
    return estimator if isinstance(estimator, BaseSearchCV) else None
