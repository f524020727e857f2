"""What the permutation tests return, as text and as plots."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcv._compat.inputs import on_host
from fastcv.metrics import is_several
from fastcv.permutation.exchanges import has_several_labels
from fastcv.permutation.journal import Journal
from fastcv.permutation.schemes import SCHEMES
from fastcv.permutation.study import Study
from fastcv.rendering import ACCENT, LITERAL, MAIN, MUTED, axes_for, legend_above, plain

_MOST_LISTED, _MOST_TICKS = 10, 40


@dataclass(frozen=True)
class Setting:
    """How a test was run. `fields` holds the attributes that describe this in its result."""

    metrics: Sequence[str]
    is_several: bool
    fields: dict[str, Any]

    @classmethod
    def of(
        cls, journal: Journal, scoring: Any, metrics: Sequence[str], first_error: str | None
    ) -> "Setting":
        has_several = is_several(scoring) or metrics != ("score",)
        only_metric = scoring if isinstance(scoring, str) else "score"
        fields = {
            "permute": journal.study.scheme,
            "exact": journal.study.is_exact,
            "seed": None if journal.study.is_exact else journal.seed,
            "metrics": tuple(metrics) if has_several else only_metric,
            "method": _describe_method(journal.study),
            "first_error": first_error,
        }
        return cls(metrics, has_several, fields)

    def warn_if_mostly_lost(self, null: Any) -> None:
        if 2 * (n_lost := np.isnan(null).sum()) > null.size:
            warnings.warn(
                f"{n_lost / null.size:.0%} of the permutations could not be scored. They count as "
                "reaching the real score, so this p-value says little. The first error was: "
                f"{plain(self.fields['first_error'])}",
                UserWarning,
                stacklevel=4,
            )

    def by_metric(self, values: Iterable[Any]) -> Any:
        named = dict(zip(self.metrics, values, strict=True))
        return named if self.is_several else named["score"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Result:
    permute: str
    exact: bool
    seed: int | None
    metrics: str | tuple[str, ...]
    method: str
    first_error: str | None = None

    def _each(self, *fields: Any) -> Iterator[tuple[Any, ...]]:
        """Yield each metric's name, followed by its value in each of the `fields`."""
        if isinstance(self.metrics, str):
            return iter([(plain(self.metrics), *fields)])
        return ((plain(name), *(field[name] for field in fields)) for name in self.metrics)

    def _with_method(self, lines: list[str]) -> str:
        """Join the lines, and add the first error and the method."""
        error = [f"The first error was: {plain(self.first_error)}"] if self.first_error else []
        return "\n".join([*lines, *error, self.method])

    def _describe_count(self, count: int) -> str:
        return f"all {count:,} permutations" if self.exact else f"{count:,} permutations"

    def _axes(self, ax: Any) -> list[Any]:
        return axes_for(ax, 1 if isinstance(self.metrics, str) else len(self.metrics))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationTest(_Result):
    """The result of `permutation_test`. With several metrics, the first six fields are dicts.

    Attributes
    ----------
    score : float
        The mean score over the folds, for the observed labels.
    null_scores : ndarray
        The mean score of each permutation, or NaN if it could not be scored. In an exact test, the
        last entry is the score of the observed labels.
    pvalue : float
        The estimated probability that permuted labels score at least as well as `score`.
    pvalue_interval : (float, float)
        A 95% interval for the p-value that infinitely many permutations would give.
    n_permutations : int
        The number of permutations in `null_scores`.
    n_unscorable : int
        The number of permutations that could not be scored. They count as reaching `score`.
    permute : {"rows", "within_groups", "between_groups"}
        How the labels were permuted.
    exact : bool
        Whether every distinct permutation was scored.
    seed : int or None
        The `random_state` that repeats the draws.
    metrics : str or tuple of str
        The name of the metric, or the names of several.
    method : str
        The procedure, in words, with any warning about it.
    first_error : str or None
        The error of the first permutation that could not be scored.
    """

    score: Any
    null_scores: Any
    pvalue: Any
    pvalue_interval: Any
    n_permutations: Any
    n_unscorable: Any

    def __repr__(self) -> str:
        lines = [f'Permutation test, permute="{self.permute}"']
        fields = self.score, self.pvalue, self.pvalue_interval, self.n_permutations
        for name, score, pvalue, (low, high), count, lost in self._each(*fields, self.n_unscorable):
            error = "exact" if self.exact else f"95% Monte Carlo interval {low:.2g} to {high:.2g}"
            details = f"{error}; {self._describe_count(count)}"
            lines.append(f"{name} = {score:.4g}, p = {pvalue:.3g} ({details})")
            if lost:
                lines.append(f"  {lost:,} could not be scored, and count as reaching that score.")
        return self._with_method(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draw a histogram of the permuted scores, with a line at the observed score.

        `ax` is the matplotlib axes to draw on, or a list with one for each metric. By default new
        axes are made. The axes are returned. This method needs the `plot` extra.
        """
        axes, fields = self._axes(ax), (self.score, self.null_scores, self.pvalue)
        for panel, (name, score, null, pvalue) in zip(axes, self._each(*fields), strict=True):
            shown = null[np.isfinite(null)]
            label = self._describe_count(len(null))
            label += f", {len(null) - len(shown):,} not scored" * (len(shown) < len(null))
            panel.hist(shown, _bins(shown), color=MUTED, label=label)
            panel.axvline(score, color=ACCENT, label=f"real labels: {score:.4g}, p = {pvalue:.3g}")
            panel.set_xlabel(name, **LITERAL)
            panel.set_ylabel("Permutations")
            legend_above(panel)
        return axes[0] if isinstance(self.metrics, str) else axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationMap(_Result):
    """The result of `permutation_map`.

    The first four fields have an entry for each time point or region. They are dicts if `Xs` was a
    dict, and arrays otherwise. With several metrics, each of the first five fields is a dict with
    such a value for each metric.

    Attributes
    ----------
    scores
        The mean score over the folds, for the observed labels.
    pvalues
        The p-value that `permutation_test` gives for that time point or region alone.
    pvalues_corrected
        The p-values corrected for multiple testing, by the maximum statistic.
    n_unscorable
        The number of permutations that could not be scored. They count as reaching every score.
    null_maxima : ndarray
        Each permutation's best score over all time points or regions, or NaN if it could not be
        scored on one of them.
    names : list
        The keys of `Xs`, or the indices of its time points.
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

    def __repr__(self) -> str:
        count = self._describe_count(self.n_permutations)
        lines = [f'Permutation map, permute="{self.permute}", {count}']
        fields = self.scores, self.pvalues_corrected, self.null_maxima
        for name, scores, corrected, maxima in self._each(*fields):
            scores, corrected = _as_array(scores), _as_array(corrected)
            found = np.count_nonzero(corrected <= 0.05)
            lines.append(f"{name}: {found:,} of {len(scores):,} have a corrected p of 0.05 or less")
            for index in np.argsort(-scores, kind="stable")[: max(1, min(found, _MOST_LISTED))]:
                place, pvalue = plain(self.names[index]), corrected[index]
                lines.append(f"  {place}: {scores[index]:.4g}, corrected p = {pvalue:.3g}")
            if found > _MOST_LISTED:
                lines.append(f"  and {found - _MOST_LISTED:,} more")
            if lost := np.isnan(maxima).sum():
                lines.append(f"  {lost:,} permutations could not be scored, and count as hits.")
        return self._with_method(lines)

    def plot(self, ax: Any = None, *, alpha: float = 0.05, times: Any = None) -> Any:
        """Draw the scores, and mark those whose corrected p-value is at most `alpha`.

        `times` gives the position of each time point or region on the horizontal axis. `ax` and the
        result are as in `PermutationTest.plot`.
        """
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, got {alpha!r}.")
        places = np.arange(len(self.names)) if times is None else on_host(times)
        if places.shape != (len(self.names),):
            raise ValueError(f"times must have {len(self.names):,} values, not {places.shape}.")
        axes, fields = self._axes(ax), (self.scores, self.pvalues_corrected, self.null_maxima)
        for panel, (name, given, corrected, maxima) in zip(axes, self._each(*fields), strict=True):
            scores, is_found = _as_array(given), _as_array(corrected) <= alpha
            is_named = isinstance(given, dict) and times is None
            panel.plot(places, scores, "o" if is_named else ".-", color=MAIN, label="score")
            label = f"corrected p \N{LESS-THAN OR EQUAL TO} {alpha:g}"
            panel.plot(places[is_found], scores[is_found], "o", color=ACCENT, label=label)
            if np.isfinite(threshold := self._threshold(maxima, alpha)):
                panel.axhline(threshold, color=MUTED, linestyle="--", label="corrected threshold")
            if is_named:
                step = -(-len(places) // _MOST_TICKS)
                names = list(map(plain, self.names[::step]))
                slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
                panel.set_xticks(places[::step], names, **slant, **LITERAL)
            else:
                panel.set_xlabel("Time point" if times is None else "Time")
            panel.set_ylabel(name, **LITERAL)
            legend_above(panel)
        return axes[0] if isinstance(self.metrics, str) else axes

    def _threshold(self, maxima: Any, alpha: float) -> float:
        """Return the score to beat for a corrected p-value of at most `alpha`.

        In an exact test, `maxima` already includes the maximum for the observed labels.
        """
        n_added = int(not self.exact)
        pvalues = (np.arange(len(maxima)) + n_added) / (len(maxima) + n_added)
        allowed = np.count_nonzero(pvalues <= alpha)
        return float(np.sort(maxima)[-allowed]) if allowed else np.inf


def _describe_method(study: Study) -> str:
    """Describe the procedure in words, followed by any warnings about it."""
    layout, scheme, options = study.layout, study.scheme, study.options
    text = f"Labels were exchanged {SCHEMES[scheme]}{_describe_sizes(study)}"
    if layout.groups is not None and scheme != "rows":
        text += f" ({layout.groups.n_labels:,} groups)"
    if layout.blocks is not None:
        text += f", inside each of {layout.blocks.n_labels:,} blocks"
    if layout.groups is not None and options.permute == "auto":
        mixed = has_several_labels(layout.groups, layout.labels)
        varies = f"y varies within {np.count_nonzero(mixed):,} of them"
        text += f", chosen because {varies if mixed.any() else 'each group has one label'}"
    if study.is_by_size and not study.problem.policy.keeps_counts:
        text += ".\nWhere sizes differ, the p-value is approximate"
    text += f".\nEach score is the mean of {study.plan.observed.n_folds:,} folds"
    text += ", with one prediction a group." if options.score_by == "group" else "."
    return text + "".join(f"\nWarning: {plain(caution)}" for caution in study.cautions)


def _describe_sizes(study: Study) -> str:
    """Describe which groups exchanged labels, if the groups differ in size."""
    groups, segments = study.exchange.groups, study.exchange.segments
    if groups is None or not np.ptp(groups.counts):
        return ""
    if study.problem.policy.keeps_counts:
        return " of equal size"
    if not study.is_by_size:
        return " of any size"
    assert segments is not None
    is_uneven = groups.counts != segments.spread(groups.counts[segments.first_rows()])
    count = segments.counts[np.unique(segments.codes()[is_uneven])].sum()
    return f" of equal size or, for {count:,} with rare sizes, of the nearest size"


def _as_array(values: Any) -> Any:
    return np.array(list(values.values())) if isinstance(values, dict) else values


def _bins(scores: Any) -> Any:
    """Return histogram bin edges.

    Scores based on counts take evenly spaced values, and each bin should cover equally many of
    them.
    """
    steps = np.diff(np.unique(scores))
    steps = steps[steps > 1e-9 * np.abs(scores).max(initial=0)]
    if not steps.size:
        return (scores[0] if scores.size else 0) + np.array([-0.005, 0.005])
    least, span = steps.min(), np.ptp(scores)
    width = least * np.ceil(span / min(40, 4 + np.sqrt(len(scores))) / least)
    return scores.min() - least / 2 + width * np.arange(span // width + 3)
