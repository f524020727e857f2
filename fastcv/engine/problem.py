"""What is to be evaluated."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone

from fastcv._compat.fitting import check_method_params, safe_split
from fastcv._compat.pipelines import is_pipeline
from fastcv.data.confounds import Confounds
from fastcv.data.folds import Batch, RowSets, count_rows, relabelled, take_labels, take_rows
from fastcv.inner_folds import InnerFolds
from fastcv.metrics import ClassColumns
from fastcv.models.places import Places
from fastcv_kernels import Array


@dataclass(frozen=True)
class ErrorPolicy:
    """How permutations are treated. The defaults are those of `permutation_test_score`.

    Attributes
    ----------
    is_lenient : bool
        Whether an unscorable permutation silently gets NaN, and a scorer may return a dict.
    reuses_clone : bool
        Whether one clone is fitted on all of a permutation's folds in turn.
    keeps_counts : bool
        Whether each target goes to exactly one row. It does not if groups of unequal size exchange
        labels.
    keeps_index : bool
        Whether a pandas index stays with its rows. In scikit-learn it moves with the labels, so a
        step that aligns y with X by index undoes the permutation, or fails.
    """

    is_lenient: bool = False
    reuses_clone: bool = True
    keeps_counts: bool = True
    keeps_index: bool = False

    @property
    def forgiven(self) -> tuple[type[Exception], ...]:
        """The errors that a permutation may have caused. Any other could be the machine's."""
        return (ValueError, ArithmeticError, IndexError) if self.is_lenient else ()


@dataclass(frozen=True)
class Problem:
    """An unfitted estimator, its data and its scorer, with keywords for `fit` and the scorer.

    Attributes
    ----------
    scored_groups : int32[n] or None
        Each row's group, to score one mean prediction for each group in a test set.
    inner_folds : InnerFolds or None
        What the `cv`s inside the estimator get, if any needs the groups or the times.
    is_pooled : bool
        Whether a permutation has one score, over the predictions of all its folds.
    confounds : Confounds or None
        What each fit regresses out of X, and out of a numeric y, on its training rows.
    places : Places or None
        If given, each of these gets a score, and X only stands for their tables in the plan.
    """

    estimator: Any
    X: Any
    y: Any
    scorer: Any
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    scored_groups: Array | None = None
    policy: ErrorPolicy = field(default_factory=ErrorPolicy)
    inner_folds: InnerFolds | None = None
    is_pooled: bool = False
    confounds: Confounds | None = None
    places: Places | None = None

    @property
    def n_places(self) -> int:
        return self.places.count if self.places else 1

    @property
    def has_residual_targets(self) -> bool:
        """Whether each fit predicts what the confounds leave of y."""
        return self.confounds is not None and self.confounds.of_targets is not None

    def on_fold(self, train: Array) -> "Problem":
        """The problem as a fit on these rows sees it, without the confounds."""
        if self.confounds is None:
            return self
        X, y = self.confounds.from_features(self.X, train), self.confounds.from_y(self.y, train)
        return replace(self, X=X, y=y, confounds=None)

    def tested_targets(self, values: Array, batch: Batch, sets: RowSets) -> Array:
        """What the predictions for these test sets are held to, given y as values[outputs, n]."""
        if self.confounds and self.has_residual_targets:
            return self.confounds.tested_targets(values, batch, sets)
        return relabelled(values, batch.y_index, sets.rows)

    def fitting(self, estimator: Any, y: Any, train: Any = None) -> AbstractContextManager[None]:
        """Return the context in which to fit a clone on the `train` rows, or on all rows."""
        return self.inner_folds.bound(estimator, y, train) if self.inner_folds else nullcontext()

    def fitted_on(self, estimator: Any, rows: Array) -> Any:
        """Fit a clone of `estimator` on some of the rows."""
        params = check_method_params(self.X, self.fit_params, rows)
        X, y = self.features(estimator, rows, rows), take_rows(self.y, rows)
        return clone(estimator).fit(X, y, **params)

    def features(self, estimator: Any, rows: Array, train: Array) -> Any:
        """Some rows of X. Those of a precomputed kernel have only the training rows' columns."""
        return safe_split(estimator, self.X, None, rows, train)[0]

    def with_candidate(self, candidate: dict[str, Any] | None) -> Any:
        """A clone with the candidate's parameters, or the estimator itself for None."""
        return _with_candidate(self.estimator, candidate)

    def varied(self, candidate: dict[str, Any] | None) -> Any:
        """As `with_candidate`, to be read and never fitted. Unchanged steps are not copied.

        None if the real call would raise, or nothing could be learnt from it: the class is not
        scikit-learn's, or sets its parameters in a way of its own.
        """
        kind = type(self.estimator)
        sets_plainly = getattr(kind, "set_params", None) is BaseEstimator.set_params
        if is_pipeline(self.estimator) or (sets_plainly and kind.__module__.startswith("sklearn.")):
            with suppress(Exception):
                return _varied(self.estimator, candidate or {})
        return None

    @cached_property
    def class_columns(self) -> ClassColumns:
        return ClassColumns(self.scorer, self.estimator, self.y)

    def watched(self, pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        """Pass the splits on, and warn if the scorer would mistake one class for another."""
        for pair in pairs:
            self.class_columns.warn_of_any([pair])
            yield pair

    def permuted_y(self, order: Array) -> Any:
        """y with the target of row order[i] in row i."""
        if self.confounds and self.has_residual_targets:
            return self.confounds.permuted_y(self.y, order)
        rows = slice(None) if self.policy.keeps_index else None
        return take_labels(self.y, order.astype(np.intp), rows)

    @property
    def fit_seconds(self) -> float:
        """A low guess at scikit-learn's time for one fit and score, from the size of X alone."""
        return 6e-4 + 1e-8 * self.size + 6e-8 * self._n_characters

    @cached_property
    def _n_characters(self) -> float:
        """About how long the texts are in all, if X holds one in each row."""
        is_flat = isinstance(self.X, list | tuple) or len(getattr(self.X, "shape", ())) == 1
        if not (is_flat and (n_rows := count_rows(self.X)) and isinstance(self.X, Iterable)):
            return 0.0
        return n_rows * float(
            np.mean([len(row) if isinstance(row, str) else 0 for row in islice(self.X, 20)])
        )

    @property
    def size(self) -> int:
        """How many entries X stores."""
        shape = getattr(self.X, "shape", None) or [count_rows(self.X)]
        return int(self.X.nnz if issparse(self.X) else prod(shape))


def steps_of(estimator: Any) -> list[Any]:
    """A pipeline's own steps, or any other estimator as its only step."""
    return [step for _, step in estimator.steps] if is_pipeline(estimator) else [estimator]


def _with_candidate(estimator: Any, candidate: dict[str, Any] | None) -> Any:
    if candidate is None:
        return estimator
    return clone(estimator).set_params(**clone(candidate, safe=False))


def _varied(estimator: Any, candidate: dict[str, Any]) -> Any:
    if is_pipeline(estimator):
        changes: dict[str, dict[str, Any]] = {name: {} for name, _ in estimator.steps}
        keys = [key.partition("__") for key in candidate]
        if all(name in changes and inner for name, _, inner in keys):
            for (name, _, inner), value in zip(keys, candidate.values(), strict=True):
                changes[name][inner] = value
            changed = copy(estimator)
            changed.steps = [(name, _varied(step, changes[name])) for name, step in estimator.steps]
            return changed
    return _with_candidate(estimator, candidate or None)
