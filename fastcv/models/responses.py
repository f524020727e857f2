"""What a classifier's predicted values mean, and the outputs that follow from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from fastcv_kernels import Array

_EPS = 2.0**-52
# A class that leads by this much has probability 1 exactly; one that lags by that much has 0.
_CERTAIN, _IMPOSSIBLE = 45, 760
# Errors spread over a fold's rows, so its slack may exceed one row's error, up to this factor.
_MOST_SPREAD = 32


class Probabilities(NamedTuple):
    """Both are float64[labellings, classes, m]. A value with no error is the real estimator's."""

    values: Array
    errors: Array


@dataclass(frozen=True)
class ResponseMap:
    """Decision values: the sign of one, or the largest of several, gives the class.

    Attributes
    ----------
    methods
        The estimator's methods that the values can stand in for.
    bounds_each : bool
        Whether a slack bounds only each value's error, and not the norm of a fold's errors.
    """

    methods: tuple[str, ...] = ("predict", "decision_function")
    bounds_each: bool = True

    def spread(self, n_rows: Any, *, classifies: bool) -> Any:
        """How many times one row's error the slack of a fold with so many rows stands for."""
        return 1 if classifies and self.bounds_each else np.minimum(np.sqrt(n_rows), _MOST_SPREAD)

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        """What `predict` compares, and its slack. With no slack, a tie goes to the first class."""
        return values, error_bound

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        """`errors` is float64[labellings, 1, m]."""
        raise NotImplementedError


@dataclass(frozen=True)
class Votes(ResponseMap):
    """One-against-one votes, each with a confidence between -1/3 and 1/3 added."""

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        return (values, error_bound) if values.shape[1] == 1 else (np.rint(values), 0 * error_bound)


@dataclass(frozen=True)
class Logits(ResponseMap):
    """Log-probabilities up to a constant or, for two classes, their difference."""

    methods: tuple[str, ...] = (
        "predict",
        "decision_function",
        "predict_proba",
        "predict_log_proba",
    )

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        # Some estimators normalise in logarithms, whose rounding is a small part of the slack.
        rounding = 4 * _EPS + errors / 64
        if values.shape[1] == 1:
            shares, lags = expit(values), -values
            own = shares * ((1 - shares) * errors + rounding) + 1e-300 * (lags < _IMPOSSIBLE)
            own *= values - errors < _CERTAIN
            return Probabilities(np.hstack([1 - shares, shares]), np.hstack([own + _EPS, own]))
        shares, lags = softmax(values, axis=1), values.max(axis=1, keepdims=True) - values
        own = shares * (2 * (1 - shares) * errors + rounding) + 1e-300 * (lags < _IMPOSSIBLE)
        is_alone = np.sum(lags - 2 * errors < _CERTAIN, axis=1, keepdims=True) == 1
        return Probabilities(shares, own * ~(is_alone & (lags == 0)))


@dataclass(frozen=True)
class Shares(ResponseMap):
    """Twice each class's share of some votes, less 1. None and all of the votes are exact."""

    methods: tuple[str, ...] = ("predict", "predict_proba")

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        values = np.hstack([-values, values]) if values.shape[1] == 1 else values
        return Probabilities((1 + values) / 2, errors * (np.abs(values) != 1))
