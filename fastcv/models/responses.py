"""What a classifier's predicted values mean, and the outputs that follow from them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.utils import extmath

from fastcv_kernels import Array

_EPS = 2.0**-52
# A class whose logit leads by `_CERTAIN` has a probability of exactly 1. One whose logit lags by
# `_IMPOSSIBLE` has a probability of exactly 0.
_CERTAIN, _IMPOSSIBLE = 45, 760
# Errors spread over a fold's rows, so the fold's error bound may exceed one row's error by up to
# this factor.
_MOST_SPREAD = 32


class Probabilities(NamedTuple):
    """Class probabilities and bounds on their errors, both float64[permutations, classes, m].

    A value whose error is zero is exactly the real estimator's.
    """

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
        Whether an error bound applies only to each value, and not to the norm of a fold's errors.
    normalises_logs : bool
        Whether the estimator normalises in log space, so that the rounding of large values shows
        in the sum of a row's probabilities.
    """

    methods: tuple[str, ...] = ("predict", "decision_function")
    bounds_each: bool = True
    normalises_logs: bool = field(default=False, kw_only=True)

    def n_outputs(self, targets: Any) -> int:
        """How many values there are for each row."""
        return int(targets.n_outputs)

    def spread(self, n_rows: Any, *, classifies: bool) -> Any:
        """Return the ratio of a fold's error bound to one row's error, for a fold of `n_rows`."""
        return 1 if classifies and self.bounds_each else np.minimum(np.sqrt(n_rows), _MOST_SPREAD)

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        """Return the values that `predict` compares, and their error bound.

        If the error bound is zero, a tie goes to the first class.
        """
        return values, error_bound

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        """Turn the values into probabilities. `errors` is float64[permutations, 1, m]."""
        raise NotImplementedError


@dataclass(frozen=True)
class Votes(ResponseMap):
    """One-vs-one votes, each with a confidence between -1/3 and 1/3 added."""

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        return (values, error_bound) if values.shape[1] == 1 else (np.rint(values), 0 * error_bound)


@dataclass(frozen=True)
class Logits(ResponseMap):
    """Log-probabilities up to a constant or, for two classes, their difference."""

    methods: tuple[str, ...] = (*ResponseMap.methods, "predict_proba", "predict_log_proba")

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        # Some estimators normalise in log space, whose rounding is a small part of the error bound.
        rounding = 4 * _EPS + errors / 64
        if values.shape[1] == 1:
            shares, lags = expit(values), -values
            bound = shares * ((1 - shares) * errors + rounding) + 1e-300 * (lags < _IMPOSSIBLE)
            bound *= values - errors < _CERTAIN
            return Probabilities(np.hstack([1 - shares, shares]), np.hstack([bound + _EPS, bound]))
        shares, lags = softmax(values, axis=1), values.max(axis=1, keepdims=True) - values
        bound = shares * (2 * (1 - shares) * errors + rounding) + 1e-300 * (lags < _IMPOSSIBLE)
        is_alone = np.sum(lags - 2 * errors < _CERTAIN, axis=1, keepdims=True) == 1
        return Probabilities(shares, bound * ~(is_alone & (lags == 0)))


NAIVE_BAYES = Logits(("predict", "predict_proba", "predict_log_proba"), normalises_logs=True)


@dataclass(frozen=True)
class Shares(ResponseMap):
    """Twice each class's share of the votes, minus 1. Shares of 0 and of 1 are exact."""

    methods: tuple[str, ...] = ("predict", "predict_proba")

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        values = np.hstack([-values, values]) if values.shape[1] == 1 else values
        return Probabilities((1 + values) / 2, errors * (np.abs(values) != 1))


@dataclass(frozen=True)
class ExactShares(ResponseMap):
    """The probabilities themselves. Two classes have two, whose sum may not be exactly 1."""

    methods: tuple[str, ...] = ("predict", "predict_proba", "predict_log_proba")

    def n_outputs(self, targets: Any) -> int:
        return int(targets.n_classes or targets.n_outputs)

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        return np.diff(values, axis=1) if values.shape[1] == 2 else values, error_bound

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        return Probabilities(values, np.zeros_like(values))


@dataclass(frozen=True)
class ExactLogits(Logits):
    """Gradient boosting's logits, divided by `factor`. A zero stands for the second class."""

    factor: int = 1

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        return np.where(values == 0, 1.0, values) if values.shape[1] == 1 else values, error_bound

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        if values.shape[1] == 1:
            shares = np.hstack([1 - (second := expit(self.factor * values)), second])
        else:
            by_row = np.ascontiguousarray(values.transpose(0, 2, 1))
            shares = extmath.softmax(by_row.reshape(-1, values.shape[1]))
            shares = shares.reshape(by_row.shape).transpose(0, 2, 1)
        return Probabilities(shares, np.zeros_like(shares))
