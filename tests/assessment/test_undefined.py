"""No number that means nothing is reported as real, under any setting."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn import metrics, model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor

import fastcv
from fastcv import Holdout, compare, cv_report
from fastcv.assessment import bootstrap

pytestmark = pytest.mark.usefixtures("_every_mode")

NOISE = np.random.RandomState(0).normal(size=(40, 3))
RARE, EVEN = 1 * (np.arange(40) < 8), np.arange(40) % 2
LOO = {"cv": ms.LeaveOneOut(), "n_bootstrap": 20}


def finding(report, kind):
    [found] = (own for own in report.findings if own.kind == kind)
    return found


def test_models_are_compared_by_their_pooled_classes():
    X = 10.0 * np.c_[np.arange(40) < 4]
    models = {"dummy": DummyClassifier(), "real": LogisticRegression()}
    result = compare(models, X, RARE, scoring="balanced_accuracy", **LOO)
    assert (result.best, result.ranked_by, result.within_one_std) == (
        "real",
        "pooled_score",
        ["real"],
    )
    assert result.table["pooled_score"].tolist() == [0.75, 0.5]
    assert np.isnan(result.reports["dummy"].scores).all()
    assert np.isnan(result.tests["pvalue_holm"]).all()
    assert "Best by pooled score: real" in str(result)


@pytest.mark.parametrize(
    ("scoring", "n_undefined"),
    [
        *((name, 40) for name in ("f1", "f1_macro", "precision", "matthews_corrcoef", "jaccard")),
        ("average_precision", 40),
        ("recall", 32),
        *((name, 0) for name in ("accuracy", "f1_micro", "recall_weighted")),
        (metrics.make_scorer(metrics.f1_score, zero_division=1), 0),
    ],
)
def test_folds_of_one_class(scoring, n_undefined):
    report = cv_report(
        DummyClassifier(strategy="constant", constant=1), NOISE, RARE, scoring=scoring, **LOO
    )
    assert np.isnan(report.scores).sum() == n_undefined
    assert np.isnan(report.baseline) == bool(n_undefined)
    assert not n_undefined or finding(report, "undefined_scores").count == n_undefined


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
@pytest.mark.parametrize("groups", [None, np.arange(40) % 20])
def test_pooling_rankings_across_small_folds_is_biased(scoring, groups):
    cv = ms.LeaveOneOut() if groups is None else ms.LeaveOneGroupOut()
    report = cv_report(
        LogisticRegression(C=1e-3), NOISE, EVEN, groups=groups, cv=cv, scoring=scoring
    )
    assert "stratified folds" in finding(report, "pooling_bias").remedy
    assert not report.check.ok
    assert "which is biased" in str(report)
    assert cv_report(
        LogisticRegression(C=1e-3), NOISE, EVEN, groups=groups, scoring=scoring
    ).check.ok


def test_so_is_pooling_a_correlation():
    scoring = metrics.make_scorer(lambda y, predicted: pearsonr(y, predicted)[0])
    with pytest.warns(UserWarning, match="Scoring failed"):
        report = cv_report(Ridge(1e6), NOISE[:, 1:], NOISE[:, 0], scoring=scoring, **LOO)
    assert "score of -1.0000" in finding(report, "pooling_bias").message


@pytest.mark.parametrize("scoring", ["r2", "explained_variance", "d2_absolute_error_score"])
@pytest.mark.parametrize("constant", [7 * [0.1], [0.1 + 0.2, *6 * [0.3]]])
def test_a_test_group_with_one_value_of_y(scoring, constant):
    y, groups = np.r_[constant, NOISE[7:35, 0]], np.arange(35) // 7
    report = cv_report(Ridge(), NOISE[:35, 1:], y, groups=groups, scoring=scoring, n_bootstrap=20)
    assert np.isnan([report.mean, report.baseline]).all()
    assert np.isnan(report.scores).sum() == np.isnan(report.by_group["score"]).sum() == 1
    assert finding(report, "undefined_scores").severity == "problem"


def test_a_group_that_barely_varies_has_its_true_score():
    y, groups = np.r_[1e-9 * NOISE[:8, 0], 5 + NOISE[8:, 0]], np.arange(40) // 8
    report = cv_report(Ridge(), NOISE[:, 1:], y, groups=groups, n_bootstrap=0)
    np.testing.assert_allclose(np.sort(report.by_group["score"]), np.sort(report.scores), rtol=1e-6)


def test_columns_are_matched_to_classes():
    y, X = np.array(list("ab" * 10 + "ac" * 10)), 9.0 * np.c_[EVEN]
    options = {"cv": [(np.arange(20), np.arange(20, 40))], "scoring": "neg_log_loss"}
    assert cv_report(LogisticRegression(), X, y, **options).mean == pytest.approx(-18.03, abs=0.01)


def test_a_loss_by_group_needs_no_second_class():
    groups = np.arange(40) % 10
    report = cv_report(LogisticRegression(), NOISE, EVEN, groups=groups, scoring="neg_log_loss")
    assert report.by_group["score"].mean() == pytest.approx(report.pooled_score)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("labels", [["a", "b", None], [0.0, 1.0, np.nan]])
def test_missing_labels_are_counted(container, labels):
    y = container([*labels, *labels[:2]] * 8)
    calls = [
        lambda: fastcv.check_splits(5, NOISE, y),
        lambda: cv_report(LogisticRegression(), NOISE, y),
        lambda: compare({"a": LogisticRegression()}, NOISE, y),
        lambda: Holdout(NOISE, y),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="y has 8 missing values"):
            call()


def test_a_holdout_without_a_class():
    X, y = np.c_[:1000], np.where(np.arange(1000) < 7, "ill", "well")
    seed = next(
        s for s in range(99) if min(ms.train_test_split(X, test_size=0.2, random_state=s)[1]) >= 7
    )
    with pytest.warns(UserWarning, match="test rows have no member of the class 'ill'") as caught:
        holdout = Holdout(X, y, random_state=seed)
    with pytest.warns(UndefinedMetricWarning, match="only one class"):
        assert np.isnan(holdout.score(DummyClassifier().fit(X, y), "balanced_accuracy"))
    assert caught[0].filename == __file__


def test_a_holdout_by_another_metric():
    def score(scoring=None, **options):
        holdout = Holdout(NOISE, EVEN, groups=np.arange(40) % 20, test_size=0.5)
        return holdout.score(LogisticRegression().fit(NOISE, EVEN), scoring, **options)

    report = cv_report(
        LogisticRegression(), NOISE, EVEN, scoring=["neg_log_loss", "f1"], n_bootstrap=0
    )
    with pytest.raises(ValueError, match=r"'neg_log_loss' by row.*'accuracy' by row"):
        report["neg_log_loss"].with_holdout(score())
    with pytest.raises(ValueError, match="'f1' by group"):
        report["f1"].with_holdout(score("f1", score_by="group"))
    same = score({"mine": metrics.make_scorer(metrics.f1_score)})["mine"]
    assert report["f1"].with_holdout(same).holdout_score == same
    assert type(pickle.loads(pickle.dumps(same))) is float


def test_one_split_has_no_spread_to_judge_a_holdout_by():
    report = cv_report(Ridge(), NOISE, EVEN, cv=ms.ShuffleSplit(1, test_size=0.5, random_state=0))
    shown = report.with_holdout(0.3)
    assert (np.isnan(shown.holdout_gap), shown.holdout_is_surprising) == (True, None)
    assert "±" not in str(shown)


@pytest.mark.parametrize("has_hours", [False, True])
def test_the_interval_is_over_dates(has_hours):
    rng, days = np.random.RandomState(0), np.arange(60).repeat(16)
    X, y = rng.normal(size=(60, 2))[days], rng.normal(size=60)[days]
    time = pd.to_datetime(24 * days + has_hours * (np.arange(960) % 16), unit="h")
    options = {
        "cv": ms.TimeSeriesSplit(2),
        "scoring": "neg_mean_absolute_error",
        "n_bootstrap": 200,
    }
    by_date, by_row = (cv_report(Ridge(), X, y, time=own, **options) for own in (time, None))
    assert 3 < np.ptp(by_date.pooled_interval) / np.ptp(by_row.pooled_interval) < 5
    assert "interval over dates" in str(by_date)


def test_resamples_are_made_a_few_at_a_time(monkeypatch):
    models, y = {alpha: Ridge(alpha) for alpha in (1, 99)}, NOISE[:, 0] + EVEN
    whole = compare(models, NOISE, y, n_bootstrap=50)
    monkeypatch.setattr(bootstrap, "_DRAWS_AT_ONCE", 7 * 40)
    parts = compare(models, NOISE, y, n_bootstrap=50)
    assert parts.corrected_interval == pytest.approx(whole.corrected_interval)
    assert parts.reports[1].pooled_interval == pytest.approx(whole.reports[1].pooled_interval)


@pytest.mark.parametrize(
    ("model", "scoring", "value"),
    [
        (RFE(Ridge()), None, 0.1),
        (TweedieRegressor(), None, 0.1),
        (Ridge(), "neg_mean_absolute_percentage_error", 0),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_other_scores_that_divide_by_nothing(model, scoring, value):
    groups, y = np.arange(40) // 8, NOISE[:, 0].copy()
    y[:8] = value
    report = cv_report(model, NOISE, y, groups=groups, cv=ms.LeaveOneGroupOut(), scoring=scoring)
    assert np.isnan(report.mean)
    assert finding(report, "undefined_scores").folds == (0,)
