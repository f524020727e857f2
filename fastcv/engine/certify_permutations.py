"""Run a solver over blocks on threads, and have the real estimator settle what it leaves open."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastcv import threads
from fastcv.data.folds import Batch, Folds
from fastcv.engine.certify import Solved, Warned, solve
from fastcv.engine.families import Route
from fastcv.engine.permutations import Drawn, PermutationBatches
from fastcv.models.base import Solver
from fastcv_kernels import Array

# Sizes count one number for each row, output and labelling. A block should fit the cache, yet
# hold enough labellings for matrix products to pay, so long as memory and Ctrl-C allow.
_CACHED_SIZE, _LARGEST_BLOCK = 2**18, 2**21
_ENOUGH_LABELLINGS, _BLOCK_SECONDS = 16, 0.05
# A job that would fit one block is cut into a few, for the threads, of at least this many.
_ENOUGH_TO_SHARE = 500
# A round of blocks ends with its hand-backs, which it holds until then.
_LARGEST_ROUND, _ROUND_SECONDS = 2**24, 0.5
# A score within this many margins of a threshold could lie on either side of it.
_NEAR = 4


class CriticalValues(NamedTuple):
    """What scores are held against.

    Attributes
    ----------
    observed : float64[metrics]
        The real labelling's scores.
    thresholds : float64[metrics, count], rising
        A score must be on the same side of each of these as the real estimator's.
    """

    observed: Array
    thresholds: Array

    def distances(self, scores: Array) -> Array:
        """From each of scores[labellings, metrics] to its nearest threshold."""
        out = np.empty_like(scores)
        for own, bars, distances in zip(scores.T, self.thresholds, out.T, strict=True):
            places = bars.searchsorted(own) - [[0], [1]]
            distances[:] = np.abs(own - bars.take(places, mode="clip")).min(axis=0)
        return out


class Fallback(NamedTuple):
    """A labelling to refit. If only its `fold` is refitted, `values` has the others' scores."""

    batch: Batch
    values: Array | None = None
    fold: int = 0

    def scores(self, refitted: Array) -> Any:
        if self.values is None:
            return refitted
        self.values[:, self.fold] = refitted
        return self.values.mean(axis=1)


@dataclass
class Batches:
    """A solver's scores for labellings, as far as it can vouch for them."""

    route: Route
    solver: Solver
    bars: CriticalValues
    _warned: Warned = field(default_factory=Warned)

    @classmethod
    def prepared(cls, route: Route, folds: Folds, bars: CriticalValues | None = None) -> "Batches":
        """For a solver route, and labellings with folds like these."""
        solver = route.families[0].solver
        with np.errstate(all="ignore"):
            solver.prepare(folds)
        return cls(route, solver, bars or CriticalValues(np.empty(0), np.empty(0)))

    def blas_for(self, folds: Folds) -> AbstractContextManager[None]:
        return threads.serial_blas() if self.solver.is_threadable(folds) else nullcontext()

    def exact_scores(self, folds: Folds) -> dict[str, Array] | None:
        """The real labelling's scores by metric and fold, if they are right to the last bit."""
        if self.route.families[0].is_narrow:
            return None
        solved = self._solve_real(folds)
        if solved.margins.any() or solved.notes.any() or not self.solver.is_threadable(folds):
            return None
        return dict(zip(self.route.scorings or (), solved.folds.values[0], strict=True))

    def reproduces_observed(self, folds: Folds) -> bool:
        """False if the solver vouches for another score of the real labelling."""
        solved, observed = self._solve_real(folds), self.bars.observed
        scores, margins = solved.scores[0], solved.margins[0]
        same = np.isclose(scores, observed, rtol=0, atol=0, equal_nan=True)
        if (family := self.route.families[0]).is_narrow:  # Near ties may have gone the other way.
            margins = np.where(margins, margins, family.tolerance)
        with np.errstate(invalid="ignore"):
            is_near = abs(scores - observed) <= _NEAR * margins
        return bool(np.all(same | np.isinf(margins) | is_near))

    def run(
        self, labellings: PermutationBatches, refit: Callable[[list[Batch]], Iterator[Array]]
    ) -> Iterator[Array]:
        """Yield scores [labellings, metrics], block by block."""
        folds = labellings.plan.observed
        held = folds.footprint * self.solver.n_outputs
        by_memory = max(_CACHED_SIZE // held, min(_ENOUGH_LABELLINGS, _LARGEST_BLOCK // held))
        size = max(1, min(by_memory, int(_BLOCK_SECONDS / self.solver.cost(folds))))
        size = min(size, max(_ENOUGH_TO_SHARE, labellings.total // 4))
        blocks = labellings.blocks(size)
        _keep_freed_memory()
        workers = min(threads.thread_count(), -(-labellings.total // size))
        workers = workers if self.solver.is_threadable(folds) else 1
        most = max(workers, _LARGEST_ROUND // (size * folds.footprint))
        length = most if labellings.is_wanted is None else workers
        while (first := next(blocks, None)) is not None:
            with self.blas_for(folds):
                one_round = _one_round(chain([first], blocks), length)
                results = threads.drain(self.solve, one_round, workers)
            left_open = [single.batch for _, singles in results for single in singles.values()]
            refitted = chain.from_iterable(refit(left_open))
            for scores, singles in results:
                for b, own in singles.items():
                    scores[b] = own.scores(next(refitted))
                yield scores
            next(refitted, None)  # joblib keeps its workers only if its generator runs to the end.
            length = min(most, length + -(-length // 2))

    def solve(self, drawn: Drawn) -> tuple[Array, dict[int, Fallback]]:
        """A block's scores, and by position the labellings that are to be refitted."""
        batch = drawn()
        solved, truth = solve(self.route, batch), self.route.families[0].data.targets.values
        scores, margins = solved.scores, solved.margins
        is_doubted = np.isinf(margins) | (self.bars.distances(scores) < _NEAR * margins)
        is_open: Any = is_doubted.any(axis=1)
        if not self.route.problem.policy.is_lenient:
            self._warned.open_firsts(solved.notes[:, 0], is_open)
        singles = {}
        for b in np.flatnonzero(is_open).tolist():
            if batch.folds.shared and np.array_equal(truth[:, batch.y_index[b]], truth):
                scores[b] = self.bars.observed
            elif (k := solved.lone_doubt(b)) is not None and self.solver.is_threadable(batch.folds):
                # Such a solver runs no step that could remember the folds before.
                alone = Batch(batch.y_index[[b]], batch.folds.pick(b).part(range(k, k + 1)))
                singles[b] = Fallback(alone, solved.folds.values[b].copy(), k)
            else:
                singles[b] = Fallback(batch.pick(b))
        return scores, singles

    def _solve_real(self, folds: Folds) -> Solved:
        with self.blas_for(folds):
            return solve(self.route, Batch.real(folds))


def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system beyond twice the largest array yet freed, up to
    32 MiB. Each block would then fault its pages in anew, which doubles a linear model's time."""
    np.empty(31 * 2**20, np.uint8)


def _one_round(blocks: Iterator[Drawn], most: int) -> Iterator[Drawn]:
    deadline = time.monotonic() + _ROUND_SECONDS
    for count, drawn in enumerate(blocks, start=1):
        yield drawn
        if count == most or time.monotonic() > deadline:
            return
