import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import stats
from sklearn import metrics, model_selection as ms
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastcv
from fastcv import cv_report
from tests.parity import counted_fits
from tests.permutation.models import patients

X, y, groups = patients(effect=1)
NUMBERS = X[:, 0] + groups % 3


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    ("model", "scoring", "method", "metric"),
    [
        (Ridge(), None, "predict", metrics.r2_score),
        (RidgeClassifier(), "roc_auc", "decision_function", metrics.roc_auc_score),
        (LogisticRegression(), "neg_log_loss", "predict_proba", lambda *a: -metrics.log_loss(*a)),
        (DecisionTreeClassifier(random_state=0), "f1", "predict", metrics.f1_score),
    ],
)
def test_the_numbers_are_scikit_learns(model, scoring, method, metric):
    target, dummy = (y, DummyClassifier()) if scoring else (NUMBERS, DummyRegressor())
    given = {"groups": groups, "cv": (ms.StratifiedGroupKFold if scoring else ms.GroupKFold)(3)}
    report = cv_report(model, X, target, groups=groups, cv=3, scoring=scoring, n_bootstrap=20)
    scores = ms.cross_val_score(model, X, target, scoring=scoring, **given)
    sizes = [len(test) for _, test in given["cv"].split(X, target, groups)]
    outputs = ms.cross_val_predict(model, X, target, method=method, **given)
    expected = {
        "scores": scores,
        "std": scores.std(),
        "sem": stats.sem(scores),
        "worst_fold": scores.argmin(),
        "weighted_mean": np.average(scores, weights=sizes),
        "predictions": ms.cross_val_predict(model, X, target, **given),
        "pooled_score": metric(target, outputs),
        "baseline": ms.cross_val_score(dummy, X, target, scoring=scoring, **given).mean(),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(getattr(report, name), value, atol=1e-7, err_msg=name)
    assert report.quantiles[0.5] == np.median(report.scores)
    assert report.check.ok


def test_a_solver_makes_the_fits_for_all_metrics():
    with counted_fits(LogisticRegression()) as fits:
        reports = cv_report(LogisticRegression(), X, y, scoring=["roc_auc", "neg_brier_score"])
    assert len(fits) == 1
    assert [own.metric for own in reports.values()] == ["roc_auc", "neg_brier_score"]


def test_a_metric_that_no_fold_has_is_pooled():
    report = cv_report(LinearRegression(), np.c_[:6], 2 * np.arange(6), cv=ms.LeaveOneOut())
    assert report.pooled_score == pytest.approx(1.0, abs=1e-12)
    assert "undefined on 6 of 6 folds" in str(report)
    for scoring in ("roc_auc", "neg_log_loss"):
        options = {"groups": groups, "cv": ms.LeaveOneGroupOut(), "scoring": scoring}
        report = cv_report(LogisticRegression(), X, y, **options)
        assert np.isnan(report.mean)
        assert report.pooled_interval[0] < report.pooled_score < report.pooled_interval[1]


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss"])
def test_scores_by_group_are_the_permutation_tests(scoring):
    options = {"groups": groups, "scoring": scoring, "score_by": "group"}
    test = fastcv.permutation_test(LogisticRegression(), X, y, n_permutations=1, **options)
    assert cv_report(LogisticRegression(), X, y, **options).mean == pytest.approx(test.score)


def test_the_hardest_group_comes_first():
    report = cv_report(Ridge(), X, target := NUMBERS + 9 * (groups == 7), groups=groups)
    assert report.by_group["group"][0] == 7
    gaps = (report.predictions - target)[groups == 7]
    first = pd.DataFrame(report.by_group).iloc[0]
    assert (first.rows, first.bias) == pytest.approx((len(gaps), gaps.mean()))
    assert first.score == pytest.approx(1 - gaps @ gaps / len(gaps) / target[groups == 7].var())


def test_the_interval_is_over_groups():
    copies = np.arange(len(y)).repeat(16)
    data, cv = (X[copies], NUMBERS[copies]), [*ms.GroupKFold().split(copies, None, copies)]
    widths = [
        np.ptp(cv_report(Ridge(), *data, groups=g, cv=cv).pooled_interval) for g in (copies, None)
    ]
    assert 3 < widths[0] / widths[1] < 5


def test_repeated_holdouts():
    report = cv_report(Ridge(), X, NUMBERS, cv=ms.ShuffleSplit(8, random_state=0))
    assert report.best_overstates_by == report.scores.max() - report.scores.mean()
    assert f"overstate the score by {report.best_overstates_by:.4f}" in str(report)
    assert report.predictions is None
    once = cv_report(RidgeClassifier(), X, np.array(["a", "b"])[y], cv=ms.TimeSeriesSplit(2))
    assert np.isnan(once.predictions[0])
    assert once.predictions[-1] in "ab"


@pytest.mark.parametrize("inner", [3, ms.KFold(3), ms.GroupKFold(3)])
def test_a_search_is_nested_by_group(inner):
    def search(cv):
        grid, scoring = {"alpha": [0.1, 10, 30, 100]}, "neg_mean_absolute_error"
        return make_pipeline(
            StandardScaler(), ms.GridSearchCV(Ridge(), grid, cv=cv, scoring=scoring)
        )

    report = cv_report(model := search(inner), X, NUMBERS, groups=groups, cv=2)
    params = {"gridsearchcv__groups": groups}
    options = {"groups": groups, "cv": ms.GroupKFold(2), "params": params, "return_estimator": True}
    expected = ms.cross_validate(search(ms.GroupKFold(3)), X, NUMBERS, **options)
    np.testing.assert_allclose(report.scores, expected["test_score"], rtol=1e-9)
    chosen = [own[-1].best_params_["alpha"] for own in expected["estimator"]]
    assert report.by_fold["param_gridsearchcv__alpha"] == chosen
    assert "Candidates tried: 4" in str(report)
    assert model[-1].cv is inner


def test_a_scorer_that_needs_the_model_gives_fold_scores_only():
    def scorer(model, X, y):
        return -abs(model.predict(2 * X) - y).mean()

    report = cv_report(Ridge(), X, y, groups=groups, scoring=scorer)
    assert (report.pooled_score, report.pooled_interval, report.baseline) == (None, None, None)
    assert "Metric: scorer" in str(pickle.loads(pickle.dumps(report)))
    with pytest.raises(ValueError, match="reads only predictions"):
        cv_report(Ridge(), X, y, groups=groups, scoring=scorer, score_by="group")


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_by_name(library):
    columns = {"a": X[:, 0], "b": X[:, 1], "ill": y, "day": np.arange(len(y))}
    frame = library.DataFrame(columns | {"patient": [f"p{own:02}" for own in groups]})
    report = cv_report(RidgeClassifier(), frame, "ill", groups="patient", time="day")
    assert (
        report.scores.tolist()
        == cv_report(RidgeClassifier(), X[:, :2], y, groups=groups).scores.tolist()
    )
    assert "grouped by patient (30 groups)" in str(report)
    assert [own.kind for own in report.findings] == ["future_in_training"]
    assert library.DataFrame(report.by_group).shape == (30, 4)
    assert library.DataFrame(report.by_fold).shape == (5, 9)
    with pytest.raises(ValueError, match="groups names 'Patient', but the columns"):
        cv_report(RidgeClassifier(), frame, "ill", groups="Patient")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [(np.flatnonzero(y), [0]), (np.arange(99), [99])]}, "1 of 2 fits failed"),
        ({"cv": [([0, 1], [999])]}, "does not have"),
        ({"groups": groups[1:]}, "groups has 141 rows"),
        ({"score_by": "group"}, "needs groups"),
        ({"n_bootstrap": -1}, "n_bootstrap"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        cv_report(LogisticRegression(), X, y, **options)


def test_a_scorer_that_does_not_suit_y_raises_its_own_error():
    with (
        pytest.warns(UserWarning, match="Scoring failed"),
        pytest.raises(ValueError, match="pos_label"),
    ):
        cv_report(RidgeClassifier(), X, np.array(["a", "b"])[y], scoring="f1")


def test_a_method_that_only_the_fitted_model_has():
    model = StackingRegressor([("ridge", Ridge())], cv=2)
    assert cv_report(model, X, NUMBERS, cv=2).pooled_score > 0


def test_with_routing_on():
    search, weights = fastcv.GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=2), 1.0 + y
    expected = cv_report(search, X, y, groups=groups, cv=2).scores
    weighted = cv_report(Ridge(), X, y, params={"sample_weight": weights}).scores
    with sklearn.config_context(enable_metadata_routing=True):
        np.testing.assert_array_equal(cv_report(search, X, y, groups=groups, cv=2).scores, expected)
        model = Ridge().set_fit_request(sample_weight=True)
        np.testing.assert_array_equal(
            cv_report(model, X, y, params={"sample_weight": weights}).scores, weighted
        )


def test_a_holdout_beside_the_mean():
    report = cv_report(Ridge(), X, NUMBERS)
    ends = stats.t.interval(0.95, 4, report.mean, report.scores.std(ddof=1) * np.sqrt(1.2))
    assert report.prediction_interval == pytest.approx(ends)
    inside, outside = (report.with_holdout(ends[0] + own) for own in (1e-6, -1e-6))
    assert (inside.holdout_is_surprising, outside.holdout_is_surprising) == (False, True)
    assert inside.holdout_gap == pytest.approx((ends[0] - report.mean) / report.std, abs=1e-3)
    assert "OUTSIDE" in str(outside)
