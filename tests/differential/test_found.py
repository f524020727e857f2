"""The smallest case of each kind of disagreement that the search has found."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier, RidgeCV, SGDClassifier
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVC

import fastcv
from tests.parity import assert_evaluations_alike, assert_tests_alike, raising
from tests.search.alike import assert_searches_alike


@pytest.mark.parametrize("shape", [(12, 6), (12, 30), (60, 6)])
@pytest.mark.parametrize("model", [LinearRegression(), LinearDiscriminantAnalysis()])
def test_a_huge_value_in_a_column_that_was_constant_in_training(model, shape):
    """The real SVD gives the column a weight of 1e-17 or so, which then shows."""
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2
    X[:, 1] = 1e14 * (np.arange(len(X)) == 0)
    is_linear = isinstance(model, LinearRegression)
    method = "predict" if is_linear else "decision_function"
    for cv in (3, fastcv.LeaveOneOut()):
        options = {"route": "solver", "cv": cv, "method": method}
        assert assert_evaluations_alike("cross_val_predict", model, X, y, **options) < 1
    cv = fastcv.KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    scoring = "r2" if is_linear else "neg_log_loss"
    assert_tests_alike(model, X, y, route="solver", cv=cv, scoring=scoring)


def test_integers_that_float64_rounds_out_of_range():
    X, y = np.c_[[2**63 - 1, 0, -(2**63)] * 4], np.arange(12.0)
    model = KNeighborsRegressor(1, algorithm="brute")
    assert assert_evaluations_alike("cross_val_predict", model, X, y, cv=2, route="refit") == 1


@pytest.mark.parametrize("container", [np.c_.__getitem__, pl.DataFrame])
@pytest.mark.parametrize("train", [[0, 1, 4], [0, 1, -5], [0, 2**32], [True] * 5])
def test_a_split_that_names_a_missing_row(container, train):
    X, y, cv = container([0.0, 1, 2, 3]), np.arange(4.0), [(train, [2, 3]), ([2, 3], [0, 1])]
    with pytest.raises(IndexError):
        fastcv.cross_val_score(Ridge(), X, y, cv=cv)
    with pytest.raises(ValueError, match="partitions"):
        fastcv.cross_val_predict(Ridge(), X, y, cv=cv)


@pytest.mark.parametrize("model", [Ridge(), RidgeClassifier()])
def test_weights_where_a_split_names_more_rows_than_there_are(model):
    X, y = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 2
    pipeline = Pipeline([("scale", RobustScaler()), ("fit", model)])
    options = {"cv": [(np.r_[:10, 0, 1], np.r_[6:12])], "params": {"fit__sample_weight": 1.0 + y}}
    assert assert_tests_alike(pipeline, X, y, route="solver", **options) < 1


def test_neighbours_of_training_rows_that_a_step_transforms_with_other_rounding():
    """PCA's `transform` and `fit_transform` differ in their last bits, which settles ties."""
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(40, 2)).astype(float), rng.normal(size=40)
    model = make_pipeline(PCA(1, svd_solver="full"), KNeighborsRegressor(2, weights="distance"))
    options = {"route": "solver", "cv": 2, "return_train_score": True}
    assert assert_evaluations_alike("cross_validate", model, X, y, **options) < 1


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_neighbours_that_tie_in_a_scaled_table_of_integers(container):
    """A scaler's last bits depend on how the table is stored once it holds floats."""
    rng = np.random.default_rng(0)
    X, y = rng.integers(-2, 3, size=(100, 3)), rng.normal(size=100)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(3))
    assert_evaluations_alike("cross_val_predict", model, container(X), y, cv=2, route="solver")


@pytest.mark.parametrize("first_fold", [0.1 + 0 * np.arange(14), 1e7 + np.arange(14) % 2])
def test_r2_in_float32_on_targets_that_barely_vary(first_fold):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(42, 2)), np.r_[first_fold, first_fold[0] * rng.normal(size=28)]
    narrow = X.astype(np.float32), y.astype(np.float32)
    assert assert_evaluations_alike("cross_val_score", Ridge(), *narrow, cv=3, route="solver") < 1


def test_the_rank_of_nan_beside_a_huge_loss():
    X, y = np.c_[:12.0], 1e15 * (np.arange(12) % 3)
    options = {"scoring": "neg_mean_squared_error", "route": "solver", "tolerance": 1e-9}
    found = assert_searches_alike("GridSearchCV", Ridge(), {"alpha": [1, -1, 99]}, X, y, **options)
    assert found.cv_results_["rank_test_score"].max() == 2


def test_log_loss_of_confident_mistakes_in_float32():
    rng, y = np.random.RandomState(0), np.arange(200) % 2
    X = (rng.normal(size=(200, 3)) + 6 * y[:, np.newaxis]).astype(np.float32)
    y[:2] ^= 1
    options = {"route": "solver", "scoring": "neg_log_loss"}
    assert_evaluations_alike("cross_val_score", LinearDiscriminantAnalysis(), X, y, **options)


def test_a_selector_still_warns_of_a_zero_column_in_float32():
    X = np.random.RandomState(0).normal(size=(60, 5)).astype(np.float32) * np.float32(
        [1, 1, 1, 1, 0]
    )
    model = make_pipeline(SelectKBest(k=3), GaussianNB())
    assert_evaluations_alike("cross_val_predict", model, X, np.arange(60) % 2, route="solver")


def test_a_selector_warns_of_a_zero_column_after_a_fold_of_one_class():
    """The first fold has that column too, but the real selector says nothing of it there."""
    X, y = np.random.RandomState(0).normal(size=(60, 5)) * [1, 1, 1, 1, 0], np.arange(60) % 2
    cv = [(np.arange(0, 40, 2), np.arange(40, 60)), (np.arange(40), np.arange(40, 60))]
    model = make_pipeline(SelectKBest(k=3), KNeighborsClassifier(1))
    assert_evaluations_alike("cross_val_score", model, X, y, cv=cv, route="solver")


def test_auc_of_decisions_that_float32_rounds_to_the_same_value():
    """The intercept dwarfs what the feature adds, so the real decisions tie."""
    X = (1e-5 * np.random.RandomState(0).normal(size=(40, 1))).astype(np.float32)
    y, options = (np.arange(40) % 4 == 0).astype(int), {"scoring": "roc_auc", "route": "solver"}
    assert_evaluations_alike("cross_val_score", RidgeClassifier(), X, y, exact=True, **options)


@pytest.mark.parametrize(
    ("shape", "share", "n_classes"), [((60, 100), 0.1, 2), ((30, 500), 0.2, 3)]
)
def test_classes_whose_likelihoods_float32_rounds_to_the_same_value(shape, share, n_classes):
    """A column that is constant in a class adds a term of about 1e9, which swallows the others."""
    X = (np.random.default_rng(1).random(shape) < share).astype(np.float32)
    assert_tests_alike(GaussianNB(), X, np.arange(len(X)) % n_classes, exact=True, route="solver")


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_ranks_of_probabilities_that_float32_rounds_to_one(scoring):
    """The log-likelihoods are near -200, so a probability within 1e-5 of 1 becomes exactly 1."""
    X = np.random.default_rng(0).normal(size=(60, 150)).astype(np.float32)
    options = {"scoring": scoring, "cv": 3, "n_permutations": 60}
    assert_tests_alike(GaussianNB(), X, np.arange(60) % 2, exact=True, route="solver", **options)


def test_multiclass_auc_refuses_probabilities_that_do_not_add_up_to_one():
    """Where two log-likelihoods near -1e12 are close, normalising them errs by more than 1e-5."""
    X = 1.0 * (np.random.default_rng(0).random((18, 100)) < 0.1)
    data = GaussianNB(var_smoothing=1e-11), X, np.arange(18) % 3
    cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=10, random_state=0)
    options = {"cv": cv, "scoring": "roc_auc_ovr", "exact": True, "route": "solver"}
    assert 0 < assert_evaluations_alike("cross_val_score", *data, **options) < 1


@pytest.mark.parametrize("offset", [0, 100])
def test_a_discriminant_that_takes_float32_rounding_for_a_direction(offset):
    """Far from zero, the class means are rounded so much that some fits gain a rank."""
    X = (offset + np.random.default_rng(1).normal(size=(60, 600))).astype(np.float32)
    data, route = (LinearDiscriminantAnalysis(), X, np.arange(60) % 3), None if offset else "solver"
    refitted = assert_tests_alike(*data, cv=3, n_permutations=30, exact=True, route=route)
    assert (refitted < 0.5) == (offset == 0)


def test_a_row_whose_probabilities_all_underflow_in_float32():
    rng, y = np.random.default_rng(14), np.arange(600) % 3
    means = 5 * rng.normal(size=(3, 30))
    X = rng.normal(size=(600, 30)) + (means - means.mean(axis=0))[y]
    X[-1] = rng.normal(size=30)
    data = OneVsRestClassifier(LinearDiscriminantAnalysis()), X.astype(np.float32), y
    assert_evaluations_alike("cross_val_score", *data, scoring="neg_brier_score", route="solver")


def test_a_wide_ridge_whose_penalty_float32_rounds_away():
    """The real fits warn and stray. The one that measures float32 has more rows, and does not."""
    rng, y = np.random.default_rng(55), np.arange(96) % 2
    X = 1000 * (rng.normal(size=(96, 70)) + 0.3 * rng.normal(size=(2, 70))[y])
    data = Ridge(), X.astype(np.float32), 2.0 * y - 1
    assert assert_evaluations_alike("cross_val_predict", *data, cv=3, route="solver") >= 1


@pytest.mark.parametrize("cv", [KFold(3), 3], ids=["fixed folds", "changing folds"])
@pytest.mark.parametrize("scale", [1, 100])
def test_permutations_of_such_a_ridge_are_refitted(cv, scale):
    X = scale * np.random.default_rng(55).normal(size=(96, 200)).astype(np.float32)
    route = "solver" if scale == 1 else None
    refitted = assert_tests_alike(RidgeClassifier(), X, np.arange(96) % 2, cv=cv, route=route)
    assert (refitted > 0.5) == (scale == 100)


@pytest.mark.parametrize(("seed", "n_folds"), [(0, 3), (6, 3), (8, 3), (0, 12)])
def test_float32_on_fixed_folds_whose_error_bound_is_tighter(seed, n_folds):
    rng, y = np.random.default_rng(seed), np.arange(96) % 2
    X = (rng.normal(size=(96, 60)) + rng.normal(size=(2, 60))[y]).astype(np.float32)
    options = {"cv": KFold(n_folds), "scoring": "neg_mean_squared_error", "route": "solver"}
    assert_tests_alike(Ridge(1e-3), X, 2.0 * y - 1, **options)


def test_scores_in_float32_that_only_its_rounding_tells_apart():
    """The kernel is zero, so all predictions are exactly 0, and all permutations nearly tie."""
    rng = np.random.default_rng(0)
    X, y = (1000 * rng.normal(size=(48, 20))).astype(np.float32), rng.normal(50, size=48)
    options = {"cv": KFold(3), "scoring": "neg_mean_absolute_error", "route": "solver"}
    assert_tests_alike(KernelRidge(kernel="rbf"), X, y.astype(np.float32), **options)


@pytest.mark.parametrize("seed", [10, 12])
def test_a_searchlight_in_float32_with_a_later_place_far_from_zero(seed):
    rng, maps = np.random.default_rng(seed), []
    X = rng.normal(size=(96, 120))
    y = X[:, 0] + rng.normal(size=96)
    data = LinearRegression(), (X + np.repeat([0, 1e4], 60)).astype(np.float32), y
    options = {"neighborhoods": [range(60), range(60, 120)], "cv": KFold(3), "random_state": 0}
    assert fastcv.explain(data[0], data[1][:, :60], y).route == "solver"
    for mode in ("always", "never"):
        with fastcv.config_context(accelerate=mode), warnings.catch_warnings(action="ignore"):
            maps.append(fastcv.permutation_map(*data, n_permutations=50, **options))
    np.testing.assert_allclose(maps[0].scores, maps[1].scores, rtol=1e-4)
    np.testing.assert_array_equal(maps[0].pvalues, maps[1].pvalues)


def test_a_discriminant_still_warns_of_classes_with_the_same_mean():
    X = np.c_[[0, 0, 0, 0, 1, 1, -2, 0, 1, 1, -1, 0]]
    y = np.array([0, 0, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1])
    groups = [4, 2, 0, 5, 0, 2, 1, 1, 4, 0, 1, 2]
    options = {"cv": GroupKFold(2), "groups": groups, "method": "predict_proba", "route": "solver"}
    assert_evaluations_alike("cross_val_predict", LinearDiscriminantAnalysis(), X, y, **options)


def test_an_outlier_does_not_loosen_the_tolerance_of_the_other_predictions():
    rng = np.random.RandomState(0)
    X, y = rng.normal(size=(100, 3)) + np.array([0, 3e8, 1e8]), rng.normal(size=100)
    X[0, 0] = 1e9
    assert_evaluations_alike("cross_val_predict", Ridge(), X, y, cv=2, route="solver")


def test_votes_that_float32_rounds_to_the_same_value():
    """Seen from a distant row, all neighbours are about as far."""
    X, y = np.random.RandomState(10).normal(size=(20, 10)).astype(np.float32), np.arange(20) % 5
    X[10, 0] = 1e8
    neighbours = KNeighborsClassifier(3, weights="distance", algorithm="brute")
    model = make_pipeline(StandardScaler(), neighbours)
    assert_evaluations_alike("cross_val_predict", model, X, y, cv=2, exact=True, route="solver")


@pytest.mark.parametrize("route", ["solver", "refit"])
def test_a_fit_that_draws_and_then_fails_draws_once_though_its_scaler_is_shared(route):
    X, y = np.random.RandomState(0).normal(size=(60, 3)), np.arange(60) % 2
    last = SVC() if route == "solver" else SGDClassifier(tol=10)
    model, name = make_pipeline(StandardScaler(), last), type(last).__name__.lower()
    with raising(ConvergenceWarning):
        grid = {f"{name}__max_iter": [1, 1000]}
        assert assert_searches_alike("GridSearchCV", model, grid, X, y, route=route)


def test_a_tuned_ridge_is_refitted_where_a_leverage_rounds_to_one():
    """The real fit may then divide zero by zero, and warn."""
    X, y = np.c_[2e11 * (np.arange(12) == 0)], np.random.RandomState(0).normal(size=12)
    model = RidgeCV([2.0], fit_intercept=False, gcv_mode="svd")
    for scale in np.linspace(1, 2, 20):
        assert_evaluations_alike("cross_val_score", model, scale * X, y, cv=2, route="solver")


def test_an_early_fold_that_cannot_be_scored_raises_before_a_later_one_that_cannot_predict():
    X, y = np.random.RandomState(0).normal(size=(12, 2)), np.array([3] * 7 + [1, 3, 3, 3, -1])
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    options = {"cv": KFold(2, shuffle=True, random_state=0), "scoring": "neg_log_loss"}
    assert assert_tests_alike(model, X, y, n_permutations=2, route="solver", **options) is None
