"""Decide which permutations' scores from a solver can be trusted, and which need a refit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastcv import threads
from fastcv.data.folds import Batch, Folds
from fastcv.engine import float32
from fastcv.engine.certify import NEAR, Warned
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
_ENOUGH_PERMUTATIONS, _ENOUGH_FOR_PLACES, _BATCH_SECONDS = 16, 128, 0.05
# The work is cut into a batch for each of many threads, but each batch has a cost in Python. So it
# lasts at least this long, or holds at least this many permutations.
_MOST_THREADS, _SHORTEST_SECONDS, _ENOUGH_TO_SHARE = 64, 0.03, 500
# A round of batches ends with the fits that fell back, which it holds until then.
_LARGEST_ROUND, _ROUND_SECONDS = 2**24, 0.5


class CriticalValues(NamedTuple):
    """What the permutations' scores are compared with.

    Attributes
    ----------
    observed : float64[columns]
        The scores of the observed labels, in the columns of `Solved`.
    thresholds : float64[metrics or columns, count], rising
        A score must be on the same side of each of these as the real estimator's.
    """

    observed: Array
    thresholds: Array

    def are_near(self, scores: Array, errors: Array) -> Array:
        """Which of scores[permutations, columns] are within a few `errors` of a threshold."""
        if not errors.any():
            return np.zeros(scores.shape, bool)
        table = scores.reshape(-1, len(self.thresholds))
        out = np.empty_like(table)
        for column, thresholds, distances in zip(table.T, self.thresholds, out.T, strict=True):
            places = thresholds.searchsorted(column) - [[0], [1]]
            distances[:] = np.abs(column - thresholds.take(places, mode="clip")).min(axis=0)
        return out.reshape(scores.shape) < NEAR * errors


class Fallback(NamedTuple):
    """A permutation to refit. If only its `fold` is refitted, `values` has the others' scores.

    `columns` are those that its places have among the scores.
    """

    batch: Batch
    values: Array | None = None
    fold: int = 0
    columns: Any = slice(None)


@dataclass(frozen=True)
class PermutationScores:
    """A batch's scores [permutations, columns], and by position those that are to be refitted."""

    scores: Array
    fallbacks: dict[int, Fallback] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.scores)

    @property
    def n_solved(self) -> float:
        whole = (fallback for fallback in self.fallbacks.values() if fallback.values is None)
        n_open = sum(self.scores[0, fallback.columns].size for fallback in whole)
        return self.size - n_open / self.scores.shape[1]  # type: ignore[no-any-return]

    def fill(self, refitted: Iterator[Array]) -> None:
        """Take the real estimator's scores for each fallback in turn."""
        for position, (_, values, fold, columns) in self.fallbacks.items():
            if values is None:
                self.scores[position, columns] = next(refitted)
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
        """Without `critical` values, it can give only the scores of the observed labels."""
        family = float32.for_permutations(family, folds)
        certifier = cls(family, Schedule(folds, is_permuted=True), critical)
        certifier.prepare()
        return certifier

    def sure_scores(self, observed: Batch, *, may_round: bool) -> tuple[Solved, Array]:
        """The observed labels' scores, and which columns may stand for the real estimator's.

        They must be right to the last bit, unless they `may_round`.
        """
        solved = self._solve_observed(observed)
        errors = solved.score_errors[0]
        is_exact = (errors == 0) & (self.is_threadable and not self.family.is_narrow)
        return solved, (np.isfinite(errors) if may_round else is_exact) & (solved.notes[0] == 0)

    def winners(self, observed: Batch) -> Array | None:
        """The candidate that a search chooses in each fold, if none of them is in doubt."""
        with self.blas(), np.errstate(all="ignore"):
            [found] = self.solver.predict(observed)
        return None if found.winners is None or found.winners.min() < 0 else found.winners[0]

    def reproduces_observed(self, states: Array | None) -> bool:
        """Return False if the solver is sure of a wrong score for the observed labels."""
        batch = replace(Batch.real(self.schedule.folds), states=states)
        solved, observed = self._solve_observed(batch), self._critical.observed
        scores, errors = solved.scores[0], solved.score_errors[0]
        is_same = np.isclose(scores, observed, rtol=0, atol=0, equal_nan=True)
        if self.family.is_narrow:  # Near ties may have gone the other way.
            errors = np.where(errors, errors, self.family.tolerance)
        with np.errstate(invalid="ignore"):
            is_near = abs(scores - observed) <= NEAR * errors
        return bool(np.all(is_same | np.isinf(errors) | is_near))

    def work(
        self, permutations: PermutationBatches, batches: Callable[[int], Iterator[Drawn]]
    ) -> Rounds:
        """Divide the permutations into rounds of `batches`, which takes their size.

        Batch sizes do not depend on the number of threads, so the last bits of the scores do not
        either.
        """
        folds, total = self.schedule.folds, permutations.total
        held = folds.footprint * self.family.data.targets.n_outputs * self.family.problem.n_places
        enough = _ENOUGH_FOR_PLACES if self.family.problem.places else _ENOUGH_PERMUTATIONS
        seconds = self.solver.cost(folds)
        by_memory = max(_CACHED_SIZE // held, min(enough, _LARGEST_BATCH // held))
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
        batch, problem, truth = item(), self.family.problem, self.family.data.targets.values
        solved, fallbacks = solve(self.family, self.solver, batch), {}
        scores, errors = solved.scores, solved.score_errors
        is_doubted = np.isinf(errors) | self._critical.are_near(scores, errors)
        is_open: Any = is_doubted.any(axis=1)
        if not problem.policy.is_lenient:
            self._warned.open_firsts(solved.notes[:, 0], is_open)
        for position in np.flatnonzero(is_open).tolist():
            fold, one = solved.lone_fallback(position), batch.pick(position)
            is_repeatable = batch.folds.shared and batch.states is None
            is_repeatable = is_repeatable and not problem.has_residual_targets
            if is_repeatable and np.array_equal(truth[:, one.y_index[0]], truth):
                scores[position] = self._critical.observed
            elif problem.places:
                is_wanted = is_doubted[position].reshape(problem.n_places, -1).any(axis=1)
                columns = np.flatnonzero(is_wanted.repeat(len(self.family.scorings)))
                one = replace(one, places=np.flatnonzero(is_wanted))
                fallbacks[position] = Fallback(one, columns=columns)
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
        return PermutationScores(np.empty((len(batch), len(self._critical.observed))), fallbacks)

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
