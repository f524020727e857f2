"""Solvers that take an iterative estimator's own steps, on the data that need them."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from fastcv.models import elastic_net, neighbours
from fastcv.models.svm_matrix import KERNELS, Matrix, fit_dual, follows_libsvm
from fastcv.models.wide_descent import WideTable
from tests import strategies
from tests.models.test_linear import scaled
from tests.parity import IS_BEFORE_1_10, assert_evaluations_alike, assert_tests_alike, outcome


@pytest.mark.skipif(not IS_BEFORE_1_10, reason="The penalty is rounded in another way")
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"max_iter": 400, "C": np.inf}, {"class_weight": "balanced", "fit_intercept": False}],
    ids=str,
)
def test_unscaled_logistic_regression(load, form, options):
    X, y = load(return_X_y=True)
    data, asked = (LogisticRegression(**options), form(X), y), {"route": "solver", "cv": 3}
    asked["params"] = (
        {"sample_weight": 1 + np.arange(len(y)) % 3} if "class_weight" in options else {}
    )
    assert (
        assert_evaluations_alike("cross_val_predict", *data, method="decision_function", **asked)
        == 0
    )
    assert assert_tests_alike(*data, n_permutations=1, exact=True, **asked) == 0


@given(strategies.generators, st.sampled_from(KERNELS), st.sampled_from([SVC, SVR]))
def test_the_svm_kernel_has_libsvms_bits(rng, kernel, kind):
    assert follows_libsvm()
    n = rng.choice([5, 40, 300])
    X, y = rng.normal(size=(n, 4)).round(rng.choice([0, 9])), rng.normal(size=n).round(1)
    y = (
        (np.arange(n) % 2 * (y > -1) + (np.arange(n) == 1) > 0).astype(np.int32)
        if kind is SVC
        else y
    )
    options = {
        "C": rng.choice([0.01, 1, 30]),
        "shrinking": rng.random() < 0.8,
        "tol": rng.choice([1e-3, 0.1]),
    }
    weights = rng.lognormal(size=n) if rng.random() < 0.5 else np.ones(n)
    model, rows = (
        kind(kernel=kernel, gamma=0.3, **options).fit(X, y, weights),
        np.arange(n, dtype=np.uint32),
    )
    matrix = Matrix.of((KERNELS.index(kernel), 0.3, 0.0, 3), X, X @ X.T, rows, rows[:0])
    [found], [level] = fit_dual(model, matrix, y, model.C * weights)
    sign = -1 if kind is SVC else 1
    np.testing.assert_array_equal(sign * found[model.support_], model.dual_coef_[0])
    assert np.count_nonzero(found) == len(model.support_)
    assert sign * level == model.intercept_[0]


@pytest.mark.parametrize("kind", [SVC, SVR, KernelRidge])
def test_precomputed_kernels(kind):
    X, y = (load_wine if kind is SVC else load_diabetes)(return_X_y=True)
    data, options = (
        (kind(kernel="precomputed"), rbf_kernel(X / X.std(axis=0)), y),
        {"route": "solver"},
    )
    behind = make_pipeline(
        "passthrough", data[0]
    )  # scikit-learn then takes the kernel for features.
    assert_evaluations_alike("cross_val_score", behind, *data[1:], route="refit")
    assert assert_tests_alike(*data, n_permutations=3, exact=kind is SVC, **options) == 0
    assert (
        assert_evaluations_alike("learning_curve", *data, shuffle=True, random_state=0, **options)
        == 0
    )
    assert (
        assert_evaluations_alike("cross_val_score", data[0], data[1][:, 1:], y, route="refit")
        is None
    )


@given(strategies.generators)
def test_the_wide_descent_stays_within_its_bound(rng):
    n, p = rng.choice([10, 50]), rng.choice([64, 300])
    X = rng.normal(size=(n + 9, p))[
        :, rng.integers(p, size=p) if rng.random() < 0.3 else slice(None)
    ]
    X = (X + rng.choice([0, 2]) * X[:, :1]) * 10 ** rng.uniform(0, rng.choice([0, 2]), p)
    X, y = X - X[:n].mean(axis=0), rng.normal(size=n) + X[:n, 0] * rng.random()
    model = ElasticNet(
        rng.choice([0.01, 0.1, 1]), l1_ratio=rng.choice([0.2, 1]), positive=rng.random() < 0.2
    )
    rule = *elastic_net._penalties(model, n), model.tol, model.max_iter, bool(model.positive)
    if found := WideTable(X[:n], X[n:]).descend(rule, y):
        weights, _, has_converged = outcome(
            lambda: elastic_net._descend(np.asfortranarray(X[:n]), y, model)
        ).value
        assert np.linalg.norm(X[n:] @ (found[0] - weights)) <= found[1] / 2
        assert found[2] == has_converged


@pytest.mark.parametrize("max_iter", [1000, 4])
def test_a_wide_elastic_net_takes_the_kernel(max_iter):
    rng = np.random.default_rng(0)
    data = (
        scaled(ElasticNet(0.1, max_iter=max_iter)),
        rng.normal(size=(40, 200)),
        rng.normal(size=40),
    )
    assert elastic_net._is_followed()
    assert elastic_net._descends_as_expected()
    with mock.patch.object(elastic_net, "_descend", side_effect=elastic_net._descend) as direct:
        assert assert_evaluations_alike("cross_val_predict", *data, route="solver") == 0
    assert direct.call_count <= (max_iter == 4) * 2


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("n_rows", "width"), [(400, 4), (90, 20), (900, 20)], ids=["tree", "brute", "chunks"]
)
def test_tied_neighbours_share_one_search(kind, weights, n_rows, width):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3 if width < 9 else 2, size=(n_rows, width)), rng.integers(3, size=n_rows)
    axis = {
        "param_name": f"{kind.__name__.lower()}__n_neighbors",
        "param_range": [1, 2, 3, 5, 8, 13],
        "cv": 2,
    }
    alone = mock.patch.object(neighbours.Neighbours, "_search_for_real", side_effect=AssertionError)
    for scaler in (None, StandardScaler()):
        model = make_pipeline(scaler, kind(weights=weights))
        with alone if scaler is None else nullcontext():
            assert_evaluations_alike("validation_curve", model, X * 1.0, y, route="solver", **axis)
