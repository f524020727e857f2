"""Metrics that rank rows, where rows repeat or nearly tie."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import fastcv_kernels as kernels
from fastcv.metrics.families import Rows, rank
from tests.models.test_linear import scaled
from tests.parity import assert_evaluations_alike, assert_tests_alike

MODELS = (
    RidgeClassifier(),
    LogisticRegression(),
    LinearDiscriminantAnalysis(),
    GaussianNB(),
    SVC(random_state=0),
)


def repeating(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 9))[rng.integers(30, size=n_rows)]
    return X, X[:, 0] + rng.normal(size=n_rows) > 0


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_repeated_rows_tie_on_the_solver(model, scoring):
    options = {"route": "solver", "exact": True, "scoring": scoring, "cv": model_selection.KFold(4)}
    data = scaled(model), *repeating(384)
    assert assert_evaluations_alike("cross_val_score", *data, **options) == 0
    assert assert_tests_alike(*data, n_permutations=4, **options) == 0


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("n_rows", [197, 199])
def test_rows_that_blas_rounds_otherwise_keep_scikit_learns_score(model, n_rows):
    assert_tests_alike(
        model, *repeating(n_rows), route="solver", exact=True, scoring="roc_auc", cv=2
    )


def test_a_near_tie_in_a_large_fold_is_within_the_tolerance():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(24_000, 3)), rng.integers(2, size=24_000)
    X[1], X[-1] = X[0] + 1e-15, X[-2] + 1e-15
    options = {"route": "solver", "scoring": "roc_auc", "cv": model_selection.KFold(2)}
    assert assert_evaluations_alike("cross_val_score", LogisticRegression(), X, y, **options) == 0


@pytest.mark.parametrize(
    ("kind", "metric"), [("ROC_AUC", roc_auc_score), ("AVERAGE_PRECISION", average_precision_score)]
)
def test_the_score_error_covers_any_order_of_near_ties(kind, metric):
    rng = np.random.default_rng(0)
    for _ in range(50):
        y, scores = rng.permutation(np.arange(40) % 2), np.append(rng.integers(90, size=39), 99.0)
        given = y[np.newaxis], scores[np.newaxis], np.array([[0, 40]]), Rows(), 0.5, None
        found = rank(getattr(kernels.ranking_scores, kind), *given)
        assert 0 < found.score_errors.item() < 1
        for moves in (y / 9, -y / 9, rng.random(40) / 9):
            assert abs(metric(y, scores + moves) - found.values.item()) <= found.score_errors.item()
