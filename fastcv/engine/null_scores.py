"""Fits of permuted labels, of which only each permutation's mean score is kept."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fastcv.config import get_config
from fastcv.data.folds import Batch, count_rows
from fastcv.engine.certify_permutations import (
    CriticalValues,
    PermutationCertifier,
    PermutationScores,
)
from fastcv.engine.costs import TOO_SMALL
from fastcv.engine.draws import Draws
from fastcv.engine.execute import Evaluation, Rounds, execute
from fastcv.engine.families import scorings_of
from fastcv.engine.grid import FitGrid
from fastcv.engine.observed_scores import Observed, observe, uses_draws
from fastcv.engine.parallel import Workers
from fastcv.engine.permutations import Drawn, PermutationBatches, Permutations, ready
from fastcv.engine.plan import ExecutionPlan, Explanation, plan
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit_permutations import Refitter, is_plain
from fastcv.metrics import Scoring
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import has_wrapped_fit
from fastcv.rng import draw_seeds, draws_undone, saved_draws, seeds_of, stream_position
from fastcv.splitters.plans import FoldPlan, Splitting, may_draw, may_draw_globally, plan_folds
from fastcv_kernels import Array

# A task for a worker lasts about this long, unless its row numbers would outgrow the other limit.
_TASK_SECONDS, _LARGEST_TASK = 0.25, 2**21
_IN_TURN = "The estimator may share a random generator, so fits and draws take turns."


def plan_permutations(
    problem: Problem,
    splitting: Splitting,
    *,
    like: ExecutionPlan | None = None,
) -> ExecutionPlan:
    """Plan the fits. `splitting.compiled` says whether the work repays loading the kernels."""
    grid = FitGrid(is_permuted=True)
    if not splitting.compiled and get_config()["accelerate"] == "auto":
        return ExecutionPlan(problem, grid, [], TOO_SMALL)
    return plan(problem, grid, like=like)


def evaluate(problem: Problem, splitting: Splitting, rng: Any, workers: Workers) -> "NullScores":
    """Score the observed labels. `rng` is what the permutations will be drawn from."""
    cv, is_serial = splitting.cv, workers.beside(problem.estimator).count == 1
    chosen = plan_permutations(problem, splitting)
    if chosen.drawing and may_draw_globally(cv, rng):
        return InTurn(chosen, splitting, workers)
    if not (is_serial and _shares_generator(chosen, cv, rng)):
        restore, folds = saved_draws(), plan_folds(splitting, problem.y)
        position = stream_position()
        observed = observe(chosen, Batch.real(folds.observed))
        if not (is_serial and may_draw_globally(cv) and position != stream_position()):
            problem.class_columns.warn_of_any(folds.observed.pairs())
            return NullScores(chosen, folds, observed, workers)
        restore()  # The fits draw, though no parameter says so.
    return InTurn(replace(chosen, families=[], obstacle=_IN_TURN), splitting, workers)


class NullScores(Evaluation[PermutationScores]):
    """Scores permutations. A solver must first reproduce the scores of the observed labels."""

    _takes_turns = False

    def __init__(
        self, chosen: ExecutionPlan, folds: FoldPlan, observed: Observed, workers: Workers
    ) -> None:
        self._plan, self._folds, self.observed = chosen, folds, observed
        self.workers = workers.beside(chosen.problem.estimator)
        self._refitter = partial(Refitter, chosen.problem, observed.names, _scorings(chosen))
        self.real_seconds, self._keeps_states = observed.seconds, bool(chosen.drawing)

    def scores(self, permutations: Permutations, total: int) -> Array:
        """The first metric's scores for `total` permutations."""
        batches = PermutationBatches(lambda: permutations, self._folds, total)
        # Draws that affect no fit are only counted, which is far quicker than keeping their states.
        self._keeps_states = self._takes_turns or uses_draws(self._plan)
        draws = bool(self._plan.drawing) and not self._keeps_states
        with draws_undone() if draws else nullcontext(), progress_bar(total, "permutation") as bar:
            parts = list(self.stream(batches, self.observed.scores[:, np.newaxis], bar))
        n_fits = sum(model.n_fits for model in self._plan.drawing.values())
        draw_seeds(draws * total * self.observed.n_folds * n_fits)
        return np.concatenate([scores[:, 0] for scores in parts])

    def stream(
        self, batches: PermutationBatches, thresholds: Array, advance: Any
    ) -> Iterator[Array]:
        """Yield each batch's scores as [permutations, columns], and `advance` a progress bar.

        See `CriticalValues` for the meaning of `thresholds`.
        """
        self._batches, self.size, self.advance = batches, batches.total, advance
        self._certifier = self._checked(CriticalValues(self.observed.scores, thresholds))
        explanation = Explanation("solver" if self._certifier else "refit", self._plan.reason)
        say(self.workers.verbose, f"{batches.total:,} permutations on the {explanation}")
        n_fallbacks = 0
        for result in execute(self):
            n_fallbacks += len(result.fallbacks)
            yield result.scores
        self._plan.note_routes(self.size - n_fallbacks if self._certifier else 0, self.size)
        if self._certifier:
            say(self.workers.verbose, f"{n_fallbacks:,} of them fell back to the real estimator.")

    def certifiers(self) -> list[PermutationCertifier]:
        return [self._certifier] if self._certifier else []

    def refit_seconds(self, results: list[PermutationScores]) -> float:
        batches = (fallback.batch for result in results for fallback in result.fallbacks.values())
        count = self._plan.problem.n_places
        n_fits = sum(
            b.folds.n_folds * (count if b.places is None else len(b.places)) for b in batches
        )
        return self.real_seconds * n_fits / (count * self._folds.observed.n_folds)

    def for_threads(self, certifier: PermutationCertifier) -> Rounds:
        return certifier.work(self._batches, self._drawn)

    def for_workers(self, certifier: PermutationCertifier) -> Iterator[Drawn]:
        size = self._task_size(certifier.solver.cost(self._folds.observed))
        return (ready(drawn()) for drawn in self._drawn(size))

    def _drawn(self, size: int) -> Iterator[Drawn]:
        """The solver's batches."""
        if not self._keeps_states:
            return self._batches.batches(size)
        draws = Draws(self._plan)
        return (ready(draws.for_batch(drawn())) for drawn in self._batches.batches(size))

    def refit(self, certifier: Any, results: list[PermutationScores], workers: Workers) -> None:
        batches = (fallback.batch for result in results for fallback in result.fallbacks.values())
        refitted = chain(*replace(workers, verbose=0).map(self._refitter, batches))
        for result in results:
            result.fill(refitted)

    def refit_rest(self) -> Iterator[PermutationScores]:
        if not self._certifier:
            # On one worker, draws alternate with fits, in case the estimator shares the generator.
            size = 1 if self.workers.count == 1 else self._task_size(self.real_seconds)
            batches = (drawn() for drawn in self._batches.batches(size))
            yield from map(PermutationScores, self.workers.map(self._refitter, batches))

    def _checked(self, critical: CriticalValues) -> PermutationCertifier | None:
        if not (self._plan.families and self.observed.n_folds):
            return None
        [family] = self._plan.families
        certifier = PermutationCertifier.prepared(family, self._folds.observed, critical)
        if self.observed.is_solved or certifier.reproduces_observed(self.observed.states):
            return certifier
        # A real step may not be deterministic, float32 may settle a tie otherwise, and a wrapper
        # around `fit` may change the model. Any other disagreement is a fault of ours.
        is_excused = family.is_narrow or has_wrapped_fit(family.problem.estimator)
        if certifier.is_threadable and not is_excused:
            warnings.warn(
                "fastcv's solver does not reproduce the estimator's own score, so every "
                "permutation is refitted. The result is right, but slow. Please report this.",
                RuntimeWarning,
                stacklevel=2,
            )
        return None

    def _task_size(self, seconds_each: float) -> int:
        by_memory = _LARGEST_TASK // self._folds.observed.footprint
        by_time = int(_TASK_SECONDS / seconds_each)
        return max(1, min(by_time, by_memory, self.size // (16 * self.workers.count)))


class InTurn(NullScores):
    """For an estimator that shares a random generator with the splitter or the permutations.

    The order of the draws then decides the answer, so this keeps scikit-learn's: clone, permute,
    and then split and fit one fold at a time. For a solver, only the fits' draws take that turn.
    """

    _takes_turns = True

    def __init__(self, chosen: ExecutionPlan, splitting: Splitting, workers: Workers) -> None:
        problem, self._splitting = chosen.problem, splitting
        pairs = problem.watched(splitting.pairs(problem.y))
        folds: Any = None  # No permutation's folds are made ahead of its draws.
        if chosen.families:
            y_index = np.arange(count_rows(problem.X), dtype=np.uint32)[np.newaxis]
            batch = Draws(chosen).between(pairs, y_index)
            observed, folds = observe(chosen, batch), FoldPlan(batch.folds, folds)
        else:
            observed = Observed.of_pairs(problem, pairs)
        super().__init__(chosen, folds, observed, workers)

    def _drawn(self, size: int) -> Iterator[Drawn]:
        draws, source = Draws(self._plan), self._batches.begin()
        for _ in range(self.size):
            y_index = source.draw(1)()
            pairs = self._splitting.pairs(self._plan.problem.permuted_y(y_index[0]))
            yield ready(draws.between(pairs, y_index))

    def refit_rest(self) -> Iterator[PermutationScores]:
        if self._certifier:
            return
        refitter, source = Refitter(self._plan.problem), self._batches.begin()
        for _ in range(self.size):
            clones, y = refitter.clones(), self._plan.problem.permuted_y(source.draw(1)()[0])
            columns = refitter.score_pairs(clones, y, self._splitting.pairs(y))
            yield PermutationScores(np.array([[np.mean(columns["score"])]]))


def _shares_generator(chosen: ExecutionPlan, cv: Any, rng: Any) -> bool:
    """Whether a fit or the scorer might use a generator that splitting or permuting moves on."""
    if chosen.families:
        return False
    estimator = chosen.problem.estimator
    seeds = seeds_of(estimator)
    is_seeded = _scorings(chosen) and is_plain(estimator) and None not in seeds
    return any(seed is rng for seed in seeds) or (may_draw(cv) and not is_seeded)


def _scorings(chosen: ExecutionPlan) -> dict[str, Scoring] | None:
    """The metrics' kernels, which score real fits too if the problem repays them."""
    if chosen.families:
        return chosen.families[0].scorings
    if chosen.reason not in (TOO_SMALL, _IN_TURN) and get_config()["accelerate"] != "never":
        with suppress(UnsupportedError):
            return scorings_of(chosen.problem, chosen.problem.estimator)
    return None
