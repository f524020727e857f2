"""Explain why a permutation, or the observed labels, cannot be scored."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.scorers import named_scorers
from fastcv.data.folds import Folds
from fastcv.engine.observed_scores import Observed
from fastcv.engine.problem import Problem
from fastcv.metrics import ClassColumns, Condition
from fastcv.muting import ignoring
from fastcv.validation.describe import NO_FOLDS
from fastcv_kernels import Array

_REMEDY = 'Use fewer or stratified folds, another metric, or score_by="pooled".'


@dataclass(frozen=True)
class LabelledFolds:
    """A problem with observed or permuted labels as y, its `folds`, and its labels' `codes`."""

    problem: Problem
    folds: Folds
    codes: Array

    def scores(self, observe: Callable[[], Observed], no_score: str) -> Observed:
        """Return `observe()`, or raise an error that starts with `no_score` and says why."""
        folds = self.folds
        if not folds.n_folds:
            raise ValueError(NO_FOLDS)
        if not (folds.test.sizes.all() and folds.training_sizes.all()):
            raise ValueError(
                f"{no_score}: one side of a split is empty. Use fewer folds, or BalancedGroupKFold."
            )
        try:
            with ignoring("Only one class", "not well-defined with less"):
                observed = observe()
        except self.problem.policy.forgiven as error:
            if flaw := next(filter(None, map(self._flaw, range(folds.n_folds))), None):
                raise ValueError(f"{no_score}: {error}\n{flaw}") from error
            error.add_note(f"{no_score}.")
            raise
        n_scores = 1 if self.problem.is_pooled else folds.n_folds
        for name, values in observed.columns.items():
            scores, n_axes = np.asarray(values), 1 + bool(self.problem.places)
            if scores.shape[n_axes - 1 :] != (n_scores,) or scores.dtype.kind not in "biuf":
                raise ValueError(f"The scorer must give a number for each fold, not {values!r}.")
            for *place, k in np.argwhere(~np.isfinite(scores)).tolist():
                where, flaw = f"fold {k}", self._flaw(k)
                if self.problem.is_pooled:
                    where, flaw = "the pooled folds", None
                raise ValueError(
                    f"{no_score}: {_named(name)} is undefined ({scores[*place, k]}) on {where}. "
                    + (flaw or "Check the scorer, and the model's predictions.")
                )
        return observed

    def require_meaning(self, no_score: str) -> None:
        """Raise if scikit-learn would give some fold a score that says nothing about the model."""
        problem = self.problem
        for name, scorer in named_scorers(problem.scorer).items():
            if not (condition := Condition.of(scorer, problem.estimator, problem.y)):
                continue
            if problem.is_pooled and not condition.holds_for(self.folds.test.rows[0]):
                raise ValueError(f"{no_score}: the test rows {condition.flaw}.")
            for k in range(0 if problem.is_pooled else self.folds.n_folds):
                test = self.folds.test[k]
                if len(test) and not condition.holds_for(test):
                    usual = f"The test rows of fold {k} {condition.flaw}. {_REMEDY}"
                    flaw = self._flaw(k) if self._has_one_prediction(test) else usual
                    raise ValueError(f"{no_score}: {_named(name)} is undefined on fold {k}. {flaw}")
        columns = ClassColumns(problem.scorer, problem.estimator, problem.y)
        if not problem.is_pooled and (misread := columns.first_misread(self.folds.pairs())):
            raise ValueError(f"{no_score}: {misread}")

    def _has_one_prediction(self, test: Array) -> bool:
        """Whether a test set has one row or, if scores are by group, one group."""
        groups = self.problem.scored_groups
        return len(test if groups is None else np.unique(groups[test])) == 1

    def _flaw(self, k: int) -> str | None:
        """Describe what may leave fold `k` without a score, or return None."""
        train, test = self.folds.pair(k)
        if is_classifier(self.problem.estimator):
            for side, rows in (("training", train), ("test", test)):
                if len(np.unique(self.codes[rows])) == 1:
                    return f"The {side} rows of fold {k} hold only one class. {_REMEDY}"
        if self._has_one_prediction(test):
            unit = "row" if self.problem.scored_groups is None else "group"
            return f"Fold {k} tests only one {unit}. {_REMEDY}"
        return None


def _named(name: str) -> str:
    return "the metric" if name == "score" else repr(name)
