"""Batched stand-ins for estimators. A family is a function that recognises its own."""

from collections.abc import Callable
from typing import Any

from fastcv.solvers import linear
from fastcv.solvers.protocol import Model, Piece, Plan, Predictions, Solver, Sweep
from fastcv.solvers.steps import Steps, params_by_step, split_steps

__all__ = [
    "Model",
    "Piece",
    "Plan",
    "Predictions",
    "Solver",
    "Sweep",
    "params_by_step",
    "recognise_estimator",
]

# By the exact type of the last step.
_FAMILIES: dict[type, Callable[[Steps], Model | str]] = dict.fromkeys(
    linear.ESTIMATORS, linear.recognise
)


def recognise_estimator(estimator: Any) -> Model | str:
    """The model that an estimator or pipeline stands for, or the reason why no solver takes it."""
    steps = split_steps(estimator)
    if isinstance(steps, str):
        return steps
    if type(steps.last) not in _FAMILIES:
        known = ", ".join(family.__name__ for family in _FAMILIES)
        return f"{type(steps.last).__name__} has no solver. These exact classes do: {known}."
    return _FAMILIES[type(steps.last)](steps)
