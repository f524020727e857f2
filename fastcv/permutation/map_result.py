"""What `permutation_map` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcv.permutation import map_plots
from fastcv.permutation.results import Result
from fastcv.rendering import plain
from fastcv_kernels import Array

_MOST_LISTED, _ALPHA = 10, 0.05


@dataclass(frozen=True, eq=False)
class Cluster:
    """Neighbouring places of a `PermutationMap` whose z-scores are all above the threshold.

    Attributes
    ----------
    places
        Their index in the map's arrays, as a tuple with an array for each axis. If `Xs` was a dict,
        a list of its keys.
    size : int
        The number of places.
    mass : float
        The sum of their z-scores.
    pvalue : float
        The share of permutations with a cluster of at least this mass. It shows that there is an
        effect somewhere in the cluster, and not where that starts or ends.
    """

    places: Any
    size: int
    mass: float
    pvalue: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationMap(Result):
    """The result of `permutation_map`.

    Fields with an entry for each place are dicts if `Xs` was a dict, and otherwise arrays in the
    shape of the map. With several metrics, each of the first nine fields is a dict with such a
    value for each metric.

    Attributes
    ----------
    scores
        Each place's score for the observed labels.
    pvalues
        The p-value that `permutation_test` gives for that place alone. None without permutations.
    pvalues_corrected
        The p-values corrected for multiple testing. With "cluster", a place has that of its
        cluster, or 1. None without permutations.
    n_unscorable
        The number of permutations that could not be scored. They count as reaching every score.
    null_maxima : ndarray
        Each permutation's best score over all places, or NaN if one of them could not be scored.
    null_scores
        With `keep_null`, each permutation's score at each place. Permutations are the first axis.
    zscores
        With "cluster" and "tfce", the statistic that they use: each score less the mean of its
        place's scores, over their standard deviation.
    clusters : list of Cluster
        With "cluster", all of them, from the heaviest down.
    tfce
        With "tfce", each place's enhanced z-score.
    correction : str or None
        The correction that was made.
    names : list
        The keys of `Xs`, or each place's index, or its tuple of indices in C order.
    n_permutations, permute, exact, seed, metrics, method, first_error
        As in `PermutationTest`.
    """

    scores: Any
    pvalues: Any
    pvalues_corrected: Any
    n_unscorable: Any
    null_maxima: Any
    names: list[Any]
    n_permutations: int
    null_scores: Any = None
    zscores: Any = None
    clusters: Any = None
    tfce: Any = None
    correction: str | None = "max"
    _kind: str = "grid"

    def __repr__(self) -> str:
        count = self._describe_count(self.n_permutations)
        lines = [f'Permutation map, permute="{self.permute}", {count}']
        fields = self.scores, self.pvalues_corrected, self.null_maxima, self.clusters
        for name, scores, corrected, maxima, clusters in self._each(*fields):
            lines += self._describe(name, _as_array(scores).ravel(), corrected, clusters)
            if lost := np.isnan(maxima).sum():
                lines.append(f"  {lost:,} permutations could not be scored, and count as hits.")
        return self._with_method(lines)

    def _describe(self, name: str, scores: Array, corrected: Any, clusters: Any) -> Iterator[str]:
        if corrected is None:
            where = plain(self.names[scores.argmax()])
            yield f"{name}: the best of {len(scores):,} scores is {scores.max():.4g}, at {where}"
            return
        corrected = _as_array(corrected).ravel()
        found = int(np.count_nonzero(corrected <= _ALPHA))
        yield f"{name}: {found:,} of {len(scores):,} have a corrected p of {_ALPHA} or less"
        if clusters is None:
            best = np.lexsort((-scores, corrected))[:_MOST_LISTED]
            lines = [
                f"{plain(self.names[place])}: {scores[place]:.4g}, corrected p = {pvalue:.3g}"
                for place, pvalue in zip(best, corrected[best], strict=True)
            ]
        else:
            found = sum(cluster.pvalue <= _ALPHA for cluster in clusters)
            lines = list(map(_describe_cluster, clusters[:_MOST_LISTED]))
        yield from (f"  {line}" for line in lines[: max(1, found)])
        if found > _MOST_LISTED:
            yield f"  and {found - _MOST_LISTED:,} more"

    def plot(self, ax: Any = None, *, alpha: float = 0.05, times: Any = None) -> Any:
        """Draw the scores, and mark those whose corrected p-value is at most `alpha`.

        One axis gives a time course, and two give an image, whose rows are the first axis. With
        more, the image has the best score over the others. `times` gives the places' positions: an
        array for each axis in a tuple, or one array for every axis that is as long. `ax` and the
        result are as in `PermutationTest.plot`.
        """
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, got {alpha!r}.")
        fields = [*self._each(self.scores, self.pvalues_corrected, self.null_maxima)]
        shape, is_named = _as_array(fields[0][1]).shape, isinstance(fields[0][1], dict)
        positions = map_plots.read_positions(times, shape)
        axes, names = self._axes(ax), self.names if is_named and times is None else None
        for panel, (metric, scores, corrected, maxima) in zip(axes, fields, strict=True):
            is_found = None if corrected is None else _as_array(corrected) <= alpha
            shown = map_plots.Shown(
                self._kind, metric, _as_array(scores), is_found, alpha, positions
            )
            if len(shape) > 1:
                map_plots.draw_image(panel, shown)
            else:
                map_plots.draw_course(panel, shown, names, self._threshold(maxima, alpha))
        return axes[0] if isinstance(self.metrics, str) else axes

    def _threshold(self, maxima: Any, alpha: float) -> float:
        """Return the score to beat for a corrected p-value of at most `alpha`, if there is one.

        In an exact test, `maxima` already includes the maximum for the observed labels.
        """
        n_added = int(not self.exact)
        pvalues = (np.arange(len(maxima)) + n_added) / (len(maxima) + n_added)
        allowed = np.count_nonzero(pvalues <= alpha) * (self.correction == "max")
        return float(np.sort(maxima)[-allowed]) if allowed else np.inf


def _describe_cluster(cluster: Cluster) -> str:
    if isinstance(cluster.places, list):
        extent = plain(", ".join(map(str, cluster.places[:3]))) + ", ..." * (cluster.size > 3)
    else:
        extent = " x ".join(f"{axis.min()} to {axis.max()}" for axis in cluster.places)
    result = f"mass {cluster.mass:.4g}, p = {cluster.pvalue:.3g}"
    return f"a cluster of {cluster.size:,} ({extent}): {result}"


def _as_array(values: Any) -> Any:
    return np.array(list(values.values())) if isinstance(values, dict) else values
