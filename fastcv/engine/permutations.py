"""Draw permutations."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, Protocol

import numpy as np

import fastcv_kernels as kernels
from fastcv import rng as streams
from fastcv.data.folds import Batch, Folds
from fastcv.data.labels import Labels
from fastcv.splitters.plans import FoldPlan
from fastcv_kernels import Array


class Source(Protocol):
    """A sequence of permutations. `rng` is the generator that it draws from, if any."""

    rng: Any

    def draw(self, count: int) -> Callable[[], Array]:
        """Advance by `count` permutations, and return a function that gives their `y_index`."""


class Permutations:
    """The permutations that scikit-learn draws from `rng`: of all rows, or within each group."""

    def __init__(self, n_rows: int, groups: Labels | None, rng: Any, *, compiled: bool) -> None:
        self.rng, self._compiled = rng, compiled and streams.can_follow(rng)
        if groups is None:
            self._members, self._bounds = np.arange(n_rows, dtype=np.uint32), np.array([0, n_rows])
        else:
            self._members = groups.sorted_rows().astype(np.uint32)
            self._bounds = np.concatenate([[0], np.cumsum(groups.counts, dtype=np.int64)])

    def draw(self, count: int) -> Callable[[], Array]:
        members, bounds = self._members, self._bounds
        # Borrowing the generator's state costs as much as NumPy takes for this many rows.
        if not self._compiled or count * (len(members) + 500 * len(bounds)) < 5000:
            y_index = np.empty((count, len(members)), np.uint32)
            for order in y_index:
                for rows in np.split(members, bounds[1:-1]):
                    order[rows] = self.rng.permutation(rows)
            return lambda: y_index
        swaps = streams.draw_swaps(self.rng, bounds, count)

        def finish() -> Array:
            kernels.shuffle.permutations(swaps, bounds, members)
            return swaps

        return finish


# A batch whose random draws are done. Calling it finishes the batch, and any thread may do so.
Drawn = Callable[[], Batch]

_FIRST_BLOCK = 16
# At most about this many row numbers are skipped at once, and kept for the next reader.
_LARGEST_SKIP, _MOST_KEPT = 2**21, 2**25


@dataclass
class PermutationBatches:
    """The permutations from number `start` up to `total`, in batches.

    Each pass over them takes a new source from `begin`.

    Attributes
    ----------
    is_wanted : callable or None
        Returns whether to go on. If it is given, batches start small and double, so that little is
        wasted. Where they end depends on the position alone, so a resumed run repeats every last
        bit.
    is_reread : bool
        Whether to keep the batches, memory allowing, so that they are drawn and split once.
    """

    begin: Callable[[], Source]
    plan: FoldPlan
    total: int
    start: int = 0
    is_wanted: Callable[[], bool] | None = None
    is_reread: bool = False
    _kept: list[Drawn] = field(default_factory=list)

    def batches(self, size: int) -> Iterator[Drawn]:
        """Yield batches of at most `size` permutations, drawing as scikit-learn would."""
        is_small = self.total * self.plan.observed.footprint <= _MOST_KEPT
        if self.start or not (self.is_reread and is_small):
            return self._fresh(size)
        self._kept = self._kept or [ready(drawn()) for drawn in self._fresh(size)]
        return iter(self._kept)

    def _fresh(self, size: int) -> Iterator[Drawn]:
        source, plan, done = self.begin(), self.plan, self.start
        step = _LARGEST_SKIP // plan.observed.footprint + 1
        for skipped in range(0, done, step):
            source.draw(min(step, done - skipped))
        while done < self.total and (self.is_wanted is None or self.is_wanted()):
            count = min(size, self.total - done)
            count = count if self.is_wanted is None else min(count, max(_FIRST_BLOCK, done))
            if plan.one_by_one or (plan.stream is not None and plan.stream is source.rng):
                yield from _alternating(source, plan, count)
            elif plan.stream is None:
                yield partial(_with_folds, source.draw(count), plan)
            else:
                yield ready(_with_folds(source.draw(count), plan))
            done += count


def _alternating(source: Source, plan: FoldPlan, count: int) -> Iterator[Drawn]:
    """Split each permutation before drawing the next, as the splitter may share the generator."""
    singles = [_with_folds(source.draw(1), plan) for _ in range(count)]
    for _, alike in groupby(singles, key=lambda batch: batch.folds.shape):
        y_index, folds = zip(*((batch.y_index, batch.folds) for batch in alike), strict=True)
        yield ready(Batch(np.vstack(y_index), Folds.stack(folds)))


def _with_folds(finish: Callable[[], Array], plan: FoldPlan) -> Batch:
    y_index = finish()
    return Batch(y_index, plan.split(y_index))


def ready(batch: Batch) -> Drawn:
    """A batch that is finished, and that can be sent to a worker."""
    return partial(copy, batch)
