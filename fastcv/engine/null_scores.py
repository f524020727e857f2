"""Execute a plan whose labels are permuted: the scores of a null distribution."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fastcv.config import get_config
from fastcv.data.folds import Folds
from fastcv.engine.certify_permutations import (
    CriticalValues,
    PermutationCertifier,
    PermutationScores,
)
from fastcv.engine.costs import TOO_SMALL
from fastcv.engine.families import scorings_of
from fastcv.engine.grid import FitGrid
from fastcv.engine.in_turn import InTurn, shares_generator
from fastcv.engine.parallel import Workers
from fastcv.engine.permutations import PermutationBatches, Permutations, ready
from fastcv.engine.plan import ExecutionPlan, Explanation, plan
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit_permutations import Observed, Refitter
from fastcv.metrics import ClassColumns, Scoring
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import has_wrapped_fit
from fastcv.rng import draw_seeds, draws_undone, saved_draws, stream_position
from fastcv.splitters.plans import FoldPlan, Splitting, may_draw_globally, plan_folds
from fastcv_kernels import Array

# A task for a worker lasts about this long, unless its row numbers would outgrow the other limit.
_TASK_SECONDS, _LARGEST_TASK = 0.25, 2**21


def plan_permutations(
    problem: Problem,
    splitting: Splitting,
    *,
    shares_global_stream: bool = False,
    like: ExecutionPlan | None = None,
) -> ExecutionPlan:
    """Plan the fits. `splitting.compiled` says whether the work repays loading the kernels."""
    grid = FitGrid(is_permuted=True, shares_global_stream=shares_global_stream)
    if not splitting.compiled and get_config()["accelerate"] == "auto":
        return ExecutionPlan(problem, grid, [], TOO_SMALL)
    return plan(problem, grid, like=like)


def evaluate(
    problem: Problem, splitting: Splitting, rng: Any, workers: Workers
) -> "NullScores | InTurn":
    """Score the observed labels. `rng` is what the permutations will be drawn from."""
    chosen = plan_permutations(
        problem, splitting, shares_global_stream=may_draw_globally(splitting.cv, rng)
    )
    if workers.count == 1 and shares_generator(chosen, bool(_scorings(chosen)), splitting.cv, rng):
        return InTurn(problem, splitting, workers.verbose)
    restore, folds = saved_draws(), plan_folds(splitting, problem.y)
    position = stream_position()
    observed = Observed.refitted(problem, folds.observed)
    if workers.count == 1 and may_draw_globally(splitting.cv) and position != stream_position():
        restore()  # The fits draw, though no parameter says so.
        return InTurn(problem, splitting, workers.verbose)
    ClassColumns(problem.scorer, problem.estimator, problem.y).warn_of_any(folds.observed.pairs())
    return NullScores(chosen, folds, observed, workers)


def observe_like(other: Observed, chosen: ExecutionPlan, folds: Folds) -> Observed:
    """The observed labels' scores on another X: the solver's, if those are exact."""
    for family in chosen.families:
        certifier = PermutationCertifier.prepared(
            family, folds, CriticalValues(np.empty(0), np.empty(0))
        )
        if columns := certifier.exact_scores():
            return replace(other, columns=columns, is_solved=True)
    return Observed.refitted(chosen.problem, folds)


class NullScores:
    """Scores permutations. A solver must first reproduce the scores of the observed labels."""

    def __init__(
        self, chosen: ExecutionPlan, folds: FoldPlan, observed: Observed, workers: Workers
    ) -> None:
        self._plan, self._folds, self._observed, self._workers = chosen, folds, observed, workers
        self._refitter = partial(Refitter, chosen.problem, observed.names, _scorings(chosen))
        self.n_folds, self.observed = folds.observed.n_folds, observed.scores[0]

    def scores(self, permutations: Permutations, total: int) -> Array:
        """The first metric's scores for `total` permutations."""
        batches, parts = PermutationBatches(lambda: permutations, self._folds, total), []
        draws = any(family.spec.model.draws for family in self._plan.families)
        with (
            draws_undone() if draws else nullcontext(),
            progress_bar(total, "permutation") as advance,
        ):
            for scores in self.stream(batches, self._observed.scores[:, np.newaxis]):
                parts.append(scores[:, 0])
                advance(len(scores))
        draw_seeds(draws * total * self.n_folds)
        return np.concatenate(parts)

    def stream(self, batches: PermutationBatches, thresholds: Array) -> Iterator[Array]:
        """Yield each batch's scores as [permutations, metrics].

        See `CriticalValues` for the meaning of `thresholds`.
        """
        workers, n_fallbacks = self._workers, 0
        certifier = self._certifier(CriticalValues(self._observed.scores, thresholds))
        explanation = Explanation("solver" if certifier else "refit", self._plan.reason)
        say(workers.verbose, f"{batches.total:,} permutations on the {explanation}")
        if not certifier:
            # On one worker, draws alternate with fits, in case the estimator shares the generator.
            size = 1 if workers.count == 1 else self._task_size(self._observed.seconds, batches)
            yield from workers.map(self._refitter, (drawn() for drawn in batches.batches(size)))
            return
        if workers.take_over(certifier.is_threadable):
            size = self._task_size(certifier.solver.cost(self._folds.observed), batches)
            results = certifier.on_workers(
                (ready(drawn()) for drawn in batches.batches(size)), workers
            )
        else:
            results = chain.from_iterable(
                map(self._refit, certifier.on_threads(certifier.work(batches)))
            )
        for result in results:
            n_fallbacks += len(result.fallbacks)
            yield result.scores
        say(workers.verbose, f"{n_fallbacks:,} of them fell back to the real estimator.")

    def _certifier(self, critical: CriticalValues) -> PermutationCertifier | None:
        if not (self._plan.families and self.n_folds):
            return None
        [family] = self._plan.families
        certifier = PermutationCertifier.prepared(family, self._folds.observed, critical)
        if self._observed.is_solved or certifier.reproduces_observed():
            return certifier
        # A real step may not be deterministic, float32 may settle a tie otherwise, and a wrapper
        # around `fit` may change the model. Any other disagreement is a fault of ours.
        if certifier.is_threadable and not (
            family.is_narrow or has_wrapped_fit(family.problem.estimator)
        ):
            warnings.warn(
                "fastcv's solver does not reproduce the estimator's own score, so every "
                "permutation is refitted. The result is right, but slow. Please report this.",
                RuntimeWarning,
                stacklevel=2,
            )
        return None

    def _refit(self, results: list[PermutationScores]) -> Iterator[PermutationScores]:
        """Have the real estimator score the permutations of one round that fell back."""
        batches = [fallback.batch for result in results for fallback in result.fallbacks.values()]
        # A short round says little of the share that falls back.
        total = max(64, sum(len(result.scores) for result in results))
        workers = self._workers.for_fallbacks(
            len(batches), total, len(batches) * self._observed.seconds
        )
        refitted = chain.from_iterable(
            replace(workers, verbose=0).map(self._refitter, iter(batches))
        )
        for result in results:
            result.fill(refitted)
            yield result
        next(refitted, None)  # joblib keeps its workers only if its generator runs to the end.

    def _task_size(self, seconds_each: float, batches: PermutationBatches) -> int:
        by_memory, by_time = (
            _LARGEST_TASK // self._folds.observed.footprint,
            int(_TASK_SECONDS / seconds_each),
        )
        return max(1, min(by_time, by_memory, batches.total // (16 * self._workers.count)))


def _scorings(chosen: ExecutionPlan) -> dict[str, Scoring] | None:
    """The metrics' kernels, which score real fits too if the problem repays them."""
    if chosen.families:
        return chosen.families[0].scorings
    if chosen.reason != TOO_SMALL and get_config()["accelerate"] != "never":
        with suppress(UnsupportedError):
            return scorings_of(chosen.problem, chosen.problem.estimator)
    return None
