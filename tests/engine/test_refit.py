"""The refit route: any estimator, scorer and input, on any backend."""

import array_api_strict
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
from sklearn.model_selection import GroupKFold, KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import NuSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastcv
from tests.models.test_linear import BINARY, MULTICLASS, REGRESSION
from tests.parity import assert_tests_alike, counted_fits

pytestmark = pytest.mark.usefixtures("_trees_are_refitted")

X, y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
WEIGHTS = np.linspace(0.1, 3, len(y))


class Vandal(RegressorMixin, BaseEstimator):
    """Writes to all that it is given, and remembers how often it has been fitted."""

    def fit(self, X, y):
        self.mean_ = X.mean() + y.mean() + getattr(self, "mean_", 0)
        X[:], y[:] = 0, 0
        return self

    def predict(self, X):
        X += self.mean_
        return X[:, 0]


def assert_refitted(estimator, X, y, **keywords):
    assert assert_tests_alike(estimator, X, y, route="refit", n_permutations=4, **keywords) == 1


@pytest.mark.parametrize("scoring", [*MULTICLASS, *BINARY, "neg_log_loss"])
@pytest.mark.parametrize("estimator", [TREE, QuadraticDiscriminantAnalysis()])
def test_classifiers(estimator, scoring):
    assert_refitted(estimator, X, y % 2 if scoring in BINARY else y, scoring=scoring, cv=3)


@pytest.mark.parametrize("scoring", REGRESSION)
@pytest.mark.parametrize("target", [X[:, 0], X[:, 0].astype(np.float32), X[:, :2], y])
def test_regressors(target, scoring):
    assert_refitted(DecisionTreeRegressor(random_state=0), X[:, 2:], target, scoring=scoring)


@pytest.mark.parametrize(
    ("estimator", "features"),
    [
        (TREE, sparse.coo_array(X)),
        (TREE, X.tolist()),
        (TREE, pl.DataFrame(X)),
        (MultinomialNB(), X.astype(np.float32)),
        (NuSVC(kernel="precomputed"), X @ X.T),
        (make_pipeline(CountVectorizer(), TREE), [f"w{row[2]:.0f} all" for row in X]),
        (
            make_pipeline(make_column_transformer((OneHotEncoder(), ["wide"])), TREE),
            pd.DataFrame({"wide": np.where(X[:, 1] > 3, "yes", "no")}, index=WEIGHTS),
        ),
    ],
)
def test_inputs(estimator, features):
    assert_refitted(estimator, features, pd.Series(y).astype(str))


def test_array_api_arrays_stay_as_they_are(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    features, target = array_api_strict.asarray(X[:, 1:]), X[:, 0]
    with sklearn.config_context(array_api_dispatch=True):
        assert_refitted(Ridge(solver="svd"), features, target)


def test_estimators_that_write_in_place_and_keep_state():
    assert_refitted(Vandal(), X, WEIGHTS)
    assert_refitted(SGDClassifier(warm_start=True, random_state=0), X, y)


def test_blind_steps_are_fitted_once_a_fixed_fold():
    model, cv = make_pipeline(PCA(2), Vandal()), KFold(3)
    assert_refitted(model, X, WEIGHTS, cv=cv)
    with counted_fits(PCA(), "fit_transform") as fits:
        fastcv.permutation_test_score(model, X, WEIGHTS, cv=cv, n_permutations=9)
    assert len(fits) == 3 + 3  # The real labels, and all permutations.


def test_steps_that_draw_are_fitted_every_time():
    model, found = (
        make_pipeline(PCA(1, svd_solver="randomized", iterated_power=0, n_oversamples=1), TREE),
        [],
    )
    for module in (fastcv, sklearn.model_selection):
        np.random.seed(0)
        found.append(module.permutation_test_score(model, X, y, cv=KFold(4), n_permutations=3)[1])
    np.testing.assert_array_equal(*found)


def test_scorers_of_the_users_own():
    assert_refitted(TREE, X, y, scoring=lambda model, X, y: model.tree_.node_count / len(y))
    assert_refitted(KMeans(3, n_init=1, random_state=0), X, y, scoring="adjusted_rand_score")
    assert_refitted(TREE, X, y, scoring=make_scorer(mean_absolute_error, greater_is_better=False))


def test_fit_parameters_are_sliced_by_fold():
    assert_refitted(TREE, X, y, params={"sample_weight": WEIGHTS, "check_input": True})


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = Ridge().set_fit_request(sample_weight="trust")
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        params = {"trust": WEIGHTS, "sample_weight": WEIGHTS[::-1], "groups": np.arange(150) % 7}
        options = {"scoring": scorer, "cv": GroupKFold(), "params": params}
        assert assert_tests_alike(estimator, X, y, route="solver", **options) == 0
        assert_refitted(estimator.set_params(solver="svd"), X, y, **options)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_backends(backend):
    with joblib.parallel_config(backend=backend):
        share = assert_tests_alike(TREE, X, y, route="refit", n_jobs=2, n_permutations=70)
    assert share == (backend == "threading")


def test_settings_reach_workers():
    def threads(estimator, X, y):
        return fastcv.get_config()["threads"]

    with fastcv.config_context(threads=7):
        null = fastcv.permutation_test_score(TREE, X, y, scoring=threads, n_jobs=2)[1]
    assert set(null) == {7}
