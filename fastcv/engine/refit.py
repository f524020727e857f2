"""The refit route: fit the real estimator on each fold of each labelling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastcv import _sklearn
from fastcv.engine.head import Head
from fastcv.engine.job import Job
from fastcv.metrics import Scoring
from fastcv.rowsets import Block, Folds, relabelled, take_rows
from fastcv_kernels import Array


@dataclass(frozen=True)
class Refitter:
    """Scores labellings exactly as scikit-learn does, with less overhead around each fit.

    Attributes
    ----------
    scoring : Scoring or None
        The scorer's parts, to use its kernel.
    validated : bool
        Whether a fit has succeeded, so that the estimator's parameters are known to be valid.
    """

    job: Job
    scoring: Scoring | None = None
    validated: bool = False
    _head: list[Head | None] = field(default_factory=list, init=False)

    def __call__(self, block: Block) -> list[Any]:
        """The mean score over the folds, for each labelling."""
        scores = []
        trusted = self.validated and is_plain(self.job.estimator)
        with sklearn.config_context(skip_parameter_validation=trusted or None):
            for b in range(len(block)):
                one = block.pick(b)
                y = take_rows(self.job.y, one.orders[0].astype(np.intp))
                if self.scoring is None:
                    scores.append(self.score_labels(y, one.folds))
                else:
                    scores.append(self._score_on_kernel(self.scoring, y, one))
        return scores

    def score_labels(self, y: Any, folds: Folds) -> Any:
        """The mean of the real scorer over the folds, for these labels."""
        return self.score_pairs(clone(self.job.estimator), y, folds.pairs())

    def score_pairs(self, estimator: Any, y: Any, pairs: Iterable[tuple[Any, Any]]) -> Any:
        """The same for a clone, taking each pair only when the one before has been scored."""
        job, scores = self.job, []
        for X_test, test in self._fits(estimator, y, pairs):
            params = _sklearn.check_method_params(job.X, job.score_params, test)
            y_test = None if y is None else take_rows(y, test)
            scores.append(job.scorer(estimator, X_test, y_test, **params))
        return np.mean(scores)

    def _fits(
        self, estimator: Any, y: Any, pairs: Iterable[tuple[Any, Any]]
    ) -> Iterator[tuple[Any, Array]]:
        """Fit a clone on each fold in turn. Slices are new, as estimators may write to them."""
        job, pairwise = self.job, get_tags(estimator).input_tags.pairwise
        for train, test in pairs:
            if pairwise:
                X_train = _sklearn.safe_split(estimator, job.X, None, train)[0]
                X_test = _sklearn.safe_split(estimator, job.X, None, test, train)[0]
            else:
                X_train, X_test = take_rows(job.X, train), take_rows(job.X, test)
            params = _sklearn.check_method_params(job.X, job.fit_params, train)
            estimator.fit(X_train, None if y is None else take_rows(y, train), **params)
            yield X_test, test

    def _score_on_kernel(self, scoring: Scoring, y: Any, one: Block) -> Any:
        """Score all folds in one call. The real metric takes any that is odd or should warn."""
        metric, test = scoring.metric, one.folds.test
        if one.folds.shared and not self._head:
            self._head.append(Head.of(self.job, one.folds))
        if one.folds.shared and (head := self._head[0]):
            responses = [scoring.respond(*fit) for fit in head.fits(y, one.folds)]
        else:
            estimator = clone(self.job.estimator)
            fits = self._fits(estimator, y, one.folds.pairs())
            responses = [scoring.respond(estimator, X_test) for X_test, _ in fits]
        parts = [part for part in map(metric.read, responses) if part is not None and part.size]
        values, real = np.empty(len(responses)), np.ones(len(responses), bool)
        if parts and [part.shape[1] for part in parts] == test.sizes[0].tolist():
            truth = relabelled(metric.truth, one.orders, test.rows)
            scores = metric.score(truth, np.hstack(parts)[np.newaxis], test.bounds)
            values, real = scores.values[0], (scores.notes[0] != 0) | ~np.isfinite(scores.values[0])
        for k in np.flatnonzero(real).tolist():
            y_test = take_rows(y, test[k].astype(np.intp))
            values[k] = scoring.function(y_test, responses[k], **scoring.keywords)
        return np.mean(scoring.sign * values)


def is_plain(estimator: Any) -> bool:
    """Whether only scikit-learn's own code runs, on parameters that are the same at every fit."""
    if type(estimator) is Pipeline:
        return all(step in (None, "passthrough") or is_plain(step) for _, step in estimator.steps)
    return type(estimator).__module__.startswith("sklearn.") and all(
        value is None or isinstance(value, str | int | float) for value in vars(estimator).values()
    )
