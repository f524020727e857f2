"""The linear solver, through `permutation_test_score`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import event, given, strategies as st
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests import strategies
from tests.parity import assert_tests_alike

REGRESSION = [
    None,
    "r2",
    "explained_variance",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
]
AVERAGED = [
    f"{name}_{average}"
    for name in ("precision", "recall", "f1")
    for average in ("micro", "macro", "weighted")
]
MULTICLASS = [None, "accuracy", "balanced_accuracy", "matthews_corrcoef", *AVERAGED]
BINARY = ["precision", "recall", "f1", "roc_auc", "average_precision"]
MOVING = model_selection.KFold(shuffle=True, random_state=np.random.RandomState(0))


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def record(share):
    event("refitted", "error" if share is None else {0: "none", 1: "all"}.get(share, "some"))


@given(st.data(), strategies.features(), strategies.linear_models(classifier=False))
def test_regression_on_awkward_data(data, X, model):
    y, cv = data.draw(strategies.numbers_for(X)), data.draw(strategies.splitters(stratified=False))
    scoring = data.draw(st.sampled_from(REGRESSION))
    record(
        assert_tests_alike(model, X, y, route="solver", cv=cv, scoring=scoring, n_permutations=5)
    )


@given(st.data(), strategies.features(), strategies.linear_models(classifier=True))
def test_classification_on_awkward_data(data, X, model):
    y, cv = data.draw(strategies.classes_for(X)), data.draw(strategies.splitters(stratified=True))
    scoring = data.draw(st.sampled_from(MULTICLASS + BINARY * 3 * bool(y.max() == 1)))
    options = {"cv": cv, "scoring": scoring, "n_permutations": 5}
    record(assert_tests_alike(model, X, y, route="solver", exact=True, **options))


@given(st.data(), strategies.features(flaws=()), st.booleans())
def test_clean_data_need_no_refit(data, X, classifier):
    model = data.draw(strategies.linear_models(classifier=classifier, alphas=(1.0, 30.0)))
    y = (
        np.arange(len(X)) % 2
        if classifier
        else data.draw(strategies.generators).normal(size=len(X))
    )
    last = model[-1] if hasattr(model, "steps") else model
    if isinstance(last, LinearRegression):  # Nearly square, it would be ill-conditioned.
        X = X[:, : len(X) // 4]
    cv = data.draw(st.sampled_from([4, MOVING]))
    assert assert_tests_alike(model, X, y, route="solver", cv=cv, n_permutations=5) < 0.5


@pytest.mark.parametrize("scoring", REGRESSION)
@pytest.mark.parametrize("model", [Ridge(), scaled(LinearRegression())])
def test_diabetes(model, scoring):
    X, y = load_diabetes(return_X_y=True)
    assert assert_tests_alike(model, X, y, route="solver", scoring=scoring) == 0


@pytest.mark.parametrize("scoring", MULTICLASS + BINARY)
@pytest.mark.slow
def test_breast_cancer(scoring):
    X, y = load_breast_cancer(return_X_y=True)
    model = scaled(RidgeClassifier())
    assert assert_tests_alike(model, X, y, route="solver", exact=True, scoring=scoring) < 0.1


@pytest.mark.parametrize("cv", [5, MOVING])
@pytest.mark.parametrize("model", [Ridge(), scaled(Ridge()), scaled(LinearRegression())])
@pytest.mark.parametrize(
    "flaw",
    [
        lambda X: X + np.where(np.arange(X.shape[1]) % 2, 1e3, 0),
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
        lambda X: np.column_stack([X, 2 * X[:, 0]]),
        lambda X: np.column_stack([X, np.arange(len(X)) == 7]),
    ],
    ids=["offsets", "constant", "collinear", "constant in one training set"],
)
@pytest.mark.slow
def test_everyday_flaws_stay_on_the_solver(model, flaw, cv):
    X, y = load_diabetes(return_X_y=True)
    assert assert_tests_alike(model, flaw(20 * X), y, route="solver", cv=cv) == 0


@pytest.mark.parametrize("cv", [5, MOVING])
@pytest.mark.parametrize("model", [scaled(Ridge()), scaled(LinearRegression())])
def test_timestamps_stay_on_the_solver_after_a_scaler(model, cv):
    X, y = load_diabetes(return_X_y=True)
    X = np.column_stack([X, 1.7e12 + np.random.default_rng(0).integers(1000, size=len(X))])
    assert assert_tests_alike(model, X, y, route="solver", cv=cv) == 0


@pytest.mark.parametrize("shape", [(40, 500), (820, 410), (260, 170)], ids=str)
@pytest.mark.parametrize("model", [RidgeClassifier(), scaled(RidgeClassifier())])
def test_many_features(model, shape):
    X, y = np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 3
    assert assert_tests_alike(model, X, y, route="solver", exact=True, n_permutations=3) == 0


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("cv", [model_selection.KFold(3), model_selection.StratifiedKFold(3)])
def test_class_missing_from_a_training_fold(n_classes, cv):
    X = np.random.default_rng(0).normal(size=(30, 3))
    y = np.append(np.arange(29) % (n_classes - 1), n_classes - 1)
    options = {"cv": cv, "scoring": "f1_macro", "n_permutations": 30}
    share = assert_tests_alike(RidgeClassifier(), X, y, route="solver", exact=True, **options)
    assert share > 0.3 if n_classes <= 3 else share < 0.1  # One fold in three.


def test_scores_that_tie_with_the_observed_one():
    """Rows come in identical pairs, so many labellings tie with the real one but for rounding."""
    X = np.repeat([[0.1], [0.7], [0.3]], 2, axis=0)
    y = np.array([0.3, 0.1, 0.9, 1.1, 0.2, 0.6])
    options = {"groups": np.arange(6) // 2, "cv": 3, "n_permutations": 60}
    assert assert_tests_alike(Ridge(), X, y, route="solver", exact=True, **options) > 0.5


def test_decisions_that_tie_are_handed_back():
    X, y = np.zeros((20, 1)), np.arange(20) % 2
    assert assert_tests_alike(RidgeClassifier(), X, y, route="solver", exact=True) == 1


@pytest.mark.parametrize(
    "labels",
    [
        lambda y: np.array(["setosa", "Versicolor", "ñ"])[y],
        lambda y: pd.Series(np.array(["b", "a", "c"])[y], index=range(150, 0, -1)),
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["z", "a", "m", "unused"])),
        lambda y: pl.Series(np.array(["b", "a", "c"])[y]),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: (y * -7).tolist(),
        lambda y: y == 1,
        lambda y: y * 2.0,
        lambda y: y[:, np.newaxis],
    ],
)
@pytest.mark.slow
def test_class_labels_of_any_type(labels):
    X, y = load_iris(return_X_y=True)
    assert assert_tests_alike(RidgeClassifier(), X, labels(y), route="solver", exact=True) == 0


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame,
        lambda X: pd.DataFrame(X, index=range(len(X), 0, -1)).astype({0: int, 1: bool}),
        lambda X: pd.DataFrame(X).convert_dtypes(),
        pl.DataFrame,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.astype(np.int16),
        lambda X: X[:, ::2],
    ],
)
@pytest.mark.slow
def test_features_of_any_container(table):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    assert assert_tests_alike(scaled(Ridge()), table(X), pd.Series(y), route="solver") == 0


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("model", [Ridge(), LinearRegression()])
def test_float32_agrees_with_the_real_fit(table, model):
    X, y = load_diabetes(return_X_y=True)
    narrow = X.astype(np.float32)
    assert assert_tests_alike(model, table(narrow), y, route="solver") == 0


def test_several_outputs_in_a_frame():
    X, y = load_diabetes(return_X_y=True)
    Y = pd.DataFrame({"a": y, "b": X[:, 0] + np.log(y)})
    assert assert_tests_alike(Ridge(), X, Y, route="solver") == 0


def test_inputs_are_left_alone():
    X, y = load_diabetes(return_X_y=True)
    X.flags.writeable = y.flags.writeable = False
    model = make_pipeline(StandardScaler(), Ridge())
    assert assert_tests_alike(model, X, y, route="solver") == 0
    in_place = make_pipeline(StandardScaler(copy=False), Ridge(copy_X=False))
    assert assert_tests_alike(in_place, X, y, route="refit") == 1
