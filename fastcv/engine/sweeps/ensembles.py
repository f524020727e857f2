"""Ensembles whose first trees are the smaller ensemble.

A forest draws its trees' seeds one after another, and boosting draws and stops stage by stage.
Neither looks at `n_estimators` for anything else.
"""

from copy import copy
from typing import Any

import numpy as np
from sklearn import ensemble

from fastcv.splitters.dropin import is_seed

_FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
_BOOSTED = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor


def size_if_nested(model: Any, fit_params: dict[str, Any]) -> int | None:
    """`n_estimators`, if a fit with more would begin with the same trees."""
    if type(model) in _FORESTS:
        is_nested = not model.oob_score
    else:
        is_nested = type(model) in _BOOSTED and (model.init is None or isinstance(model.init, str))
    is_nested = is_nested and is_seed(model.random_state) and not model.verbose
    is_nested = is_nested and all(name.endswith("sample_weight") for name in fit_params)
    is_valid = is_nested and is_seed(model.n_estimators) and model.n_estimators >= 1
    return int(model.n_estimators) if is_valid else None


def size_of_trees(fitted: Any) -> int:
    """About how many bytes an ensemble takes, or 0 for any other step."""
    is_ensemble = type(fitted) in _FORESTS + _BOOSTED
    trees = np.array(fitted.estimators_ if is_ensemble else [], object).flat
    return sum(64 * own.tree_.node_count + own.tree_.value.nbytes for own in trees)


def first_trees(fitted: Any, size: int) -> Any:
    """The fitted ensemble that `n_estimators=size` gives."""
    smaller = copy(fitted)
    smaller.n_estimators = size
    for name in {"estimators_", "train_score_", "oob_improvement_", "oob_scores_"} & {
        *vars(fitted)
    }:
        setattr(smaller, name, getattr(fitted, name)[:size])
    if type(fitted) in _BOOSTED:
        smaller.n_estimators_ = len(smaller.estimators_)
        if hasattr(fitted, "oob_scores_"):
            smaller.oob_score_ = smaller.oob_scores_[-1]
    return smaller
