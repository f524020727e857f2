"""Score the real labelling, and then any number of permuted ones by the chosen route."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np

from fastcv.engine.batches import Batches
from fastcv.engine.in_turn import InTurn, shares_generator
from fastcv.engine.permutations import Permutations
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit import Refitter
from fastcv.engine.routes import Explanation, Route
from fastcv.engine.workers import refit_blocks
from fastcv.rowsets import Block
from fastcv.splitters.plans import FoldPlan, Splitting, plan_folds
from fastcv_kernels import Array

# A task for a worker lasts about this long, unless its row numbers would outgrow the other limit.
_TASK_SECONDS, _LARGEST_TASK = 0.25, 2**21
_REPAYS_WORKERS_SECONDS = 1.0


def evaluate(
    route: Route, splitting: Splitting, rng: Any, n_jobs: int | None, verbose: int
) -> "Evaluation | InTurn":
    """Score the real labelling. `rng` is what the permutations will be drawn from."""
    if joblib.effective_n_jobs(n_jobs) == 1 and shares_generator(route, splitting.cv, rng):
        return InTurn(route, splitting, verbose)
    return Evaluation(route, plan_folds(splitting, route.job.y), n_jobs, verbose)


class Evaluation:
    """An estimator's `observed` score, and the means to score other labellings.

    The observed score always comes from the real estimator and scorer. That one run raises
    scikit-learn's own errors and warnings, and is what the solver is checked against.
    """

    def __init__(self, route: Route, plan: FoldPlan, n_jobs: int | None, verbose: int) -> None:
        self._route, self._plan, self._n_jobs, self._verbose = route, plan, n_jobs, verbose
        started = time.perf_counter()
        self.observed = Refitter(route.job).score_labels(route.job.y, plan.observed)
        self._refit_seconds = max(time.perf_counter() - started, 1e-6)
        self._refitter = Refitter(route.job, route.scoring, validated=True)
        self.n_folds, self._handed_back = plan.observed.n_folds, 0

    def scores(self, permutations: Permutations, total: int) -> Array:
        """The scores of `total` permuted labellings."""
        batches = self._batches()
        explanation = Explanation("solver" if batches else "refit", self._route.reason)
        say(self._verbose, f"{total:,} permutations on the {explanation}")
        blocks: Iterator[Any]
        if batches:
            blocks = batches.run(permutations, total, self._hand_back)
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
        solver, scoring = self._route.solver, self._route.scoring
        if solver is None or scoring is None or not self._plan.observed.n_folds:
            return None
        batches = Batches(solver, scoring, self._plan, self.observed)
        if batches.reproduces_observed():
            return batches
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
        return refit_blocks(self._refitter, iter(singles), self._n_jobs if is_long else 1)

    def _refit_all(self, permutations: Permutations, total: int) -> Iterator[list[Any]]:
        # On one worker, draws alternate with fits, in case the estimator shares the generator.
        size, workers = 1, joblib.effective_n_jobs(self._n_jobs)
        if workers > 1:
            by_time = int(_TASK_SECONDS / self._refit_seconds)
            by_memory = _LARGEST_TASK // self._plan.observed.footprint
            size = max(1, min(by_time, by_memory, total // (16 * workers)))
        blocks = (drawn() for drawn in permutations.blocks(self._plan, total, size))
        return refit_blocks(self._refitter, blocks, self._n_jobs, self._verbose)
