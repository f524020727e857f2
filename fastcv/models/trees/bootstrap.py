"""The weight of each sample in each tree of a forest."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.trees.grower import Sample, are_counts
from fastcv_kernels import Array

# Draws are kept for other folds, candidates and permutations, up to about this many numbers.
_MOST_KEPT = 2**20


@dataclass(frozen=True)
class Bootstrap:
    """The draws of one fit. Without `bootstrap`, each tree gets the `weights` themselves."""

    estimator: Any
    sample: Sample
    by_thread: threading.local = field(default_factory=threading.local)

    @cached_property
    def weights(self) -> Array | None:
        """Each sample's own weight times that of its class, or None if neither is given."""
        given, targets = self.sample.weights, self.sample.data.targets
        if getattr(self.estimator, "class_weight", None) is None or self._balances_draws:
            return given
        factors = targets.fixed_factors
        if targets.is_balanced:  # A lone tree counts the samples, and a forest weighs them.
            sizes = np.bincount(self._codes, given if self._is_forest else None).astype(np.float64)
            factors = sizes.sum() / (len(sizes) * sizes)
        return factors[self._codes] if given is None else given * factors[self._codes]

    @cached_property
    def n_draws(self) -> int:
        limit, n_samples = getattr(self.estimator, "max_samples", None), len(self.sample.rows)
        if not getattr(self.estimator, "bootstrap", False):
            return 0
        if limit is None or isinstance(limit, Integral):
            return int(limit or n_samples)
        return max(1, int(limit * (n_samples if self.weights is None else self.weights.sum())))

    @property
    def is_plain(self) -> bool:
        """Whether the real estimator takes these weights and so many draws without a warning."""
        if self.weights is not None and not 0 < self.weights.sum() < np.inf:
            return False
        is_share = not isinstance(getattr(self.estimator, "max_samples", None), Integral | None)
        return not is_share or self.n_draws >= max(10, len(self.sample.rows) ** (1 / 3))

    @cached_property
    def has_counts(self) -> bool:
        """Whether all weights in a tree are whole numbers."""
        if self.n_draws:
            return not self._balances_draws and are_counts(np.array([self.n_draws]))
        return are_counts(self._fixed)

    def draw(self, seeds: Array) -> tuple[Array, Array]:
        """The kernel's seeds for the trees that have these, and their weights [trees or 1, n]."""
        if not self._is_forest:
            return seeds, self._fixed
        kept, key = self.sample.draws, (seeds.tobytes(), len(self.sample.rows), self.n_draws)
        is_shared = self.weights is None and self.estimator.random_state is not None
        firsts, counts = (is_shared and kept.get(key)) or self._draw(seeds)
        if is_shared and len(seeds) > 1 and (len(kept) + 1) * counts.size <= _MOST_KEPT:
            kept[key] = firsts, counts
        if not self._balances_draws:
            return firsts, counts if self.n_draws else self._fixed
        sizes = np.array([np.bincount(self._codes, row) for row in counts])
        factors = self.n_draws / (
            np.count_nonzero(sizes, axis=1)[:, np.newaxis] * np.fmax(sizes, 1)
        )
        return firsts, counts * factors.take(self._codes, axis=1)

    def _draw(self, seeds: Array) -> tuple[Array, Array]:
        firsts, counts = (
            np.empty_like(seeds),
            np.zeros((len(seeds), len(self.sample.rows) * bool(self.n_draws))),
        )
        kernels.bootstrap.draw(
            seeds, self.n_draws, *self._distribution, counts, firsts, np.empty((2, 624), np.uint32)
        )
        return firsts, counts

    @cached_property
    def _distribution(self) -> tuple[Array, Array]:
        """The cumulative chances of the samples, and the sample at each of many equal steps."""
        if self.weights is None or not self.n_draws:
            return np.empty(0), np.empty(0, np.int32)
        cumulative = (self.weights / self.weights.sum()).cumsum()
        cumulative /= cumulative[-1]
        n_steps = 2 ** len(cumulative).bit_length()
        steps_each = np.diff(np.ceil(cumulative * n_steps).astype(np.intp), prepend=0)
        return cumulative, np.arange(len(cumulative), dtype=np.int32).repeat(steps_each)

    @cached_property
    def _fixed(self) -> Array:
        return (np.ones(len(self.sample.rows)) if self.weights is None else self.weights)[
            np.newaxis
        ]

    @cached_property
    def _codes(self) -> Array:
        return self.sample.targets.astype(np.intp)

    @property
    def _is_forest(self) -> bool:
        return hasattr(self.estimator, "bootstrap")

    @property
    def _balances_draws(self) -> bool:
        is_asked = getattr(self.estimator, "class_weight", None) == "balanced_subsample"
        return is_asked and bool(self.estimator.bootstrap)
