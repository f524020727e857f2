"""Work that candidates have in common is done once, and changes no score."""

from unittest import mock

import numpy as np
import pytest
from joblib import parallel_config
from sklearn import ensemble, model_selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_diabetes, load_iris, load_wine, make_classification
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import fastcv
from fastcv.engine import prefix_cache as shared
from fastcv.models import neighbours, svm
from tests.parity import counted_fits
from tests.search.alike import assert_searches_alike

pytestmark = pytest.mark.usefixtures("_trees_are_refitted", "_counts_are_refitted")

IRIS, WINE = load_iris(return_X_y=True), load_wine(return_X_y=True)
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"last__max_depth": [1, 2, 4]}


def alike(model, grid, *data, route="refit", **options):
    return assert_searches_alike("GridSearchCV", model, grid, *data, route=route, cv=2, **options)


def search(model, grid, *data):
    return fastcv.GridSearchCV(model, grid, cv=2, refit=False).fit(*data)


def after(first, last=TREE):
    return Pipeline([("first", first), ("idle", "passthrough"), ("last", last)])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_prefix_is_fitted_once_a_fold(n_jobs):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{own}" for own in rng.integers(30, size=9)) for _ in range(40)]
    model = make_pipeline(TfidfVectorizer(), SelectKBest(chi2), MultinomialNB())
    grid = {"tfidfvectorizer__binary": [True, False], "selectkbest__k": [5, 9]}
    grid["multinomialnb__alpha"], y = [0.1, 1, -1], np.arange(40) % 2
    with counted_fits(model[0], "fit_transform") as first, counted_fits(model[1]) as second:
        search(model, grid | {"multinomialnb__alpha": [0.1, 1]}, texts, y)
    assert (len(first), len(second)) == (2 * 2, 4 * 2)
    alike(model, grid, texts, y, scoring="neg_log_loss", return_train_score=True, n_jobs=n_jobs)


class Doubling(TransformerMixin, BaseEstimator):
    def __init__(self, idle=0):
        self.idle = idle

    def fit(self, X, y):
        return self

    def transform(self, X):
        X *= 2
        return X


def whole_pipeline(model, X, y):
    return model.score(X, y) + model["first"].n_features_in_ + X[0, 0]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (after(GaussianRandomProjection(2)), {}),
        (after(PCA(2), ExtraTreeClassifier()), {}),
        (after(PCA(2)), {"scoring": whole_pipeline, "return_train_score": True}),
        (after(PCA(2)), {"fit": {"last__sample_weight": np.linspace(0, 9, 178) ** 3}}),
        (after(StandardScaler()), {"fit": {"first__sample_weight": np.linspace(0, 9, 178)}}),
        (after(StandardScaler(copy=False)), {"return_train_score": True, "refit": False}),
        (after(TargetEncoder()), {"return_train_score": True}),
    ],
)
def test_odd_steps_and_scorers(model, options):
    alike(model, DEPTHS, *WINE, **options)


@pytest.mark.parametrize(
    "scoring", [["accuracy", "neg_log_loss"], whole_pipeline], ids=["two", "own"]
)
def test_a_step_that_draws_while_it_transforms(scoring):
    class Noisy(Doubling):
        def fit(self, X, y):
            self.rng_, self.n_features_in_ = np.random.RandomState(0), 0
            return self

        def transform(self, X):
            return X * self.rng_.lognormal(size=X.shape)

    alike(after(Noisy()), DEPTHS, *WINE, scoring=scoring, refit=False)


def test_a_step_that_writes_in_place_gets_a_copy():
    model = make_pipeline(StandardScaler(), Doubling(), Ridge(100, solver="svd"))
    alike(model, {"doubling__idle": [0, 1, 2]}, *load_diabetes(return_X_y=True), refit=False)


def test_frozen_steps_with_equal_parameters_are_not_confused():
    X, y = WINE
    steps = [FrozenEstimator(StandardScaler().fit(own)) for own in (X, X[::9] ** 2)]
    model = after(steps[0], KNeighborsClassifier())
    found = alike(model, {"first": steps}, X, y, route=None, refit=False)
    assert len(set(found.cv_results_["mean_test_score"])) == 2


def test_past_the_budget_steps_are_fitted_again(monkeypatch):
    monkeypatch.setattr(shared, "_BUDGET_BYTES", 0)
    with counted_fits(PCA(), "fit_transform") as fits:
        search(after(PCA(2)), DEPTHS, *WINE)
    assert len(fits) == 1 + 3


@pytest.mark.parametrize(
    ("model", "n_trees"),
    [
        (ensemble.RandomForestClassifier(class_weight="balanced_subsample", random_state=0), 5),
        (ensemble.ExtraTreesRegressor(random_state=0), None),
        (ensemble.GradientBoostingClassifier(subsample=0.5, random_state=0), 3 * 5),
        (ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.09, random_state=0), None),
        (ensemble.RandomForestClassifier(), 1 + 3 + 5),
    ],
)
def test_smaller_ensembles_are_the_first_trees(model, n_trees):
    grid = {"n_estimators": [3, 5, 1], "max_depth": [1, 2]}
    alike(model, grid, *WINE, scoring="neg_log_loss" if n_trees else None)
    alike(after(PCA(2, random_state=0), model), {"last__n_estimators": [3, 0, 1]}, *WINE)
    kind = DecisionTreeClassifier if hasattr(model, "class_weight") else DecisionTreeRegressor
    with counted_fits(kind(), "_fit" if kind is DecisionTreeClassifier else "fit") as trees:
        search(model, grid, *WINE)
    assert n_trees is None or len(trees) == 2 * 2 * n_trees


@pytest.mark.parametrize(
    "last", [MultinomialNB(), ComplementNB(norm=True), BernoulliNB(binarize=0.5)]
)
def test_naive_bayes_counts_once_a_fold(last):
    model, grid = after(MinMaxScaler(clip=True), last), {"last__alpha": [0.01, 30, 1]}
    with counted_fits(last) as fits:
        search(model, grid, *WINE)
    assert len(fits) == 2
    with parallel_config("threading"):
        found = alike(model, grid, *WINE, scoring="neg_log_loss", n_jobs=3)
    expected = model.set_params(**found.best_params_).fit(*WINE)
    np.testing.assert_array_equal(found.predict_proba(WINE[0]), expected.predict_proba(WINE[0]))


def test_an_idle_worker_makes_the_refit():
    model, grid = ensemble.ExtraTreesRegressor(random_state=0), {"n_estimators": [2, 5, 3]}
    with parallel_config("threading"), counted_fits(model) as fits:
        found = fastcv.GridSearchCV(model, grid, cv=3, refit=lambda _: 2, n_jobs=2).fit(*WINE)
    assert [own.n_estimators for own in fits] == [5] * 4
    expected = model.set_params(n_estimators=3).fit(*WINE)
    assert found.best_estimator_.get_params() == expected.get_params()
    np.testing.assert_array_equal(found.predict(WINE[0] * 1.1), expected.predict(WINE[0] * 1.1))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_one_neighbour_search_a_fold(metric):
    model = after(StandardScaler(), KNeighborsClassifier(metric=metric))
    grid = {"last__n_neighbors": range(1, 9), "last__weights": ["uniform", "distance"]}
    kind = neighbours.Neighbours
    with (
        mock.patch.object(kind, "nearest", autospec=True, side_effect=kind.nearest) as nearest,
        mock.patch.object(kind, "fit_fold", side_effect=AssertionError),
    ):
        alike(model, grid, *WINE, route="solver")
    assert nearest.call_count == 2


def test_one_kernel_matrix_for_each_gamma_and_fold():
    grid = {"C": [0.1, 1, 10], "gamma": [0.1, 1]}
    assert svm.follows_libsvm()
    with (
        mock.patch.object(svm.Matrix, "of", wraps=svm.Matrix.of) as made,
        fastcv.config_context(threads=1),
    ):
        alike(SVC(), grid, *IRIS, route="solver")
    assert made.call_count == 2 * 2


def test_a_scorer_that_draws_sees_the_fits_in_their_usual_order():
    def resampled(estimator, X, y):
        rows = np.random.choice(len(y), len(y))
        return estimator.score(X[rows], y[rows])

    X, y = make_classification(120, 6, flip_y=0.2, random_state=0)
    model, means = make_pipeline(StandardScaler(), GaussianNB()), []
    for module in (fastcv, model_selection):
        np.random.seed(0)
        search = module.GridSearchCV(
            model, {"gaussiannb__var_smoothing": [0.01, 1]}, scoring=resampled
        )
        means.append(search.fit(X, y).cv_results_["mean_test_score"])
    np.testing.assert_array_equal(*means)
