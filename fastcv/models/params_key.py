"""Tell which steps and parameters are the same, without looking at any data."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

_PLAIN = frozenset({type(None), bool, int, float, str, np.int64, np.float64})


@dataclass(frozen=True)
class _Itself:
    """A key that compares by identity. It holds the object, so that its id cannot be reused."""

    address: int
    value: Any = field(compare=False)


def params_key(value: Any) -> Hashable:
    """Return a key that is equal only for values that are certain to be the same."""
    kind: Any = type(value)
    if value is None or isinstance(value, str | int | float | np.number | np.bool_ | slice | range):
        return kind, repr(value)
    if isinstance(value, list | tuple):
        return kind, *map(params_key, value)
    if kind is dict:
        return kind, params_key(list(value.items()))
    if kind is np.ndarray:
        return value.dtype, value.shape, params_key(value.ravel().tolist())
    if isinstance(value, BaseEstimator) and not any(name.endswith("_") for name in vars(value)):
        return kind, params_key(vars(value))
    return _Itself(id(value), value)


def lasting_key(estimator: Any) -> Hashable | None:
    """A key that later calls can use: None unless all its attributes are plain, single values."""
    attributes = vars(estimator)
    if all(type(value) in _PLAIN for value in attributes.values()):
        kind: Any = type(estimator)
        return kind, *attributes, *map(params_key, attributes.values())
    return None
