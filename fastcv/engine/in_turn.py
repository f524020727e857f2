"""Evaluate an estimator that shares a random generator with the splitter or the permutations.

The order of the draws then decides the answer, so this keeps scikit-learn's: clone, permute, and
then split and fit one fold at a time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from fastcv.engine.permutations import Permutations
from fastcv.engine.plan import ExecutionPlan
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit_permutations import Refitter, is_plain
from fastcv.metrics import ClassColumns
from fastcv.rng import seeds_of
from fastcv.splitters.plans import Splitting, may_draw
from fastcv_kernels import Array


def shares_generator(plan: ExecutionPlan, has_scorings: bool, cv: Any, rng: Any) -> bool:
    """Whether a fit or the scorer might use a generator that splitting or permuting moves on."""
    if plan.families:
        return False
    estimator = plan.problem.estimator
    seeds = seeds_of(estimator)
    is_seeded = has_scorings and is_plain(estimator) and all(seed is not None for seed in seeds)
    return any(seed is rng for seed in seeds) or (may_draw(cv) and not is_seeded)


class InTurn:
    """A stand-in for `NullScores` that computes nothing ahead of time."""

    def __init__(self, problem: Problem, splitting: Splitting, verbose: int) -> None:
        self._problem, self._splitting, self._verbose = problem, splitting, verbose
        self.n_folds, self._columns = (
            0,
            ClassColumns(problem.scorer, problem.estimator, problem.y),
        )
        self.observed = self._score(clone(problem.estimator), problem.y)

    def scores(self, permutations: Permutations, total: int) -> Array:
        """The scores of `total` permutations."""
        reason = "The estimator may share a random generator, so fits and draws take turns."
        say(self._verbose, f"{total:,} permutations on the refit route: {reason}")
        scores = []
        with progress_bar(total, "permutation") as advance:
            for _ in range(total):
                estimator = clone(self._problem.estimator)
                order = permutations.draw(1)()[0]
                scores.append(self._score(estimator, self._problem.permuted_y(order)))
                advance(1)
        return np.array(scores)

    def _score(self, estimator: Any, y: Any) -> Any:
        pairs = self._counted_pairs(y)
        return np.mean(Refitter(self._problem).score_pairs(lambda: estimator, y, pairs)["score"])

    def _counted_pairs(self, y: Any) -> Iterator[tuple[Any, Any]]:
        for count, pair in enumerate(self._splitting.pairs(y), start=1):
            self.n_folds = count
            if y is self._problem.y:
                self._columns.warn_of_any([pair])
            yield pair
