"""`compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, get_scorer_names

from fastcv.assessment.bootstrap import Bootstrap, interval
from fastcv.assessment.comparison import Comparison
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.assessment.fitting import Options, fit_folds
from fastcv.assessment.held_out import HeldOut
from fastcv.assessment.measure import Measure
from fastcv.assessment.paired import paired_tests, pooled_differences
from fastcv.assessment.report import Report, Reports
from fastcv.assessment.reporter import Reporter, Scored, validated_with
from fastcv.assessment.rescoring import rescorer_of
from fastcv.metrics import resolved
from fastcv.rendering import plain


@validated_with(X=["array-like", "sparse matrix", None], y=["array-like", str, Integral, None])
def compare(
    estimators: Mapping[Any, Any] | Sequence[Report],
    X: Any = None,
    y: Any = None,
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
    sample_weight: Any = None,
    by: Any = None,
    horizon: Any = None,
) -> Comparison:
    """Cross-validate several models on the same folds, and say which differences count.

    Parameters
    ----------
    estimators : dict, or list of Report
        The models, by name. Either all of them are classifiers, or none is. A finished `Report` may
        stand for a model, and is not fitted again; all must have the same y, folds and metric.
        Reports alone need no other argument, and in a list they go by their labels.
    X, y, groups, cv, scoring, time, score_by, n_bootstrap, random_state, n_jobs, params, \
confounds, sample_weight, by, horizon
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
    given = _by_name(estimators)
    models = {name: model for name, model in given.items() if not isinstance(model, Report)}
    scored, bootstrap = dict[Any, Scored](), None
    if models:
        if X is None or y is None:
            raise ValueError("compare needs X and y, unless it gets only finished reports.")
        measure, has_classes = _shared_measure(models, scoring)
        columns = {"confounds": confounds, "sample_weight": sample_weight, "by": by}
        data = Dataset.of(X, y, groups, time, **columns, horizon=horizon)
        options = Options(score_by, n_bootstrap, random_state, n_jobs, params)
        reporter = Reporter(Design.of(data, cv, has_classes=has_classes), options)
        scored = {name: _fitted(name, model, reporter, measure) for name, model in models.items()}
        bootstrap, scoring = reporter.bootstrap, measure.scorer
    _require_alike({name: scored[name].report if name in models else given[name] for name in given})
    for name in given.keys() - models.keys():
        scored[name], bootstrap = _finished(
            given[name], scoring, bootstrap, n_bootstrap, random_state
        )
    return _ranked({name: scored[name] for name in given}, bootstrap)


def _by_name(given: Any) -> Mapping[Any, Any]:
    if isinstance(given, list | tuple) and given and all(isinstance(r, Report) for r in given):
        if len(labelled := {report.label: report for report in given}) < len(given):
            raise ValueError("Some reports have the same label. Pass a dict from names to reports.")
        return labelled
    members = given.values() if isinstance(given, Mapping) else given
    if isinstance(given, Mapping | list | tuple) and any(isinstance(m, Reports) for m in members):
        raise ValueError('compare takes one metric. Pick it from each, as in reports["roc_auc"].')
    if not (isinstance(given, Mapping) and given):
        raise ValueError(
            "estimators must be a dict from names to one or more estimators or reports."
        )
    return given


def _shared_measure(models: dict[Any, Any], scoring: Any) -> tuple[Measure, bool]:
    """The models' metric, and whether they are classifiers."""
    measures = [Measure.of(model, scoring, "compare") for model in models.values()]
    kinds = {is_classifier(model) for model in models.values()}
    if len(kinds) > 1 or len({measure.name for measure in measures}) > 1:
        raise ValueError(
            "The models must be all classifiers or none, and share a metric. Name one in `scoring`."
        )
    return measures[0], kinds.pop()


def _fitted(name: Any, estimator: Any, reporter: Reporter, measure: Measure) -> Scored:
    try:
        fitted = fit_folds(estimator, reporter.design, [measure], reporter.options)
        scored = reporter.score(str(name), fitted, measure)
    except Exception as error:
        error.add_note(f"The model was {name!r}.")
        raise
    # Pooling helps if a fold's score is meaningless, but not if the scorer gave none.
    if not (
        np.isfinite(scored.report.scores).all() or np.isfinite(fitted.scores[measure.name]).all()
    ):
        raise _unranked(name, scored.report)
    return scored


def _unranked(name: Any, report: Report) -> ValueError:
    return ValueError(
        f"{plain(report.metric)} is undefined on some folds of {name!r}, so the models cannot be "
        'ranked. Use larger or stratified folds, another metric, or score_by="pooled".'
    )


def _require_alike(reports: dict[Any, Report]) -> None:
    (first, one), *others = reports.items()
    for name, other in others:
        identities = {one._metric_identity, other._metric_identity}
        has_same_metric = one.metric == other.metric if None in identities else len(identities) == 1
        flaws = {
            "another metric": not has_same_metric,
            "another score_by": one.protocol["score_by"] != other.protocol["score_by"],
            "other folds, or another y or other weights": one.fingerprint != other.fingerprint,
        }
        if flaw := next(filter(flaws.get, flaws), None):
            raise ValueError(f"{name!r} has {flaw} than {first!r}, so they cannot be compared.")


def _finished(
    report: Report, scoring: Any, bootstrap: Bootstrap | None, count: int, random_state: Any
) -> tuple[Scored, Bootstrap | None]:
    """Resample a finished report's predictions, if its scorer is given or is known by its name."""
    scoring = resolved(report.metric if scoring is None else scoring)
    if report._scored is None or (isinstance(scoring, str) and scoring not in get_scorer_names()):
        return Scored(report, None, np.empty(0)), bootstrap
    fields = dict(report._scored)
    units = fields.pop("units")
    bootstrap = bootstrap or Bootstrap.seeded(units, count, random_state)
    rescorer = rescorer_of(HeldOut(**fields), get_scorer(scoring))
    if rescorer and not np.isclose(
        rescorer.pooled(), report.pooled_score or 0, 1e-6, equal_nan=True
    ):
        raise ValueError(f"scoring is not the metric of the reports, {plain(report.metric)}.")
    is_paired = rescorer and bootstrap.can_draw and len(units) == len(bootstrap.units)
    return Scored(
        report, rescorer, bootstrap.inside(rescorer) if rescorer and is_paired else np.empty(0)
    ), bootstrap


def _ranked(scored: dict[Any, Scored], bootstrap: Bootstrap | None) -> Comparison:
    tried = sum(result.report.protocol["n_candidates"] for result in scored.values())
    counts = {"n_candidates": tried, "n_models": len(scored)}
    reports = {
        name: replace(r.report, protocol=r.report.protocol | counts) for name, r in scored.items()
    }
    has_means = all(np.isfinite(report.scores).all() for report in reports.values())
    first = next(iter(reports.values()))
    ranked_by = "mean" if has_means and first.protocol["score_by"] != "pooled" else "pooled_score"
    for name, report in reports.items():
        if not np.isfinite(np.array(getattr(report, ranked_by), float)):
            raise _unranked(name, report)
    ranking = sorted(reports, key=lambda name: -getattr(reports[name], ranked_by))
    if ranked_by == "mean":
        ratio = first.by_fold["test_rows"].mean() / first.by_fold["training_rows"].mean()
        tests = paired_tests(ranking, np.array([reports[name].scores for name in ranking]), ratio)
    else:
        pooled = np.array([reports[name].pooled_score for name in ranking])
        tests = pooled_differences(ranking, pooled, [scored[name].resampled for name in ranking])
    corrected_score, corrected_interval = _corrected(bootstrap, list(scored.values()))
    return Comparison(reports, ranking, tests, corrected_score, corrected_interval, ranked_by)


def _corrected(bootstrap: Bootstrap | None, scored: list[Scored]) -> tuple[Any, Any]:
    """Return the winner's score without the optimism of choosing it, and its interval."""
    rescorers = [result.rescorer for result in scored if result.rescorer and len(result.resampled)]
    if bootstrap is None or len(rescorers) < len(scored):
        return None, None
    inside = np.array([result.resampled for result in scored])
    scores = bootstrap.chosen_outside(rescorers, inside)
    ends = interval(scores)
    return ends and float(scores[np.isfinite(scores)].mean()), ends
