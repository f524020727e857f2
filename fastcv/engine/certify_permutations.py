"""Decide which permutations' scores from a solver can be trusted, and which need a refit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastcv import threads
from fastcv.data.folds import Batch, Folds
from fastcv.engine.certify import Warned
from fastcv.engine.execute import Certifier, Rounds
from fastcv.engine.families import Family
from fastcv.engine.mean_scores import Solved, solve
from fastcv.engine.permutations import Drawn, PermutationBatches
from fastcv.engine.refit_permutations import Refitter
from fastcv.models.solver import Schedule
from fastcv_kernels import Array

# Sizes count one number for each row, output and permutation. A batch should fit the cache, yet
# hold enough permutations for matrix products to pay, so long as memory and Ctrl-C allow.
_CACHED_SIZE, _LARGEST_BATCH = 2**18, 2**21
_ENOUGH_PERMUTATIONS, _BATCH_SECONDS = 16, 0.05
# The work is cut into a batch for each of many threads, but each batch has a cost in Python. So it
# lasts at least this long, or holds at least this many permutations.
_MOST_THREADS, _SHORTEST_SECONDS, _ENOUGH_TO_SHARE = 64, 0.03, 500
# A round of batches ends with the fits that fell back, which it holds until then.
_LARGEST_ROUND, _ROUND_SECONDS = 2**24, 0.5
# A score within this many score errors of a critical value could lie on either side of it.
_NEAR = 4


class CriticalValues(NamedTuple):
    """What the permutations' scores are compared with.

    Attributes
    ----------
    observed : float64[metrics]
        The scores of the observed labels.
    thresholds : float64[metrics, count], rising
        A score must be on the same side of each of these as the real estimator's.
    """

    observed: Array
    thresholds: Array

    def distances(self, scores: Array) -> Array:
        """The distance from each of scores[permutations, metrics] to its nearest threshold."""
        out = np.empty_like(scores)
        for column, thresholds, distances in zip(scores.T, self.thresholds, out.T, strict=True):
            places = thresholds.searchsorted(column) - [[0], [1]]
            distances[:] = np.abs(column - thresholds.take(places, mode="clip")).min(axis=0)
        return out


class Fallback(NamedTuple):
    """A permutation to refit. If only its `fold` is refitted, `values` has the others' scores."""

    batch: Batch
    values: Array | None = None
    fold: int = 0


@dataclass(frozen=True)
class PermutationScores:
    """A batch's scores [permutations, metrics], and by position those that are to be refitted."""

    scores: Array
    fallbacks: dict[int, Fallback] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.scores)

    @property
    def n_solved(self) -> int:
        return self.size - sum(fallback.values is None for fallback in self.fallbacks.values())

    def fill(self, refitted: Iterator[Array]) -> None:
        """Take the real estimator's scores for each fallback in turn."""
        for position, (_, values, fold) in self.fallbacks.items():
            if values is None:
                self.scores[position] = next(refitted)
            else:
                values[:, fold] = next(refitted)
                self.scores[position] = values.mean(axis=1)


class PermutationCertifier(Certifier[Drawn, PermutationScores]):
    """A permutation falls back if its score is in doubt, or too near a critical value."""

    def __init__(self, family: Family, schedule: Schedule, critical: CriticalValues) -> None:
        super().__init__(family, schedule, critical)
        self._critical, self._warned = critical, Warned()

    @classmethod
    def prepared(cls, family: Family, folds: Folds, critical: Any = None) -> "PermutationCertifier":
        """Without `critical` values, it can give only its `exact_scores`."""
        certifier = cls(family, Schedule(folds, is_permuted=True), critical)
        certifier.prepare()
        return certifier

    def exact_scores(self, observed: Batch) -> dict[str, Array] | None:
        """The observed labels' scores by metric and fold, if they are right to the last bit."""
        if self.family.is_narrow or not self.is_threadable:
            return None
        solved = self._solve_observed(observed)
        if solved.score_errors.any() or solved.notes.any():
            return None
        return dict(zip(self.family.scorings, solved.folds.values[0], strict=True))

    def reproduces_observed(self, states: Array | None) -> bool:
        """Return False if the solver is sure of a wrong score for the observed labels."""
        batch = replace(Batch.real(self.schedule.folds), states=states)
        solved, observed = self._solve_observed(batch), self._critical.observed
        scores, errors = solved.scores[0], solved.score_errors[0]
        is_same = np.isclose(scores, observed, rtol=0, atol=0, equal_nan=True)
        if self.family.is_narrow:  # Near ties may have gone the other way.
            errors = np.where(errors, errors, self.family.tolerance)
        with np.errstate(invalid="ignore"):
            is_near = abs(scores - observed) <= _NEAR * errors
        return bool(np.all(is_same | np.isinf(errors) | is_near))

    def work(
        self, permutations: PermutationBatches, batches: Callable[[int], Iterator[Drawn]]
    ) -> Rounds:
        """Divide the permutations into rounds of `batches`, which takes their size.

        Batch sizes do not depend on the number of threads, so the last bits of the scores do not
        either.
        """
        folds, total = self.schedule.folds, permutations.total
        held = folds.footprint * self.family.data.targets.n_outputs
        seconds = self.solver.cost(folds)
        by_memory = max(_CACHED_SIZE // held, min(_ENOUGH_PERMUTATIONS, _LARGEST_BATCH // held))
        for_threads = max(
            min(int(_SHORTEST_SECONDS / seconds), max(_ENOUGH_TO_SHARE, total // 4)),
            total // _MOST_THREADS,
        )
        size = max(1, min(by_memory, int(_BATCH_SECONDS / seconds), for_threads))
        n_threads = min(threads.thread_count(), -(-total // size))
        most = max(n_threads, _LARGEST_ROUND // (size * folds.footprint))
        first = most if permutations.is_wanted is None else n_threads
        _keep_freed_memory()
        return Rounds(batches(size), n_threads, first, most, _ROUND_SECONDS)

    def solve(self, item: Drawn) -> PermutationScores:
        batch, truth = item(), self.family.data.targets.values
        solved, fallbacks = solve(self.family, self.solver, batch), {}
        scores, errors = solved.scores, solved.score_errors
        is_doubted = np.isinf(errors) | (self._critical.distances(scores) < _NEAR * errors)
        is_open: Any = is_doubted.any(axis=1)
        if not self.family.problem.policy.is_lenient:
            self._warned.open_firsts(solved.notes[:, 0], is_open)
        for position in np.flatnonzero(is_open).tolist():
            fold, one = solved.lone_fallback(position), batch.pick(position)
            is_repeatable = batch.folds.shared and batch.states is None
            if is_repeatable and np.array_equal(truth[:, one.y_index[0]], truth):
                scores[position] = self._critical.observed
            elif fold is not None and self.solver.is_threadable(batch.folds):
                # Such a solver runs no step that could remember the folds before.
                part = Batch(one.y_index, one.folds.part(range(fold, fold + 1)))
                part = part.with_states(one.states, (slice(None), [fold]))
                fallbacks[position] = Fallback(part, solved.folds.values[position].copy(), fold)
            else:
                fallbacks[position] = Fallback(one)
        return PermutationScores(scores, fallbacks)

    def skip(self, item: Drawn) -> PermutationScores:
        batch = item()
        fallbacks = {position: Fallback(batch.pick(position)) for position in range(len(batch))}
        return PermutationScores(np.empty((len(batch), len(self.family.scorings))), fallbacks)

    def refit_here(self, result: PermutationScores) -> None:
        result.fill(self._refitter(fallback.batch)[0] for fallback in result.fallbacks.values())

    @cached_property
    def _refitter(self) -> Refitter:
        return Refitter(self.family.problem, tuple(self.family.scorings), self.family.scorings)

    def _solve_observed(self, batch: Batch) -> Solved:
        with self.blas():
            return solve(self.family, self.solver, batch)


def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system beyond twice the largest array yet freed, up to
    32 MiB. Each batch would then fault its pages in anew, which doubles a linear model's time."""
    np.empty(31 * 2**20, np.uint8)
