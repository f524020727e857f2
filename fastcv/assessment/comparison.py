"""`compare`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv.assessment import plots, report_text
from fastcv.assessment.bootstrap import interval
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.assessment.display import Block, Bullets, Shown, Table, Title, counted, number
from fastcv.assessment.fitting import Options, fit_folds
from fastcv.assessment.measure import Measure
from fastcv.assessment.paired import paired_tests
from fastcv.assessment.report import Report
from fastcv.assessment.reporter import Reporter, Scored, validated
from fastcv.rendering import plain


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
        A row for each pair of models, with the `pvalue` of the corrected t-test, and `pvalue_holm`,
        which is adjusted for testing all pairs.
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

    def _blocks(self) -> Iterator[Block]:
        best, table = self.reports[self.best], self.table
        yield Title(f"Comparison of {counted(len(self.ranking), 'model')} on the same folds")
        yield report_text.protocol(best)
        yield table
        lines = self._verdict()
        if self.corrected_score is not None and self.corrected_interval:
            low, high = map(number, self.corrected_interval)
            lines.append(
                f"Its pooled score is {number(best.pooled_score or 0.0)}. Without the optimism of "
                f"choosing, expect {number(self.corrected_score)} (95% interval {low} to {high})."
            )
        lines += report_text.baseline(best)
        findings = (finding for name in self.ranking for finding in self.reports[name].findings)
        yield Bullets([*lines, *dict.fromkeys(map(str, findings))])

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


@validated
def compare(
    estimators: Mapping[Any, Any],
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    time: Any = None,
    score_by: str = "row",
    n_bootstrap: int = 1000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
    confounds: Any = None,
) -> Comparison:
    """Cross-validate several models on the same folds, and say which differences count.

    Parameters
    ----------
    estimators : dict
        The models, by name. Either all of them are classifiers, or none is.
    X, y, groups, cv, scoring, time, score_by, n_bootstrap, random_state, n_jobs, params, confounds
        As in `cv_report`, with one metric. The splitter is called once.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from fastcv import compare
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> models = {alpha: Ridge(alpha) for alpha in (0.01, 0.1, 10)}
    >>> result = compare(models, *load_diabetes(return_X_y=True))
    >>> result.best, result.within_one_std
    (0.01, [0.01, 0.1])
    """
    if not (isinstance(estimators, Mapping) and estimators):
        raise ValueError("estimators must be a dict from names to one or more estimators.")
    measures = [Measure.of(model, scoring, "compare") for model in estimators.values()]
    kinds = {is_classifier(model) for model in estimators.values()}
    if len(kinds) > 1 or len({measure.name for measure in measures}) > 1:
        raise ValueError(
            "The models must be all classifiers or none, and share a metric. Name one in `scoring`."
        )
    data = Dataset.of(X, y, groups, time, confounds=confounds)
    options = Options(score_by, n_bootstrap, random_state, n_jobs, params)
    design = Design.of(data, cv, has_classes=kinds.pop())
    reporter, scored = Reporter(design, options), {}
    ranked_by = "pooled_score" if score_by == "pooled" else "mean"
    for name, estimator in estimators.items():
        try:
            fitted = fit_folds(estimator, design, measures[:1], options)
            scored[name] = reporter.score(str(name), fitted, measures[0])
        except Exception as error:
            error.add_note(f"The model was {name!r}.")
            raise
        report = scored[name].report
        if not np.isfinite(report.scores).all():
            ranked_by = "pooled_score"
            # Pooling helps if a fold's score is meaningless, but not if the scorer gave none.
            needed = [*fitted.scores[report.metric], report.pooled_score]
            if not np.isfinite(np.array(needed, float)).all():
                raise ValueError(
                    f"{plain(measures[0].name)} is undefined on some folds of {name!r}, so the "
                    "models cannot be ranked. Use larger or stratified folds, or another metric."
                )
    reports = {name: result.report for name, result in scored.items()}
    tried = sum(report.protocol["n_candidates"] for report in reports.values())
    for report in reports.values():
        report.protocol.update(n_candidates=tried, n_models=len(reports))
    ranking = sorted(reports, key=lambda name: -getattr(reports[name], ranked_by))
    ratio = design.test_sizes.mean() / design.training_sizes.mean()
    tests = paired_tests(ranking, np.array([reports[name].scores for name in ranking]), ratio)
    corrected_score, corrected_interval = _corrected(reporter, list(scored.values()))
    return Comparison(reports, ranking, tests, corrected_score, corrected_interval, ranked_by)


def _corrected(reporter: Reporter, scored: list[Scored]) -> tuple[Any, Any]:
    """Return the winner's score without the optimism of choosing it, and its interval."""
    rescorers = [result.rescorer for result in scored if result.rescorer and len(result.resampled)]
    if len(rescorers) < len(scored):
        return None, None
    inside = np.array([result.resampled for result in scored])
    scores = reporter.bootstrap.chosen_outside(rescorers, inside)
    ends = interval(scores)
    return ends and float(scores[np.isfinite(scores)].mean()), ends
