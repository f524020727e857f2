import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier, XGBRegressor

from fastcv import EarlyStopping, GroupTimeSeriesSplit, PredefinedSplit, cv_report, out_of_fold

rng = np.random.default_rng(0)
X = np.c_[np.arange(300), rng.normal(size=(300, 2))]
NUMBERS = X[:, 1] + rng.normal(size=300)
TREES = {"n_estimators": 80, "n_jobs": 1, "learning_rate": 0.2}
REGRESSORS = [
    HistGradientBoostingRegressor(max_iter=80, learning_rate=0.2),
    LGBMRegressor(verbose=-1, **TREES),
    XGBRegressor(max_depth=2, **TREES),
]
CLASSIFIERS = [
    HistGradientBoostingClassifier(max_iter=80),
    LGBMClassifier(verbose=-1, **TREES),
    XGBClassifier(**TREES),
]


class Spy(TransformerMixin, BaseEstimator):
    """Records the rows that it is fitted on, and those that it then transforms."""

    fits = []  # noqa: RUF012

    def fit(self, X, y=None):
        self.seen_ = []
        self.fits.append(self.seen_)
        return self

    def transform(self, X):
        self.seen_.append(np.asarray(X)[:, 0].astype(int))
        return X


@pytest.mark.parametrize("weights", [None, rng.exponential(size=300)])
@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_it_is_the_model_of_the_best_round(model, weights):
    scaled = StandardScaler().fit(X[:200]).transform(X)
    own, held = (None, None) if weights is None else np.split(weights, [200])
    last = PredefinedSplit(np.where(X[:, 0] < 200, -1, 0))
    stopped = EarlyStopping(make_pipeline(StandardScaler(), model), last, rounds=4)
    stopped.fit(X, NUMBERS, **{} if weights is None else {"sample_weight": weights})
    name = "max_iter" if hasattr(model, "max_iter") else "n_estimators"
    fits = [
        clone(model).set_params(**{name: count}).fit(scaled[:200], NUMBERS[:200], sample_weight=own)
        for count in range(1, stopped.best_iteration_ + 5)
    ]
    errors = [np.average((fit.predict(scaled) - NUMBERS)[200:] ** 2, weights=held) for fit in fits]
    assert np.argmin(errors) + 1 == stopped.best_iteration_
    np.testing.assert_allclose(stopped.predict(X), fits[-5].predict(scaled), atol=1e-6)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_validation_rows_are_whole_groups(model):
    Spy.fits.clear()
    stopped, groups = EarlyStopping(make_pipeline(Spy(), model), 0.2, 3), np.arange(300) % 30
    report = cv_report(stopped, X, 1 * (NUMBERS > 0), groups=groups, cv=3, scoring="roc_auc")
    assert len(report.by_fold["param_best_iteration"]) == len(Spy.fits) == 3
    for trained, validated, tested, *_ in Spy.fits:
        assert [len(set(groups[rows])) for rows in (trained, validated, tested)] == [16, 4, 10]
        assert len(set(groups[np.r_[trained, validated, tested]])) == 30


def test_validation_rows_are_the_latest():
    Spy.fits.clear()
    stopped, order = EarlyStopping(make_pipeline(Spy(), REGRESSORS[1])), rng.permutation(300)
    days = pd.Timestamp("2020") + pd.to_timedelta(order // 5, "D")
    out_of_fold(stopped, X[order], NUMBERS[order], time=days, cv=GroupTimeSeriesSplit(2))
    stopped.fit(X[order], NUMBERS[order], time=days)
    ends = [(trained.max(), valid.min(), valid.max()) for trained, valid, *_ in Spy.fits]
    assert ends == [(89, 90, 99), (179, 180, 199), (269, 270, 299)]


def test_another_model_is_refused():
    with pytest.raises(TypeError, match="but got Ridge"):
        EarlyStopping(Ridge()).fit(X, NUMBERS)


@parametrize_with_checks(
    [
        EarlyStopping(
            kind(max_iter=25, min_samples_leaf=2, max_depth=2, learning_rate=0.3), 0.25, 5
        )
        for kind in (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("names", [[1, 2], [-1, 0], ["late", "on time"]])
@pytest.mark.parametrize("model", CLASSIFIERS[:2], ids=lambda model: type(model).__name__)
def test_the_names_of_the_classes_and_a_list_change_nothing(model, names):
    codes = 1 * (NUMBERS > 0)
    expected = EarlyStopping(model).fit(X, codes)
    found = EarlyStopping(model).fit(X.tolist(), np.array(names)[codes])
    assert found.best_iteration_ == expected.best_iteration_ > 1
    np.testing.assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


def test_a_linear_booster_goes_back_to_its_best_round():
    model = XGBRegressor(booster="gblinear", n_estimators=80, n_jobs=1)
    last = PredefinedSplit(np.where(np.arange(300) < 20, -1, 0))
    found = EarlyStopping(model, last, rounds=5).fit(X, NUMBERS)
    assert found.best_iteration_ < 70
    expected = clone(model).set_params(n_estimators=found.best_iteration_).fit(X[:20], NUMBERS[:20])
    np.testing.assert_array_equal(found.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    ("cv", "horizon"),
    [
        (GroupTimeSeriesSplit(2, gap=14), None),
        (GroupTimeSeriesSplit(2, gap="14D"), None),
        (GroupTimeSeriesSplit(2), "14D"),
    ],
)
def test_the_validation_rows_keep_the_distance_of_the_outer_folds(cv, horizon):
    Spy.fits.clear()
    model, days = (
        EarlyStopping(make_pipeline(Spy(), REGRESSORS[0])),
        pd.date_range("2020", periods=300),
    )
    cv_report(model, X, NUMBERS, time=days, cv=cv, horizon=horizon, n_bootstrap=0)
    assert [seen[1].min() - seen[0].max() for seen in Spy.fits] == [15, 15]
