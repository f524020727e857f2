"""Sparse X, which no solver makes dense."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

import fastcv
from tests.parity import assert_evaluations_alike, assert_tests_alike

MODELS = [
    LogisticRegression(),
    LogisticRegression(class_weight="balanced", fit_intercept=False),
    OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=0)),
    LinearSVC(C=0.1, random_state=0),
    LinearSVR(C=0.1, random_state=0),
    SVC(kernel="linear"),
    SVR(),
    Ridge(),
    Ridge(fit_intercept=False, max_iter=3),
    RidgeClassifier(),
    make_pipeline(StandardScaler(with_mean=False), RidgeClassifier()),
    MultinomialNB(),
    ComplementNB(norm=True),
    BernoulliNB(binarize=0.3),
]


def table(n_rows, n_features, n_filled):
    """Each row has its entries in no order."""
    rng = np.random.default_rng(0)
    columns = np.ravel([rng.choice(n_features, n_filled, replace=False) for _ in range(n_rows)])
    starts = np.arange(n_rows + 1, dtype=np.int32) * n_filled
    arrays = rng.random(len(columns)), columns.astype(np.int32), starts
    return sparse.csr_array(arrays, (n_rows, n_features))


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize(("n_features", "n_classes"), [(20, 3), (200, 2)])
def test_nothing_falls_back(model, n_features, n_classes):
    X = table(90, n_features, 12)
    y = np.arange(90) % n_classes if is_classifier(model) else np.sin(np.arange(90))
    before, options = X.indices.copy(), {"route": "solver", "cv": 3}
    method = next(
        filter(lambda name: hasattr(model, name), ["decision_function", "predict_proba", "predict"])
    )
    assert assert_evaluations_alike("cross_val_predict", model, X, y, method=method, **options) == 0
    options["exact"] = is_classifier(model)
    assert assert_tests_alike(model, X, y, n_permutations=3, **options) == 0
    curve = {"train_sizes": [30, 60], **options}
    assert assert_evaluations_alike("learning_curve", model, X, y, **curve) == 0
    np.testing.assert_array_equal(X.indices, before)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(), RidgeClassifier(), MultinomialNB()], ids=str
)
def test_memory_follows_the_entries(model):
    data = model, table(2000, 20_000, 10), np.arange(2000) % 2
    assert fastcv.explain(*data).route == "solver"
    fastcv.cross_val_score(*data, cv=2)
    tracemalloc.start()
    fastcv.cross_val_score(*data, cv=model_selection.KFold(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 20_000 / 8


@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(solver="cholesky", fit_intercept=False)], ids=str
)
def test_other_ways_of_solving_are_refitted(model):
    assert_evaluations_alike(
        "cross_val_score", model, table(40, 9, 4), np.arange(40.0), route="refit"
    )
