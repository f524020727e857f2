"""Draw permuted labellings, and pair them with their folds in blocks."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv import streams
from fastcv.labels import Labels
from fastcv.rowsets import Block, Folds
from fastcv.splitters.plans import FoldPlan
from fastcv_kernels import Array

# A block whose random draws are done. Calling it does the rest, which any thread may.
Drawn = Callable[[], Block]


class Permutations:
    """The permutations that scikit-learn draws from `rng`: of all rows, or within each group."""

    def __init__(self, n_rows: int, groups: Labels | None, rng: Any, *, compiled: bool) -> None:
        self._rng, self._compiled = rng, compiled and streams.can_follow(rng)
        if groups is None:
            self._members, self._bounds = np.arange(n_rows, dtype=np.uint32), np.array([0, n_rows])
        else:
            self._members = groups.sorted_rows().astype(np.uint32)
            self._bounds = np.concatenate([[0], np.cumsum(groups.counts, dtype=np.int64)])

    def blocks(self, plan: FoldPlan, total: int, size: int) -> Iterator[Drawn]:
        """Yield `total` labellings, at most `size` to a block, drawing as scikit-learn would."""
        for done in range(0, total, size):
            count = min(size, total - done)
            if plan.one_by_one or plan.stream is self._rng:
                yield from self._alternating(plan, count)
            elif plan.stream is None:
                yield partial(_with_folds, self.draw(count), plan)
            else:
                yield _ready(_with_folds(self.draw(count), plan))

    def _alternating(self, plan: FoldPlan, count: int) -> Iterator[Drawn]:
        """The splitter may draw from our generator, so each labelling is split before the next."""
        singles = [_with_folds(self.draw(1), plan) for _ in range(count)]
        for _, alike in groupby(singles, key=lambda block: block.folds.shape):
            orders, folds = zip(*((block.orders, block.folds) for block in alike), strict=True)
            yield _ready(Block(np.vstack(orders), Folds.stack(folds)))

    def draw(self, count: int) -> Callable[[], Array]:
        """Consume the stream for `count` permutations; the result gives their orders."""
        members, bounds = self._members, self._bounds
        # Borrowing the generator's state costs as much as NumPy takes for this many rows.
        if not self._compiled or count * (len(members) + 500 * len(bounds)) < 5000:
            orders = np.empty((count, len(members)), np.uint32)
            for order in orders:
                for rows in np.split(members, bounds[1:-1]):
                    order[rows] = self._rng.permutation(rows)
            return lambda: orders
        swaps = streams.draw_swaps(self._rng, bounds, count)

        def finish() -> Array:
            kernels.shuffle.permutations(swaps, bounds, members)
            return swaps

        return finish


def _with_folds(finish: Callable[[], Array], plan: FoldPlan) -> Block:
    orders = finish()
    return Block(orders, plan.split(orders))


def _ready(block: Block) -> Drawn:
    return lambda: block
