"""Every `cv` inside an estimator follows the groups and the times, or the result says why not."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn import over_sampling, pipeline
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, StackingClassifier
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, TargetEncoder

import fastcv
from fastcv import cv_report, permutation_test

RNG = np.random.RandomState(0)
GROUPS = np.arange(40).repeat(RNG.randint(3, 6, 40))
Y = (np.arange(40) // 20)[GROUPS]  # Sorted by class, so that many folds have the same targets.
DAYS = RNG.permutation(len(Y)) % 24
X = np.c_[GROUPS, DAYS, RNG.normal(size=(40, 2))[GROUPS] + Y[:, np.newaxis]]
SHOPS = np.arange(len(Y)) % 3


class Spy(ClassifierMixin, BaseEstimator):
    """Counts the times that it predicts held-out rows of a group or a day that it should not know.

    The first two features are the group and the day, or twice those.
    """

    held_out = shared_groups = known_futures = 0

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), np.asarray(X)
        self.coef_ = np.arange(X.shape[1], 0, -1)
        return self

    def predict_proba(self, X):
        Spy.held_out += 1
        Spy.shared_groups += np.isin(X[:, 0], self.seen_[:, 0]).any()
        Spy.known_futures += X.shape[1] > 1 and self.seen_[:, 1].max() >= X[:, 1].min()
        share = 1 / (1 + np.exp(-X[:, -1]))
        return np.c_[1 - share, share]

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.fixture(autouse=True)
def _fresh_counts():
    Spy.held_out = Spy.shared_groups = Spy.known_futures = 0


class Tuner(ClassifierMixin, BaseEstimator):
    """A user's own class, which passes no groups on."""

    def __init__(self, estimator=None, inner_cv=3):
        self.estimator, self.inner_cv = estimator, inner_cv

    def fit(self, X, y):
        self.scores_ = ms.cross_val_score(
            self.estimator, X, y, cv=self._splitter(), error_score="raise"
        )
        self.fitted_, self.classes_ = clone(self.estimator).fit(X, y), np.unique(y)
        return self

    def predict(self, X):
        return self.fitted_.predict(X)

    def _splitter(self):
        return self.inner_cv


class TunerOfNumbers(Tuner):
    def _splitter(self):
        return ms.KFold(self.inner_cv)


def doubled(model):
    return make_pipeline(FunctionTransformer(lambda X: 2 * X), model)


def search(model, cv, module=ms):
    return module.GridSearchCV(model, [{}, {}], cv=cv, error_score="raise")


HOLDERS = {
    "search": lambda cv: search(Spy(), cv),
    "our search": lambda cv: search(Spy(), cv, fastcv),
    "calibration": lambda cv: CalibratedClassifierCV(Spy(), cv=cv),
    "threshold": lambda cv: fastcv.TunedThresholdClassifierCV(Spy(), cv=cv),
    "a user's class": lambda cv: Tuner(Spy(), cv),
    "one against the rest": lambda cv: OneVsRestClassifier(search(Spy(), cv)),
    "in a search": lambda cv: search(doubled(CalibratedClassifierCV(Spy(), cv=cv)), cv),
    "in our search": lambda cv: search(doubled(search(Spy(), cv)), cv, fastcv),
    "in a grid": lambda cv: ms.GridSearchCV(
        Pipeline([("a", Spy())]), {"a": [Tuner(Spy(), cv)]}, cv=cv
    ),
    "as a grid's value": lambda cv: ms.GridSearchCV(search(Spy(), 9), {"cv": (cv,)}, cv=cv),
}
BY_GROUP_ONLY = {
    "stacking": lambda cv: StackingClassifier(
        [("a", doubled(search(Spy(), cv))), ("b", Spy())], cv=cv
    ),
    "elimination": lambda cv: make_pipeline(RFECV(Spy(), cv=cv, min_features_to_select=3), Spy()),
    "selection": lambda cv: make_pipeline(
        SequentialFeatureSelector(
            Spy(), n_features_to_select=3, direction="backward", cv=cv, scoring=_by_group
        ),
        LogisticRegression(),
    ),
    "three deep": lambda cv: search(doubled(search(doubled(Tuner(Spy(), cv)), cv)), cv),
}


def _by_group(model, X, y):
    """Only while the first feature is still the group."""
    return model.score(X, y) if X[:, 0].max() > 24 else 0.0


def kinds(report):
    """X holds the group, which gives the sorted classes away."""
    return [finding.kind for finding in report.findings if finding.kind != "leaky_feature"]


@pytest.mark.parametrize("name", HOLDERS | BY_GROUP_ONLY)
@pytest.mark.parametrize("cv", [2, ms.StratifiedGroupKFold(2)], ids=["number", "splitter"])
def test_inner_folds_keep_groups_whole(name, cv):
    model = (HOLDERS | BY_GROUP_ONLY)[name](cv)
    before = repr(model)
    report = cv_report(model, X, Y, groups=GROUPS, cv=4, n_bootstrap=0)
    test = permutation_test(model, X, Y, groups=GROUPS, cv=4, n_permutations=1, random_state=0)
    assert (Spy.shared_groups, kinds(report), test.score) == (0, [], report.mean)
    assert Spy.held_out > 12
    assert repr(model) == before


@pytest.mark.parametrize("name", HOLDERS | BY_GROUP_ONLY)
def test_scikit_learns_names_pass_groups_to_a_splitter_that_needs_them(name):
    model = (HOLDERS | BY_GROUP_ONLY)[name](ms.StratifiedGroupKFold(2))
    options = {"groups": GROUPS, "cv": ms.StratifiedGroupKFold(2)}
    scores = fastcv.cross_val_score(model, X, Y, **options)
    found = fastcv.GridSearchCV(model, {}, cv=options["cv"]).fit(X, Y, groups=GROUPS)
    assert found.best_score_ == scores.mean()
    assert Spy.shared_groups == 0 < Spy.held_out


def test_there_a_number_stays_as_it_is():
    options = {"groups": GROUPS, "cv": ms.StratifiedGroupKFold(2)}
    model = CalibratedClassifierCV(KNeighborsClassifier(), cv=3)
    both = (
        module.cross_val_predict(model, X, Y, method="predict_proba", **options)
        for module in (fastcv, ms)
    )
    np.testing.assert_array_equal(*both)
    fastcv.cross_val_score(search(Tuner(Spy(), ms.GroupKFold(2)), 3), X, Y, **options)
    assert Spy.shared_groups


def test_fitted_estimators_hold_only_the_users_splitters():
    model = search(CalibratedClassifierCV(LogisticRegression(), cv=ms.StratifiedGroupKFold(2)), 2)
    options = {"groups": GROUPS, "cv": ms.StratifiedGroupKFold(2), "return_estimator": True}
    fitted = fastcv.cross_validate(model, X[:, 2:], Y, **options)["estimator"][0]
    assert b"fastcv" not in pickle.dumps(fitted)
    assert (fitted.cv, type(clone(fitted.best_estimator_).cv)) == (2, ms.StratifiedGroupKFold)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_score_is_that_of_folds_made_by_hand(n_jobs):
    def model(cv):
        return CalibratedClassifierCV(KNeighborsClassifier(), cv=cv)

    scores, features = [], X[:, 2:]
    for train, test in ms.StratifiedGroupKFold(3).split(X, Y, GROUPS):
        inner = list(ms.StratifiedGroupKFold(3).split(train, Y[train], GROUPS[train]))
        fitted = model(inner).fit(features[train], Y[train])
        scores.append(sklearn.metrics.get_scorer("neg_log_loss")(fitted, features[test], Y[test]))
    options = {"groups": GROUPS, "cv": 3, "scoring": "neg_log_loss"}
    for nested, jobs in ((model(3), n_jobs), (search(model(3), 2).set_params(n_jobs=n_jobs), None)):
        assert cv_report(nested, features, Y, n_jobs=jobs, **options).scores.tolist() == scores


@pytest.mark.parametrize("name", HOLDERS)
@pytest.mark.parametrize("cv", [2, fastcv.GroupTimeSeriesSplit(2)], ids=["number", "splitter"])
@pytest.mark.parametrize(
    "study",
    [{"groups": SHOPS, "time": DAYS}, {"time": DAYS}, {"groups": DAYS}],
    ids=["both", "time", "dates as groups"],
)
@pytest.mark.filterwarnings("ignore:Rows that are close in time")
def test_inner_folds_go_forward_in_time(name, cv, study):
    options = {"cv": fastcv.GroupTimeSeriesSplit(2, test_size=3), **study}
    report = cv_report(HOLDERS[name](cv), X, Y, n_bootstrap=0, **options)
    test = permutation_test(HOLDERS[name](cv), X, Y, n_permutations=1, permute="rows", **options)
    assert Spy.known_futures == 0 < Spy.held_out
    assert "inner_folds" not in kinds(report)
    assert test.score == report.mean


@pytest.mark.parametrize("cv", [0.3, ms.TimeSeriesSplit(2), ms.ShuffleSplit(3)])
def test_other_splitters_go_forward_too(cv):
    model = fastcv.TunedThresholdClassifierCV(Spy(), cv=cv)
    cv_report(
        model,
        X,
        Y,
        time=pd.Series(pd.to_datetime(DAYS, unit="D")),
        cv=fastcv.GroupTimeSeriesSplit(2),
    )
    assert Spy.known_futures == 0 < Spy.held_out


def test_a_study_by_group_and_in_time_gives_both():
    days = GROUPS % 20 + np.arange(len(Y)) % 2
    is_early = GROUPS % 20 < 15
    pairs = [(np.flatnonzero(is_early), np.flatnonzero(GROUPS % 20 > 15))]
    cv_report(search(Spy(), 3), np.c_[GROUPS, days, X[:, 2]], Y, groups=GROUPS, time=days, cv=pairs)
    assert Spy.shared_groups == Spy.known_futures == 0 < Spy.held_out


def test_compare_and_leakage_gap():
    fastcv.compare({"a": Tuner(Spy()), "b": search(Spy(), 2)}, X, Y, groups=GROUPS, cv=2)
    assert Spy.shared_groups == 0 < Spy.held_out
    gap = fastcv.leakage_gap(Tuner(Spy(), ms.GroupKFold(2)), X, Y, groups=GROUPS, cv=2)
    assert Spy.shared_groups
    assert kinds(gap.by_group) == []


def test_an_encoder_inside_a_column_transformer():
    encoder = make_column_transformer((TargetEncoder(), [0]))
    model = search(make_pipeline(encoder, LogisticRegression()), 2)
    report = cv_report(model, X, Y, groups=GROUPS, cv=3)
    assert kinds(report) == []


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (TunerOfNumbers(Spy()), "TunerOfNumbers.inner_cv .* must be of Integral type"),
        (search(Ridge(), ms.TimeSeriesSplit(6)), "TimeSeriesSplit does not keep the groups whole"),
        (search(TunerOfNumbers(Spy()), 2), "TunerOfNumbers.inner_cv"),
        (RidgeCV(), "RidgeCV.cv .* one row at a time"),
    ],
)
def test_a_cv_that_cannot_follow_is_named(model, cause):
    options = {"groups": GROUPS, "cv": 2, "scoring": "neg_mean_squared_error"}
    report = cv_report(model, X, Y, **options)
    assert kinds(report) == ["inner_folds"]
    with pytest.raises(ValueError, match=cause):
        report.check.raise_if_failed()
    with pytest.warns(UserWarning, match=cause):
        test = permutation_test(model, X, Y, n_permutations=1, **options)
    assert test.score == pytest.approx(report.mean)
    assert "cannot follow" in str(test)


def test_stacking_cannot_go_forward_in_time():
    model = StackingClassifier([("a", search(LogisticRegression(), 2))], cv=2)
    report = cv_report(model, X[:, 2:], Y, time=DAYS, cv=fastcv.GroupTimeSeriesSplit(2))
    [finding] = (finding for finding in report.findings if finding.kind == "inner_folds")
    assert "StackingClassifier.cv" in finding.message
    assert "partitions" in finding.message


class Rolling(Tuner):
    def fit(self, X, y):
        return super().fit(np.roll(X, 9, axis=0), np.roll(y, 9))


def test_resampled_rows_have_no_groups():
    def model(cv):
        return pipeline.make_pipeline(over_sampling.SMOTE(random_state=0), search(Spy(), cv))

    cause = "SMOTE has resampled, and resampled rows have no groups"
    assert cause in str(cv_report(model(2), X, Y, groups=GROUPS))
    with pytest.raises(ValueError, match=cause):
        cv_report(model(ms.GroupKFold(2)), X, Y, groups=GROUPS)
    with pytest.raises(ValueError, match=cause):
        fastcv.cross_val_score(model(ms.GroupKFold(2)), X, Y, groups=GROUPS, cv=ms.GroupKFold(2))


def test_rows_in_another_order_are_not_taken_for_the_same():
    model = Rolling(Spy())
    assert "an earlier step has resampled" in str(cv_report(model, X, Y, groups=GROUPS))


def test_what_makes_no_folds_is_left_alone():
    frozen = FrozenEstimator(search(Ridge(), 2).fit(X, Y))
    assert kinds(cv_report(frozen, X, Y, groups=GROUPS, scoring="neg_max_error")) == []
    chain, labels = ClassifierChain(LogisticRegression()), np.c_[Y, GROUPS % 2]
    expected = ms.cross_val_score(chain, X[:, 2:], labels, groups=GROUPS, cv=ms.GroupKFold())
    np.testing.assert_array_equal(
        cv_report(chain, X[:, 2:], labels, groups=GROUPS).scores, expected
    )


@pytest.mark.parametrize("cv", [2, ms.GroupKFold(2)])
def test_with_metadata_routing(cv):
    with sklearn.config_context(enable_metadata_routing=True):
        assert kinds(cv_report(search(search(Spy(), cv), cv), X, Y, groups=GROUPS)) == []
    assert Spy.shared_groups == 0 < Spy.held_out


def twins():
    """Each group's rows are nearly the same, and its target is noise."""
    rng, groups = np.random.RandomState(0), np.arange(40).repeat(5)
    table = rng.normal(size=(40, 4))[groups] + 0.01 * rng.normal(size=(200, 4))
    return table[:, 1:], table[:, 0], groups


def test_a_candidate_that_cannot_follow_time_is_not_lost():
    rng, days = np.random.RandomState(0), np.arange(40).repeat(5)
    shops = rng.randint(20, size=(200, 1))
    y = 2 * rng.normal(size=20)[shops[:, 0]] + 0.3 * rng.normal(size=200)
    model = Pipeline([("encode", "passthrough"), ("model", Ridge())])
    search = fastcv.GridSearchCV(model, {"encode": ["passthrough", TargetEncoder()]}, cv=3)
    report = cv_report(search, shops, y, time=days, cv=fastcv.GroupTimeSeriesSplit(3))
    assert report.mean > 0.9
    assert "inner_folds" in [finding.kind for finding in report.findings]


def test_resampled_rows_with_distinct_targets_are_not_mistaken_for_known_ones():
    X, y, groups = twins()
    search = ms.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 60]}, cv=3)
    report = cv_report(BaggingRegressor(search, 3, random_state=0), X, y, groups=groups)
    assert any("resampled" in finding.message for finding in report.findings)


def test_none_in_a_class_of_the_users_stays_none():
    class Optional(RegressorMixin, BaseEstimator):
        def __init__(self, cv=None):
            self.cv = cv

        def fit(self, X, y):
            self.model_ = KNeighborsRegressor(1 if self.cv is None else 60).fit(X, y)
            return self

        def predict(self, X):
            return self.model_.predict(X)

    X, y, groups = twins()
    report = cv_report(Optional(), X, y, groups=groups)
    assert report.mean == pytest.approx(cv_report(KNeighborsRegressor(1), X, y, groups=groups).mean)
    assert any("cv=None" in finding.message for finding in report.findings)
