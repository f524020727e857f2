"""Resample held-out predictions by group."""

from dataclasses import dataclass

import numpy as np

from fastcv.assessment.rescoring import Rescorer
from fastcv_kernels import Array

# More groups than this are dealt at random into this many units, which vary as their sums do.
_MOST_UNITS = 4096


@dataclass(frozen=True)
class Bootstrap:
    """Each entry's unit, and how often each resample draws each unit, as [resamples, units]."""

    units: Array
    draws: Array

    @classmethod
    def of(cls, groups: Array, count: int, rng: np.random.RandomState) -> "Bootstrap":
        is_present = np.bincount(groups) > 0
        units, n_units = (is_present.cumsum() - 1)[groups], int(is_present.sum())
        if n_units > _MOST_UNITS:
            units, n_units = rng.permutation(n_units)[units] % _MOST_UNITS, _MOST_UNITS
        drawn = rng.randint(n_units, size=(count, n_units)) + n_units * np.c_[:count]
        draws = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        return cls(units, draws.astype(np.float64))

    def inside(self, rescorer: Rescorer) -> Array:
        """The pooled score of each resample."""
        return rescorer.weighted(self.units, self.draws)

    def chosen_outside(self, rescorers: list[Rescorer], inside: Array) -> Array:
        """Score each resample's winner, by inside[models, resamples], on the units left out.

        See Tsamardinos, Greasidou and Borboudakis (2018).
        """
        winners = np.where(np.isnan(inside), -np.inf, inside).argmax(axis=0)
        winners[np.isnan(inside).all(axis=0)] = -1
        scores, left_out = np.full(len(winners), np.nan), (self.draws == 0).astype(np.float64)
        for model, rescorer in enumerate(rescorers):
            if (won := winners == model).any():
                scores[won] = rescorer.weighted(self.units, left_out[won])
        return scores


def interval(scores: Array) -> tuple[float, float] | None:
    """The middle 95% of the resamples that have a score, if most do."""
    known = scores[np.isfinite(scores)]
    if 2 * len(known) <= len(scores):
        return None
    low, high = np.quantile(known, [0.025, 0.975]).tolist()
    return low, high
