"""Which estimators and targets the linear solver accepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import StandardScaler

from fastcv.solvers.features import Features, magnitudes
from fastcv.solvers.linear.design import Design, Rule
from fastcv.solvers.linear.solver import LinearSolver
from fastcv.solvers.steps import ANY, Steps, unknown_parameter
from fastcv.solvers.weights import read_weights
from fastcv.targets import Classes, read_classes, read_numbers
from fastcv_kernels import Array

_SHARED = {"fit_intercept": ANY, "copy_X": ANY, "tol": ANY, "positive": (False,)}
_RIDGE = {
    **_SHARED,
    "alpha": ANY,
    "max_iter": ANY,
    "random_state": ANY,
    "solver": ("auto", "cholesky"),
}
_SCALER = {"copy": ANY, "with_mean": ANY, "with_std": ANY}
ESTIMATORS: dict[type, dict[str, Any]] = {
    LinearRegression: {**_SHARED, "n_jobs": ANY},
    Ridge: _RIDGE,
    RidgeClassifier: {**_RIDGE, "class_weight": ANY},
}


@dataclass(frozen=True)
class LinearModel:
    name: str
    rule: Rule
    is_classifier: bool
    class_weight: Any = None

    def shares_work_with(self, other: Any) -> bool:
        """Whether the two differ only in their penalty."""
        return (
            type(other) is LinearModel
            and (self.name, self.rule[1:]) == (other.name, other.rule[1:])
            and self.class_weight == other.class_weight
        )

    def on(self, X: Array, y: Any, params: Sequence[dict[str, Any]]) -> LinearSolver | str:
        if unknown := {name for own in params for name in own} - {"sample_weight"}:
            return (
                f"The solver takes no parameter for fit but sample_weight, and got {min(unknown)}."
            )
        classes = read_classes(y) if self.is_classifier else None
        targets = _signs(classes) if self.is_classifier else read_numbers(y)
        if targets is None:
            wanted = "one column of two or more classes" if self.is_classifier else "finite numbers"
            return f"The solver needs y to be {wanted}."
        sizes = np.append(magnitudes(X), np.abs(targets).max(axis=1))
        if not np.isfinite(sizes).all():
            return "The solvers need X to be a table of finite numbers, and it has NaN or infinity."
        if not np.all((sizes == 0) | ((sizes > 1e-100) & (sizes < 1e100))):
            return "A column of X or y is above 1e100 or below 1e-100 in size. Rescale it."
        *leading, own = (each.get("sample_weight") for each in params)
        weights = read_weights(
            len(X), own, leading[0] if leading else None, self.class_weight, classes
        )
        if isinstance(weights, str):
            return weights
        if weights and self.rule.with_mean and not self.rule.fit_intercept:
            return "With weights and a scaler that centres, the solver needs fit_intercept=True."
        design = Design(Features(X), self.rule, weights).penalised(self.rule.alpha)
        return LinearSolver(design, targets, self.is_classifier)


def recognise(steps: Steps) -> LinearModel | str:
    """The model that the steps make, or the reason why the solver does not take them."""
    last, names = steps.last, [type(step).__name__ for step in (*steps.leading, steps.last)]
    if [type(step) for step in steps.leading] not in ([], [StandardScaler]):
        return (
            f"The solver takes {names[-1]} alone or after one StandardScaler, not after "
            f"{' and '.join(names[:-1])}."
        )
    scaler = steps.leading[0] if steps.leading else None
    if reason := unknown_parameter(last, ESTIMATORS[type(last)]):
        return reason
    if scaler is not None and (reason := unknown_parameter(scaler, _SCALER)):
        return reason
    alpha, tol = (0.0, last.tol) if type(last) is LinearRegression else (last.alpha, -1.0)
    if not isinstance(alpha, Real):
        return f"The solver takes one number for {names[-1]}'s alpha, not an array."
    if tol >= 1:
        return f"LinearRegression(tol={tol!r}) has no solver; a tol under 1 does."
    scaling = (False, False) if scaler is None else (bool(scaler.with_mean), bool(scaler.with_std))
    rule = Rule(float(alpha), float(tol), bool(last.fit_intercept), *scaling)
    return LinearModel(
        " + ".join(names), rule, type(last) is RidgeClassifier, getattr(last, "class_weight", None)
    )


def _signs(classes: Classes | None) -> Array | None:
    """What a ridge classifier regresses on: +1 or -1 for each class, or for the second of two."""
    if classes is None or classes.labels.n_labels < 2:
        return None
    count = classes.labels.n_labels
    wanted = np.arange(count)[1 if count == 2 else 0 :, np.newaxis]
    return np.where(classes.labels.codes() == wanted, 1.0, -1.0)
