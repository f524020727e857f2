"""The result of `compare`."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from fastcv.assessment import page, plots, report_text
from fastcv.assessment.checks import Finding
from fastcv.assessment.display import Block, Bullets, Shown, Table, Title, counted, number
from fastcv.assessment.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Shown):
    """The result of `compare`.

    Attributes
    ----------
    reports : dict of Report
        The report of each model, by name.
    ranking : list
        The names, from the highest mean to the lowest. Ties keep the given order.
    ranked_by : {"mean", "pooled_score"}
        What `ranking` is based on. It is "pooled_score" with `score_by="pooled"`, or if the metric
        gives a meaningless number on some fold, as balanced accuracy does on a fold with one class.
    tests : dict of columns
        A row for each pair of models, with their `difference`, the `low` and `high` ends of its 95%
        interval, the `pvalue` of the corrected t-test, and `pvalue_holm`, which is adjusted for
        testing all pairs. Pooled scores have a bootstrap interval, and no test.
    corrected_score : float or None
        The pooled score to expect from the winner, without the optimism of choosing it.
    corrected_interval : (float, float) or None
        The range of the middle 95% of the bootstrap scores whose mean is `corrected_score`.
    """

    reports: dict[Any, Report]
    ranking: list[Any]
    tests: Table
    corrected_score: float | None
    corrected_interval: tuple[float, float] | None
    ranked_by: str = "mean"

    @property
    def best(self) -> Any:
        """The name of the model that ranks first."""
        return self.ranking[0]

    @property
    def within_one_std(self) -> list[Any]:
        """The names of the best model and of those whose mean is within its `std` of its mean."""
        best = self.reports[self.best]
        bar = best.mean - best.std - 1e-12 * abs(best.mean)
        return [self.best, *(name for name in self.ranking[1:] if self.reports[name].mean >= bar)]

    @property
    def table(self) -> Table:
        """A row for each model, with its adjusted p-value against the best."""
        reports, close = [self.reports[name] for name in self.ranking], self.within_one_std
        if self.ranked_by == "pooled_score":
            pooled = np.array([report.pooled_score for report in reports])
            return Table(model=list(self.ranking), pooled_score=pooled)
        return Table(
            model=list(self.ranking),
            mean=np.array([report.mean for report in reports]),
            std=np.array([report.std for report in reports]),
            within_one_std=np.array([name in close for name in self.ranking]),
            pvalue_holm=np.append(np.nan, self.tests["pvalue_holm"][: len(reports) - 1]),
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's fold scores, mean and std on `ax` or on new axes, and return them."""
        return plots.plot_comparison(self, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the comparison to an .html file, as `Report.save` does."""
        page.save(path, page.of_comparison(self))

    def _blocks(self) -> Iterator[Block]:
        yield self._title
        yield report_text.protocol(self.reports[self.best])
        yield self.table
        yield Bullets([*self._summary(), *map(str, self._findings)])

    @property
    def _title(self) -> Title:
        return Title(f"Comparison of {counted(len(self.ranking), 'model')} on the same folds")

    @property
    def _findings(self) -> list[Finding]:
        findings = (finding for name in self.ranking for finding in self.reports[name].findings)
        return list({str(finding): finding for finding in findings}.values())

    def _summary(self) -> list[str]:
        best, lines = self.reports[self.best], self._verdict()
        if len(self.ranking) > 1 and np.isfinite(self.tests.get("low", [np.nan])[0]):
            lead, low, high = (
                number(self.tests[name][0]) for name in ("difference", "low", "high")
            )
            lines.append(f"Its lead over {self.ranking[1]}: {lead} (95% interval {low} to {high}).")
        if self.corrected_score is not None and self.corrected_interval:
            low, high = map(number, self.corrected_interval)
            pooled, corrected = best.pooled_score or 0.0, number(self.corrected_score)
            verdict = (
                f"Without the optimism of choosing, expect {corrected}"
                if self.corrected_score < pooled
                else f"Resampling finds no optimism in choosing it, and gives {corrected}"
            )
            lines.append(
                f"Its pooled score is {number(pooled)}. {verdict} (95% interval {low} to {high})."
            )
        return [*lines, *report_text.baseline(best)]

    def _verdict(self) -> list[str]:
        best, others = self.reports[self.best], len(self.ranking) - 1
        if self.ranked_by == "pooled_score":
            is_chosen = best.protocol["score_by"] == "pooled"
            cause = "Each model has one score" if is_chosen else "Some folds have no score"
            return [f"Best by pooled score: {self.best}. {cause}, so no difference can be tested."]
        if len(best.scores) == 1:
            return [
                f"Best: {self.best}, {number(best.mean)}.",
                "One split has no spread, so no difference can be tested.",
            ]
        beaten = np.count_nonzero(self.table["pvalue_holm"] <= 0.05)
        return [
            f"Best: {self.best}, {report_text.spread(best)} (std with ddof 0). Within one std "
            f"of it: {len(self.within_one_std) - 1:,} of {counted(others, 'other')}.",
            f"It beats {beaten:,} of them at the 5% level (paired corrected t-test, with "
            "Holm's adjustment).",
        ]
