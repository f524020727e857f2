"""The refit route: fit the real estimator on each fold of each permutation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from fastcv._compat.fitting import check_method_params, safe_split
from fastcv._compat.inputs import on_host
from fastcv._compat.pipelines import is_pipeline, pipeline_of
from fastcv._compat.scorers import named_scorers, scorer_calls
from fastcv.data.folds import Batch, Folds, RowSets, relabelled, take_rows
from fastcv.engine.problem import Problem
from fastcv.metrics import ByGroup, NoFeatures, Replay, Scoring, methods_read
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import split_steps
from fastcv.models.pipeline.planning import unsupervised_outputs
from fastcv.rng import draws_undone
from fastcv_kernels import Array

# By metric, the score of each fold.
Columns = dict[str, Any]


class Fitted(NamedTuple):
    """One fold's fitted estimator, its rows, and the y of all rows as that fit sees it."""

    estimator: Any
    train: Array
    test: Array
    y: Any


class Tested(NamedTuple):
    """What a scorer is called on. `y` has the targets of `rows`, and may be None."""

    estimator: Any
    X: Any
    y: Any
    rows: Array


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
        """The mean score over the folds, as [permutations, places * metrics]."""
        trusted = is_plain(self.problem.estimator)
        with (
            sklearn.config_context(skip_parameter_validation=trusted or None),
            nullcontext() if batch.states is None else draws_undone(),
        ):
            return np.array([self._means(batch.pick(b)) for b in range(len(batch))])

    def score_pairs(self, clones: Callable[[], Any], y: Any, pairs: Iterable[Any]) -> Columns:
        """The real scorers' values, taking each pair only when the one before has been scored."""
        X = self.problem.X
        return self._score(self._tested(self._fits(clones, X, y, pairs), X))

    def score_places(self, y: Any, one: Batch) -> Iterator[Columns]:
        """Yield the scores of each place that is wanted, or of X if there are no places."""
        problem, score = self.problem, self._score
        if self._has_kernels and one.folds.n_folds:
            score = partial(self._score_on_kernels, y, one)
        if problem.places is None:
            yield self._attempt(lambda: score(self._tested_on_x(y, one)), {})
            return
        wanted = range(problem.n_places) if one.places is None else one.places.tolist()
        for trained, tables in problem.places.tables(wanted):
            fits = self._attempt(
                partial(list, self._fits(self.clones(), trained, y, one.pairs())), []
            )
            for X in tables:
                yield self._attempt(partial(score, self._tested(fits, X)), {}) if fits else {}

    def clones(self, estimator: Any = None) -> Callable[[], Any]:
        """Return a function that gives the estimator for each fold of one permutation."""
        estimator = self.problem.estimator if estimator is None else estimator
        if not self.problem.policy.reuses_clone:
            return partial(clone, estimator)
        only = clone(estimator)
        return lambda: only

    @property
    def _has_kernels(self) -> bool:
        parts = (self.scorings or {}).values()
        are_plain = all(part.has_kernel and part.weights is None for part in parts)
        return bool(parts) and are_plain and not self.problem.has_residual_targets

    def _attempt(self, call: Callable[[], Any], otherwise: Any = np.nan) -> Any:
        forgiven = () if self.names is None else self.problem.policy.forgiven
        try:
            return call()
        except forgiven:
            return otherwise

    def _means(self, one: Batch) -> list[Any]:
        y, n_folds = self.problem.permuted_y(one.y_index[0]), one.folds.n_folds
        n_scores = min(1, n_folds) if self.problem.is_pooled else n_folds
        return [
            np.mean(columns[name]) if len(columns.get(name, ())) == n_scores > 0 else np.nan
            for columns in self.score_places(y, one)
            for name in self.names or ()
        ]

    def _fits(
        self, clones: Callable[[], Any], X: Any, y: Any, pairs: Iterable[tuple[Any, Any]]
    ) -> Iterator[Fitted]:
        """Fit each fold. Estimators may write to the slices."""
        problem, confounds = self.problem, self.problem.confounds
        for train, test in pairs:
            estimator, targets = clones(), confounds.from_y(y, train) if confounds else y
            X_train = self._rows(X, train, train)
            params = check_method_params(problem.X, problem.fit_params, train)
            with problem.fitting(estimator, targets, train):
                estimator.fit(X_train, None if y is None else take_rows(targets, train), **params)
            yield Fitted(estimator, train, test, targets)

    def _rows(self, X: Any, rows: Array, train: Array) -> Any:
        """Some rows of X, as a fit on the `train` rows sees them."""
        problem = self.problem
        X = problem.confounds.from_features(X, train) if problem.confounds else X
        if self._is_pairwise:
            return safe_split(problem.estimator, X, None, rows, train)[0]
        return take_rows(X, rows)

    @cached_property
    def _is_pairwise(self) -> bool:
        return bool(get_tags(self.problem.estimator).input_tags.pairwise)

    def _tested_on_x(self, y: Any, one: Batch) -> Iterator[Tested]:
        problem = self.problem
        if one.folds.shared and self._has_kernels and not self._head:
            self._head.append(Head.of(problem, one.folds))
        if one.folds.shared and self._head and (head := self._head[0]):
            return self._as_scored(head.fits(self.clones(head.rest), y, one))
        return self._tested(self._fits(self.clones(), problem.X, y, one.pairs()), problem.X)

    def _tested(self, fits: Iterable[Fitted], X: Any) -> Iterator[Tested]:
        return self._as_scored(
            Tested(
                fitted, self._rows(X, test, train), None if y is None else take_rows(y, test), test
            )
            for fitted, train, test, y in fits
        )

    def _as_scored(self, folds: Iterable[Tested]) -> Iterator[Tested]:
        """Pool the folds or, where groups are scored, let one test row stand for each group."""
        groups = self.problem.scored_groups
        if self.problem.is_pooled:
            yield from _pooled(folds, self.problem.scorer)
        elif groups is None:
            yield from folds
        else:
            for fitted, X, y, rows in folds:
                pooled = ByGroup(fitted, groups[rows])
                yield Tested(pooled, X, take_rows(y, pooled.firsts), rows[pooled.firsts])

    def _score(self, folds: Iterable[Tested]) -> Columns:
        problem, columns = self.problem, Columns()
        for fitted, X, y, rows in folds:
            params = check_method_params(problem.X, problem.score_params, rows)
            for name, call in scorer_calls(problem.scorer, params).items():
                value = self._attempt(partial(call, fitted, X, y))
                is_several = isinstance(value, dict) and problem.policy.is_lenient
                for key, score in (value if is_several else {name: value}).items():
                    columns.setdefault(key, []).append(score)
        return columns or {"score": []}

    def _score_on_kernels(self, y: Any, one: Batch, folds: Iterable[Tested]) -> Columns:
        scorings = self.scorings or {}
        asked = {name: repr((part.methods, part.pos_label)) for name, part in scorings.items()}
        askers = {asked[name]: part for name, part in scorings.items()}
        responses: dict[str, list[Any]] = {key: [] for key in askers}
        tests: list[Array] = []

        def scores_so_far() -> Columns:
            tested = Batch(one.y_index, Folds(one.folds.n_rows, RowSets.of(tests), None, False))
            columns = {}
            for name, part in scorings.items():
                found = responses[asked[name]][: len(tests)]
                if not (self.problem.policy.is_lenient and any(each is None for each in found)):
                    columns[name] = self._attempt(partial(_score_folds, part, y, tested, found), [])
            return columns

        try:
            for fitted, X, _, rows in folds:
                for key, part in askers.items():
                    responses[key].append(self._attempt(partial(part.respond, fitted, X), None))
                tests.append(rows.astype(np.uint32))
        except Exception:
            if tests:
                scores_so_far()  # If an earlier fold cannot be scored, its error comes first.
            raise
        return scores_so_far()


def _pooled(folds: Iterable[Tested], scorer: Any) -> Iterator[Tested]:
    """Yield the outputs of all the folds as one test set, if there is any fold."""
    outputs, targets, rows, classes = defaultdict(list), [], [], []
    for fitted, X, y, test in folds:
        members = named_scorers(scorer).values()
        for method in {name for member in members for name in methods_read(member, fitted)}:
            outputs[method].append(on_host(getattr(fitted, method)(X)))
        classes += [on_host(fitted.classes_)] if is_classifier(fitted) else []
        targets.append(on_host(y))
        rows.append(test)
    if outputs.keys() - {"predict"} and not all(np.array_equal(c, classes[0]) for c in classes):
        raise ValueError("A fold's training rows lack a class, so its scores cannot be pooled.")
    if rows:
        joined = {method: np.concatenate(parts) for method, parts in outputs.items()}
        replay = Replay(joined, max(classes, key=len, default=None))
        yield Tested(replay, NoFeatures(sum(map(len, rows))), *map(np.concatenate, (targets, rows)))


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
        if problem.confounds:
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

    def fits(self, clones: Callable[[], Any], y: Any, one: Batch) -> Iterator[Tested]:
        """Fit a clone of the rest on each fold."""
        for (train, test), parts in zip(one.pairs(), self.inputs, strict=True):
            trained, tested = deepcopy(parts)  # The later steps may write in place.
            estimator = clones()
            estimator.fit(trained, take_rows(y, train))
            yield Tested(estimator, tested, take_rows(y, test), test)
