"""Every private name that fastcv takes from scikit-learn, so that an upgrade breaks one file."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics._scorer import _PassthroughScorer as PassthroughScorer
from sklearn.metrics._scorer import _Scorer
from sklearn.model_selection._split import GroupsConsumerMixin
from sklearn.model_selection._split import _CVIterableWrapper as CVIterableWrapper
from sklearn.model_selection._split import _validate_shuffle_split as validate_shuffle_split
from sklearn.model_selection._validation import (
    _check_groups_routing_disabled as check_groups_routing_disabled,
)
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._array_api import _is_numpy_namespace, get_namespace
from sklearn.utils._metadata_requests import _routing_enabled as routing_enabled
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads as openmp_effective_n_threads
from sklearn.utils._param_validation import validate_parameter_constraints, validate_params
from sklearn.utils._response import _get_response_values as get_response_values
from sklearn.utils.extmath import _approximate_mode as approximate_mode
from sklearn.utils.metaestimators import _safe_split as safe_split
from sklearn.utils.parallel import _get_threadpool_controller as get_threadpool_controller
from sklearn.utils.validation import _check_method_params as check_method_params
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "SPLIT_HOOKS",
    "CVIterableWrapper",
    "GroupsConsumerMixin",
    "PassthroughScorer",
    "approximate_mode",
    "check_groups_routing_disabled",
    "check_method_params",
    "get_response_values",
    "get_threadpool_controller",
    "has_callbacks",
    "holdout_sizes",
    "is_foreign_array",
    "num_samples",
    "openmp_effective_n_threads",
    "routing_enabled",
    "safe_indexing",
    "safe_split",
    "scorer_parts",
    "validate_arguments",
    "validate_estimator",
    "validate_shuffle_split",
    "validated_like",
]

# The methods through which a subclass changes a splitter's folds without overriding `split`.
SPLIT_HOOKS = (
    "_find_best_fold",
    "_iter_indices",
    "_iter_test_indices",
    "_iter_test_masks",
    "_make_test_folds",
    "_split",
)


def validated_like(namesake: Any) -> Callable[[Any], Any]:
    """A decorator that checks a function's arguments by the rules of its scikit-learn namesake."""
    rules = namesake._skl_parameter_constraints
    decorator: Callable[[Any], Any] = validate_params(rules, prefer_skip_nested_validation=False)
    return decorator


def validate_arguments(namesake: Any, arguments: dict[str, Any]) -> None:
    """Raise what one of scikit-learn's functions would for an argument that is out of range."""
    rules = namesake._skl_parameter_constraints
    validate_parameter_constraints(rules, arguments, caller_name=namesake.__name__)


def holdout_sizes(splitter: Any, n_items: int) -> tuple[int, int]:
    """How many items a `BaseShuffleSplit` trains and tests on. Impossible sizes raise."""
    sizes = splitter.test_size, splitter.train_size, splitter._default_test_size
    n_train, n_test = validate_shuffle_split(n_items, *sizes)
    return n_train, n_test


def validate_estimator(estimator: Any) -> None:
    """Raise what `fit` would for a parameter that is out of range."""
    estimator._validate_params()


def has_callbacks(estimator: Any) -> bool:
    """Whether `set_callbacks` gave the estimator any callbacks, which expect real fits."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def is_foreign_array(data: Any) -> bool:
    """Whether scikit-learn would compute on this with an array library other than NumPy."""
    return not _is_numpy_namespace(get_namespace(data)[0])


def scorer_parts(scorer: Any) -> tuple[Any, int, dict[str, Any], Any, Any] | None:
    """The metric, sign, keywords, response method and positive label of a `make_scorer` scorer."""
    if type(scorer) is not _Scorer:
        return None
    function, method = scorer._score_func, scorer._response_method
    return function, scorer._sign, scorer._kwargs, method, scorer._get_pos_label()
