"""The result of `cv_report`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from scipy.special import stdtrit

from fastcv.assessment import history, plots, report_text
from fastcv.assessment.checks import Finding, SplitCheck
from fastcv.assessment.display import Batch, Shown, Table
from fastcv.assessment.measure import Score
from fastcv_kernels import Array

_QUANTILES = 0.0, 0.25, 0.5, 0.75, 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Shown):
    """A cross-validated score and its context. Print it, or call `to_markdown` or `to_html`.

    Attributes
    ----------
    label : str
    protocol : dict
        The metric, the splitter, what the groups are, and the counts of folds and candidates.
    fingerprint : str
        Equal for reports with the same y and the same folds.
    scores : ndarray
        Each fold's. Higher is better, and NaN is undefined.
    predictions : ndarray or None
        Each row's, from the fit that held it out, or NaN if none did. None if folds overlap.
    pooled_score : float or None
        The metric over all held-out predictions at once.
    pooled_interval : (float, float) or None
        Its 95% bootstrap interval, for these fitted models.
    resampled : {"dates", "groups", "rows"}
        What that interval takes to be independent.
    baseline : float or None
        The mean score on the same folds of the training mean or class shares.
    by_fold, by_group : dict of columns
        Both go straight into a data frame. `by_group` has the hardest groups first, or is None.
    chosen_params : list of dict
        What a search chose in each fold.
    check : SplitCheck
    holdout_score : float or None
        See `with_holdout`.
    """

    label: str
    protocol: dict[str, Any]
    fingerprint: str
    scores: Array
    predictions: Array | None
    pooled_score: float | None
    pooled_interval: tuple[float, float] | None
    baseline: float | None
    by_fold: Table
    by_group: Table | None
    chosen_params: list[dict[str, Any]]
    check: SplitCheck
    holdout_score: float | None = None
    resampled: str | None = None
    _metric_identity: str | None = None

    @property
    def metric(self) -> str:
        """The metric's name."""
        return str(self.protocol["metric"])

    @property
    def findings(self) -> list[Finding]:
        """What `check_splits` finds in these folds, and what undermines this model's scores."""
        return self.check.findings

    @property
    def mean(self) -> float:
        """The mean of the folds' scores."""
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        """The standard deviation of the folds' scores, with ddof 0."""
        with np.errstate(invalid="ignore"):
            return float(self.scores.std())

    @property
    def sem(self) -> float:
        """The mean's standard error, from ddof 1. It is too low, as training sets overlap."""
        count = len(self.scores)
        return self.std / (count - 1) ** 0.5 if count > 1 else np.nan

    @property
    def worst_fold(self) -> int:
        """The number, from 0, of the fold with the lowest score."""
        return int(np.where(np.isnan(self.scores), np.inf, self.scores).argmin())

    @property
    def worst_score(self) -> float:
        """The lowest of the folds' scores."""
        return float(self.scores[self.worst_fold])

    @property
    def quantiles(self) -> dict[float, float]:
        """The folds' minimum, quartiles and maximum, by share."""
        return dict(zip(_QUANTILES, np.quantile(self.scores, _QUANTILES).tolist(), strict=True))

    @property
    def weighted_mean(self) -> float:
        """The mean in which each fold counts by its test rows."""
        return float(np.average(self.scores, weights=self.by_fold["test_rows"]))

    @property
    def best_overstates_by(self) -> float:
        """How far the best split's score lies above the mean."""
        return float(self.scores.max()) - self.mean

    @property
    def prediction_interval(self) -> tuple[float, float]:
        """Where one more fold's score would lie, by Student's t at 95%."""
        count = len(self.scores)
        reach = float(stdtrit(count - 1, 0.975)) * self.sem * (count + 1) ** 0.5
        return self.mean - reach, self.mean + reach

    @property
    def holdout_gap(self) -> float | None:
        """The holdout score less the mean, in units of `std`."""
        if self.holdout_score is None:
            return None
        gap = self.holdout_score - self.mean
        if len(self.scores) == 1 or np.isnan(gap):
            return np.nan
        return gap / self.std if self.std else float(gap and np.copysign(np.inf, gap))

    @property
    def holdout_is_surprising(self) -> bool | None:
        """Whether the holdout score lies outside `prediction_interval`, if both exist."""
        (low, high), score = self.prediction_interval, self.holdout_score
        rounding = 1e-12 * abs(self.mean)
        if score is None or np.isnan([low, high, score]).any():
            return None
        return score < low - rounding or score > high + rounding

    def with_holdout(self, score: float) -> "Report":
        """A copy that shows a holdout's score beside the mean.

        A score from `Holdout.score` knows its metric, and another one than this report's raises a
        ValueError. A plain number is taken on trust.
        """
        if isinstance(score, Score):
            score.require(self.metric, self._metric_identity, self.protocol["score_by"])
        return replace(self, holdout_score=float(score))

    def log(self, path: str | PathLike[str], label: str | None = None) -> None:
        """Append one JSON line to a history, which `read_history` reads."""
        history.append(path, history.record_of(self, self.label if label is None else str(label)))

    def assert_no_regression(
        self, path: str | PathLike[str], *, tolerance: float = 0.0, against: str = "best"
    ) -> None:
        """Raise an AssertionError if the mean is over `tolerance` below one in a history.

        Only records with the same metric, y and folds count; if there is none, it warns. `against`
        is "best" or "last" among those.
        """
        history.assert_no_regression(history.record_of(self, self.label), path, tolerance, against)

    def plot(self, ax: Any = None) -> Any:
        """Draw each fold's score, the mean and a band of one `std`, and return the axes."""
        return plots.plot_report(self, ax)

    def _blocks(self) -> Iterator[Batch]:
        return report_text.blocks(self)
