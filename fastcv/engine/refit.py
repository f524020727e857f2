"""The refit route: fit the real estimator on each fold of each labelling."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastcv import _sklearn
from fastcv.engine.head import Head
from fastcv.engine.job import Job
from fastcv.metrics import ByGroup, Scoring
from fastcv.rowsets import Block, Folds, RowSets, relabelled, take_rows
from fastcv_kernels import Array

# By metric, the score of each fold.
Columns = dict[str, Any]


@dataclass(frozen=True)
class Refitter:
    """Scores labellings exactly as scikit-learn does, with less overhead around each fit.

    Attributes
    ----------
    names
        The metrics. None is for the real labelling, whose errors are all raised. After it, the
        estimator's parameters are known to be valid.
    scorings : dict or None
        The scorers' parts, to use their kernels.
    """

    job: Job
    names: tuple[str, ...] | None = None
    scorings: dict[str, Scoring] | None = None
    _head: list[Head | None] = field(default_factory=list, init=False)

    def __call__(self, block: Block) -> Array:
        """The mean score over the folds, as [labellings, metrics]."""
        trusted = is_plain(self.job.estimator)
        with sklearn.config_context(skip_parameter_validation=trusted or None):
            return np.array([self._means(block.pick(b)) for b in range(len(block))])

    def score_pairs(self, clones: Callable[[], Any], y: Any, pairs: Iterable[Any]) -> Columns:
        """The real scorers' values, taking each pair only when the one before has been scored."""
        job, columns = self.job, Columns()
        for fitted, X_test, test in self._by_group(self._fits(clones, y, pairs)):
            params = _sklearn.check_method_params(job.X, job.score_params, test)
            y_test = None if y is None else take_rows(y, test)
            for name, call in _sklearn.scorer_calls(job.scorer, params).items():
                value = self._attempt(partial(call, fitted, X_test, y_test))
                is_several = isinstance(value, dict) and job.terms.is_lenient
                for key, own in (value if is_several else {name: value}).items():
                    columns.setdefault(key, []).append(own)
        return columns or {"score": []}

    def clones(self, estimator: Any = None) -> Callable[[], Any]:
        """What gives each of one labelling's folds its estimator."""
        estimator = self.job.estimator if estimator is None else estimator
        if not self.job.terms.reuses_clone:
            return partial(clone, estimator)
        only = clone(estimator)
        return lambda: only

    def _attempt(self, call: Callable[[], Any], otherwise: Any = np.nan) -> Any:
        forgiven = () if self.names is None else self.job.terms.forgiven
        try:
            return call()
        except forgiven:
            return otherwise

    def _means(self, one: Block) -> list[Any]:
        y = self.job.permuted_y(one.orders[0])
        if self.scorings and one.folds.n_folds:
            call = partial(self._score_on_kernels, self.scorings, y, one)
        else:
            call = partial(self.score_pairs, self.clones(), y, one.folds.pairs())
        columns = self._attempt(call, {})
        is_whole = {name: len(own) == one.folds.n_folds > 0 for name, own in columns.items()}
        return [np.mean(columns[own]) if is_whole.get(own) else np.nan for own in self.names or ()]

    def _fits(
        self, clones: Callable[[], Any], y: Any, pairs: Iterable[tuple[Any, Any]]
    ) -> Iterator[tuple[Any, Any, Array]]:
        """Yield each fold's fit, test input and test rows. Estimators may write to the slices."""
        job, pairwise = self.job, get_tags(self.job.estimator).input_tags.pairwise
        for train, test in pairs:
            estimator = clones()
            if pairwise:
                X_train = _sklearn.safe_split(estimator, job.X, None, train)[0]
                X_test = _sklearn.safe_split(estimator, job.X, None, test, train)[0]
            else:
                X_train, X_test = take_rows(job.X, train), take_rows(job.X, test)
            params = _sklearn.check_method_params(job.X, job.fit_params, train)
            with job.fitting(estimator, y, train):
                estimator.fit(X_train, None if y is None else take_rows(y, train), **params)
            yield estimator, X_test, test

    def _by_group(self, fits: Iterator[tuple[Any, Any, Array]]) -> Iterator[tuple[Any, Any, Array]]:
        """Where groups are scored, one of each group's test rows stands for it."""
        groups = self.job.scored_groups
        for fitted, X_test, test in fits:
            if groups is None:
                yield fitted, X_test, test
            else:
                pooled = ByGroup(fitted, groups[test])
                yield pooled, X_test, test[pooled.firsts]

    def _score_on_kernels(self, scorings: dict[str, Scoring], y: Any, one: Block) -> Columns:
        if one.folds.shared and not self._head:
            self._head.append(Head.of(self.job, one.folds))
        if one.folds.shared and (head := self._head[0]):
            fits = head.fits(self.clones(head.rest), y, one.folds)
        else:
            fits = self._fits(self.clones(), y, one.folds.pairs())
        asked = {name: repr((own.methods, own.pos_label)) for name, own in scorings.items()}
        askers = {asked[name]: own for name, own in scorings.items()}
        responses: dict[str, list[Any]] = {key: [] for key in askers}
        tests = []
        for fitted, X_test, test in self._by_group(fits):
            tests.append(test.astype(np.uint32))
            for key, own in askers.items():
                responses[key].append(self._attempt(partial(own.respond, fitted, X_test), None))
        tested = Block(one.orders, Folds(one.folds.n_rows, RowSets.of(tests), None, False))
        return {
            name: self._attempt(partial(_score_folds, own, y, tested, responses[asked[name]]), [])
            for name, own in scorings.items()
            if not (self.job.terms.is_lenient and any(r is None for r in responses[asked[name]]))
        }


def _score_folds(scoring: Scoring, y: Any, one: Block, responses: list[Any]) -> Array:
    """Score all folds in one call. The real metric takes any that is odd or should warn."""
    metric, test = scoring.metric, one.folds.test
    parts = [part for part in map(metric.read, responses) if part is not None and part.size]
    values, real = np.empty(len(responses)), np.ones(len(responses), bool)
    if [part.shape[1] for part in parts] == test.sizes[0].tolist():
        truth = relabelled(metric.truth, one.orders, test.rows)
        scores = metric.score(truth, np.hstack(parts)[np.newaxis], test.bounds)
        values, real = scores.values[0], (scores.notes[0] != 0) | ~np.isfinite(scores.values[0])
    for k in np.flatnonzero(real).tolist():
        y_test = take_rows(y, test[k].astype(np.intp))
        values[k] = scoring.function(y_test, responses[k], **scoring.keywords)
    return scoring.sign * values


def is_plain(estimator: Any) -> bool:
    """Whether only scikit-learn's own code runs, on parameters that are the same at every fit."""
    if type(estimator) is Pipeline:
        return all(step in (None, "passthrough") or is_plain(step) for _, step in estimator.steps)
    return type(estimator).__module__.startswith("sklearn.") and all(
        value is None or isinstance(value, str | int | float) for value in vars(estimator).values()
    )
