"""The result of `cv_report`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from scipy.special import stdtrit

from fastcv.assessment import history, page, plots, report_text
from fastcv.assessment.checks import Finding, SplitCheck
from fastcv.assessment.display import Block, Shown, Table
from fastcv.assessment.measure import Score
from fastcv_kernels import Array

_QUANTILES = 0.0, 0.25, 0.5, 0.75, 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Shown):
    """A cross-validated score and its context. Print it, or call `to_markdown` or `to_html`.

    Attributes
    ----------
    label : str
        The name of the model.
    protocol : dict
        The metric, the splitter, what the groups are, and the counts of folds and candidates.
    fingerprint : str
        A digest that is equal for reports with the same y and the same folds.
    scores : ndarray
        The score of each fold. Higher is better, and NaN means that the metric is undefined. With
        `score_by="pooled"` it holds the pooled score alone, and `by_fold` has those of the folds.
    predictions : ndarray or None
        The prediction for each row, from the fit that held it out, or NaN if no fold tests the row.
        It is None if the test sets overlap. With confounds, a regressor predicts what they leave.
    probabilities : ndarray or None
        Each row's held-out probability of each of the `classes`, if the model has probabilities. It
        is NaN if no fold tests the row, and the mean if several do.
    classes : ndarray or None
        A classifier's classes.
    pooled_score : float or None
        The metric over all held-out predictions at once.
    pooled_interval : (float, float) or None
        The 95% bootstrap interval of `pooled_score`, with the fitted models held fixed.
    resampled : {"spans of time", "dates", "groups", "rows"}
        The units that the bootstrap resamples, and so assumes to be independent.
    baseline : float or None
        The mean score, on the same folds, of a dummy model that predicts the training mean or the
        training class shares.
    by_fold, by_group : dict of columns
        Tables with a row for each fold and for each group, which a data frame accepts as they are.
        `by_group` lists the hardest groups first. It is None without groups or predictions.
    by : dict of columns or None
        For each value of the column `by`, its `rows`, its pooled `score`, and the `low` and `high`
        ends of that score's 95% interval.
    chosen_params : list of dict
        What a search chose in each fold, or the round at which `EarlyStopping` stopped.
    check : SplitCheck
        The findings about the folds and the scores.
    holdout_score : float or None
        The score that was given to `with_holdout`.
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
    probabilities: Array | None = None
    classes: Array | None = None
    by: Table | None = None
    _metric_identity: str | None = None
    # The fields of the `HeldOut` that was scored, and its entries' "units" for a bootstrap.
    _scored: dict[str, Any] | None = None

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
        """The standard error of the mean (ddof 1). It is too low, as the training sets overlap."""
        count = len(self.scores)
        return self.std / (count - 1) ** 0.5 if count > 1 else np.nan

    @property
    def worst_fold(self) -> int:
        """The index, from 0, of the fold with the lowest score."""
        return int(np.where(np.isnan(self.scores), np.inf, self.scores).argmin())

    @property
    def worst_score(self) -> float:
        """The lowest of the folds' scores."""
        return float(self.scores[self.worst_fold])

    @property
    def quantiles(self) -> dict[float, float]:
        """The minimum, quartiles and maximum of the fold scores, keyed by quantile (0 to 1)."""
        return dict(zip(_QUANTILES, np.quantile(self.scores, _QUANTILES).tolist(), strict=True))

    @property
    def weighted_mean(self) -> float:
        """The mean of the fold scores, weighted by each fold's number or weight of test rows."""
        sizes = self.by_fold.get("test_weight", self.by_fold["test_rows"])
        return float(np.average(self.scores, weights=sizes[: len(self.scores)]))

    @property
    def best_overstates_by(self) -> float:
        """How far the best split's score lies above the mean."""
        return float(self.scores.max()) - self.mean

    @property
    def prediction_interval(self) -> tuple[float, float]:
        """The 95% prediction interval for the score of one more fold, from Student's t."""
        count = len(self.scores)
        reach = float(stdtrit(count - 1, 0.975)) * self.sem * (count + 1) ** 0.5
        return self.mean - reach, self.mean + reach

    @property
    def holdout_gap(self) -> float | None:
        """The holdout score minus the mean, in units of `std`."""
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
        """Return a copy of the report that shows the holdout `score` beside the mean.

        A score from `Holdout.score` remembers its metric, and a ValueError is raised if that is not
        this report's metric. A plain number is not checked.
        """
        if isinstance(score, Score):
            is_weighted = self.protocol.get("weighted", False)
            score.require(
                self.metric, self._metric_identity, self.protocol["score_by"], is_weighted
            )
        return replace(self, holdout_score=float(score))

    def log(self, path: str | PathLike[str], label: str | None = None) -> None:
        """Append the report as one JSON line to the file at `path`, for `read_history`.

        `label` names the record. The default is the report's label.
        """
        history.append(path, history.record_of(self, self.label if label is None else str(label)))

    def assert_no_regression(
        self, path: str | PathLike[str], *, tolerance: float = 0.0, against: str = "best"
    ) -> None:
        """Raise an AssertionError if the mean is more than `tolerance` below an earlier mean.

        The earlier means come from the history file at `path`. Only records with the same metric, y
        and folds count, and a warning is given if there is none. `against` says whether to compare
        with the "best" or the "last" of them.
        """
        history.assert_no_regression(history.record_of(self, self.label), path, tolerance, against)

    def plot(self, ax: Any = None) -> Any:
        """Draw the fold scores, their mean and a band of one `std`, and return the axes.

        `ax` is the matplotlib axes to draw on. By default new axes are made.
        """
        return plots.plot_report(self, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report to an .html file, as a page that needs no other file or network."""
        page.save(path, page.of_reports([self]))

    def _blocks(self) -> Iterator[Block]:
        return report_text.blocks(self)


class Reports(Shown, dict[str, Report]):
    """The result of `cv_report` with several metrics: a dict with a `Report` for each."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write all the reports to one page, as `Report.save` does."""
        page.save(path, page.of_reports(list(self.values())))

    def _blocks(self) -> Iterator[Block]:
        return (block for report in self.values() for block in report._blocks())
