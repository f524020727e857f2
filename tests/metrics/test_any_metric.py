"""Metrics that have no kernel, and weighted ones, are applied to a solver's predictions."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn import metrics, model_selection
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

import fastcv
from fastcv.metrics.purity import is_pure
from tests.parity import assert_evaluations_alike, assert_tests_alike, raising
from tests.search.alike import assert_searches_alike

X, Y = (array[:150] for array in load_diabetes(return_X_y=True))
BINARY = X, np.where(Y > 140, "high", "low")
WINE = load_wine(return_X_y=True)
COLLECTED, LIMIT = [], 150


def pearson(y, predicted):
    return pearsonr(y, predicted)[0]


def spearman(y, predicted):
    return spearmanr(y, predicted)[0]


def same_side(y, predicted, limit=LIMIT):
    return np.mean(
        [(one > limit) == (other > limit) for one, other in zip(y, predicted, strict=True)]
    )


def by_index(y, predicted):
    return ((y - predicted).abs() * (y.index % 3)).sum()


def warning(y, predicted):
    if y[0] > 200:
        warnings.warn("A large target", stacklevel=1)
    return np.abs(y - predicted).mean()


def collecting(y, predicted):
    COLLECTED.append(predicted)
    return 0.0


def drawing(y, predicted):
    return np.random.rand()


def printing(y, predicted):
    print(y)
    return 0.0


def counting():
    count = 0

    def metric(y, predicted):
        nonlocal count
        count += 1
        return count

    return metric


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(3, random_state=0)], ids=str)
@pytest.mark.parametrize(
    "scoring",
    [
        *map(make_scorer, (pearson, spearman, same_side, partial(same_side, limit=99))),
        make_scorer(metrics.mean_pinball_loss, alpha=0.2, greater_is_better=False),
        "neg_median_absolute_error",
        "neg_mean_absolute_percentage_error",
        "neg_max_error",
    ],
    ids=range(8),
)
def test_numbers(model, scoring):
    options = {"scoring": scoring, "route": "solver", "exact": not isinstance(model, Ridge)}
    assert assert_tests_alike(model, X, Y, **options) <= 0
    assert (
        assert_evaluations_alike("learning_curve", model, X, Y, train_sizes=[50, 99], **options)
        == 0
    )


@pytest.mark.parametrize(
    "model", [LinearDiscriminantAnalysis(), RandomForestClassifier(3)], ids=str
)
@pytest.mark.parametrize(
    ("data", "scoring"),
    [
        (BINARY, make_scorer(metrics.fbeta_score, beta=2, pos_label="high")),
        (BINARY, make_scorer(metrics.cohen_kappa_score)),
        (
            BINARY,
            make_scorer(
                metrics.roc_auc_score,
                response_method=("decision_function", "predict_proba"),
                max_fpr=0.5,
            ),
        ),
        (
            BINARY,
            make_scorer(metrics.d2_brier_score, response_method="predict_proba", pos_label="high"),
        ),
        (WINE, "jaccard_macro"),
        (WINE, "top_k_accuracy"),
        (WINE, "adjusted_rand_score"),
    ],
    ids=range(7),
)
def test_classes(model, data, scoring):
    assert assert_tests_alike(model, *data, scoring=scoring, route="solver", n_permutations=4) <= 0
    both = {"scoring": {"own": scoring, "accuracy": "accuracy"}, "return_train_score": True}
    assert assert_evaluations_alike("cross_validate", model, *data, route="solver", **both) == 0


def test_the_metric_gets_the_users_container():
    y, scoring = pd.Series(Y, index=np.arange(150)[::-1]), make_scorer(by_index)
    assert assert_tests_alike(Ridge(), X, y, scoring=scoring, route="solver") == 0


@pytest.mark.parametrize("function", [spearman, partial(same_side, limit=1)], ids=["tie", "limit"])
def test_a_prediction_on_a_tie_or_a_threshold_falls_back(function):
    table, y = X.repeat(2, axis=0), np.tile([0.0, 2.0], 150)
    options = {"scoring": make_scorer(function), "route": "solver", "exact": True}
    assert assert_evaluations_alike("cross_val_score", Ridge(), table, y, **options) == 1


def above_half(y, predicted):
    return np.mean((predicted >= 0.5) == y)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("model", "function"),
    [
        (KNeighborsRegressor(4), above_half),
        (Ridge(), spearman),
        (Lasso(5), lambda y, predicted: abs(pearson(y, predicted))),
        (LinearRegression(), lambda y, predicted: np.mean(predicted >= y)),
    ],
    ids=["threshold", "repeated row", "constant", "interpolated"],
)
def test_jumps_that_would_cancel_or_look_alike_both_ways(model, function, seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(30, 40))
    y = rng.integers(2, size=30) * 1.0 if function is above_half else rng.normal(size=30)
    if function is spearman:
        table[1], y[1] = table[0], y[0]
    options = {"scoring": make_scorer(function), "cv": 3, "return_train_score": True}
    assert_evaluations_alike("cross_validate", model, table, y, route="solver", **options)


@pytest.mark.parametrize("errors", [(), (UserWarning,)])
def test_a_metrics_warnings_are_given(errors):
    options = {"scoring": make_scorer(warning), "route": "solver", "cv": 10}
    with raising(*errors):
        share = assert_evaluations_alike("cross_val_score", Ridge(), X, Y, **options)
    assert share is None or share == 0.1


@pytest.mark.parametrize("scoring", [None, "f1_macro", ["roc_auc", "balanced_accuracy"]], ids=str)
@pytest.mark.parametrize(
    ("model", "grid"),
    [(RidgeClassifier(), {"alpha": [1, 30]}), (RandomForestClassifier(3), {"max_depth": [1, 3]})],
    ids=["ridge", "forest"],
)
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_search_passes_its_weights_to_the_metric(model, grid, scoring, n_jobs):
    options = {"fit": {"sample_weight": pd.Series(1 + Y / 99)}, "scoring": scoring, "refit": False}
    assert_searches_alike(
        "GridSearchCV", model, grid, *BINARY, route="solver", n_jobs=n_jobs, **options
    )


@pytest.mark.parametrize("function", [collecting, drawing, printing, counting(), COLLECTED.append])
def test_a_metric_with_an_effect_is_not_pure(function):
    assert not is_pure(function, {})
    assert not is_pure(lambda y, predicted: function(y, predicted), {})
    assert not is_pure(same_side, {"limit": function})


def test_a_metric_that_collects_sees_only_the_real_predictions():
    fastcv.cross_val_score(Ridge(), X, Y, scoring=make_scorer(collecting))
    np.testing.assert_array_equal(
        np.hstack(COLLECTED), model_selection.cross_val_predict(Ridge(), X, Y)
    )


@pytest.mark.filterwarnings("ignore:The `probability` parameter")
@pytest.mark.parametrize(
    ("methods", "route"),
    [
        (("decision_function", "predict_proba"), "solver"),
        (("predict_proba", "decision_function"), "refit"),
    ],
)
def test_an_svm_with_probabilities_is_solved_unless_they_are_read(methods, route):
    table, y = (array[::3] for array in load_breast_cancer(return_X_y=True))
    model, scoring = (
        SVC(probability=True),
        make_scorer(metrics.roc_auc_score, response_method=methods),
    )
    assert_evaluations_alike(
        "cross_val_score", model, table, y, scoring=scoring, route=route, exact=True
    )
