"""What `permutation_test` returns, and what it shares with the result of a map."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcv.metrics import is_several
from fastcv.permutation.exchanges import has_several_labels
from fastcv.permutation.journal import Journal
from fastcv.permutation.schemes import SCHEMES
from fastcv.permutation.study import Study
from fastcv.rendering import ACCENT, LITERAL, MUTED, axes_for, legend_above, plain

_SCORES = {
    "row": "Each score is the mean of {:,} folds.",
    "group": "Each score is the mean of {:,} folds, with one prediction a group.",
    "pooled": "Each score pools the predictions of {:,} folds.",
}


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
class Result:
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
        return (
            (plain(name), *(field and field[name] for field in fields)) for name in self.metrics
        )

    def _with_method(self, lines: list[str]) -> str:
        """Join the lines, and add the first error and the method."""
        error = [f"The first error was: {plain(self.first_error)}"] if self.first_error else []
        return "\n".join([*lines, *error, self.method])

    def _describe_count(self, count: int) -> str:
        return f"all {count:,} permutations" if self.exact else f"{count:,} permutations"

    def _axes(self, ax: Any) -> list[Any]:
        return axes_for(ax, 1 if isinstance(self.metrics, str) else len(self.metrics))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PermutationTest(Result):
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
    permute : {"rows", "within_groups", "between_groups", "within_and_between_groups"}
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


def _describe_method(study: Study) -> str:
    """Describe the procedure in words, followed by any warnings about it."""
    layout, scheme, options = study.layout, study.scheme, study.options
    text = f"Labels were exchanged {SCHEMES[scheme]}{_describe_sizes(study)}"
    if layout.groups is not None and scheme != "rows":
        text += f" ({layout.groups.n_labels:,} groups)"
    if layout.blocks is not None:
        kind = "cv_groups" if options.blocks is None else "blocks"
        text += f", inside each of {layout.blocks.n_labels:,} {kind}"
    if layout.groups is not None and options.permute == "auto":
        mixed = has_several_labels(layout.groups, layout.labels)
        varies = f"y varies within {np.count_nonzero(mixed):,} of them"
        text += f", chosen because {varies if mixed.any() else 'each group has one label'}"
    if study.is_by_size and not study.problem.policy.keeps_counts:
        text += ".\nWhere sizes differ, the p-value is approximate"
    if confounds := study.problem.confounds:
        how = "Permutations kept the classes' odds given them, so the p-value is approximate"
        if study.problem.has_residual_targets:
            how = "Only what they leave of y was permuted, so the p-value is approximate"
        text += f".\nConfounds: {plain(', '.join(confounds.names))}. {how}"
    scores = _SCORES[options.score_by].format(study.plan.observed.n_folds)
    scores += " The folds keep cv_groups whole." * (options.cv_groups is not None)
    text = f"{text}.\n{scores}" if options.n_permutations else scores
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
