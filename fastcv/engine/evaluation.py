"""Score the real labelling, and then any number of permuted ones by the chosen route."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastcv.engine.batches import Batches
from fastcv.engine.in_turn import InTurn, shares_generator
from fastcv.engine.job import Job
from fastcv.engine.permutations import Permutations
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit import Refitter
from fastcv.engine.routes import Explanation, Needs, Route, choose_route, with_metric_kernels
from fastcv.engine.workers import Workers
from fastcv.rowsets import Block, Folds
from fastcv.splitters.plans import FoldPlan, Splitting, may_draw_globally, plan_folds
from fastcv_kernels import Array

# A task for a worker lasts about this long, unless its row numbers would outgrow the other limit.
_TASK_SECONDS, _LARGEST_TASK = 0.25, 2**21
_REPAYS_WORKERS_SECONDS = 1.0


def evaluate(job: Job, splitting: Splitting, rng: Any, workers: Workers) -> "Evaluation | InTurn":
    """Score the real labelling. `rng` is what the permutations will be drawn from."""
    needs = Needs(shares_global_stream=may_draw_globally(splitting.cv, rng))
    route = choose_route(job, needs, worthwhile=splitting.compiled)
    route = with_metric_kernels(route) if splitting.compiled else route
    if workers.count == 1 and shares_generator(route, splitting.cv, rng):
        return InTurn(route, splitting, workers.verbose)
    return Evaluation(route, plan_folds(splitting, route.job.y), workers)


class Evaluation:
    """An estimator's `observed` score, and the means to score other labellings.

    The observed score always comes from the real estimator and scorer. That one run raises
    scikit-learn's own errors and warnings, and is what the solver is checked against.
    """

    def __init__(self, route: Route, plan: FoldPlan, workers: Workers) -> None:
        self._route, self._plan, self._workers = route, plan, workers
        self._verbose = workers.verbose
        started = time.perf_counter()
        self.observed = Refitter(route.job).score_labels(route.job.y, plan.observed)
        self._refit_seconds = max(time.perf_counter() - started, 1e-6)
        self._refitter = partial(Refitter, route.job, route.scoring, validated=True)
        self.n_folds, self._handed_back = plan.observed.n_folds, 0

    def scores(self, permutations: Permutations, total: int) -> Array:
        """The scores of `total` permuted labellings."""
        batches = self._batches()
        explanation = Explanation("solver" if batches else "refit", self._route.reason)
        say(self._verbose, f"{total:,} permutations on the {explanation}")
        blocks: Iterator[Any]
        if batches and self._workers.take_over(batches.solver.is_threadable(self._plan.observed)):
            blocks = self._solve_on_workers(batches, permutations, total)
        elif batches:
            blocks = batches.run(permutations, self._plan, total, self._hand_back)
        else:
            blocks = self._refit_all(permutations, total)
        parts = []
        with progress_bar(total, "permutation") as advance:
            for scores in blocks:
                parts.append(scores)
                advance(len(scores))
        if batches:
            say(
                self._verbose,
                f"{self._handed_back:,} of them were handed back to the real estimator.",
            )
        return np.concatenate(parts)

    def _batches(self) -> Batches | None:
        folds = self._plan.observed
        if self._route.solver is None or not folds.n_folds:
            return None
        batches = Batches.prepared(self._route, folds, self.observed)
        if batches.reproduces_observed(folds):
            return batches
        if not batches.solver.is_threadable(folds):  # A real step is not deterministic.
            return None
        warnings.warn(
            "fastcv's solver does not reproduce the estimator's own score, so every permutation "
            "is refitted. The result is right, but slow. Please report this.",
            RuntimeWarning,
            stacklevel=2,
        )
        return None

    def _hand_back(self, singles: list[Block]) -> Iterator[list[Any]]:
        self._handed_back += len(singles)
        is_long = len(singles) * self._refit_seconds > _REPAYS_WORKERS_SECONDS
        return Workers(self._workers.n_jobs if is_long else 1).map(self._refitter, iter(singles))

    def _solve_on_workers(
        self, batches: Batches, permutations: Permutations, total: int
    ) -> Iterator[Array]:
        size = self._task_size(batches.solver.cost(self._plan.observed), total)
        blocks = (drawn() for drawn in permutations.blocks(self._plan, total, size))
        recipe = partial(_on_a_worker, self._route.job, self._plan.observed, self.observed)
        for scores, n_refitted in self._workers.map(recipe, blocks):
            self._handed_back += n_refitted
            yield scores

    def _refit_all(self, permutations: Permutations, total: int) -> Iterator[list[Any]]:
        # On one worker, draws alternate with fits, in case the estimator shares the generator.
        size = self._task_size(self._refit_seconds, total) if self._workers.count > 1 else 1
        blocks = (drawn() for drawn in permutations.blocks(self._plan, total, size))
        return self._workers.map(self._refitter, blocks)

    def _task_size(self, seconds_each: float, total: int) -> int:
        by_memory = _LARGEST_TASK // self._plan.observed.footprint
        by_time = int(_TASK_SECONDS / seconds_each)
        return max(1, min(by_time, by_memory, total // (16 * self._workers.count)))


def _on_a_worker(job: Job, folds: Folds, observed: float) -> Callable[[Block], tuple[Array, int]]:
    """The data are there already, so a worker makes its own hand-backs, and counts them."""
    route = choose_route(job, Needs())
    batches, refit = Batches.prepared(route, folds, observed), Refitter(job, route.scoring)

    def score(block: Block) -> tuple[Array, int]:
        with batches.blas_for(folds):
            scores, singles = batches.solve(lambda: block)
        scores[list(singles)] = [own.score(refit(own.block)[0]) for own in singles.values()]
        return scores, len(singles)

    return score
