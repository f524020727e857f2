"""The refit route: fit the real estimator on each fold of each permutation."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.utils import get_tags

from fastcv._compat.fitting import check_method_params, safe_split
from fastcv._compat.pipelines import is_pipeline, pipeline_of
from fastcv._compat.scorers import scorer_calls
from fastcv.data.folds import Batch, Folds, RowSets, relabelled, take_rows
from fastcv.engine.problem import Problem
from fastcv.metrics import ByGroup, Scoring
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import split_steps
from fastcv.models.pipeline.planning import unsupervised_outputs
from fastcv.rng import draws_undone
from fastcv_kernels import Array

# By metric, the score of each fold.
Columns = dict[str, Any]


@dataclass(frozen=True)
class Refitter:
    """Scores permutations exactly as scikit-learn does, with less overhead around each fit.

    Attributes
    ----------
    names
        The names of the metrics. None stands for the observed labels, whose errors are all raised.
        Once those are scored, the estimator's parameters are known to be valid.
    scorings : dict or None
        The scorers' parts, to use their kernels.
    """

    problem: Problem
    names: tuple[str, ...] | None = None
    scorings: dict[str, Scoring] | None = None
    _head: list["Head | None"] = field(default_factory=list, init=False)

    def __call__(self, batch: Batch) -> Array:
        """The mean score over the folds, as [permutations, metrics]."""
        trusted = is_plain(self.problem.estimator)
        with (
            sklearn.config_context(skip_parameter_validation=trusted or None),
            nullcontext() if batch.states is None else draws_undone(),
        ):
            return np.array([self._means(batch.pick(b)) for b in range(len(batch))])

    def score_pairs(self, clones: Callable[[], Any], y: Any, pairs: Iterable[Any]) -> Columns:
        """The real scorers' values, taking each pair only when the one before has been scored."""
        problem, columns = self.problem, Columns()
        for fitted, X_test, test in self._by_group(self._fits(clones, y, pairs)):
            params = check_method_params(problem.X, problem.score_params, test)
            y_test = None if y is None else take_rows(y, test)
            for name, call in scorer_calls(problem.scorer, params).items():
                value = self._attempt(partial(call, fitted, X_test, y_test))
                is_several = isinstance(value, dict) and problem.policy.is_lenient
                for key, score in (value if is_several else {name: value}).items():
                    columns.setdefault(key, []).append(score)
        return columns or {"score": []}

    def clones(self, estimator: Any = None) -> Callable[[], Any]:
        """Return a function that gives the estimator for each fold of one permutation."""
        estimator = self.problem.estimator if estimator is None else estimator
        if not self.problem.policy.reuses_clone:
            return partial(clone, estimator)
        only = clone(estimator)
        return lambda: only

    def _attempt(self, call: Callable[[], Any], otherwise: Any = np.nan) -> Any:
        forgiven = () if self.names is None else self.problem.policy.forgiven
        try:
            return call()
        except forgiven:
            return otherwise

    def _means(self, one: Batch) -> list[Any]:
        y = self.problem.permuted_y(one.y_index[0])
        if (
            self.scorings
            and one.folds.n_folds
            and all(part.has_kernel and part.weights is None for part in self.scorings.values())
        ):
            call = partial(self._score_on_kernels, self.scorings, y, one)
        else:
            call = partial(self.score_pairs, self.clones(), y, one.pairs())
        columns = self._attempt(call, {})
        is_whole = {name: len(column) == one.folds.n_folds > 0 for name, column in columns.items()}
        return [np.mean(columns[key]) if is_whole.get(key) else np.nan for key in self.names or ()]

    def _fits(
        self, clones: Callable[[], Any], y: Any, pairs: Iterable[tuple[Any, Any]]
    ) -> Iterator[tuple[Any, Any, Array]]:
        """Yield each fold's fit, test input and test rows. Estimators may write to the slices."""
        problem, pairwise = self.problem, get_tags(self.problem.estimator).input_tags.pairwise
        for train, test in pairs:
            estimator = clones()
            if pairwise:
                X_train = safe_split(estimator, problem.X, None, train)[0]
                X_test = safe_split(estimator, problem.X, None, test, train)[0]
            else:
                X_train, X_test = take_rows(problem.X, train), take_rows(problem.X, test)
            params = check_method_params(problem.X, problem.fit_params, train)
            with problem.fitting(estimator, y, train):
                estimator.fit(X_train, None if y is None else take_rows(y, train), **params)
            yield estimator, X_test, test

    def _by_group(self, fits: Iterator[tuple[Any, Any, Array]]) -> Iterator[tuple[Any, Any, Array]]:
        """Where groups are scored, one of each group's test rows stands for it."""
        groups = self.problem.scored_groups
        for fitted, X_test, test in fits:
            if groups is None:
                yield fitted, X_test, test
            else:
                pooled = ByGroup(fitted, groups[test])
                yield pooled, X_test, test[pooled.firsts]

    def _score_on_kernels(self, scorings: dict[str, Scoring], y: Any, one: Batch) -> Columns:
        if one.folds.shared and not self._head:
            self._head.append(Head.of(self.problem, one.folds))
        if one.folds.shared and (head := self._head[0]):
            fits = head.fits(self.clones(head.rest), y, one)
        else:
            fits = self._fits(self.clones(), y, one.pairs())
        asked = {name: repr((part.methods, part.pos_label)) for name, part in scorings.items()}
        askers = {asked[name]: part for name, part in scorings.items()}
        responses: dict[str, list[Any]] = {key: [] for key in askers}
        tests = []
        for fitted, X_test, test in self._by_group(fits):
            tests.append(test.astype(np.uint32))
            for key, part in askers.items():
                responses[key].append(self._attempt(partial(part.respond, fitted, X_test), None))
        tested = Batch(one.y_index, Folds(one.folds.n_rows, RowSets.of(tests), None, False))
        columns = {}
        for name, part in scorings.items():
            found = responses[asked[name]]
            if not (self.problem.policy.is_lenient and any(values is None for values in found)):
                columns[name] = self._attempt(partial(_score_folds, part, y, tested, found), [])
        return columns


def _score_folds(scoring: Scoring, y: Any, one: Batch, responses: list[Any]) -> Array:
    """Score all folds in one call. The real metric takes any that is odd or should warn."""
    metric, test = scoring.metric, one.folds.test
    parts = [part for part in map(metric.read, responses) if part is not None and part.size]
    values, real = np.empty(len(responses)), np.ones(len(responses), bool)
    if [part.shape[1] for part in parts] == test.sizes[0].tolist():
        truth = relabelled(metric.truth, one.y_index, test.rows)
        scores = metric.score(truth, np.hstack(parts)[np.newaxis], test.bounds)
        values, real = scores.values[0], (scores.notes[0] != 0) | ~np.isfinite(scores.values[0])
    for k in np.flatnonzero(real).tolist():
        y_test = take_rows(y, test[k].astype(np.intp))
        values[k] = scoring.function(y_test, responses[k], **scoring.keywords)
    return scoring.sign * values


def is_plain(estimator: Any) -> bool:
    """Whether only scikit-learn's own code runs, on parameters that are the same at every fit."""
    if is_pipeline(estimator):
        return all(step in (None, "passthrough") or is_plain(step) for _, step in estimator.steps)
    return type(estimator).__module__.startswith("sklearn.") and all(
        value is None or isinstance(value, str | int | float) for value in vars(estimator).values()
    )


@dataclass(frozen=True)
class Head:
    """The `rest` of a pipeline, and each fold's training and test input for it."""

    rest: Any
    inputs: list[list[Any]]

    @classmethod
    def of(cls, problem: Problem, folds: Folds) -> "Head | None":
        """Return None unless the first steps are sure to give one output for all permutations."""
        if not is_pipeline(problem.estimator) or problem.fit_params or problem.inner_folds:
            return None
        try:
            steps = split_steps(problem.estimator)
        except UnsupportedError:
            return None
        if get_tags(problem.estimator).input_tags.pairwise:
            return None
        if (found := unsupervised_outputs(steps[:-1], problem.X, problem.y, folds)) is None:
            return None
        count, inputs = found
        return cls(pipeline_of(steps[count:]), inputs)

    def fits(self, clones: Callable[[], Any], y: Any, one: Batch) -> Iterator[tuple[Any, ...]]:
        """Fit a clone of the rest on each fold, and yield it with its test input and rows."""
        for (train, test), parts in zip(one.pairs(), self.inputs, strict=True):
            trained, tested = deepcopy(parts)  # The later steps may write in place.
            estimator = clones()
            estimator.fit(trained, take_rows(y, train))
            yield estimator, tested, test


@dataclass(frozen=True)
class Observed:
    """By metric, the score of each fold; and how long the real estimator takes for all folds.

    `is_solved` is whether the scores are a solver's own, so that they cannot serve to check it.
    `states` are those of the fits, as in `Batch`.
    """

    columns: Columns
    seconds: float
    is_solved: bool = False
    states: Array | None = None

    @classmethod
    def of_pairs(cls, problem: Problem, pairs: Iterable[Any]) -> "Observed":
        """From the real estimator and scorer, which raise scikit-learn's errors and warnings."""
        started, refitter = time.perf_counter(), Refitter(problem)
        columns = refitter.score_pairs(refitter.clones(), problem.y, pairs)
        return cls(columns, max(time.perf_counter() - started, 1e-6))

    @property
    def n_folds(self) -> int:
        return len(self.columns[self.names[0]])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @cached_property
    def scores(self) -> Array:
        """Each metric's mean."""
        return np.array([np.mean(column) for column in self.columns.values()])
