"""`EarlyStopping`."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import assert_all_finite, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from fastcv._compat.boosters import fit_until_no_gain, stops_early
from fastcv._compat.fitting import check_method_params, fit_context
from fastcv._compat.inputs import HasMethods, Interval, RealNotInt, on_host
from fastcv._compat.pipelines import is_pipeline
from fastcv.data.folds import count_rows, take_rows
from fastcv.inner_folds import Structure, holdout_splitter, nearest_splitter, study_folds
from fastcv.models.pipeline.real import fit_step
from fastcv.muting import ignoring
from fastcv.splitters.resolve import accelerated
from fastcv_kernels import Array


def _has(method: str) -> Callable[["EarlyStopping"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class EarlyStopping(MetaEstimatorMixin, BaseEstimator):
    """Stop a boosted model at its best round, judged on rows that are cut from its training rows.

    In `cv_report`, `compare`, `out_of_fold` and `permutation_test`, the validation rows are whole
    `groups` or the latest in `time`, as the study's own folds are. In `cross_validate` and the
    searches they are random rows, unless `validation` is a splitter that takes groups. The model is
    not fitted again with them afterwards.

    Parameters
    ----------
    estimator : estimator
        A model of LightGBM, XGBoost or `HistGradientBoosting`, alone or last in a pipeline. The
        other steps are fitted without the validation rows, and then transform them. The model's own
        `n_estimators` or `max_iter` is the most rounds that it may take, so set that high.
    validation : float or splitter, default=0.1
        The share of the rows to validate on, stratified for a classifier. Of a splitter, the last
        split is used.
    rounds : int, default=20
        Stop once so many rounds in a row have not improved the model's validation metric.
    random_state : int, RandomState or None, default=0
        The seed for drawing the validation rows.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone, which predicts as it did after its best round.
    best_iteration_ : int
        The number of rounds up to and including the best, for each of the libraries.

    Examples
    --------
    >>> from fastcv import EarlyStopping
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import HistGradientBoostingRegressor
    >>> model = EarlyStopping(HistGradientBoostingRegressor(max_iter=1000), rounds=5)
    >>> model.fit(*load_diabetes(return_X_y=True)).best_iteration_ < 100
    True
    """

    # These tell `inner_folds` which parameter splits rows, and `metrics` whose score this has.
    _splitting_parameters: ClassVar = ("validation",)
    _scores_as_inner = True
    _parameter_constraints: ClassVar = {
        "estimator": [HasMethods(["fit"])],
        "validation": [Interval(RealNotInt, 0, 1, closed="neither"), HasMethods(["split"])],
        "rounds": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self, estimator: Any, validation: Any = 0.1, rounds: int = 20, *, random_state: Any = 0
    ) -> None:
        self.estimator, self.validation = estimator, validation
        self.rounds, self.random_state = rounds, random_state

    @fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any, *, groups: Any = None, time: Any = None, **params: Any) -> Self:
        """Cut off the validation rows, and fit on the others.

        Outside a study, `groups` makes the validation rows whole groups, and `time` makes them the
        latest. `params` go to the boosted model's `fit`, or to the step that they name. Its
        `sample_weight` weighs the validation rows too.
        """
        fitted = clone(self.estimator)
        *steps, (name, model) = _steps_of(fitted)
        if not stops_early(model):
            raise TypeError(
                "EarlyStopping needs a model of LightGBM, XGBoost or HistGradientBoosting, alone "
                f"or last in a pipeline, but got {type(model).__name__}."
            )
        if y is None:
            raise ValueError("EarlyStopping requires y to be passed, but the target y is None.")
        if isinstance(groups, str) or isinstance(time, str):
            raise ValueError("fit takes groups and time as columns of values, and not by name.")
        X, y, groups, time = indexable(X, y, groups, time)
        sides = self._split(X, y, Structure(groups, time, time is None, time is not None))
        parts, (y_train, y_valid) = ([take_rows(data, rows) for rows in sides] for data in (X, y))
        trained, validated = (check_method_params(X, params, rows) for rows in sides)
        for prefix, step in steps:
            own = {key: trained.pop(key) for key in params if key.startswith(prefix)}
            own = {key.removeprefix(prefix): value for key, value in own.items()}
            parts, y_train = fit_step(step, parts, y_train, **own)
        trained = {key.removeprefix(name): value for key, value in trained.items()}
        weights = validated.get(f"{name}sample_weight", validated.get("sample_weight"))
        validation = parts[1], y_valid, weights
        with ignoring("eval_set.* is deprecated"):
            self.best_iteration_ = fit_until_no_gain(
                model, parts[0], y_train, validation, self.rounds, trained
            )
        self.estimator_ = fitted
        for attribute in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(attribute, None)
            if hasattr(fitted, attribute):
                setattr(self, attribute, getattr(fitted, attribute))
        return self

    def predict(self, X: Any) -> Any:
        """The fitted estimator's predictions."""
        return self._fitted.predict(X)

    @available_if(_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The fitted estimator's probabilities."""
        return self._fitted.predict_proba(X)

    @available_if(_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The fitted estimator's decision values."""
        return self._fitted.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The fitted estimator's own score."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._fitted.score(X, y, **weights)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        for name in ("classifier_tags", "regressor_tags", "input_tags", "target_tags"):
            setattr(tags, name, getattr(inner, name))
        tags.target_tags.required = True
        return tags

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def _split(self, X: Any, y: Any, given: Structure) -> tuple[Array, Array]:
        splitter, classifies = accelerated(self.validation), is_classifier(self)
        if classifies:
            assert_all_finite(on_host(y), input_name="y")
            check_classification_targets(y)
        if isinstance(splitter, Real):
            splitter = holdout_splitter(
                float(splitter), self.random_state, y if classifies else None
            )
        if given.groups is None and given.time is None:
            *_, (train, valid) = splitter.split(X, y)
        else:
            *_, (train, valid) = study_folds(nearest_splitter(splitter, given), given, X, y)
        if classifies:  # No library can validate on a class that it has not been trained on.
            labels = on_host(y).reshape(count_rows(X), -1)[:, 0]
            is_known = np.isin(labels[valid], labels[train])
            train, valid = np.append(train, valid[~is_known]), valid[is_known]
        if not len(valid):
            raise ValueError("No row is left to validate on, as each is of a class that is new.")
        return np.sort(train), np.sort(valid)


def _steps_of(estimator: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """The steps that do something, each with the prefix of its parameters."""
    if not is_pipeline(estimator):
        return [(prefix, estimator)]
    *steps, (name, last) = estimator.steps
    active = [
        (f"{prefix}{key}__", step) for key, step in steps if step not in (None, "passthrough")
    ]
    return active + _steps_of(last, f"{prefix}{name}__")
