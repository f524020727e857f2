"""Searches inside an assessment: keep their folds by group, and note what they chose."""

from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import clone, is_classifier

from fastcv import _sklearn, splitters
from fastcv.engine.routing import inner_searches, wants_groups
from fastcv.splitters.resolve import accelerated, check_grouped_cv

_BY_GROUP = {
    splitters.KFold: splitters.GroupKFold,
    splitters.StratifiedKFold: splitters.StratifiedGroupKFold,
    splitters.RepeatedKFold: splitters.RepeatedGroupKFold,
    splitters.RepeatedStratifiedKFold: splitters.RepeatedStratifiedGroupKFold,
    splitters.ShuffleSplit: splitters.GroupShuffleSplit,
    splitters.StratifiedShuffleSplit: splitters.StratifiedGroupShuffleSplit,
    splitters.LeaveOneOut: splitters.LeaveOneGroupOut,
}


class Choice(NamedTuple):
    """What the searches in one fit chose, and among how many candidates."""

    params: dict[str, Any]
    n_candidates: int


def with_grouped_searches(estimator: Any, y: Any, groups: Any) -> Any:
    """A clone whose searches split by group, in the way that is nearest to their own."""
    twin = clone(estimator)
    for search in inner_searches(twin).values():
        cv = accelerated(search.cv)
        if cv is None or isinstance(cv, Integral):
            search.cv = check_grouped_cv(cv, y, groups, classifier=is_classifier(search.estimator))
        elif kind := _BY_GROUP.get(type(cv)):
            given = vars(cv) | getattr(cv, "cvargs", {})
            search.cv = kind(**{name: given[name] for name in signature(kind).parameters})
        elif not wants_groups(cv):
            raise ValueError(
                f"The search's own cv, a {type(cv).__name__}, does not keep groups whole. Give it "
                "a number of folds, or a splitter that takes groups."
            )
    return twin


def with_searches_by_row(estimator: Any) -> Any:
    """A clone whose searches need no groups."""
    twin = clone(estimator)
    for search in inner_searches(twin).values():
        if wants_groups(search.cv):
            search.cv = max(2, getattr(search.cv, "n_splits", 5))
    return twin


def is_tuned(estimator: Any) -> bool:
    return any(isinstance(own, _sklearn.BaseSearchCV) for own in inner_searches(estimator).values())


def choice_of(fitted: Any) -> Choice:
    params, count = dict[str, Any](), 0
    for prefix, search in inner_searches(fitted).items():
        if hasattr(search, "best_params_"):
            params |= {prefix + name: value for name, value in search.best_params_.items()}
            count += getattr(search, "n_candidates_", [len(search.cv_results_["params"])])[0]
    return Choice(params, count)
