"""Plots of the curves: fastcv computes, and scikit-learn draws."""

from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec
from inspect import signature
from typing import Any

import numpy as np

from fastcv._compat import model_selection
from fastcv._compat.fitting import validate_score_name
from fastcv.validation.curves import learning_curve, validation_curve


def _from_estimator(parent: Any, curve: Callable[..., Any], fields: Callable[..., Any]) -> Any:
    """A class method with the parent's signature, whose arguments go to `curve` or to `plot`."""

    @wraps(parent.from_estimator.__func__, assigned=("__name__",))
    def from_estimator(cls: Any, *arguments: Any, **keywords: Any) -> Any:
        """Compute the curve and plot it. Each argument is as in the curve's function or `plot`.

        `fit_params` is the function's `params`.
        """
        if not (validate_score_name and find_spec("matplotlib")):
            return parent.from_estimator.__func__(cls, *arguments, **keywords)
        call = signature(parent.from_estimator).bind(*arguments, **keywords)
        call.apply_defaults()
        given = dict(call.arguments)
        given["params"] = given.pop("fit_params")
        name = validate_score_name(given.pop("score_name"), given["scoring"], given["negate_score"])
        options = {key: given.pop(key) for key in given.keys() & signature(curve).parameters}
        return cls(score_name=name, **fields(curve(**options), **options)).plot(**given)

    return classmethod(from_estimator)


def _learning_fields(curve: Any, **options: Any) -> dict[str, Any]:
    return dict(zip(("train_sizes", "train_scores", "test_scores"), curve, strict=True))


def _validation_fields(
    curve: Any, param_name: str, param_range: Any, **options: Any
) -> dict[str, Any]:
    axis = {"param_name": param_name, "param_range": np.asarray(param_range)}
    return axis | {"train_scores": curve[0], "test_scores": curve[1]}


class LearningCurveDisplay(model_selection.LearningCurveDisplay):
    """scikit-learn's plot of a learning curve, whose `from_estimator` calls `learning_curve`.

    It needs matplotlib, which the `plot` extra installs.
    """

    from_estimator = _from_estimator(
        model_selection.LearningCurveDisplay, learning_curve, _learning_fields
    )


class ValidationCurveDisplay(model_selection.ValidationCurveDisplay):
    """scikit-learn's plot of a validation curve, whose `from_estimator` calls `validation_curve`.

    It needs matplotlib, which the `plot` extra installs.
    """

    from_estimator = _from_estimator(
        model_selection.ValidationCurveDisplay, validation_curve, _validation_fields
    )
