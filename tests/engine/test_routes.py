from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import (
    LassoLars,
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    RidgeCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import NuSVC

import fastcv
from fastcv.engine.problem import Problem
from fastcv.models import parameters
from fastcv.models.passed import Passed
from tests.parity import assert_evaluations_alike, assert_tests_alike

X, y = (part[:80] for part in load_diabetes(return_X_y=True))


class Doubled(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "changes", "reason"),
    [
        (LassoLars(), {}, "LassoLars has no solver"),
        (Doubled(), {}, "Its parent Ridge does"),
        (Ridge(solver="svd"), {}, "solver='auto' or solver='cholesky'"),
        (Ridge(alpha=np.array([2.0])), {}, "one number"),
        (Ridge(alpha=-1), {}, "'alpha' parameter"),
        (LinearRegression(positive=True), {}, "positive=False does, but that changes the model"),
        (RidgeClassifier(class_weight={0: -1}), {"y": y > 100}, "at least 0"),
        (RidgeClassifier(class_weight={7: 1}), {"y": y > 100}, "does not suit y"),
        (Ridge(copy_X=False), {}, "copy_X=True does, with the same model"),
        (make_pipeline(StandardScaler(copy=False), Ridge()), {}, "copy=False"),
        (
            make_pipeline(OneHotEncoder(handle_unknown="ignore"), RidgeCV()),
            {},
            "sparse_output=False",
        ),
        (NuSVC(random_state=0), {"y": y > 100}, "SVC does, but that changes"),
        (LogisticRegression(solver="newton-cg"), {"y": y > 100}, "slightly different model"),
        (RidgeCV(), {"X": sparse.csr_array(X)}, "toarray"),
        (Ridge(), {"X": np.where(X > 0.1, np.nan, X)}, "finite numbers"),
        (Ridge(), {"X": X * 1e-200}, "Rescale"),
        (Ridge(), {"scoring": lambda model, X, y: model.coef_[0]}, "needs a real estimator"),
        (Ridge(), {"params": {"sample_weight": y - 100}}, "at least 0"),
        (Ridge(), {"params": {"weight": y}}, "but sample_weight, and got weight"),
        (make_pipeline(Ridge()), {"params": {"sample_weight": y}}, "does not take these params"),
        (Ridge(), {"y": y > 100, "scoring": "roc_auc"}, "decision_function"),
        (RidgeClassifier(), {"y": np.column_stack([y > 100, y > 200])}, "one column of classes"),
    ],
)
def test_what_no_solver_takes_is_explained_and_refitted(estimator, changes, reason):
    job = {"X": X, "y": y} | changes
    assert reason in fastcv.explain(estimator, **job).reason
    assert assert_tests_alike(estimator, **job, route="refit", n_permutations=3) in (1, None)


def test_a_parameter_from_a_later_scikit_learn_means_no(monkeypatch):
    monkeypatch.setattr(Ridge, "_get_param_names", lambda self: ["alpha", "novel"])
    monkeypatch.setattr(Ridge, "novel", 3, raising=False)
    monkeypatch.setattr(parameters, "_checked", Passed())
    assert fastcv.explain(Ridge(), X, y).reason == "Ridge(novel=3) has no solver."


def test_nested_pipelines_and_idle_steps():
    model = make_pipeline("passthrough", make_pipeline(StandardScaler(), None), Ridge())
    assert assert_tests_alike(model, X, y, route="solver") == 0


def test_never_casts_nothing():
    with fastcv.config_context(accelerate="never"):
        assert assert_tests_alike(Ridge(), X.astype(np.float32), y, route="refit") == 1


def test_a_small_job_in_float32_is_refitted():
    data, options = (Ridge(), X.astype(np.float32), y), {"route": "refit", "cv": 2}
    with fastcv.config_context(accelerate="auto"):
        assert assert_evaluations_alike("cross_val_score", *data, **options) == 1


def test_float32_that_the_real_fit_rounds_badly_is_refitted():
    offset = (X + 1000).astype(np.float32)
    assert "float32 does not agree" in fastcv.explain(Ridge(), offset, y).reason
    assert assert_tests_alike(Ridge(), offset, y, route="refit") == 1


@pytest.mark.parametrize(("route", "n_checks"), [("refit", 0), ("solver", 1)])
def test_no_real_fit_checks_float32_if_the_solver_stands_no_chance(route, n_checks):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(20_000, 4)).astype(np.float32)
    target = table[:, 1] + rng.normal(size=len(table))
    if route == "refit":
        table[:, 3] = table[:, 0] + table[:, 2]
        table += 1000
    with mock.patch.object(
        Problem, "fitted_on", autospec=True, side_effect=Problem.fitted_on
    ) as fit:
        assert_evaluations_alike("cross_val_score", Ridge(1e-4), table, target, route=route)
    assert fit.call_count == n_checks


def test_data_that_will_be_handed_back_are_pointed_out():
    assert "fall back" not in fastcv.explain(Ridge(), X, y).reason
    assert "fall back" in fastcv.explain(Ridge(), X, y + 1e12).reason
    assert assert_tests_alike(Ridge(), X, y + 1e12, route="solver") == 1
