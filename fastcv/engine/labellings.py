"""Pair labellings with their folds, in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np

from fastcv.engine.permutations import Source
from fastcv.rowsets import Block, Folds
from fastcv.splitters.plans import FoldPlan
from fastcv_kernels import Array

# A block whose random draws are done. Calling it does the rest, which any thread may.
Drawn = Callable[[], Block]

_FIRST_BLOCK = 16
# Labellings are skipped, and kept for the next reader, up to about so many row numbers.
_LARGEST_SKIP, _MOST_KEPT = 2**21, 2**25


@dataclass
class Labellings:
    """Those from number `start` up to `total`. Each reading takes a new source from `begin`.

    Attributes
    ----------
    is_wanted : callable or None
        Says whether to go on. With it, blocks start small and double, so that little is wasted.
        Where they end depends on the position alone, so a resumed run repeats every last bit.
    is_reread : bool
        Whether to keep the blocks, memory allowing, so that they are drawn and split once.
    """

    begin: Callable[[], Source]
    plan: FoldPlan
    total: int
    start: int = 0
    is_wanted: Callable[[], bool] | None = None
    is_reread: bool = False
    _kept: list[Drawn] = field(default_factory=list)

    def blocks(self, size: int) -> Iterator[Drawn]:
        """Yield at most `size` labellings to a block, drawing as scikit-learn would."""
        is_small = self.total * self.plan.observed.footprint <= _MOST_KEPT
        if self.start or not (self.is_reread and is_small):
            return self._fresh(size)
        self._kept = self._kept or [_ready(drawn()) for drawn in self._fresh(size)]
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
                yield _ready(_with_folds(source.draw(count), plan))
            done += count


def _alternating(source: Source, plan: FoldPlan, count: int) -> Iterator[Drawn]:
    """The splitter may draw from our generator, so each labelling is split before the next."""
    singles = [_with_folds(source.draw(1), plan) for _ in range(count)]
    for _, alike in groupby(singles, key=lambda block: block.folds.shape):
        orders, folds = zip(*((block.orders, block.folds) for block in alike), strict=True)
        yield _ready(Block(np.vstack(orders), Folds.stack(folds)))


def _with_folds(finish: Callable[[], Array], plan: FoldPlan) -> Block:
    orders = finish()
    return Block(orders, plan.split(orders))


def _ready(block: Block) -> Drawn:
    return lambda: block
