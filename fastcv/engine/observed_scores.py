"""The scores of the observed labels, which a permutation test holds its permutations to."""

import time
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from fastcv.data.folds import Batch
from fastcv.engine.certify_permutations import PermutationCertifier
from fastcv.engine.costs import real_seconds
from fastcv.engine.draws import Draws
from fastcv.engine.families import Family
from fastcv.engine.nested.solver import Tuned
from fastcv.engine.plan import ExecutionPlan
from fastcv.engine.problem import Problem
from fastcv.engine.refit_permutations import Columns, Refitter
from fastcv.rng import draws_undone
from fastcv_kernels import Array


@dataclass(frozen=True)
class Observed:
    """By metric, the score of each fold; and how long the real estimator takes for all folds.

    With places, a metric's scores are [places, folds].

    Attributes
    ----------
    is_solved : bool
        Whether the scores are a solver's own, so that they cannot serve to check it.
    states
        Those of the fits, as in `Batch`.
    score_errors : float or float64[columns]
        How far `scores` may lie from the real estimator's.
    """

    columns: Columns
    seconds: float
    is_solved: bool = False
    states: Array | None = None
    score_errors: Any = 0.0

    @classmethod
    def of_pairs(cls, problem: Problem, pairs: Iterable[Any], clones: Any = None) -> "Observed":
        """From the real estimator and scorer, which raise scikit-learn's errors and warnings."""
        started, refitter = time.perf_counter(), Refitter(problem)
        columns = refitter.score_pairs(clones or refitter.clones(), problem.y, pairs)
        return cls(columns, max(time.perf_counter() - started, 1e-6))

    @classmethod
    def of_batch(cls, problem: Problem, batch: Batch) -> "Observed":
        """The same, for the batch's folds and places."""
        if problem.places is None:
            return cls.of_pairs(problem, batch.pairs())
        started, found = time.perf_counter(), [*Refitter(problem).score_places(problem.y, batch)]
        columns = {name: np.array([place[name] for place in found]) for name in found[0]}
        return cls(columns, (time.perf_counter() - started) * problem.n_places / len(found))

    @property
    def n_folds(self) -> int:
        """Pooled folds count as one."""
        first = self.columns[self.names[0]]
        return int(first.shape[-1]) if isinstance(first, np.ndarray) else len(first)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @cached_property
    def scores(self) -> Array:
        """Each metric's mean, for each place in turn."""
        return np.array([np.mean(column, axis=-1) for column in self.columns.values()]).T.ravel()


def observe(
    chosen: ExecutionPlan, batch: Batch, like: Observed | None = None, *, may_round: bool = False
) -> Observed:
    """Score the observed labels.

    A solver's exact scores stand if its model is exact, or if real fits on another X have given the
    scores `like`. So do all that it is sure of, if they `may_round`. Otherwise it is real fits that
    raise scikit-learn's errors and warnings.
    """
    family = next(iter(chosen.families), None)
    is_tuned = family is not None and isinstance(family.spec.model, Tuned)
    if batch.states is None and (uses_draws(chosen) or ((like or is_tuned) and chosen.drawing)):
        batch = Draws(chosen).for_batch(batch)
    with draws_undone() if batch.states is not None else nullcontext():
        found = family and _with_solver(family, batch, like, may_round)
        return replace(found or Observed.of_batch(chosen.problem, batch), states=batch.states)


def uses_draws(chosen: ExecutionPlan) -> bool:
    return any(model.uses_draws for model in chosen.drawing.values())


def _with_solver(
    family: Family, batch: Batch, like: Observed | None, may_round: bool
) -> Observed | None:
    problem, model = family.problem, family.spec.model
    is_trusted = bool(like or model.is_exact)
    if not (is_trusted or problem.places or isinstance(model, Tuned)):
        return None
    certifier = PermutationCertifier.prepared(family, batch.folds)
    if is_trusted or problem.places:
        solved, columns_are_sure = certifier.sure_scores(batch, may_round=may_round)
        is_sure: Any = columns_are_sure.reshape(problem.n_places, -1).all(axis=1)
        is_sure[0] &= is_trusted
        if is_sure.any():
            values = solved.folds.values[0].reshape(problem.n_places, len(family.scorings), -1)
            errors = solved.score_errors[0].reshape(problem.n_places, -1)
            if not is_sure.all():
                real = Observed.of_batch(problem, replace(batch, places=np.flatnonzero(~is_sure)))
                values[~is_sure], errors[~is_sure] = np.stack([*real.columns.values()], axis=1), 0
            by_metric = values.transpose(1, 0, 2).copy() if problem.places else values[0]
            seconds = problem.n_places * batch.folds.n_folds * real_seconds(problem, model)
            columns = dict(zip(family.scorings, by_metric, strict=True))
            return Observed(
                columns, like.seconds if like else seconds, is_trusted, None, errors.ravel()
            )
    if isinstance(model, Tuned) and not problem.places:
        return _of_winners(family, model, batch, certifier.winners(batch))
    return None


def _of_winners(
    family: Family, search: Tuned, batch: Batch, winners: Array | None
) -> Observed | None:
    """Really fit only the candidate that the search would choose in each fold."""
    if winners is None:
        return None
    estimators = (search.fixed(family.problem.estimator, winner) for winner in winners.tolist())
    params = {name: value for name, value in family.problem.fit_params.items() if name != "groups"}
    problem = replace(family.problem, fit_params=params, inner_folds=None)
    found = Observed.of_pairs(problem, batch.pairs(), lambda: clone(next(estimators)))
    return replace(found, seconds=search.n_fits * found.seconds)
