"""`leakage_gap`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv.assessment import report_text
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.assessment.display import Block, Bullets, Shown, Table, Title, number
from fastcv.assessment.fitting import Fitted, Options, fit_folds
from fastcv.assessment.measure import Measure
from fastcv.assessment.report import Report
from fastcv.assessment.reporter import Reporter, label_of, validated
from fastcv.permutation.study import seed_from
from fastcv.splitters import BalancedGroupKFold, GroupKFold, StratifiedGroupKFold, check_cv
from fastcv.splitters.resolve import accelerated


@dataclass(frozen=True, eq=False, repr=False)
class LeakageGap(Shown):
    """The result of `leakage_gap`.

    Attributes
    ----------
    by_row : Report
        The report on shuffled folds, which put rows of one group in both training and test sets.
    by_group : Report
        The report on folds that keep each group whole.
    """

    by_row: Report
    by_group: Report

    @property
    def gap(self) -> float:
        """How much higher the mean is by row than by group."""
        return self.by_row.mean - self.by_group.mean

    @property
    def spread_ratio(self) -> float:
        """The standard deviation of the fold scores by group, divided by that by row."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.divide(self.by_group.std, self.by_row.std))

    @property
    def table(self) -> Table:
        """A row for each kind of fold."""
        reports, name = (self.by_row, self.by_group), self.by_group.protocol["grouped_by"]
        keys = "mean", "std", "worst_score"
        columns = {key: [getattr(report, key) for report in reports] for key in keys}
        return Table({"folds": ["by row", f"by {name}"], **columns})

    def _blocks(self) -> Iterator[Block]:
        report, name = self.by_group, self.by_group.protocol["grouped_by"]
        yield Title(f"Leakage by {name}, for {report.label}")
        yield report_text.protocol(report)
        yield self.table
        lines = [f"Gap: {number(self.gap)}, the mean by row less the mean by {name}."]
        if np.isfinite(self.spread_ratio):
            lines.append(f"The folds by {name} vary {self.spread_ratio:.1f} times as much.")
        lines.append(f"For a new {name}, report {report_text.spread(report)}.")
        yield Bullets([*lines, *map(str, report.findings)])


@validated
def leakage_gap(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any,
    cv: Any = 5,
    scoring: Any = None,
    time: Any = None,
    score_by: str = "row",
    n_bootstrap: int = 1000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
) -> Any:
    """Measure how much higher a model scores on folds by row than on folds of whole groups.

    Parameters
    ----------
    groups : array-like, column name, or dict of those
        The group of each row, or a dict of several groupings to try, by name. All columns given by
        name are left out of the features.
    cv : int or splitter, default=5
        The folds by group. If `cv` is a plain K-fold, the folds by row come from a shuffled
        `KFold`, stratified for a classifier. Otherwise they are random sets of the same sizes.
    random_state : int, RandomState or None, default=0
        The seed of that shuffle, and of the bootstrap.
    estimator, X, y, scoring, time, score_by, n_bootstrap, n_jobs, params
        As in `cv_report`, with one metric.

    Returns
    -------
    LeakageGap
        If `groups` is a dict, a dict with a result for each grouping.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcv import leakage_gap
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> rng, devices = np.random.RandomState(0), np.arange(20).repeat(10)
    >>> X = rng.normal(size=(20, 3))[devices] + 0.01 * rng.normal(size=(200, 3))
    >>> found = leakage_gap(KNeighborsRegressor(), X, rng.normal(size=20)[devices], groups=devices)
    >>> found.by_row.mean > 0.9, found.by_group.mean < 0
    (True, True)
    """
    groupings = groups if isinstance(groups, dict) else {None: groups}
    if not groupings or any(grouping is None for grouping in groupings.values()):
        raise ValueError("leakage_gap needs groups: a label for each row, or a dict of such.")
    measure, has_classes = Measure.of(estimator, scoring, "leakage_gap"), is_classifier(estimator)
    options = Options(score_by, n_bootstrap, seed := seed_from(random_state), n_jobs, params)
    by_rows: dict[str, Fitted] = {}
    results = {}
    for name, grouping in groupings.items():
        data = Dataset.of(X, y, grouping, time, unused=groupings.values())
        data = data if name is None else replace(data, grouped_by=str(name))
        by_group = Reporter(Design.of(data, cv, has_classes=has_classes), options)
        if any(finding.kind == "shared_groups" for finding in by_group.check.findings):
            raise ValueError("cv must keep the groups whole: give a number, or a group splitter.")
        by_row = Reporter(_by_row(by_group.design, seed), options)
        if (key := by_row.design.fingerprint) not in by_rows:
            by_rows[key] = fit_folds(estimator, by_row.design, [measure], options, by_row=True)
        fitted = fit_folds(estimator, by_group.design, [measure], options)
        pairs = (by_row, by_rows[key]), (by_group, fitted)
        reports = (kind.score(label_of(estimator), fits, measure).report for kind, fits in pairs)
        results[name] = LeakageGap(*reports)
    return results if isinstance(groups, dict) else results[None]


def _by_row(design: Design, seed: int) -> Design:
    data, cv, has_classes = design.data, accelerated(design.splitter), design.has_classes
    if type(cv) in (BalancedGroupKFold, GroupKFold, StratifiedGroupKFold):
        cv = check_cv(cv.n_splits, data.y, classifier=has_classes, shuffle=True, random_state=seed)
    else:
        order = np.random.RandomState(seed).permutation(data.n_rows)
        cv = [(order[train], order[test]) for train, test in design.splits.pairs()]
    return Design.of(data, cv, has_classes=has_classes)
