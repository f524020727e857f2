"""Draw permutations."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

import fastcv_kernels as kernels
from fastcv import streams
from fastcv.labels import Labels
from fastcv_kernels import Array


class Source(Protocol):
    """A sequence of labellings. `rng` is the generator that it draws from, if any."""

    rng: Any

    def draw(self, count: int) -> Callable[[], Array]:
        """Move on by `count` labellings. The result gives their orders, as in `Block`."""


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
            orders = np.empty((count, len(members)), np.uint32)
            for order in orders:
                for rows in np.split(members, bounds[1:-1]):
                    order[rows] = self.rng.permutation(rows)
            return lambda: orders
        swaps = streams.draw_swaps(self.rng, bounds, count)

        def finish() -> Array:
            kernels.shuffle.permutations(swaps, bounds, members)
            return swaps

        return finish
