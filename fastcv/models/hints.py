"""For an estimator that has no solver: the nearest one that does, and what that would change."""

from collections.abc import Iterable
from typing import Any

_UNTUNED = "that changes the model: it tunes nothing"
_NEAREST = {
    "NuSVC": ("SVC", "that changes the model, unless C is chosen to match nu"),
    "NuSVR": ("SVR", "that changes the model, unless epsilon is chosen to match nu"),
    "SGDClassifier": ("LogisticRegression", "that changes the model's loss and its optimiser"),
    "SGDRegressor": ("Ridge", "that changes the model's optimiser, and the scale of alpha"),
    "LogisticRegressionCV": ("LogisticRegression", _UNTUNED),
    "LassoCV": ("Lasso", _UNTUNED),
    "ElasticNetCV": ("ElasticNet", _UNTUNED),
    "BayesianRidge": ("RidgeCV", "that changes the model's way of choosing its penalty"),
    "QuadraticDiscriminantAnalysis": (
        "LinearDiscriminantAnalysis",
        "that changes the model, to one covariance for all classes",
    ),
    "RadiusNeighborsClassifier": ("KNeighborsClassifier", "that changes the model's neighbours"),
    "RadiusNeighborsRegressor": ("KNeighborsRegressor", "that changes the model's neighbours"),
    "GaussianProcessRegressor": ("KernelRidge", "that changes the model: the kernel is not tuned"),
}
# Parameters that leave the model as it is, and those that change only how it is found.
_HARMLESS = ("verbose", "memory", "n_jobs", "store_cv_results", "n_components", "copy_X")
_SAME_OBJECTIVE = ("solver", "dual", "warm_start")


def nearest(estimator: Any, solved: Iterable[type]) -> str:
    """Why a last step has no solver, and what to use in its place."""
    kind, names = type(estimator), {known: known.__name__ for known in solved}
    if estimator is None or isinstance(estimator, str):
        return "The pipeline's last step does nothing."
    if kind.__name__ in _NEAREST:
        other, change = _NEAREST[kind.__name__]
        return f"{kind.__name__} has no solver. {other} does, but {change}."
    if parent := next((names[base] for base in kind.__mro__ if base in names), None):
        return f"{kind.__name__} has no solver. Its parent {parent} does, but may be another model."
    return f"{kind.__name__} has no solver. These other models do: {', '.join(names.values())}."


def remedy(name: str, values: Iterable[Any]) -> str:
    """The end of the reason for declining a parameter, given its values that have a solver."""
    options = " or ".join(
        f"leaving {name} unset" if value == "deprecated" else f"{name}={value!r}"
        for value in dict.fromkeys(values)
    )
    if not options:
        return ""
    if name in _HARMLESS:
        return f"; {options} does, with the same model"
    if name in _SAME_OBJECTIVE:
        return f"; {options} does, though it may find a slightly different model"
    return f"; {options} does, but that changes the model"
