"""Run a solver over blocks on threads, and have the real estimator settle what it leaves open."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastcv import threads
from fastcv.engine.permutations import Drawn, Permutations
from fastcv.engine.routes import Route
from fastcv.engine.solved import Warned, solve
from fastcv.metrics import Scoring
from fastcv.rowsets import Block, Folds
from fastcv.solvers import Model, Solver
from fastcv.splitters.plans import FoldPlan
from fastcv_kernels import Array

# Sizes count one number for each row, output and labelling. A block should fit the cache, yet
# hold enough labellings for matrix products to pay, so long as memory and Ctrl-C allow.
_CACHED_SIZE, _LARGEST_BLOCK = 2**18, 2**21
_ENOUGH_LABELLINGS, _BLOCK_SECONDS = 16, 0.05
# A round of blocks ends with its hand-backs, which it holds until then.
_LARGEST_ROUND, _ROUND_SECONDS = 2**24, 0.5
# A score within this many margins of the observed one could lie on either side of it.
_NEAR = 4


class HandBack(NamedTuple):
    """A labelling to refit. If only its `fold` is refitted, `values` has the others' scores."""

    block: Block
    values: Array | None = None
    fold: int = 0

    def score(self, refitted: Any) -> Any:
        if self.values is None:
            return refitted
        self.values[self.fold] = refitted
        return np.mean(self.values)


@dataclass
class Batches:
    """A solver's scores for labellings that are to be compared with the `observed` score."""

    solver: Solver
    model: Model
    scoring: Scoring
    observed: float
    _warned: Warned = field(default_factory=Warned)

    @classmethod
    def prepared(cls, route: Route, folds: Folds, observed: float) -> "Batches":
        """For a solver route, and labellings with folds like these."""
        family = route.families[0]
        assert route.scoring is not None
        with np.errstate(all="ignore"):
            family.solver.prepare(folds)
        return cls(family.solver, family.models[0], route.scoring, observed)

    def blas_for(self, folds: Folds) -> AbstractContextManager[None]:
        return threads.serial_blas() if self.solver.is_threadable(folds) else nullcontext()

    def reproduces_observed(self, folds: Folds) -> bool:
        """False if the solver vouches for another score of the real labelling."""
        with self.blas_for(folds):
            solved = solve(self.solver, self.model, self.scoring, Block.real(folds))
        score, margin = solved.scores[0], solved.margins[0]
        same = np.isclose(score, self.observed, rtol=0, atol=0, equal_nan=True)
        return bool(same or np.isinf(margin) or abs(score - self.observed) <= _NEAR * margin)

    def run(
        self,
        permutations: Permutations,
        plan: FoldPlan,
        total: int,
        refit: Callable[[list[Block]], Iterator[list[Any]]],
    ) -> Iterator[Array]:
        """Yield the scores of `total` labellings, block by block."""
        held = plan.observed.footprint * self.solver.n_outputs
        by_memory = max(_CACHED_SIZE // held, min(_ENOUGH_LABELLINGS, _LARGEST_BLOCK // held))
        size = max(1, min(by_memory, int(_BLOCK_SECONDS / self.solver.cost(plan.observed))))
        blocks = permutations.blocks(plan, total, size)
        workers = min(threads.thread_count(), -(-total // size))
        workers = workers if self.solver.is_threadable(plan.observed) else 1
        most = max(workers, _LARGEST_ROUND // (size * plan.observed.footprint))
        while total:
            with self.blas_for(plan.observed):
                results = threads.drain(self.solve, _one_round(blocks, most), workers)
            left_open = [single.block for _, singles in results for single in singles.values()]
            refitted = chain.from_iterable(refit(left_open))
            for scores, singles in results:
                scores[list(singles)] = [own.score(next(refitted)) for own in singles.values()]
                total -= len(scores)
                yield scores
            next(refitted, None)  # joblib keeps its workers only if its generator runs to the end.

    def solve(self, drawn: Drawn) -> tuple[Array, dict[int, HandBack]]:
        """A block's scores, and by position the labellings that are to be refitted."""
        block = drawn()
        solved = solve(self.solver, self.model, self.scoring, block)
        scores, margins, truth = solved.scores, solved.margins, self.scoring.metric.truth
        is_open = np.isinf(margins) | (np.abs(scores - self.observed) < _NEAR * margins)
        self._warned.open_firsts(solved.notes, is_open)
        singles = {}
        for b in np.flatnonzero(is_open).tolist():
            if block.folds.shared and np.array_equal(truth[:, block.orders[b]], truth):
                scores[b] = self.observed
            elif (k := solved.lone_doubt(b)) is not None and self.solver.is_threadable(block.folds):
                # Such a solver runs no step that could remember the folds before.
                alone = Block(block.orders[[b]], block.folds.pick(b).part(range(k, k + 1)))
                singles[b] = HandBack(alone, solved.folds.values[b].copy(), k)
            else:
                singles[b] = HandBack(block.pick(b))
        return scores, singles


def _one_round(blocks: Iterator[Drawn], most: int) -> Iterator[Drawn]:
    deadline = time.monotonic() + _ROUND_SECONDS
    for count, drawn in enumerate(blocks, start=1):
        yield drawn
        if count == most or time.monotonic() > deadline:
            return
