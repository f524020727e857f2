"""`sample_weight` and `by`, against scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, model_selection as ms
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastcv import Holdout, compare, cv_report

rng = np.random.default_rng(0)
X, WEIGHTS = rng.normal(size=(150, 3)), rng.exponential(size=150) * (rng.random(150) > 0.1)
NUMBERS, SITES = X[:, 0] + rng.normal(size=150), np.resize(["b", "a", "c"], 150)
CLASSES, CV = 1 * (NUMBERS > 0.3), ms.KFold(3)


def by_loop(model, y, scoring, keyword="sample_weight"):
    scorer = metrics.get_scorer(scoring)
    fits = [(clone(model).fit(X[a], y[a], **{keyword: WEIGHTS[a]}), b) for a, b in CV.split(X)]
    return [scorer(fit, X[test], y[test], sample_weight=WEIGHTS[test]) for fit, test in fits]


@pytest.mark.parametrize(
    "scoring",
    [
        "r2",
        "neg_mean_absolute_error",
        "neg_root_mean_squared_error",
        "neg_median_absolute_error",
        "accuracy",
        "balanced_accuracy",
        "f1",
        "roc_auc",
        "average_precision",
        "neg_log_loss",
        "neg_brier_score",
        "matthews_corrcoef",
    ],
)
def test_fits_scores_and_baselines_are_weighted(scoring):
    is_numeric = scoring == "r2" or scoring.endswith("error")
    last, dummy, y = (
        (Ridge(), DummyRegressor(), NUMBERS)
        if is_numeric
        else (LogisticRegression(), DummyClassifier(), CLASSES)
    )
    pipeline = make_pipeline(StandardScaler(), last)
    for model, prefix in ((last, ""), (pipeline, f"{pipeline.steps[-1][0]}__")):
        report = cv_report(
            model, X, y, cv=CV, scoring=scoring, sample_weight=WEIGHTS, n_bootstrap=20
        )
        np.testing.assert_allclose(
            report.scores, by_loop(model, y, scoring, f"{prefix}sample_weight"), atol=1e-6
        )
    assert report.baseline == pytest.approx(np.mean(by_loop(dummy, y, scoring)), abs=1e-7)


def test_the_interval_is_weighted():
    y, weights = NUMBERS + 50 * (np.arange(150) % 5 == 0), np.where(np.arange(150) % 5, 1, 1e-6)
    report = cv_report(Ridge(), X, y, scoring="neg_mean_absolute_error", sample_weight=weights)
    expected = -metrics.mean_absolute_error(y, report.predictions, sample_weight=weights)
    assert report.pooled_score == pytest.approx(expected)
    assert (
        expected - 0.2
        < report.pooled_interval[0]
        < expected
        < report.pooled_interval[1]
        < expected + 0.2
    )


def test_scores_by_another_column():
    frame = pd.DataFrame(X).add_prefix("x").assign(y=CLASSES, site=SITES, weight=WEIGHTS)
    options = {"by": "site", "sample_weight": "weight", "scoring": "roc_auc"}
    report = cv_report(LogisticRegression(), frame, "y", **options)
    assert list(report.by["site"]) == ["a", "b", "c"]
    for row in pd.DataFrame(report.by).itertuples():
        own = row.site == SITES
        expected = metrics.roc_auc_score(
            CLASSES[own], report.probabilities[own, 1], sample_weight=WEIGHTS[own]
        )
        assert row.score == pytest.approx(expected, abs=0.01)
        assert row.low < row.score < row.high
    assert "By site" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": WEIGHTS - 0.1}, "negative"),
        ({"sample_weight": np.where(WEIGHTS, WEIGHTS, np.nan)}, "missing"),
        ({"sample_weight": 0 * WEIGHTS}, "zero"),
        ({"sample_weight": WEIGHTS, "params": {"sample_weight": WEIGHTS}}, "given twice"),
        ({"sample_weight": WEIGHTS, "scoring": "neg_max_error"}, "takes sample_weight"),
        ({"by": SITES, "scoring": lambda model, X, y: model.coef_[0]}, "by needs a scorer"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cv_report(Ridge(), X, NUMBERS, **options)


def test_a_model_that_takes_no_weights():
    with pytest.raises(ValueError, match="KNeighborsRegressor takes no sample_weight"):
        cv_report(KNeighborsRegressor(), X, NUMBERS, sample_weight=WEIGHTS)


def test_finished_reports_compare_as_their_models_do():
    models, given = (
        {"weak": Ridge(300), "plain": Ridge()},
        {"sample_weight": WEIGHTS, "scoring": "r2"},
    )
    reports = {name: cv_report(model, X, NUMBERS, **given) for name, model in models.items()}
    fitted, finished = compare(models, X, NUMBERS, **given), compare(reports)
    mixed = compare(reports | {"plain": Ridge()}, X, NUMBERS, **given)
    assert str(finished) == str(fitted) == str(mixed)
    assert finished.corrected_score == fitted.corrected_score is not None
    tests = pd.DataFrame(finished.tests).iloc[0]
    assert tests.low < tests.difference < tests.high
    assert (tests.low > 0) == (tests.pvalue < 0.05)
    for other in ({"scoring": "r2"}, given | {"cv": 4}, given | {"scoring": "explained_variance"}):
        with pytest.raises(ValueError, match="cannot be compared"):
            compare(reports | {"other": cv_report(Ridge(), X, NUMBERS, **other)})


def test_a_weighted_report_takes_only_a_weighted_holdout():
    holdout = Holdout(X, NUMBERS, sample_weight=WEIGHTS, time=np.arange(150))
    report = cv_report(Ridge(), *holdout.train[:2], sample_weight=holdout.train_weight)
    model = Ridge().fit(X[:120], NUMBERS[:120], WEIGHTS[:120])
    expected = model.score(X[120:], NUMBERS[120:], WEIGHTS[120:])
    assert report.with_holdout(holdout.score(model)).holdout_score == expected
    with pytest.raises(ValueError, match="only one is weighted"):
        report.with_holdout(Holdout(X, NUMBERS).score(model))
