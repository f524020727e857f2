"""A million rows of a few values, on which the real estimator's sums are off."""

from unittest import mock

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    RidgeCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fastcv
from fastcv.models.logistic import Logistic
from fastcv.models.rounding import (
    summation_error,
    summation_error_of_products,
    summation_error_of_rows,
)
from tests.parity import assert_evaluations_alike, assert_tests_alike


@pytest.mark.parametrize("offset_in", ["X", "y"])
@pytest.mark.parametrize("model", [Ridge(), LinearRegression(), RidgeCV()], ids=str)
def test_rounding_that_piles_up_in_the_real_means(model, offset_in):
    rng = np.random.default_rng(0)
    flags, rare = (rng.random((2, 10**6, 2)) < [[[0.1]], [[0.001]]]).astype(float)
    data = (flags + 0.1, flags[:, 0] + rare[:, 0]) if offset_in == "X" else (flags, rare + 1.1)
    folds = [next(model_selection.KFold(10).split(flags))]
    options = {"route": "solver", "cv": folds, "scoring": "neg_mean_absolute_error"}
    assert assert_evaluations_alike("cross_val_score", model, *data, **options) == 1


def test_only_values_that_recur_and_are_rounded_pile_up():
    rng = np.random.default_rng(0)
    flags = rng.random(2**20) < 0.001
    table = np.column_stack([rng.normal(size=len(flags)), flags + 3, flags + 0.1])
    np.testing.assert_allclose(summation_error(table, is_rescaled=False), [1, 1, 32], rtol=0.02)
    np.testing.assert_allclose(summation_error(table, is_rescaled=True), [1, 32, 32], rtol=0.02)
    assert [summation_error_of_rows(table), summation_error_of_rows(table[:, 1:])] == pytest.approx(
        [1, 32], 0.02
    )


@pytest.mark.parametrize("model", [LinearDiscriminantAnalysis(), GaussianNB()], ids=str)
def test_rounding_that_piles_up_in_the_means_of_classes(model):
    rng = np.random.default_rng(0)
    flags = (rng.random((10**6, 2)) < 0.1).astype(float)
    y = flags[:, 0] + rng.normal(size=len(flags)) > 0.5
    options = {"route": "solver", "cv": 3, "method": "predict_proba"}
    assert assert_evaluations_alike("cross_val_predict", model, flags + 100.1, y, **options) == 1


def test_rounding_that_piles_up_until_the_worse_column_is_selected():
    """The first column explains 4e-7 less of y, and the real test finds 1e-6 more."""
    rng = np.random.default_rng(0)
    flags = rng.random(10**6) < 0.5
    X, y = flags[:, np.newaxis] + [100.2, 0.0], flags + rng.normal(0, 0.1, len(flags))
    X[[0, -1], 0] += 0.5  # The last row shows which was selected.
    model = make_pipeline(SelectKBest(f_regression, k=1), Ridge())
    folds = [(np.arange(900_000), np.arange(900_000, 10**6))]
    assert_evaluations_alike("cross_val_score", model, X, y, route="solver", cv=folds)


def test_rounding_that_piles_up_in_the_products_of_sorted_flags():
    rng = np.random.default_rng(0)
    X = (rng.random((10**6, 2)) < [0.5, 0.01]) @ np.array([[1, 1], [0, 0.03]])
    y = np.where(rng.random(len(X)) < 0.3, rng.random(len(X)) < 0.1, X[:, 0])
    rows, halves = np.lexsort((*X.T, y)), model_selection.PredefinedSplit(np.arange(len(X)) % 2)
    options = {"route": "solver", "cv": halves, "method": "decision_function"}
    assert_evaluations_alike("cross_val_predict", RidgeClassifier(), X[rows], y[rows], **options)


def test_products_pile_up_most_where_both_factors_recur():
    varied = np.random.default_rng(0).normal(size=(2**16, 1))
    flags = 1.0 * (varied > 0)
    neither, in_y, in_X, both = (
        summation_error_of_products(X, y.T) for X in (varied, flags) for y in (varied, flags)
    )
    assert 1 == neither == in_y < in_X < both / 4


def test_shuffled_labels_stay_fast_beside_a_column_of_flags():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200_000, 10)), np.arange(200_000) < 100_000
    X[:, 0] = X[:, 0] > 0
    assert assert_tests_alike(RidgeClassifier(), X, y, route="solver", n_permutations=4) < 0.2


def test_the_logistic_slack_covers_sorted_rows_that_recur():
    rng = np.random.default_rng(0)
    X = (rng.random((500_000, 3)) < [0.5, 0.1, 0.01]).astype(float)
    y = np.where(rng.random(len(X)) < 0.3, rng.integers(3, size=len(X)), X[:, 0])
    train, test = np.lexsort((*X.T, y)), np.arange(200)
    after, found = Logistic.fit_batch, []
    with mock.patch.object(
        Logistic, "fit_batch", lambda *own: found.append(after(*own)) or found[-1]
    ):
        fastcv.cross_val_score(LogisticRegression(), X, y, cv=[(train, test)])
    real = LogisticRegression().fit(X[train], y[train]).decision_function(X[test])
    assert abs(found[-1].values[0] - real.T).max() < found[-1].error_bound.max() < 1e-6
