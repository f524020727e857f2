"""Resample held-out predictions by group, by date or by row."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastcv.assessment.rescoring import Rescorer
from fastcv.permutation.study import seed_from
from fastcv_kernels import Array

# If there are more groups than this, they are merged at random into this many units. A sum over
# resampled units varies as a sum over resampled groups does.
_MOST_UNITS = 4096
# To limit memory, a batch of resamples draws at most this many units in total.
_DRAWS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Bootstrap:
    """A bootstrap with `count` resamples of units, which are groups, dates or rows.

    `units` gives the unit of each held-out prediction. `rng` is in the state from which the
    resamples are drawn.
    """

    units: Array
    n_units: int
    count: int
    rng: np.random.RandomState

    @classmethod
    def of(cls, groups: Array, count: int, rng: np.random.RandomState) -> "Bootstrap":
        is_present = np.bincount(groups) > 0
        units, n_units = (is_present.cumsum() - 1)[groups], int(is_present.sum())
        if n_units > _MOST_UNITS:
            units, n_units = rng.permutation(n_units)[units] % _MOST_UNITS, _MOST_UNITS
        return cls(units, n_units, count, rng)

    @classmethod
    def seeded(cls, groups: Array, count: int, random_state: Any) -> "Bootstrap":
        return cls.of(groups, count, np.random.RandomState(seed_from(random_state)))

    @property
    def can_draw(self) -> bool:
        return self.count > 0 and self.n_units > 1

    def inside(self, rescorer: Rescorer, places: Any = ...) -> Array:
        """Return the pooled score of each resample. The rescorer has the entries at `places`."""
        scores = [rescorer.weighted(self.units[places], draws) for _, draws in self._batches()]
        return np.concatenate(scores)

    def chosen_outside(self, rescorers: list[Rescorer], inside: Array) -> Array:
        """Score the best model of each resample on the units that the resample left out.

        The best model is chosen by `inside`, the in-sample scores of shape (models, resamples).

        See Tsamardinos, Greasidou and Borboudakis (2018).
        """
        winners = np.where(np.isnan(inside), -np.inf, inside).argmax(axis=0)
        winners[np.isnan(inside).all(axis=0)] = -1
        scores = np.full(len(winners), np.nan)
        for batch, draws in self._batches():
            for model, rescorer in enumerate(rescorers):
                if (won := winners[batch] == model).any():
                    scores[batch][won] = rescorer.weighted(self.units, 1.0 * (draws[won] == 0))
        return scores

    def _batches(self) -> Iterator[tuple[slice, Array]]:
        """Yield each batch's slice of the resamples, and how often each of them draws each unit.

        Every call yields the same resamples.
        """
        size = _DRAWS_AT_ONCE // self.n_units
        if self.count <= size:
            yield slice(None), self._all
            return
        rng = deepcopy(self.rng)
        for start in range(0, self.count, size):
            yield slice(start, start + size), self._draw(rng, min(size, self.count - start))

    @cached_property
    def _all(self) -> Array:
        return self._draw(self.rng, self.count)

    def _draw(self, rng: np.random.RandomState, count: int) -> Array:
        drawn = rng.randint(self.n_units, size=(count, self.n_units))
        drawn += self.n_units * np.c_[:count]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size)
        return counts.reshape(drawn.shape).astype(np.float64)


def interval(scores: Array) -> tuple[float, float] | None:
    """Return the range of the middle 95% of the finite scores, or None unless most are finite."""
    known = scores[np.isfinite(scores)]
    if 2 * len(known) <= len(scores):
        return None
    low, high = np.quantile(known, [0.025, 0.975]).tolist()
    return low, high
