"""Models whose fit for one value of a parameter follows from their fit for a larger one.

A forest draws its trees' seeds one after another, and boosting draws and stops stage by stage, so
the first trees are the smaller ensemble. Naive Bayes counts first, and only then smooths.
"""

import re
from collections.abc import Hashable
from copy import copy
from typing import Any

import numpy as np
from sklearn import ensemble, naive_bayes

from fastcv._compat import boosters
from fastcv._compat.estimators import smooth_again
from fastcv.models.params_key import params_key
from fastcv.rng import is_seed


class Path:
    """One kind of such model.

    Attributes
    ----------
    parameter
        The name of the parameter whose other values can be derived from one fit.
    is_complete
        Whether a derived model equals a real one in every attribute, and not only in its outputs.
    """

    parameter, is_complete = "n_estimators", True

    def value(self, model: Any) -> Any:
        return getattr(model, self.parameter)

    def is_derivable(self, model: Any, n_rows: int) -> bool:
        """Whether the value is valid, and the other parameters leave the fits nested."""
        return is_seed(value := self.value(model)) and value >= 1

    def key(self, model: Any) -> Hashable:
        """Equal for models that differ only in the parameter."""
        return params_key([type(model), model.get_params(deep=False) | {self.parameter: None}])

    def prepare(self, model: Any, value: Any) -> None:
        """Turn an unfitted model into the one that others are derived from."""
        model.set_params(**{self.parameter: value})

    def derive(self, fitted: Any, model: Any) -> tuple[Any, float]:
        """The fit of `model`, and its share of the time that the given one took."""
        twin, value = copy(fitted), self.value(model)
        setattr(twin, self.parameter, value)
        if value != self.value(fitted):
            self._shorten(twin, value, self.value(fitted))
        return twin, value / self.value(fitted)

    def _shorten(self, twin: Any, value: Any, longer: Any) -> None:
        raise NotImplementedError


class _Smoothing(Path):
    parameter = "alpha"

    def is_derivable(self, model: Any, n_rows: int) -> bool:
        return isinstance(model.alpha, int | float) and 1e-10 <= model.alpha < np.inf

    def derive(self, fitted: Any, model: Any) -> tuple[Any, float]:
        return super().derive(fitted, model)[0], 1.0

    def _shorten(self, twin: Any, value: Any, longer: Any) -> None:
        smooth_again(twin)


class _Ensemble(Path):
    def is_derivable(self, model: Any, n_rows: int) -> bool:
        is_nested = not getattr(model, "oob_score", False)
        is_nested = is_nested and isinstance(getattr(model, "init", None), str | None)
        is_plain = is_seed(model.random_state) and not model.verbose
        return is_nested and is_plain and super().is_derivable(model, n_rows)

    def _shorten(self, twin: Any, value: Any, longer: Any) -> None:
        for name in vars(twin).keys() & {
            "estimators_",
            "train_score_",
            "oob_improvement_",
            "oob_scores_",
        }:
            setattr(twin, name, getattr(twin, name)[:value])
        if hasattr(twin, "n_estimators_"):
            twin.n_estimators_ = len(twin.estimators_)
        if hasattr(twin, "oob_scores_"):
            twin.oob_score_ = twin.oob_scores_[-1]


class _Histogram(Path):
    """Early stopping ends the shorter fit where it ends the longer, unless that is further on."""

    parameter, is_complete = "max_iter", False

    def is_derivable(self, model: Any, n_rows: int) -> bool:
        is_seeded = is_seed(model.random_state) or boosters.ignores_seed(model, n_rows)
        is_plain = isinstance(model.loss, str) and isinstance(model.scoring, str | None)
        return is_seeded and is_plain and not model.verbose and super().is_derivable(model, n_rows)

    def prepare(self, model: Any, value: Any) -> None:
        model.set_params(max_iter=value, random_state=model.random_state or 0)

    def derive(self, fitted: Any, model: Any) -> tuple[Any, float]:
        if model.random_state is None:
            boosters.draw_histogram_seeds()
        twin, share = super().derive(fitted, model)
        twin.random_state = model.random_state
        return twin, share

    def _shorten(self, twin: Any, value: Any, longer: Any) -> None:
        boosters.shorten_histogram(twin, value)


class _OtherLibrary(Path):
    """Its models take further keywords, of which some would keep the fits from nesting."""

    is_complete = False
    _UNNESTED = re.compile("boost$|boosting$|round|iter|num_tree|stop|drop|callbacks|process_type")

    def is_derivable(self, model: Any, n_rows: int) -> bool:
        params = {name: value for name, value in model.get_params().items() if value is not None}
        is_additive = params.get("boosting_type", params.get("booster")) in (
            None,
            "gbdt",
            "goss",
            "gbtree",
        )
        is_plain = is_seed(params.get("random_state", 0)) and not any(
            map(callable, params.values())
        )
        is_nested = is_additive and is_plain and not any(map(self._UNNESTED.search, params))
        return is_nested and super().is_derivable(model, n_rows)


class _LightGBM(_OtherLibrary):
    def _shorten(self, twin: Any, value: Any, longer: Any) -> None:
        boosters.shorten_lightgbm(twin, value, longer)


class _XGBoost(_OtherLibrary):
    def value(self, model: Any) -> Any:
        return model.get_num_boosting_rounds()

    def _shorten(self, twin: Any, value: Any, longer: Any) -> None:
        boosters.shorten_xgboost(twin, value)


_PATHS: dict[Any, Path] = {
    getattr(module, f"{name}{ending}"): path
    for module, names, endings, path in (
        (naive_bayes, ("Bernoulli", "Complement", "Multinomial"), ("NB",), _Smoothing()),
        (
            ensemble,
            ("ExtraTrees", "RandomForest", "GradientBoosting"),
            ("Classifier", "Regressor"),
            _Ensemble(),
        ),
        (ensemble, ("HistGradientBoosting",), ("Classifier", "Regressor"), _Histogram()),
    )
    for name in names
    for ending in endings
}
_PATHS |= {"lightgbm": _LightGBM(), "xgboost": _XGBoost()}


def path_of(model: Any) -> Path | None:
    return _PATHS.get(boosters.library_of(model) or type(model))


def size_of_trees(fitted: Any) -> int:
    """About how many bytes an ensemble takes, or 0 for any other step."""
    is_ensemble = isinstance(path_of(fitted), _Ensemble)
    trees = np.array(fitted.estimators_ if is_ensemble else [], object).flat
    return sum(64 * tree.tree_.node_count + tree.tree_.value.nbytes for tree in trees)
