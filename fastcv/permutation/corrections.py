"""Correct a map's p-values for the number of its places."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from fastcv import threads
from fastcv.models.solver import spans
from fastcv.permutation.clusters import Clustering
from fastcv.permutation.pvalues import reaches
from fastcv_kernels import Array

CORRECTIONS = {
    "max": "the maximum score",
    "minp": "the minimum p-value",
    "fdr": "Benjamini and Hochberg's false discovery rate",
    "cluster": "cluster mass",
    "tfce": "threshold-free cluster enhancement",
}
# Clusters need every place's null scores at once, and take at most this many unless asked to keep.
MOST_HELD = 2**28
# Clusters are found in about this many places at a time.
_AT_ONCE = 2**18
# A spread or a difference that is under this share of its scale is rounding.
_ROUNDING = 1e-9
# Nulls differ widely if this share of one place's scores lie above all those of another.
_FAR_SHARE = 0.25
# With fewer permutations than this, no caution is given about the correction.
_ENOUGH_TO_TELL = 99
_ALPHA = 0.05


class Corrected(NamedTuple):
    """The corrected p-values and, for clusters, each place's z-score, statistic and label."""

    pvalues: Array
    zscores: Array | None = None
    statistic: Array | None = None
    labels: Array | None = None


@dataclass
class MapNull:
    """What one metric's correction needs of its null scores, which come some places at a time.

    Attributes
    ----------
    scores, thresholds : float64[places]
        See `thresholds_for`.
    total : int
        The number of permutations besides the observed labels, which count as one more.
    """

    scores: Array
    thresholds: Array
    total: int
    correction: str
    clustering: Clustering | None
    keeps_null: bool

    def __post_init__(self) -> None:
        count, is_held = len(self.scores), self.keeps_null or self.clustering
        self.hits, self.n_unscorable = np.zeros((2, count), int)
        self.maxima, self._least_hits = np.full(self.total, -np.inf), np.full(self.total, np.inf)
        self._means, self._spreads = np.zeros((2, count))
        self._lowest_best, self._highest_kth = np.inf, -np.inf
        self.whole = np.empty((self.total + 1, count)) if is_held else None

    def add(self, places: Array, null: Array) -> None:
        """Take null[permutations, places]."""
        is_lost, both = np.isnan(null), np.vstack([null, self.scores[places]])
        self.hits[places] = reaches(null, self.thresholds[places]).sum(axis=0)
        self.n_unscorable[places] = is_lost.sum(axis=0)
        # NaN propagates, and counts as reaching any score.
        np.maximum(self.maxima, null.max(axis=1), out=self.maxima)
        if self.clustering:
            self._means[places] = both.mean(axis=0, where=(is_finite := np.isfinite(both)))
            self._spreads[places] = both.std(axis=0, where=is_finite)
        if self.correction == "max":
            self._compare_nulls(np.where(is_lost, -np.inf, null))
        if self.whole is not None:
            self.whole[:, places] = both
        if self.correction == "minp":
            for column, tie in zip(both.T, (self.scores - self.thresholds)[places], strict=True):
                hits = self.total - np.sort(column).searchsorted(column[:-1] - tie)
                np.minimum(self._least_hits, hits * ~np.isnan(column[:-1]), out=self._least_hits)

    @property
    def pvalues(self) -> Array:
        return (self.hits + 1) / (self.total + 1)  # type: ignore[no-any-return]

    def corrected(self) -> Corrected:
        if self.clustering:
            return self._by_clusters(self.clustering)
        if self.correction == "fdr":
            return Corrected(false_discovery_control(self.pvalues))
        if self.correction == "minp":
            return Corrected(self._share_reaching(-self._least_hits, -self.hits))
        return Corrected(self._share_reaching(self.maxima, self.thresholds))

    def caution(self) -> str | None:
        """Why this correction may hide real effects here, if it may."""
        if self.total < _ENOUGH_TO_TELL:
            return None
        if self.correction == "max" and self._highest_kth > self._lowest_best:
            return (
                "The places' null distributions differ widely, so the widest or highest of them "
                'sets the bar for all, and correction="max" may hide real effects. '
                'correction="minp" holds each place to its own.'
            )
        least = self._share_reaching(-self._least_hits, np.zeros(1))[0]
        if self.correction == "minp" and least > _ALPHA:
            return (
                f"With {self.total:,} permutations of {len(self.scores):,} places, no corrected p "
                f'can be under {least:.2g}. Raise n_permutations, or use correction="max".'
            )
        return None

    def _compare_nulls(self, null: Array) -> None:
        """Track the lowest of the places' best scores, and the highest of their k-th best.

        If two nulls are alike, k scores of one lie above all of the other's once in 2**k times.
        """
        k = int(max(_FAR_SHARE * self.total, 2 * np.log2(len(self.scores)) + 20))
        if k < self.total:
            best, kth = null.max(axis=0), np.partition(null, -k, axis=0)[-k]
            varies = best - null.min(axis=0) > _ROUNDING * np.abs(best)
            self._lowest_best = min(self._lowest_best, best.min(where=varies, initial=np.inf))
            self._highest_kth = max(self._highest_kth, kth.max())

    def _by_clusters(self, clustering: Clustering) -> Corrected:
        """The statistic is each score's z-score among its place's scores, the observed one too."""
        rounding = np.maximum(self.scores - self.thresholds, _ROUNDING * np.abs(self._means))
        whole, units = self.whole, np.where(self._spreads > rounding, self._spreads, np.inf)
        assert whole is not None

        def largest(some: range) -> Array:
            null = whole[some.start : some.stop]
            zscores = np.nan_to_num((null - self._means) / units, posinf=0, neginf=0)
            maxima = clustering.enhance(zscores)[0].max(axis=1)
            return np.where(np.isnan(null).any(axis=1), np.nan, maxima)

        batches = spans(self.total, _AT_ONCE // len(self.scores))
        maxima = np.concatenate([[], *threads.drain(largest, batches, threads.thread_count())])
        zscores = (self.scores - self._means) / units
        [statistic], [labels] = clustering.enhance(zscores[np.newaxis])
        pvalues = self._share_reaching(maxima, statistic * (1 - _ROUNDING))
        return Corrected(pvalues, zscores, statistic, labels)

    def _share_reaching(self, maxima: Array, thresholds: Array) -> Array:
        """NaN sorts last. The observed labels reach every threshold, in an exact test too."""
        count = self.total + 1
        return (count - np.sort(maxima).searchsorted(thresholds)) / count
