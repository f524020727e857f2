"""Every private name that fastcv takes from scikit-learn, so that an upgrade breaks one file."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import _fit_context as fit_context
from sklearn.metrics._scorer import _CurveScorer as CurveScorer
from sklearn.metrics._scorer import _MultimetricScorer, _Scorer
from sklearn.metrics._scorer import _PassthroughScorer as PassthroughScorer
from sklearn.model_selection import _validation
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._search import _yield_masked_array_for_each_param as parameter_columns
from sklearn.model_selection._search_successive_halving import (
    BaseSuccessiveHalving,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
)
from sklearn.model_selection._split import GroupsConsumerMixin
from sklearn.model_selection._split import _CVIterableWrapper as CVIterableWrapper
from sklearn.model_selection._split import _validate_shuffle_split as validate_shuffle_split
from sklearn.model_selection._validation import (
    _check_groups_routing_disabled as check_groups_routing_disabled,
)
from sklearn.svm import _libsvm as libsvm
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._array_api import (
    _is_numpy_namespace,
    get_namespace,
    get_namespace_and_device,
    move_to,
)
from sklearn.utils._metadata_requests import _routing_enabled as routing_enabled
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads as openmp_effective_n_threads
from sklearn.utils._optional_dependencies import check_matplotlib_support
from sklearn.utils._param_validation import (
    Interval,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)
from sklearn.utils._plotting import _validate_score_name as validate_score_name
from sklearn.utils._response import _get_response_values as get_response_values
from sklearn.utils.extmath import _approximate_mode as approximate_mode
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.metaestimators import _safe_split as safe_split
from sklearn.utils.parallel import _get_threadpool_controller as get_threadpool_controller
from sklearn.utils.validation import _check_method_params as check_method_params
from sklearn.utils.validation import _get_feature_names as get_feature_names
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "SPLIT_HOOKS",
    "BaseSearchCV",
    "BaseSuccessiveHalving",
    "CVIterableWrapper",
    "CurveScorer",
    "GroupsConsumerMixin",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "Interval",
    "PassthroughScorer",
    "StrOptions",
    "approximate_mode",
    "check_groups_routing_disabled",
    "check_matplotlib_support",
    "check_method_params",
    "fit_context",
    "get_feature_names",
    "get_namespace_and_device",
    "get_response_values",
    "get_threadpool_controller",
    "has_callbacks",
    "is_foreign_array",
    "libsvm",
    "move_to",
    "num_samples",
    "openmp_effective_n_threads",
    "parameter_columns",
    "pipeline_fit_params",
    "routing_enabled",
    "safe_indexing",
    "safe_split",
    "scorer_parts",
    "validate_arguments",
    "validate_estimator",
    "validate_score_name",
    "validate_shuffle_split",
    "validated_like",
]

# The steps of scikit-learn's own evaluations.
aggregate_score_dicts = _validation._aggregate_score_dicts
enforce_prediction_order = _validation._enforce_prediction_order
fit_and_predict = _validation._fit_and_predict
fit_and_score = _validation._fit_and_score
incremental_fit_estimator = _validation._incremental_fit_estimator
insert_error_scores = _validation._insert_error_scores
normalize_score_results = _validation._normalize_score_results
score = _validation._score
translate_train_sizes = _validation._translate_train_sizes

# The methods through which a subclass changes a splitter's folds without overriding `split`.
SPLIT_HOOKS = (
    "_find_best_fold",
    "_iter_indices",
    "_iter_test_indices",
    "_iter_test_masks",
    "_make_test_folds",
    "_split",
)
_AUTO_REQUESTS = "enable_metadata_auto_requests"


def validated_like(namesake: Any, **own: list[Any]) -> Callable[[Any], Any]:
    """A decorator that checks arguments by a scikit-learn function's rules, and by their `own`."""
    rules = namesake._skl_parameter_constraints | own
    decorator: Callable[[Any], Any] = validate_params(rules, prefer_skip_nested_validation=False)
    return decorator


def validate_arguments(namesake: Any, arguments: dict[str, Any]) -> None:
    """Raise what one of scikit-learn's functions would for an argument that is out of range."""
    rules = namesake._skl_parameter_constraints
    validate_parameter_constraints(rules, arguments, caller_name=namesake.__name__)


def default_test_size(splitter: Any) -> float:
    """The share that a `BaseShuffleSplit` tests on when it is given no size."""
    return float(splitter._default_test_size)


def validate_estimator(estimator: Any) -> None:
    """Raise what `fit` would for a parameter that is out of range."""
    estimator._validate_params()


def validate_steps(pipeline: Any) -> None:
    """Raise what `fit` would for a pipeline's names and kinds of step."""
    pipeline._validate_steps()


def has_callbacks(estimator: Any) -> bool:
    """Whether `set_callbacks` gave the estimator any callbacks, which expect real fits."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def is_foreign_array(data: Any) -> bool:
    """Whether scikit-learn would compute on this with an array library other than NumPy."""
    return not _is_numpy_namespace(get_namespace(data)[0])


def searches_by_brute_force(neighbours: Any) -> bool:
    """Whether a fitted nearest-neighbours model has no tree."""
    return bool(neighbours._fit_method == "brute")


def smooth_again(bayes: Any) -> None:
    """Apply a fitted naive Bayes model's present `alpha` to its counts."""
    bayes._update_feature_log_prob(bayes._check_alpha())


def on_host(data: Any) -> Any:
    """Any array, list or series as a NumPy array."""
    return np.asarray(move_to(data, xp=np, device="cpu") if is_foreign_array(data) else data)


def report_failed_fits(errors: list[str], n_fits: int, error_score: Any) -> None:
    """Warn if some fits failed, and raise if all did."""
    results = [{"fit_error": error} for error in errors]
    results += [{"fit_error": None}] * (n_fits - len(errors))  # type: ignore[dict-item]
    _validation._warn_or_raise_about_fit_failures(results, error_score)


def named_scorers(scorer: Any) -> dict[str, Any]:
    """The members of a set of scorers, or a lone one under the name "score"."""
    return scorer._scorers if type(scorer) is _MultimetricScorer else {"score": scorer}


def unwrapped(scorer: Any) -> Any:
    """The dict of a set of scorers, or a lone one as it is."""
    return scorer._scorers if type(scorer) is _MultimetricScorer else scorer


def reads_only_outputs(scorer: Any) -> bool:
    """Whether scoring a pipeline is the same as scoring its last step on the others' output."""
    members = named_scorers(scorer).values()
    return not routing_enabled() and all(type(s) in (_Scorer, PassthroughScorer) for s in members)


def scorer_calls(scorer: Any, params: dict[str, Any]) -> dict[str, Callable[..., Any]]:
    """Each of `named_scorers`, bound to the keywords that metadata routing sends it."""
    if not params:
        return named_scorers(scorer)
    if type(scorer) is not _MultimetricScorer:
        return {"score": partial(scorer, **params)}
    routed = process_routing(scorer, "score", **params)
    return {name: partial(own, **routed[name].score) for name, own in scorer._scorers.items()}


def explicit_requests(scorer: Any, names: Iterable[str]) -> set[str]:
    """Those of `names` that the user has had the scorer request. Since 1.10 it adds its own."""
    if not routing_enabled():
        return set()
    with config_context(**dict.fromkeys(get_config().keys() & {_AUTO_REQUESTS}, False)):
        return set(get_routing_for_object(scorer).consumes("score", names))


def map_scorers(scorer: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to a lone scorer, or to each member in a copy of a set."""
    if type(scorer) is not _MultimetricScorer:
        return function(scorer)
    twin = copy(scorer)
    twin._scorers = {name: function(member) for name, member in scorer._scorers.items()}
    return twin


def with_metric(scorer: Any, function: Callable[..., Any]) -> Any:
    """A copy of a `make_scorer` scorer with another metric and the same positive label."""
    twin = copy(scorer)
    if (pos_label := scorer._get_pos_label()) is not None:
        twin._kwargs = {**scorer._kwargs, "pos_label": pos_label}
    twin._score_func = function
    return twin


def with_classes(scorer: Any, classes: Any) -> Any:
    """A scorer that knows which class each column is for, if it reads columns and can be told."""
    if type(scorer) is not _Scorer or scorer._response_method == "predict" or classes is None:
        return scorer
    if "labels" not in signature(scorer._score_func).parameters:
        return scorer
    twin = copy(scorer)
    twin._kwargs = {"labels": classes, **scorer._kwargs}
    return twin


def pipeline_fit_params(pipeline: Any, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """What `Pipeline.fit` would pass on to each step, by name, with metadata routing on or off."""
    routed = pipeline._check_method_params(method="fit", props=params)
    return {
        name: {**own.get("fit", {}), **own.get("fit_transform", {}), **own.get("transform", {})}
        for name, own in routed.items()
    }


def scorer_essence(scorer: Any) -> list[Any]:
    """What decides the scores, in a form that does not depend on scikit-learn's classes."""
    return [
        (name, None if type(own) is PassthroughScorer else scorer_parts(own) or own)
        for name, own in named_scorers(scorer).items()
    ]


def scorer_parts(scorer: Any) -> tuple[Any, int, dict[str, Any], Any, Any] | None:
    """The metric, sign, keywords, response method and positive label of a `make_scorer` scorer."""
    if type(scorer) is not _Scorer:
        return None
    function, method = scorer._score_func, scorer._response_method
    return function, scorer._sign, scorer._kwargs, method, scorer._get_pos_label()


def passed_through_to(scorer: Any) -> Any:
    """The estimator for whose own `score` a scorer was made, or None for any other scorer."""
    return scorer._estimator if type(scorer) is PassthroughScorer else None
