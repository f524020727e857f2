"""A search as a solver."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import model_selection as ms
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import fastcv
from tests.parity import assert_evaluations_alike, assert_tests_alike, counted_refits
from tests.permutation.models import patients

NUMBERS = tuple(part[:70] for part in load_diabetes(return_X_y=True))
WINE = tuple(part[::2] for part in load_wine(return_X_y=True))
CLASSES = StandardScaler().fit_transform(WINE[0]), WINE[1]
TWO = CLASSES[0], np.array(["no", "yes"])[1 * (WINE[1] == 1)]
ALPHAS = {"alpha": [0.01, 1, 30]}
SHUFFLED = ms.StratifiedKFold(3, shuffle=True, random_state=1)


def grid(model, candidates=ALPHAS, **options):
    return ms.GridSearchCV(model, candidates, **{"cv": 3} | options)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


SEARCHES = {
    "ridge": (grid(Ridge()), NUMBERS),
    "fastcv's class": (fastcv.GridSearchCV(Ridge(), ALPHAS, cv=2), NUMBERS),
    "random": (
        ms.RandomizedSearchCV(
            Ridge(), {"alpha": stats.loguniform(0.01, 9)}, n_iter=3, random_state=0
        ),
        NUMBERS,
    ),
    "a loss": (
        grid(Ridge(), scoring="neg_mean_absolute_error", cv=ms.ShuffleSplit(2, random_state=0)),
        NUMBERS,
    ),
    "several metrics": (
        grid(RidgeClassifier(), scoring=["accuracy", "roc_auc"], refit="roc_auc"),
        TWO,
    ),
    "scores that tie": (grid(RidgeClassifier(), {"alpha": [1, 1.01, 1.02]}, cv=SHUFFLED), CLASSES),
    "equal models": (grid(Lasso(), {"alpha": [0.1, 50, 100]}), NUMBERS),
    "class weights": (grid(RidgeClassifier(), {"class_weight": [None, "balanced"]}), TWO),
    "steps inside": (
        grid(scaled(LogisticRegression()), {"logisticregression__C": [0.01, 1]}),
        WINE,
    ),
    "steps before": (scaled(grid(LogisticRegression(), {"C": [0.01, 1]})), WINE),
    "real steps before": (make_pipeline(PCA(4), grid(Ridge())), NUMBERS),
    "a step's parameter": (
        grid(make_pipeline(SelectKBest(), RidgeClassifier()), {"selectkbest__k": [2, 5]}),
        CLASSES,
    ),
    "draws": (grid(SVC(), {"C": [0.3, 3], "gamma": [0.03, 0.3]}), CLASSES),
    "neighbours": (grid(KNeighborsClassifier(), {"n_neighbors": [1, 3, 7]}), TWO),
    "trees": (grid(RandomForestClassifier(3, random_state=0), {"max_depth": [1, 3]}), CLASSES),
}


@pytest.mark.parametrize("cv", [3, ms.KFold(3, shuffle=True, random_state=0)], ids=["3", "fixed"])
@pytest.mark.parametrize("name", SEARCHES)
def test_permutations_agree(name, cv):
    search, data = SEARCHES[name]
    refitted = assert_tests_alike(search, *data, route="solver", cv=cv, n_permutations=5)
    assert refitted < (0.5 if name == "equal models" else 0.01)


@pytest.mark.parametrize("name", SEARCHES)
def test_nested_cross_validation_agrees(name):
    search, data = SEARCHES[name]
    options = {"route": "solver", "cv": 3}
    assert_evaluations_alike("cross_validate", search, *data, return_train_score=True, **options)
    assert_evaluations_alike("cross_val_predict", search, *data, **options)


def test_only_the_winners_are_really_fitted_on_the_observed_labels():
    with counted_refits(Ridge()) as fits:
        fastcv.permutation_test_score(grid(Ridge()), *NUMBERS, cv=4, n_permutations=20)
    assert len(fits) == 4


def test_a_learning_curve_and_weights():
    search, (X, y) = SEARCHES["ridge"]
    assert_evaluations_alike("learning_curve", search, X, y, route="solver", train_sizes=[0.5, 1.0])
    params = {"sample_weight": 1 + np.arange(len(y)) % 3}
    assert_evaluations_alike("cross_val_score", search, X, y, route="solver", params=params)


def test_groups_in_params_reach_the_inner_splitter():
    X, y, groups = patients(20, effect=1)
    search = grid(RidgeClassifier(), cv=ms.StratifiedGroupKFold(2))
    options = {"groups": groups, "params": {"groups": groups}, "cv": ms.GroupKFold(3)}
    assert_evaluations_alike("cross_val_score", search, X, y, route="solver", **options)


def test_a_frame_with_categories():
    X, y = NUMBERS
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(site=np.resize(["x", "y"], len(y)))
    columns = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    search = grid(make_pipeline(columns, Ridge()), {"ridge__alpha": [0.01, 1]})
    assert_tests_alike(search, frame, y, route="solver", cv=3, n_permutations=4)


@pytest.mark.parametrize("name", ["ridge", "steps before", "scores that tie", "several metrics"])
def test_a_report_knows_the_choices(name):
    search, (X, y) = SEARCHES[name]
    options = {"groups": np.arange(len(y)) % 15, "cv": 3, "n_bootstrap": 0}
    with counted_refits(search) as fits:
        found = fastcv.cv_report(search, X, y, **options)
    with fastcv.config_context(accelerate="never"):
        expected = fastcv.cv_report(search, X, y, **options)
    assert not fits
    assert found.chosen_params == expected.chosen_params
    assert found.protocol == expected.protocol
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-9)


@pytest.mark.parametrize("is_scaled", [False, True])
def test_inner_folds_follow_the_groups_of_a_test(is_scaled):
    X, y, groups = patients(24, effect=0.5)
    search = scaled(grid(RidgeClassifier())) if is_scaled else grid(RidgeClassifier())
    options = {"groups": groups, "cv": 3, "n_permutations": 10, "random_state": 0}
    with counted_refits(RidgeClassifier()) as fits:
        found = fastcv.permutation_test(search, X, y, **options)
    with fastcv.config_context(accelerate="never"):
        expected = fastcv.permutation_test(search, X, y, **options)
    assert len(fits) < 60
    assert found.score == expected.score
    np.testing.assert_array_equal(found.null_scores, expected.null_scores)


def test_the_inner_warnings_are_given():
    X, y = TWO[0][:40], np.arange(40) % 10 == 0
    search = grid(RidgeClassifier(), {"alpha": [1, 1e4]}, scoring="precision", cv=4)
    assert_evaluations_alike("cross_val_score", search, X, y, route="solver", cv=2)
    assert_tests_alike(search, X, y, route="solver", cv=2, n_permutations=3)


@pytest.mark.parametrize(
    ("search", "reason"),
    [
        (grid(Ridge(), {"solver": ["auto", "svd"]}), "Some candidates"),
        (grid(Ridge(), {"alpha": [1, -1]}), "Some candidates"),
        (grid(Ridge(), {"nothing": [1]}), "Some candidates"),
        (grid(Ridge(), refit=lambda results: 0), "refit"),
        (grid(Ridge(), refit=False), "refit"),
        (grid(Ridge(), cv=ms.KFold(3, shuffle=True)), "integer random_state"),
        (ms.RandomizedSearchCV(Ridge(), ALPHAS, n_iter=2), "integer random_state"),
        (fastcv.HalvingGridSearchCV(Ridge(), ALPHAS, cv=2, random_state=0), "grid or a random"),
    ],
)
def test_what_is_refitted(search, reason):
    assert reason in fastcv.explain(search, *NUMBERS).reason
    assert_tests_alike(search, *NUMBERS, route="refit", cv=2, n_permutations=1)
