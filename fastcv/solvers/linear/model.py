"""Which estimators and targets the linear solver accepts."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import StandardScaler

from fastcv.solvers.linear.design import Design, Rule
from fastcv.solvers.linear.solver import LinearSolver
from fastcv.solvers.steps import ANY, Steps, unknown_parameter
from fastcv.targets import read_classes, read_numbers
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
    RidgeClassifier: {**_RIDGE, "class_weight": (None,)},
}


@dataclass(frozen=True)
class LinearModel:
    name: str
    rule: Rule
    is_classifier: bool

    def on(self, X: Array, y: Any) -> LinearSolver | str:
        targets = _signs(y) if self.is_classifier else read_numbers(y)
        if targets is None:
            wanted = "one column of two or more classes" if self.is_classifier else "finite numbers"
            return f"The solver needs y to be {wanted}."
        if not (_squares_safely(X) and _squares_safely(targets.T)):
            return "A column of X or y is above 1e100 or below 1e-100 in size. Rescale it."
        return LinearSolver(Design(X, self.rule), targets, self.is_classifier)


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
    return LinearModel(" + ".join(names), rule, type(last) is RidgeClassifier)


def _signs(y: Any) -> Array | None:
    """What a ridge classifier regresses on: +1 or -1 for each class, or for the second of two."""
    classes = read_classes(y)
    if classes is None or classes.labels.n_labels < 2:
        return None
    count = classes.labels.n_labels
    wanted = np.arange(count)[1 if count == 2 else 0 :, np.newaxis]
    return np.where(classes.labels.codes() == wanted, 1.0, -1.0)


def _squares_safely(values: Array) -> bool:
    sizes = np.maximum(values.max(axis=0), -values.min(axis=0))
    return bool(np.all((sizes == 0) | ((sizes > 1e-100) & (sizes < 1e100))))
