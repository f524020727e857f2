"""Score any number of labellings by the chosen route."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastcv.data.folds import Batch, Folds
from fastcv.engine.certify_permutations import Batches, CriticalValues
from fastcv.engine.families import Explanation, Needs, Route, choose_route, with_metric_kernels
from fastcv.engine.in_turn import InTurn, shares_generator
from fastcv.engine.parallel import Workers
from fastcv.engine.permutations import PermutationBatches, Permutations
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit_permutations import Observed, Refitter
from fastcv.metrics import ClassColumns
from fastcv.models.parameters import has_wrapped_fit
from fastcv.rng import draw_seeds, draws_undone, saved_draws, stream_position
from fastcv.splitters.plans import FoldPlan, Splitting, may_draw_globally, plan_folds
from fastcv_kernels import Array

# A task for a worker lasts about this long, unless its row numbers would outgrow the other limit.
_TASK_SECONDS, _LARGEST_TASK = 0.25, 2**21
_REPAYS_WORKERS_SECONDS = 1.0


def evaluate(
    problem: Problem, splitting: Splitting, rng: Any, workers: Workers
) -> "Evaluation | InTurn":
    """Score the real labelling. `rng` is what the permutations will be drawn from."""
    is_global = may_draw_globally(splitting.cv, rng)
    route = route_for(problem, splitting, Needs(shares_global_stream=is_global))
    if workers.count == 1 and shares_generator(route, splitting.cv, rng):
        return InTurn(route, splitting, workers.verbose)
    restore, plan = saved_draws(), plan_folds(splitting, problem.y)
    position = stream_position()
    observed = Observed.refitted(problem, plan.observed)
    if workers.count == 1 and may_draw_globally(splitting.cv) and position != stream_position():
        restore()  # The fits draw, though no parameter says so.
        return InTurn(route, splitting, workers.verbose)
    ClassColumns(problem.scorer, problem.estimator, problem.y).warn_of_any(plan.observed.pairs())
    return Evaluation(route, plan, observed, workers)


def route_for(problem: Problem, splitting: Splitting, needs: Needs) -> Route:
    """The route for many labellings."""
    route = choose_route(problem, needs, worthwhile=splitting.compiled)
    return with_metric_kernels(route) if splitting.compiled else route


def observe_like(other: Observed, route: Route, folds: Folds) -> Observed:
    """The real labelling's scores on a job's other X: the solver's, if those are exact."""
    if route.solver and (columns := Batches.prepared(route, folds).exact_scores(folds)):
        return replace(other, columns=columns, is_solved=True)
    return Observed.refitted(route.problem, folds)


class Evaluation:
    """The means to score other labellings than the real one, which a solver is checked against."""

    def __init__(self, route: Route, plan: FoldPlan, observed: Observed, workers: Workers) -> None:
        self._route, self._plan, self._workers = route, plan, workers
        self._observed, self._verbose = observed, workers.verbose
        self._refitter = partial(Refitter, route.problem, observed.names, route.scorings)
        self.n_folds, self._handed_back = plan.observed.n_folds, 0

    @property
    def observed(self) -> Any:
        """The first metric's score."""
        return self._observed.scores[0]

    def scores(self, permutations: Permutations, total: int) -> Array:
        """The first metric's scores for `total` permuted labellings."""
        labellings, parts = PermutationBatches(lambda: permutations, self._plan, total), []
        n_seeds = self._route.n_drawing * total * self.n_folds
        with (
            draws_undone() if n_seeds else nullcontext(),
            progress_bar(total, "permutation") as advance,
        ):
            for scores in self.stream(labellings, self._observed.scores[:, np.newaxis]):
                parts.append(scores[:, 0])
                advance(len(scores))
        draw_seeds(n_seeds)
        return np.concatenate(parts)

    def stream(self, labellings: PermutationBatches, thresholds: Array) -> Iterator[Array]:
        """Yield scores [labellings, metrics], by batch. See `CriticalValues` for `thresholds`."""
        batches = self._batches(CriticalValues(self._observed.scores, thresholds))
        explanation = Explanation("solver" if batches else "refit", self._route.reason)
        say(self._verbose, f"{labellings.total:,} permutations on the {explanation}")
        if not batches:
            yield from self._refit_all(labellings)
            return
        if self._workers.take_over(batches.solver.is_threadable(self._plan.observed)):
            yield from self._solve_on_workers(batches, labellings)
        else:
            yield from batches.run(labellings, self._hand_back)
        count = self._handed_back
        say(self._verbose, f"{count:,} of them were handed back to the real estimator.")

    def _batches(self, bars: CriticalValues) -> Batches | None:
        folds = self._plan.observed
        if self._route.solver is None or not folds.n_folds:
            return None
        batches = Batches.prepared(self._route, folds, bars)
        if self._observed.is_solved or batches.reproduces_observed(folds):
            return batches
        # A real step may not be deterministic, float32 may settle a tie otherwise, and a wrapper
        # around `fit` may change the model.
        is_explained = self._route.families[0].is_narrow or has_wrapped_fit(
            self._route.problem.estimator
        )
        if is_explained or not batches.solver.is_threadable(folds):
            return None
        warnings.warn(
            "fastcv's solver does not reproduce the estimator's own score, so every permutation "
            "is refitted. The result is right, but slow. Please report this.",
            RuntimeWarning,
            stacklevel=2,
        )
        return None

    def _hand_back(self, singles: list[Batch]) -> Iterator[Array]:
        self._handed_back += len(singles)
        is_long = len(singles) * self._observed.seconds > _REPAYS_WORKERS_SECONDS
        return Workers(self._workers.n_jobs if is_long else 1).map(self._refitter, iter(singles))

    def _solve_on_workers(
        self, batches: Batches, labellings: PermutationBatches
    ) -> Iterator[Array]:
        size = self._task_size(batches.solver.cost(self._plan.observed), labellings.total)
        blocks = (drawn() for drawn in labellings.blocks(size))
        recipe = partial(_on_a_worker, self._route.problem, self._plan.observed, batches.bars)
        for scores, n_refitted in self._workers.map(recipe, blocks):
            self._handed_back += n_refitted
            yield scores

    def _refit_all(self, labellings: PermutationBatches) -> Iterator[Array]:
        # On one worker, draws alternate with fits, in case the estimator shares the generator.
        is_alone = self._workers.count == 1
        size = 1 if is_alone else self._task_size(self._observed.seconds, labellings.total)
        return self._workers.map(self._refitter, (drawn() for drawn in labellings.blocks(size)))

    def _task_size(self, seconds_each: float, total: int) -> int:
        by_memory = _LARGEST_TASK // self._plan.observed.footprint
        by_time = int(_TASK_SECONDS / seconds_each)
        return max(1, min(by_time, by_memory, total // (16 * self._workers.count)))


def _on_a_worker(
    problem: Problem, folds: Folds, bars: CriticalValues
) -> Callable[[Batch], tuple[Array, int]]:
    """The data are there already, so a worker makes its own hand-backs, and counts them."""
    route = choose_route(problem, Needs(is_on_a_worker=True))
    batches = Batches.prepared(route, folds, bars)
    refit = Refitter(problem, tuple(route.scorings or ()), route.scorings)

    def score(batch: Batch) -> tuple[Array, int]:
        with batches.blas_for(folds):
            scores, singles = batches.solve(lambda: batch)
        for b, own in singles.items():
            scores[b] = own.scores(refit(own.batch)[0])
        return scores, len(singles)

    return score
