"""The data that a model is fitted on: the user's, or one fold's after preprocessing."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from fastcv.data.folds import take_rows
from fastcv.data.targets import read_classes, read_numbers
from fastcv.models.features import Features
from fastcv.models.rounding import NARROWING, ROUNDING, summation_error, summation_error_of_products
from fastcv_kernels import Array

Kept = TypeVar("Kept")


class UnsupportedError(Exception):
    """Raised with the reason why no solver takes a problem."""


@dataclass(frozen=True)
class Targets:
    """`y` as it was `given`, and as `values`: float64[outputs, n], or int32[1, n] class codes.

    Attributes
    ----------
    n_classes : int
        0 for a regressor.
    class_weight : float64[classes], "balanced" or None
    keeps_index : bool
        Whether a pandas index stays with the rows when their labels are exchanged.
    """

    given: Any
    values: Array
    n_classes: int = 0
    class_weight: Array | str | None = None
    keeps_index: bool = False

    @classmethod
    def of_numbers(cls, y: Any) -> "Targets":
        if (values := read_numbers(y)) is None:
            raise UnsupportedError("The solver needs y to be finite numbers.")
        return cls(y, values)

    @classmethod
    def of_classes(cls, y: Any, class_weight: Any) -> "Targets":
        classes = read_classes(y)
        if classes is None or classes.labels.n_labels < 2:
            raise UnsupportedError("The solver needs y to be one column of two or more classes.")
        weights = class_weight or None
        if isinstance(weights, dict):
            try:
                weights = compute_class_weight(weights, classes=classes.values, y=classes.values)
            except (TypeError, ValueError) as error:
                raise UnsupportedError(f"class_weight does not suit y: {error}") from None
            if not (weights.min() >= 0 and 1e-50 < weights.max() < 1e50):
                raise UnsupportedError("The solvers need each class_weight to be at least 0.")
        return cls(y, classes.labels.codes()[np.newaxis], classes.labels.n_labels, weights)

    @property
    def n_outputs(self) -> int:
        """How many values a model predicts for each row. Two classes have one."""
        return 1 if self.n_classes == 2 else self.n_classes or len(self.values)

    @property
    def is_narrow(self) -> bool:
        """Whether `y` holds floats of fewer than 64 bits."""
        return np.asarray(self.given).dtype in (np.float32, np.float16)

    @cached_property
    def classes(self) -> Array:
        """The label that each code stands for."""
        return np.unique(np.asarray(self.given))

    @cached_property
    def numbers(self) -> Array:
        """float64[outputs, n] to regress on."""
        return self.as_numbers(self.values)

    def as_numbers(self, values: Array) -> Array:
        """Any of `values`, as [..., outputs, m]. An output is +1 for its class, else -1."""
        if not self.n_classes:
            return values
        wanted = np.arange(self.n_classes)[-self.n_outputs :, np.newaxis]
        return np.where(values == wanted, 1.0, -1.0)

    @cached_property
    def norms(self) -> Array:
        """The Euclidean norm of each output's `numbers`."""
        return np.sqrt(np.einsum("ti,ti->t", self.numbers, self.numbers))  # type: ignore[no-any-return]

    @property
    def is_balanced(self) -> bool:
        return isinstance(self.class_weight, str)

    @property
    def fixed_factors(self) -> Array:
        """Each class's weight, or 1 unless it is the same in every fit."""
        given = self.class_weight
        return given if isinstance(given, np.ndarray) else np.ones(self.n_classes)

    def class_factors(self, codes: Array, weights: Array | None = None) -> Array:
        """Each class's weight in a fit on rows with these codes, which include every class."""
        if self.is_balanced:
            sizes = np.bincount(codes, weights)
            return sizes.sum() / (self.n_classes * sizes)  # type: ignore[no-any-return]
        return self.fixed_factors

    def take(self, rows: Array) -> "Targets":
        given = take_rows(self.given, rows.astype(np.intp))
        return replace(self, given=given, values=self.values.take(rows, axis=1))


@dataclass(frozen=True)
class Data:
    """A permutation gives each row of `X` one of the `targets`, which may outnumber the rows.

    Attributes
    ----------
    X : float64[n, p]
        Or a CSR matrix, for a model that takes one. Or any container, if the first stage does.
    weight, scaler_weight : float64[n] or None
        The `sample_weight` of the model, and of a scaler that it absorbs.
    dtype
        The type in which the real estimator would get `X`.
    by_column : bool
        Whether it would get some rows of `X` stored column by column. That changes the order of
        NumPy's sums, and so a step's last bits.
    is_reused : bool
        Whether these data serve many fits, so that work on all rows at once may repay.
    pairs_repay : bool
        Whether the fits together need enough pairs of rows to repay a kernel matrix of all.
    repeats_folds : bool
        Whether several models are fitted on each fold, one soon after another.
    origins : uint32[n] or None
        For a table that was derived from the user's X, the row of that X which each row came from.
        A sampler's rows come from none.
    """

    X: Any
    targets: Targets
    weight: Array | None = None
    scaler_weight: Array | None = None
    dtype: Any = np.float64
    by_column: bool = False
    is_reused: bool = True
    pairs_repay: bool = True
    repeats_folds: bool = False
    origins: Array | None = None
    _kept: dict[Any, Any] = field(default_factory=dict, init=False)
    _lock: Any = field(default_factory=threading.RLock, init=False)

    def __reduce__(self) -> Any:
        """What has been kept stays behind."""
        return Data, tuple(getattr(self, item.name) for item in fields(self) if item.init)

    def keep(self, key: Any, make: Callable[[], Kept]) -> Kept:
        """Do some work on `X` once, for all threads and for all models that ask by this key."""
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
            kept: Kept = self._kept[key]
            return kept

    def keep_latest(self, key: Any, make: Callable[[], Kept]) -> Kept:
        """Do some work on a fold once for all its models, and forget it at the next key."""
        if not self.repeats_folds:
            return make()
        with self._lock:
            if self._kept.get("latest", [None])[0] != key:
                self._kept["latest"] = key, make()
            kept: Kept = self._kept["latest"][1]
            return kept

    def origins_of(self, rows: Array) -> Array:
        return rows if self.origins is None else self.origins[rows]

    @property
    def is_narrow(self) -> bool:
        """Whether the real estimator would get `X` as float32."""
        return bool(self.dtype == np.float32)

    @property
    def n_targets(self) -> int:
        return int(self.targets.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return bool(issparse(self.X))

    @property
    def dense_shape(self) -> tuple[int, int]:
        """The shape of a dense table that would take about as long to read."""
        n_rows, n_features = self.X.shape
        return n_rows, 1 + (
            4 * self.X.nnz + 8 * n_features
        ) // n_rows if self.is_sparse else n_features

    @property
    def rounding(self) -> float:
        """The error of one rounding in the type of `X`, with a factor of safety."""
        return ROUNDING * (NARROWING if self.is_narrow else 1)

    @property
    def features(self) -> Features:
        return self.keep(Features, lambda: Features(self.X))

    @property
    def table(self) -> Any:
        """`X` in the one form that kernels are compiled for, unless it is sparse."""
        if self.is_sparse:
            return self.X
        return self.keep("table", lambda: np.require(self.X, requirements=["C", "A", "W", "E"]))

    def feature_summation_error(self, *, is_scaled: bool) -> Array:
        flag = is_scaled or self._is_weighted or self.is_narrow
        return self.keep((summation_error, flag), lambda: summation_error(self.X, is_rescaled=flag))

    def worst_summation_error(self, *, is_scaled: bool) -> float:
        """The factor for an error bound that allows a feature's mean sqrt(n) / 8 roundings."""
        return float(1 + 8 * (self.feature_summation_error(is_scaled=is_scaled).max() - 1))

    def product_summation_error(self, *, with_targets: bool = True) -> float:
        def estimate() -> float:
            targets = self.targets.numbers if with_targets else None
            return summation_error_of_products(self.X, targets)

        return self.keep((summation_error_of_products, with_targets), estimate)

    @property
    def shuffled_summation_error(self) -> float:
        """The summation error factor of X'y under shuffled targets.

        Its partial sums grow only with the targets' mean.
        """
        if (least := self.product_summation_error(with_targets=False)) == 1:
            return least
        numbers, norms = self.targets.numbers, self.targets.norms
        shares = np.abs(numbers.sum(axis=1)) / np.sqrt(numbers.shape[1]) / np.where(norms, norms, 1)
        of_means = self.feature_summation_error(is_scaled=True).max()
        return float(least * (1 + shares.max() * (of_means - 1)))

    @property
    def target_summation_error(self) -> Array:
        if self.targets.n_outputs == 1:  # NumPy sums a lone column pairwise.
            return np.ones(1)
        columns, is_weighted = self.targets.numbers.T, self._is_weighted
        return self.keep("target error", lambda: summation_error(columns, is_rescaled=is_weighted))

    @property
    def _is_weighted(self) -> bool:
        return self.weight is not None or self.targets.class_weight is not None

    @property
    def has_zero_weight(self) -> bool:
        """Whether some row or class is given no weight."""
        given = self.weight, self.targets.class_weight
        return any(isinstance(weights, np.ndarray) and not weights.all() for weights in given)

    @property
    def row_weights(self) -> Array:
        return np.ones(self.X.shape[0]) if self.weight is None else self.weight


def read_row_weights(given: Any, n_rows: int) -> Array | None:
    """A `sample_weight` as float64[n]."""
    if given is None:
        return None
    try:
        rows: Array = check_array(given, ensure_2d=False, ensure_non_negative=True)
        is_column = rows.shape == (n_rows,) and rows.dtype.kind in "biuf"
        if is_column and 1e-50 < float(rows.max()) < 1e50:
            return rows.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise UnsupportedError(
        "The solvers need sample_weight to be a number of at least 0 for each row."
    )


def read_priors(priors: Any, n_classes: int) -> Array:
    """Return the priors as float64[classes].

    NaN stands for the class's share of each fit's training rows.
    """
    if priors is None:
        return np.full(n_classes, np.nan)
    given = np.asarray(priors)
    is_plain = given.shape == (n_classes,) and given.dtype.kind == "f"
    if not (is_plain and given.min() > 0 and abs(given.astype(np.float64).sum() - 1) < 1e-15):
        raise UnsupportedError("The solver needs a positive prior for each class, with a sum of 1.")
    return given.astype(np.float64)
