"""liblinear's models, and the dual descent that is followed on wide data."""

from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import fastcv
from fastcv.models import dual_svm
from fastcv.models.liblinear import Liblinear
from tests.parity import IS_BEFORE_1_10, assert_evaluations_alike, assert_tests_alike, raising
from tests.search.alike import assert_searches_alike

X, Y = (array[::3] for array in load_breast_cancer(return_X_y=True))
X = StandardScaler().fit_transform(X)
EXACT = {"route": "solver", "exact": True}
before_1_10 = pytest.mark.skipif(not IS_BEFORE_1_10, reason="Its parameters have changed.")


def wide_job(rng):
    n, n_classes = rng.integers(12, 70), rng.choice([2, 2, 4])
    table = rng.normal(size=(n, rng.integers(n + 1, 3 * n))) * rng.choice([0.05, 1, 30])
    table = np.round(table) if rng.random() < 0.3 else table + rng.choice([0, 0, 3])
    table[rng.integers(n, size=3)] = table[0]
    model = LinearSVC(
        C=rng.choice([0.003, 0.1, 5]),
        loss=rng.choice(["hinge", "squared_hinge"]),
        fit_intercept=rng.random() < 0.8,
        intercept_scaling=rng.choice([1, 3]),
        class_weight=[None, "balanced", {0: 3}][rng.integers(3)],
        max_iter=rng.choice([20, 1000]),
        random_state=rng.integers(99),
    )
    return model, table, rng.permutation(n) % n_classes, rng.lognormal(size=n) ** rng.integers(2)


def test_the_dual_descent_stays_within_its_error_bound():
    rng, n_followed = np.random.default_rng(0), 0
    for _ in range(150):
        model, table, y, weights = wide_job(rng)
        with mock.patch("warnings.warn"):
            expected = model.fit(table, y, weights).decision_function(table + 1).T
        sizes, seed = (
            np.bincount(y, weights),
            np.random.RandomState(model.random_state).randint(2**31 - 1),
        )
        factors = sizes.mean() / sizes if model.class_weight == "balanced" else np.ones(len(sizes))
        factors[0] *= 3 if model.class_weight == {0: 3} else 1
        products = dual_svm.row_products(model, table, table + 1)
        if found := dual_svm.follow_dual(model, products, y, weights, factors, seed):
            assert abs(found[0] - expected).max() <= found[1] / 4
            assert found[2] == model.n_iter_
            n_followed += 1
    assert n_followed > 75


@pytest.mark.parametrize("seed", [0, None])
def test_wide_data_never_reach_liblinear(seed):
    table, y = np.random.default_rng(0).normal(size=(60, 200)), np.arange(60) % 3
    model = make_pipeline(StandardScaler(), LinearSVC(C=0.01, random_state=seed))
    fastcv.explain(model, table, y)
    with mock.patch.object(Liblinear, "train", side_effect=AssertionError):
        assert assert_tests_alike(model, table, y, **EXACT) == 0
        options = {"method": "decision_function", "route": "solver"}
        assert assert_evaluations_alike("cross_val_predict", model, table, y, **options) == 0


@before_1_10
@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize(
    "options", [{"l1_ratio": 1, "C": 0.1}, {}, {"dual": True, "C": 0.1}], ids=str
)
def test_logistic_regression(options, seed):
    model = LogisticRegression(solver="liblinear", random_state=seed, **options)
    assert assert_tests_alike(model, X, Y, scoring="roc_auc", **EXACT) < 0.5
    options = {"method": "predict_proba", "route": "solver"}
    assert assert_evaluations_alike("cross_val_predict", model, X, Y, **options) == 0
    assert (
        assert_evaluations_alike("cross_val_score", model, *load_iris(return_X_y=True), route=None)
        is None
    )


@before_1_10
def test_a_grid_over_solvers_and_penalties():
    grid = {"solver": ["lbfgs", "liblinear"], "penalty": ["l1", "l2"], "C": [0.1, 1]}
    assert_searches_alike("GridSearchCV", LogisticRegression(), grid, X, Y, route="solver")


@pytest.mark.parametrize(("errors", "share"), [((), 1 / 5), ((ConvergenceWarning,), None)])
def test_only_the_first_fit_that_does_not_converge_is_refitted(errors, share):
    model = LinearSVC(max_iter=1, random_state=0)
    with raising(*errors):
        assert assert_evaluations_alike("cross_val_score", model, X, Y, **EXACT) == share


def test_predictions_are_solved_on_workers():
    model = LinearSVC(C=0.1, random_state=0)
    assert_evaluations_alike("cross_val_predict", model, X, Y, route=None, n_jobs=2)
