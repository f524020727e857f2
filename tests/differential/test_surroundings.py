"""Parity where more than the arguments decides: global generators, warning filters and patches."""

import random
import warnings
from functools import wraps

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.manifold import Isomap
from sklearn.metrics import f1_score, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import ExtraTreeClassifier

import fastcv
from tests.parity import (
    assert_evaluations_alike,
    assert_same_values,
    assert_tests_alike,
    counted_sweeps,
)
from tests.search.alike import assert_searches_alike

X = np.random.RandomState(0).normal(size=(60, 4))
Y = 1 * (X[:, 0] + np.random.RandomState(1).normal(size=60) > 0)
RARE = 1 * (np.arange(60) % 10 == 0)


def assert_alike_under_a_seed(call):
    """Also in the state that the global generators are left in."""
    found = []
    for module in (fastcv, ms):
        np.random.seed(0)
        random.seed(0)
        found.append([np.hstack(call(module)), np.array([np.random.rand(), random.random()])])
    assert_same_values(*found, exact=False, tolerance=1e-9)


class Jitter(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.shift_ = [random.random() for _ in range(X.shape[1])]
        return self

    def transform(self, X):
        return X * self.shift_


@pytest.mark.parametrize(
    "model",
    [
        SVR(),
        make_pipeline(Jitter(), Ridge()),
        make_pipeline(Isomap(eigen_solver="arpack", n_neighbors=9), Ridge()),
    ],
)
@pytest.mark.parametrize("cv", [ms.RepeatedKFold(n_splits=2, n_repeats=2), 2])
def test_a_permutation_test_under_a_global_seed(model, cv):
    assert_alike_under_a_seed(
        lambda module: module.permutation_test_score(model, X, 1.0 * Y, cv=cv, n_permutations=4)
    )


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SVC(), {"C": np.logspace(-2, 2, 20)}),
        (Pipeline([("a", SVC())]), {"a": [SVC(), ExtraTreeClassifier(), SVC(C=9), SVC(C=3)]}),
        (
            make_pipeline(PCA(2), SVC()),
            {"pca__svd_solver": ["full", "randomized"], "svc__C": [1, 9]},
        ),
        (make_pipeline(Jitter(), RidgeClassifier()), {"ridgeclassifier__alpha": [1, 9, 99]}),
    ],
)
def test_an_unseeded_search_inside_an_evaluation(model, grid):
    def call(module):
        search = module.RandomizedSearchCV(model, grid, n_iter=3, cv=2)
        fitted = module.cross_validate(search, X, Y, cv=3, return_estimator=True)["estimator"]
        return [own.cv_results_["mean_test_score"] for own in fitted]

    assert_alike_under_a_seed(call)


def test_an_unseeded_svm_keeps_its_solver():
    with counted_sweeps() as sweeps:
        assert_alike_under_a_seed(lambda module: module.cross_val_score(SVC(), X, Y))
    assert sweeps.called


def test_draws_are_detected_on_any_bit_generator():
    usual = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.PCG64(0))
    try:
        routes = {
            fastcv.explain(make_pipeline(StandardScaler(), PCA(2), Ridge()), X, Y).route
            for _ in range(30)
        }
        drawing = fastcv.explain(make_pipeline(PCA(2, svd_solver="randomized"), Ridge()), X, Y)
    finally:
        np.random.set_bit_generator(usual)
    assert routes == {"solver"}
    assert "PCA draws random numbers" in drawing.reason


def test_each_candidate_has_its_own_errors_and_warnings():
    grid = {"algorithm": ["brute", "kd_tree", "auto"], "metric": ["cosine"], "n_neighbors": [3, 5]}
    search = assert_searches_alike(
        "GridSearchCV", KNeighborsClassifier(), grid, X, Y, route="solver"
    )
    assert np.isnan(search.cv_results_["mean_test_score"]).sum() == 2
    options = {"param_name": "algorithm", "param_range": grid["algorithm"], "route": "solver"}
    assert_evaluations_alike(
        "validation_curve", KNeighborsClassifier(metric="cosine"), X, Y, **options
    )
    grid = {"n_jobs": [None, 2]}  # The second is deprecated.
    assert_searches_alike(
        "GridSearchCV", LogisticRegression(), grid, X, Y, route="solver", refit=False
    )


@pytest.mark.parametrize(
    ("owner", "method", "change"),
    [
        (Ridge, "predict", lambda real, self, X: real(self, X) + 1),
        (Ridge.__mro__[3], "_decision_function", lambda real, self, X: real(self, X) + 1),
        (Ridge, "fit", lambda real, self, X, y: real(self, X, np.negative(y))),
        (StandardScaler, "transform", lambda real, self, X: real(self, X) ** 2),
        (StandardScaler, "fit", lambda real, self, X, y: real(self, X / 99)),
        (Pipeline, "score", lambda real, *given: real(*given) + 1),
        (Ridge.__mro__[2], "score", lambda real, *given, **options: real(*given, **options) + 1),
    ],
)
def test_a_patched_method_is_not_bypassed(owner, method, change, monkeypatch):
    real, model = getattr(owner, method), make_pipeline(StandardScaler(), Ridge())
    plain = ms.cross_val_score(model, X, Y)
    monkeypatch.setattr(
        owner, method, wraps(real)(lambda *given, **options: change(real, *given, **options))
    )
    assert not np.allclose(ms.cross_val_score(model, X, Y), plain)
    assert_alike_under_a_seed(lambda module: module.cross_val_score(model, X, Y))
    assert_alike_under_a_seed(
        lambda module: module.permutation_test_score(model, X, Y, n_permutations=3)
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_svm_that_stops_before_its_first_step(n_classes, kernel):
    model, y = SVC(kernel=kernel, tol=5, random_state=0), np.arange(60) % n_classes
    assert_evaluations_alike("cross_val_predict", model, X, y, route="solver")


def test_warnings_that_are_errors():
    def call(module):
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", UndefinedMetricWarning)
            return module.cross_val_score(RidgeClassifier(1e6), X, RARE, cv=3, scoring="precision")

    with counted_sweeps() as sweeps:
        assert np.isnan([call(fastcv), call(ms)]).all()
    assert sweeps.called


def test_numpy_set_to_raise():
    with np.errstate(all="raise"):
        assert "set to raise" in fastcv.explain(Ridge(), X, Y).reason


def test_an_average_with_a_positive_label_that_is_no_class():
    scoring, y = make_scorer(f1_score, average="macro"), np.array(["a", "b"])[Y]
    assert_evaluations_alike(
        "cross_val_score", RidgeClassifier(), X, y, scoring=scoring, route="refit"
    )
    assert_tests_alike(RidgeClassifier(), X, y, scoring=scoring, route="refit")


def test_a_parameter_in_float32():
    model = LinearDiscriminantAnalysis("lsqr", shrinkage=np.float32(0.1))
    assert_evaluations_alike(
        "cross_val_predict", model, X, Y, method="decision_function", route="refit"
    )


def test_logistic_regression_in_float32():
    X, y = load_breast_cancer(return_X_y=True)
    grid = {"C": [0.1, 1, 10]}
    assert_searches_alike(
        "GridSearchCV", LogisticRegression(), grid, X.astype(np.float32), y, route="refit"
    )


def test_a_float32_frame_with_nan_as_a_column_label():
    frame = pd.DataFrame(X.astype(np.float32), columns=[0.5, np.nan, 1.5, 2.5])
    assert_evaluations_alike("cross_val_score", Ridge(), frame, Y, route="solver")
    assert fastcv.cv_report(Ridge(), frame, Y).mean == pytest.approx(
        ms.cross_val_score(Ridge(), frame, Y).mean(), abs=1e-4
    )
