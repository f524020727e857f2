"""Models whose fit for one value of a parameter follows from their fit for a larger one.

A forest draws its trees' seeds one after another, and boosting draws and stops stage by stage, so
the first trees are the smaller ensemble. Naive Bayes counts first, and only then smooths.
"""

from copy import copy
from typing import Any

import numpy as np
from sklearn import ensemble, naive_bayes

from fastcv._compat.estimators import smooth_again
from fastcv.rng import is_seed

_FORESTS = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
_BOOSTED = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
_COUNTING = naive_bayes.BernoulliNB, naive_bayes.ComplementNB, naive_bayes.MultinomialNB
_BY_STAGE = "estimators_", "train_score_", "oob_improvement_", "oob_scores_"


def free_parameter(model: Any) -> str:
    """Return the name of the parameter whose other values can be derived from one fit."""
    return "alpha" if type(model) in _COUNTING else "n_estimators"


def value_if_derivable(model: Any, fit_params: dict[str, Any]) -> Any:
    """Return the free parameter's value, or None if it is invalid or the model is unsupported."""
    if not all(name.endswith("sample_weight") for name in fit_params):
        return None
    if type(model) in _COUNTING:
        is_valid = isinstance(model.alpha, int | float) and 1e-10 <= model.alpha < np.inf
        return model.alpha if is_valid else None
    if type(model) in _FORESTS:
        is_nested = not model.oob_score
    else:
        is_nested = type(model) in _BOOSTED and (model.init is None or isinstance(model.init, str))
    is_nested = is_nested and is_seed(model.random_state) and not model.verbose
    is_valid = is_nested and is_seed(model.n_estimators) and model.n_estimators >= 1
    return model.n_estimators if is_valid else None


def derive(fitted: Any, value: Any) -> tuple[Any, float]:
    """The fit for another value, and its share of the time that the given one took."""
    twin = copy(fitted)
    setattr(twin, free_parameter(fitted), value)
    if type(fitted) in _COUNTING:
        smooth_again(twin)
        return twin, 1.0
    for name in vars(fitted).keys() & _BY_STAGE:
        setattr(twin, name, getattr(fitted, name)[:value])
    if type(fitted) in _BOOSTED:
        twin.n_estimators_ = len(twin.estimators_)
        if hasattr(fitted, "oob_scores_"):
            twin.oob_score_ = twin.oob_scores_[-1]
    return twin, value / fitted.n_estimators


def size_of_trees(fitted: Any) -> int:
    """About how many bytes an ensemble takes, or 0 for any other step."""
    is_ensemble = type(fitted) in _FORESTS + _BOOSTED
    trees = np.array(fitted.estimators_ if is_ensemble else [], object).flat
    return sum(64 * tree.tree_.node_count + tree.tree_.value.nbytes for tree in trees)
