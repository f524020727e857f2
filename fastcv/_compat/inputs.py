"""Checking and indexing the arguments that users pass."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np

from fastcv._compat import required

Interval = required("sklearn.utils._param_validation.Interval")
HasMethods = required("sklearn.utils._param_validation.HasMethods")
RealNotInt = required("sklearn.utils._param_validation.RealNotInt")
StrOptions = required("sklearn.utils._param_validation.StrOptions")
validate_parameter_constraints = required(
    "sklearn.utils._param_validation.validate_parameter_constraints"
)
_make_constraint = required("sklearn.utils._param_validation.make_constraint")
validate_params = required("sklearn.utils._param_validation.validate_params")
safe_indexing = required("sklearn.utils._safe_indexing")
num_samples = required("sklearn.utils.validation._num_samples")
routing_enabled = required("sklearn.utils._metadata_requests._routing_enabled")
_is_numpy_namespace = required("sklearn.utils._array_api._is_numpy_namespace")
get_namespace = required("sklearn.utils._array_api.get_namespace")
get_namespace_and_device = required("sklearn.utils._array_api.get_namespace_and_device")
move_to = required("sklearn.utils._array_api.move_to")


def with_more_scorers(rules: dict[str, Any]) -> dict[str, Any]:
    """The rules for some arguments, where `scoring` may also be one of fastcv's own names."""
    if "scoring" not in rules:
        return rules
    return rules | {"scoring": [*rules["scoring"], StrOptions({"pearson_r", "spearman_r"})]}


def validated_like(namesake: Any, **extra: list[Any]) -> Callable[[Any], Any]:
    """Return a decorator that checks arguments by a scikit-learn function's rules and `extra`.

    scikit-learn's own decorator reads the rules anew at each call, so it only words the errors.
    """
    rules = with_more_scorers(namesake._skl_parameter_constraints) | extra
    listed = {name: rule for name, rule in rules.items() if rule != "no_validation"}
    constraints = {name: [*map(_make_constraint, rule)] for name, rule in listed.items()}

    def is_valid(name: str, value: Any) -> bool:
        return name not in listed or any(rule.is_satisfied_by(value) for rule in constraints[name])

    def decorate(function: Any) -> Any:
        checked = validate_params(rules, prefer_skip_nested_validation=False)(function)
        names = list(signature(function).parameters)

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            passes = all(map(is_valid, [*keywords, *names], [*keywords.values(), *arguments]))
            return (function if passes else checked)(*arguments, **keywords)

        return call

    return decorate


def validate_arguments(namesake: Any, arguments: dict[str, Any]) -> None:
    """Raise what one of scikit-learn's functions would for an argument that is out of range."""
    rules = with_more_scorers(namesake._skl_parameter_constraints)
    validate_parameter_constraints(rules, arguments, caller_name=namesake.__name__)


def is_foreign_array(data: Any) -> bool:
    """Whether scikit-learn would compute on this with an array library other than NumPy."""
    return type(data) is not np.ndarray and not _is_numpy_namespace(get_namespace(data)[0])


def is_plain_array(data: Any, kinds: str, *ndims: int) -> bool:
    """Whether `check_array`, which is slow to start, would return this as it is, if finite."""
    is_array = type(data) is np.ndarray and data.dtype.kind in kinds
    return is_array and data.ndim in ndims and data.size > 0


def on_host(data: Any) -> Any:
    """Any array, list or series as a NumPy array."""
    return np.asarray(move_to(data, xp=np, device="cpu") if is_foreign_array(data) else data)
