"""Checking and indexing the arguments that users pass."""

from collections.abc import Callable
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
    """Return a decorator that checks arguments by a scikit-learn function's rules and `extra`."""
    rules = with_more_scorers(namesake._skl_parameter_constraints) | extra
    decorator: Callable[[Any], Any] = validate_params(rules, prefer_skip_nested_validation=False)
    return decorator


def validate_arguments(namesake: Any, arguments: dict[str, Any]) -> None:
    """Raise what one of scikit-learn's functions would for an argument that is out of range."""
    rules = with_more_scorers(namesake._skl_parameter_constraints)
    validate_parameter_constraints(rules, arguments, caller_name=namesake.__name__)


def is_foreign_array(data: Any) -> bool:
    """Whether scikit-learn would compute on this with an array library other than NumPy."""
    return not _is_numpy_namespace(get_namespace(data)[0])


def on_host(data: Any) -> Any:
    """Any array, list or series as a NumPy array."""
    return np.asarray(move_to(data, xp=np, device="cpu") if is_foreign_array(data) else data)
