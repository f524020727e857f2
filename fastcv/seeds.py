"""Tell from an estimator's parameters whether its fits may draw from a global generator."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastcv import _sklearn


def is_seed(random_state: Any) -> bool:
    """Whether each call starts a generator of its own, which nobody else can see."""
    return isinstance(random_state, int | np.integer)


def scorer_may_draw(scorer: Any) -> bool:
    """Whether scoring runs code that we know nothing of."""
    return not all(
        type(member) is _sklearn.PassthroughScorer
        or _is_from_a_library((_sklearn.scorer_parts(member) or [member])[0])
        for member in _sklearn.named_scorers(scorer).values()
    )


def seeds_of(estimator: Any) -> list[Any]:
    """Each `random_state` in it. `SVR` has one, always None, though it is no parameter."""
    members = _members(estimator)
    seeds = [value for name, value in members.items() if name.endswith("random_state")]
    return seeds + [
        value.random_state
        for value in members.values()
        if isinstance(value, BaseEstimator) and hasattr(value, "random_state")
    ]


def may_draw(estimator: Any) -> bool:
    """Whether it has a seed that is no integer, or runs code that we know nothing of."""
    if not isinstance(estimator, BaseEstimator):
        return True
    return not all(map(is_seed, seeds_of(estimator))) or any(
        callable(getattr(value, "fit", value)) and not _is_from_a_library(value)
        for value in _members(estimator).values()
    )


def _members(estimator: Any) -> dict[str, Any]:
    return {"": estimator, **(estimator.get_params() if hasattr(estimator, "get_params") else {})}


def _is_from_a_library(value: Any) -> bool:
    module = getattr(value, "__module__", None) or type(value).__module__
    return module.partition(".")[0] in ("sklearn", "numpy", "builtins")
