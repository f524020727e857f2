"""`out_of_fold` and `Report.probabilities`, against loops over the folds."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import fastcv
from fastcv import cv_report, out_of_fold
from tests.parity import counted_refits

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(90, 3)), rng.normal(size=(7, 3))
NUMBERS = X[:, 0] + rng.normal(size=90)
CLASSES = np.array(["low", "mid", "high"])[np.digitize(NUMBERS, [-0.6, 0.6])]


def by_loop(model, y, cv, method):
    fits = [(clone(model).fit(X[train], y[train]), test) for train, test in cv.split(X, y)]
    new = np.mean([getattr(fit, method)(NEW) for fit, _ in fits], axis=0)
    outputs = np.full((len(fits), 90, *new.shape[1:]), np.nan)
    for output, (fit, test) in zip(outputs, fits, strict=True):
        output[test] = getattr(fit, method)(X[test])
    return np.ma.masked_invalid(outputs).mean(axis=0).filled(np.nan), new


@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(3),
        ms.TimeSeriesSplit(2),
        ms.RepeatedKFold(n_splits=2, n_repeats=3, random_state=0),
        ms.ShuffleSplit(3, random_state=0),
    ],
)
@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (Ridge(), NUMBERS, "predict"),
        (Ridge(), np.c_[NUMBERS, X[:, 1]], "predict"),
        (make_pipeline(StandardScaler(), LogisticRegression()), CLASSES, "predict_proba"),
        (RandomForestClassifier(3, random_state=0), NUMBERS > 0, "predict_proba"),
        (RidgeClassifier(), NUMBERS > 0, "decision_function"),
    ],
)
def test_against_a_loop(model, y, method, cv):
    expected, new = by_loop(model, y, cv, method)
    found = out_of_fold(model, X, y, cv=cv, X_test=NEW)
    assert found.method == method
    np.testing.assert_allclose(found.predictions, expected, atol=1e-9)
    np.testing.assert_allclose(found.test_predictions, new, atol=1e-9)
    for fold, (_, test) in enumerate(cv.split(X)):
        assert np.flatnonzero((found.folds.reshape(90, -1) == fold).any(axis=1)).tolist() == sorted(
            test
        )
    if method == "predict_proba":
        report = cv_report(model, X, y, cv=cv, n_bootstrap=0)
        np.testing.assert_allclose(report.probabilities, expected, atol=1e-6)


def test_a_solver_serves_it():
    with counted_refits(Ridge()) as refits:
        found = out_of_fold(Ridge(), X, NUMBERS, cv=30)
    assert len(refits) <= 1
    np.testing.assert_allclose(found.predictions, ms.cross_val_predict(Ridge(), X, NUMBERS, cv=30))


def test_a_class_that_a_fit_lacks_keeps_its_column():
    y = np.where(np.arange(90) < 3, "absent", CLASSES)
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        expected = ms.cross_val_predict(GaussianNB(), X, y, cv=ms.KFold(3), method="predict_proba")
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        found = out_of_fold(GaussianNB(), X, y, cv=ms.KFold(3), X_test=NEW)
    np.testing.assert_allclose(found.predictions, expected)
    np.testing.assert_allclose(found.test_predictions.sum(axis=1), 1)


def test_classes_in_time_and_columns_by_name():
    frame = pd.DataFrame(X).add_prefix("x").assign(label=CLASSES, day=np.arange(90) // 3)
    found = out_of_fold(
        GaussianNB(), frame, "label", time="day", cv=2, method="predict", X_test=frame
    )
    assert found.folds.tolist() == [-1] * 30 + [0] * 30 + [1] * 30
    assert pd.isna(found.predictions[:30]).all()
    assert (
        found.predictions[60:].tolist()
        == GaussianNB().fit(X[:60], CLASSES[:60]).predict(X[60:]).tolist()
    )
    assert set(found.test_predictions) == set(CLASSES)
    with pytest.raises(ValueError, match="X_test lacks the column 'x1'"):
        out_of_fold(GaussianNB(), frame, "label", time="day", X_test=frame[["x0"]])


def test_groups_stay_whole():
    folds = fastcv.out_of_fold(Ridge(), X, NUMBERS, groups=np.arange(90) % 15).folds
    assert not np.ptp(folds.reshape(6, 15), axis=0).any()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=4),
        make_pipeline(StandardScaler(), LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1)),
        LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1, sigmoid=2.0),
        XGBClassifier(n_estimators=4, n_jobs=1),
        RandomForestClassifier(2, ccp_alpha=1e-9, random_state=0),
    ],
)
def test_outputs_that_follow_from_others_are_the_models_own(model, n_classes):
    X = np.random.default_rng(1).normal(size=(2000, 3))
    y, cv = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [0, 1][: n_classes - 1]), ms.KFold(2)
    scoring = "roc_auc" if n_classes == 2 else "accuracy"
    report = cv_report(model, X, y, cv=cv, scoring=scoring, n_bootstrap=0)
    expected = ms.cross_val_score(model, X, y, cv=cv, scoring=scoring)
    np.testing.assert_allclose(report.scores, expected, atol=1e-12)
    for found, method in ((report.predictions, "predict"), (report.probabilities, "predict_proba")):
        np.testing.assert_array_equal(
            found, ms.cross_val_predict(model, X, y, cv=cv, method=method)
        )


def test_a_booster_passes_over_the_test_rows_once(monkeypatch):
    sizes, real = [], HistGradientBoostingClassifier._raw_predict

    def counted(self, X, **options):
        sizes.append(len(X))
        return real(self, X, **options)

    monkeypatch.setattr(HistGradientBoostingClassifier, "_raw_predict", counted)
    X = np.random.default_rng(1).normal(size=(2000, 3))
    cv_report(
        HistGradientBoostingClassifier(max_iter=2), X, X.sum(axis=1) > 0, cv=2, scoring="roc_auc"
    )
    assert sizes.count(1000) == 2
