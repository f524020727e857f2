"""Take a pipeline apart, and make sure that every parameter of a step is understood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastcv import _sklearn

# In a table of known parameters: every valid value is either followed or makes no difference.
ANY = object()

_PIPELINE = {"steps": ANY, "memory": (None,), "verbose": (False,), "transform_input": (None,)}


@dataclass(frozen=True)
class Steps:
    leading: tuple[Any, ...]
    last: Any


def split_steps(estimator: Any) -> Steps | str:
    """The steps that do something, nested pipelines opened, or the reason why that is unsafe."""
    if type(estimator) is not Pipeline:
        return Steps((), estimator)
    if reason := unknown_parameter(estimator, _PIPELINE):
        return reason
    found: list[Any] = []
    for _, step in estimator.steps:
        inner = split_steps(step)
        if isinstance(inner, str):
            return inner
        found += [*inner.leading, inner.last]
    leading = (step for step in found[:-1] if step is not None and step != "passthrough")
    return Steps(tuple(leading), found[-1] if found else None)


def params_by_step(estimator: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
    """The keywords that each of `split_steps` gets for `fit`. What a pipeline refuses raises."""
    if type(estimator) is not Pipeline:
        return [params]
    steps = [(name, step) for name, step in estimator.steps if step not in (None, "passthrough")]
    routed = _sklearn.pipeline_fit_params(estimator, params)
    return [own for name, step in steps for own in params_by_step(step, routed[name])]


def unknown_parameter(estimator: Any, known: dict[str, Any]) -> str | None:
    """The reason to decline an estimator, given the values that a solver knows for each name."""
    kind = type(estimator).__name__
    if _sklearn.has_callbacks(estimator):
        return f"{kind} has callbacks, which need real fits."
    try:
        _sklearn.validate_estimator(estimator)
    except (TypeError, ValueError) as error:
        return str(error)
    for name, value in estimator.get_params(deep=False).items():
        values = known.get(name, ())
        if values is not ANY and not (np.ndim(value) == 0 and value in values):
            remedy = " or ".join(f"{name}={option!r}" for option in values)
            return f"{kind}({name}={value!r}) has no solver{f'; {remedy} does' if remedy else ''}."
    return None
