"""What a classifier's predicted values mean, and the outputs that follow from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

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
    """

    methods: tuple[str, ...] = ("predict", "decision_function")
    bounds_each: bool = True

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


@dataclass(frozen=True)
class Shares(ResponseMap):
    """Twice each class's share of the votes, minus 1. Shares of 0 and of 1 are exact."""

    methods: tuple[str, ...] = ("predict", "predict_proba")

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        values = np.hstack([-values, values]) if values.shape[1] == 1 else values
        return Probabilities((1 + values) / 2, errors * (np.abs(values) != 1))
