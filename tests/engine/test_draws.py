"""Estimators with no seed get, on the solver route, the draws that scikit-learn's fits would."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import fastcv
from tests.parity import assert_evaluations_alike, assert_tests_alike
from tests.search.alike import assert_searches_alike

X, Y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(size=X.shape)
EXACT = {"route": "solver", "exact": True}
MODELS = [
    RandomForestClassifier(3),
    ExtraTreeClassifier(),
    GradientBoostingClassifier(n_estimators=2, subsample=0.6),
    SVC(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=str)
every_splitter = pytest.mark.parametrize(
    "cv",
    [
        3,
        model_selection.KFold(3, shuffle=True),
        model_selection.ShuffleSplit(3),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2),
    ],
    ids=lambda cv: type(cv).__name__,
)


@every_model
@every_splitter
def test_every_entry_point(model, cv):
    job, axis = (model, X, Y), "C" if isinstance(model, SVC) else "max_depth"
    for name, options in {
        "cross_validate": {"return_train_score": True},
        "learning_curve": {"train_sizes": [0.6, 1.0], "shuffle": True},
        "validation_curve": {"param_name": axis, "param_range": [2, 5]},
    }.items():
        assert assert_evaluations_alike(name, *job, cv=cv, **options, **EXACT) == 0
    for seed in (0, None):
        assert assert_tests_alike(*job, cv=cv, random_state=seed, n_permutations=4, **EXACT) < 0.3
    for name in ("GridSearchCV", "HalvingGridSearchCV"):
        assert_searches_alike(name, model, {axis: [2, 3, 5]}, X, Y, route="solver", cv=cv)


def test_a_grid_of_several_kinds_with_and_without_seeds():
    grid = {"last": [*MODELS, RandomForestClassifier(3, random_state=0), RandomForestClassifier(2)]}
    assert_searches_alike("GridSearchCV", Pipeline([("last", SVC())]), grid, X, Y, route="solver")


@every_model
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_fallback_starts_where_its_fit_would(model, n_jobs):
    """One fold trains without the first class."""
    options = {"cv": model_selection.KFold(4), "n_jobs": n_jobs, **EXACT}
    y = np.where(np.arange(150) < 30, 0, 1 + np.arange(150) % 2)
    assert_evaluations_alike("cross_val_score", model, X, y, **options)
    y = np.where(np.arange(150) < 1, 0, 1 + np.arange(150) % 2)
    assert_tests_alike(model, X, y, n_permutations=4, **options)


@pytest.mark.parametrize(
    "cv", [model_selection.KFold(4), model_selection.ShuffleSplit(8, test_size=0.5)], ids=str
)
def test_a_fit_that_fails_draws_nothing(cv):
    y, model = np.arange(150) == 0, GradientBoostingClassifier(n_estimators=2, subsample=0.6)
    assert assert_evaluations_alike("cross_val_score", model, X, y, cv=cv, **EXACT) >= 1


def test_another_kind_of_global_generator():
    usual, found = np.random.get_bit_generator(), []
    try:
        for module in (fastcv, model_selection):
            np.random.set_bit_generator(np.random.PCG64(0))
            found.append([*module.cross_val_score(MODELS[0], X, Y), np.random.rand()])
    finally:
        np.random.set_bit_generator(usual)
    assert found[0] == found[1]


def test_each_run_of_our_own_test_gets_other_trees():
    groups = np.arange(150) // 25
    test = fastcv.permutation_test(MODELS[1], X, groups % 2, groups=groups, cv=fastcv.GroupKFold(2))
    again = fastcv.permutation_test(
        MODELS[1], X, groups % 2, groups=groups, cv=fastcv.GroupKFold(2)
    )
    assert not np.array_equal(test.null_scores, again.null_scores)


def test_candidates_with_no_solver_take_their_turns():
    grid = {"bootstrap": [True, False], "ccp_alpha": [0, 0.05], "max_samples": [None, 0.5]}
    assert_searches_alike("GridSearchCV", MODELS[0], grid, X, Y, route="solver", cv=3)
    options = {"param_name": "ccp_alpha", "param_range": [0, 0.05, 0], **EXACT}
    assert assert_evaluations_alike("validation_curve", MODELS[0], X, Y, **options) == 1 / 3
