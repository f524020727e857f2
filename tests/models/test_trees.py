"""Trees, forests and gradient boosting: the same bits as scikit-learn's, from the kernel."""

import os
import pickle
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings, strategies as st
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastcv
from fastcv import rng as rng_module
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.models.trees import grower, model as tree_model
from fastcv.models.trees.model import described
from tests import strategies
from tests.models.families import BOOSTING, FORESTS
from tests.parity import assert_evaluations_alike, assert_tests_alike
from tests.search.alike import assert_searches_alike

X, Y = (array[::3] for array in load_breast_cancer(return_X_y=True))
SEED = {"random_state": 0}
EXACT = {"route": "solver", "exact": True}
# Shrinking a failure cannot simplify its random table, and takes minutes.
more = settings(max_examples=settings.default.max_examples * 5, phases=[Phase.generate])


def awkward_table(rng, n_rows, *, has_gaps):
    """Columns that are continuous, tied, sorted, constant, nearly equal or huge."""
    kinds = [
        lambda column: column,
        lambda column: np.round(column * rng.choice([0.5, 3, 30])),
        lambda column: np.sort(np.round(column * 50)),
        lambda column: 0 * column + rng.choice([0, 1.5]),
        lambda column: column * rng.choice([3e-8, 1e-7, 1e-6, 1e-5]),
        lambda column: 0.5 + 6e-8 * np.round(3 * column),
        lambda column: 1e9 + 50 * column,
        lambda column: np.where(column > 1, column, rng.choice([0.0, -0.0], n_rows)),
    ]
    columns = rng.normal(size=(rng.integers(1, 8), n_rows))
    table = np.column_stack([kinds[rng.integers(len(kinds))](column) for column in columns])
    if has_gaps:
        table[rng.random(table.shape) < rng.choice([0, 0.1, 0.6, 1], table.shape[1])] = np.nan
    return table, columns[0] + rng.normal(size=n_rows)


@st.composite
def awkward_jobs(draw, models):
    model, rng = draw(models), draw(strategies.generators)
    n_rows, has_gaps = rng.choice([60, 200, 900]), not hasattr(model, "loss") and rng.random() < 0.4
    table, signal = awkward_table(rng, n_rows, has_gaps=has_gaps)
    if is_classifier(model):
        y = signal.argsort().argsort() * rng.choice([2, 2, 3, 9]) // n_rows
    else:
        y = 0.1 * np.round(signal, rng.choice([0, 1, 9]))
    weights = [None, None, 1.0 + rng.integers(3, size=n_rows), rng.lognormal(size=n_rows)]
    weights = weights[rng.integers(4)]
    if weights is not None and not hasattr(model, "loss"):
        weights[rng.random(n_rows) < 0.1] = 0
    return model, table, y, {} if weights is None else {"sample_weight": weights}


@more
@given(awkward_jobs(FORESTS | BOOSTING))
def test_predictions_and_the_final_fit_are_equal(job):
    model, table, y, params = job
    method = "predict_proba" if is_classifier(model) else "predict"
    options = {"cv": 3, "method": method, "params": params}
    assert assert_evaluations_alike("cross_val_predict", model, table, y, **options, **EXACT) == 0
    assert_built_alike(model, table, y, params)


def assert_built_alike(model, table, y, params=None):
    """A search's final fit, which comes from the kernel's nodes, equals a real one."""
    ours = clone(model)
    assert PipelineSpec.of(model).model.fit_whole(ours, table, y, params or {})
    assert described(ours) == described(clone(model).fit(table, y, **params or {}))


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(2, **SEED),
        RandomForestClassifier(2, criterion="entropy", class_weight="balanced", **SEED),
        ExtraTreesClassifier(2, **SEED),
        DecisionTreeRegressor(max_features=2, **SEED),
    ],
    ids=str,
)
def test_many_rows_with_far_apart_ranks(model):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(60_000, 4)) * [1, 1e-3, 1, 1]
    table[:, 2], table[::7, 3] = np.round(table[:, 2], 2), np.nan
    y = table[:, 0] + rng.normal(size=len(table))
    y, method = (y > 0, "predict_proba") if is_classifier(model) else (y, "predict")
    options = {"cv": 2, "method": method, **EXACT}
    assert assert_evaluations_alike("cross_val_predict", model, table, y, **options) == 0


@pytest.mark.parametrize("n_rows", [300, 1000, 5000])
def test_ties_in_an_order_that_defeats_the_quicksort(n_rows):
    """Values that rise and then fall send scikit-learn's sort to its heapsort."""
    rising = np.arange(n_rows) // 2
    table = np.c_[np.minimum(rising, rising[::-1]), rising]
    y = np.random.default_rng(0).normal(size=n_rows)
    assert_built_alike(DecisionTreeRegressor(max_depth=4, **SEED), table, y)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (RandomForestClassifier(4, **SEED), ["accuracy", "roc_auc", "neg_log_loss"]),
        (DecisionTreeClassifier(**SEED), ["f1", "average_precision", "neg_brier_score"]),
        (GradientBoostingClassifier(n_estimators=3, **SEED), ["roc_auc", "neg_log_loss"]),
        (GradientBoostingClassifier(n_estimators=3, loss="exponential", **SEED), ["neg_log_loss"]),
        (GradientBoostingClassifier(learning_rate=0, init="zero", n_estimators=1, **SEED), ["f1"]),
        (RandomForestRegressor(4, **SEED), ["r2", "neg_mean_squared_error", "explained_variance"]),
    ],
    ids=str,
)
def test_scores_are_equal_and_no_tie_is_refitted(model, names):
    options = {"scoring": names, "return_train_score": True, **EXACT}
    assert assert_evaluations_alike("cross_validate", model, X, Y, **options) == 0
    for name in names:
        # Not even the observed labels need a real fit.
        assert assert_tests_alike(model, X, Y, scoring=name, n_permutations=3, **EXACT) < 0


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(5), GradientBoostingClassifier()], ids=str
)
def test_many_classes(model):
    table, y = (array[:300] for array in load_digits(return_X_y=True))
    model, names = model.set_params(n_estimators=3, **SEED), ["neg_log_loss", "roc_auc_ovr"]
    options = {"cv": 3, "scoring": names, **EXACT}
    assert assert_evaluations_alike("cross_validate", model, table, y.astype(str), **options) == 0


@contextmanager
def counted_trees():
    """A list of how many trees each call of the kernel grows."""
    grow, counts = grower.Grower.grow, []

    def spy(self, seeds, *arguments):
        counts.append(len(seeds))
        return grow(self, seeds, *arguments)

    with mock.patch.object(grower.Grower, "grow", spy):
        yield counts


@pytest.mark.parametrize(
    ("model", "grid", "n_trees"),
    [
        (RandomForestClassifier(**SEED), {"n_estimators": [7, 2, 5, 5]}, 7),
        (RandomForestClassifier(6, **SEED), {"max_depth": [30, None, 1, 40]}, 12),
        (RandomForestClassifier(6, min_samples_leaf=4, **SEED), {"min_samples_split": [2, 8]}, 6),
        (GradientBoostingRegressor(subsample=0.5, **SEED), {"n_estimators": [4, 9, 1]}, 9),
    ],
)
def test_candidates_share_trees(model, grid, n_trees):
    fastcv.explain(model, X, Y)
    with counted_trees() as counts:
        assert_searches_alike("GridSearchCV", model, grid, X, Y, route="solver", cv=3, refit=False)
    assert sum(counts) == 3 * n_trees


@pytest.mark.parametrize("threads", [1, 3])
def test_a_grid_of_limits_that_touch_some_trees(threads, monkeypatch):
    monkeypatch.setattr("fastcv.models.trees.forest._CALL_SECONDS", 1e-4)
    grid = [
        {"n_estimators": [3, 14], "max_depth": [4, 5, None], "min_samples_split": [2, 3, 6]},
        {"n_estimators": [20], "max_depth": [3]},
    ]
    options = {"route": "solver", "cv": 2, "scoring": "neg_log_loss", "return_train_score": True}
    with fastcv.config_context(threads=threads):
        assert_searches_alike("GridSearchCV", RandomForestClassifier(**SEED), grid, X, Y, **options)


def mixed_frame():
    frame = pd.DataFrame(X[:, :4], columns=list("abcd")).mask(X[:, 4:8] > X[:, 4:8].mean(0) * 1.2)
    return frame.assign(kind=np.array(list("xyz"))[np.arange(len(X)) % 3])


@pytest.mark.parametrize(
    ("steps", "columns"),
    [
        ([], "abcd"),
        ([StandardScaler()], "abcd"),
        ([SimpleImputer(), StandardScaler()], "abcd"),
        ([make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")], None),
    ],
    ids=["bare", "scaled", "imputed", "encoded"],
)
@pytest.mark.parametrize("seed", [0, None])
def test_gaps_behind_preprocessing(steps, columns, seed):
    frame = mixed_frame()[list(columns)] if columns else mixed_frame()
    model = make_pipeline(*steps, RandomForestClassifier(4, random_state=seed))
    for cv in (3, model_selection.KFold(3)):
        assert assert_tests_alike(model, frame, Y, cv=cv, n_permutations=3, **EXACT) <= 0
    sizes = {"train_sizes": [60, 100], "cv": 3}
    assert assert_evaluations_alike("learning_curve", model, frame, Y, **sizes, **EXACT) == 0
    grid = {"randomforestclassifier__max_depth": [2, None]}
    with counted_trees() as counts:
        ours = assert_searches_alike("GridSearchCV", model, grid, frame, Y, route="solver", cv=3)
    assert counts[-4:] == [1] * 4
    np.random.seed(0)
    theirs = model_selection.GridSearchCV(model, grid, cv=3).fit(frame, Y)
    assert described(ours.best_estimator_) == described(theirs.best_estimator_)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint64, bool])
def test_any_type_of_features(dtype):
    table, model = (X[:, :6] % 3).astype(dtype), RandomForestRegressor(3, **SEED)
    assert assert_evaluations_alike("cross_val_predict", model, table, X[:, 7], **EXACT) == 0


@pytest.mark.parametrize("model", [RandomForestClassifier(), GradientBoostingClassifier()], ids=str)
def test_the_best_estimator_can_be_stored_and_grown_further(model):
    model = model.set_params(n_estimators=3, max_features=3, **SEED)
    ours = pickle.loads(pickle.dumps(fastcv.GridSearchCV(model, {}).fit(X, Y).best_estimator_))
    theirs = clone(model).fit(X, Y)
    for fitted in (ours, theirs):
        fitted.set_params(warm_start=True, n_estimators=6).fit(X, Y)
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    ("options", "table", "share"),
    [
        ({"oob_score": True, "n_estimators": 40}, X, 0),
        ({"oob_score": True}, X, 1),
        ({"max_samples": 0.03}, X, 1),
        ({}, X * 1e17, 1),
        ({}, X * 1e38, None),
    ],
    ids=["out of bag", "few trees", "few draws", "huge", "too huge"],
)
def test_a_fit_that_warns_or_fails_is_a_real_one(options, table, share):
    model = RandomForestClassifier(2, **SEED).set_params(**options)
    found = assert_evaluations_alike(
        "cross_val_score", model, table, Y, route=None, exact=True, cv=2
    )
    assert found == share


@pytest.mark.parametrize(
    "options",
    [{"ccp_alpha": 0.01}, {"monotonic_cst": [1] * 30}, {"random_state": np.random.RandomState(0)}],
    ids=["pruned", "monotonic", "generator"],
)
def test_what_the_kernel_cannot_follow_is_refitted(options):
    model = DecisionTreeClassifier(**SEED | options)
    assert assert_evaluations_alike("cross_val_score", model, X, Y, route="refit") == 1


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), GradientBoostingRegressor()], ids=str)
def test_a_scikit_learn_that_grows_other_trees_is_noticed(model, monkeypatch):
    monkeypatch.setattr(grower, "features_per_split", lambda max_features, count: 3)
    monkeypatch.setattr(tree_model, "_grows_alike", tree_model._grows_alike.__wrapped__)
    monkeypatch.setattr(tree_model, "warn_of_missing", tree_model.warn_of_missing.__wrapped__)
    with pytest.warns(RuntimeWarning, match="trees are grown otherwise"):
        assert fastcv.explain(model, X, Y).route == "refit"


def test_a_resumed_search_grows_no_tree(tmp_path):
    model, options = RandomForestClassifier(3, **SEED), {"checkpoint": tmp_path / "fits.db"}
    fastcv.GridSearchCV(model, {"max_depth": [2]}, **options).fit(X, Y)
    with counted_trees() as counts:
        search = fastcv.GridSearchCV(model, {"max_depth": [2, 3]}, refit=False, **options).fit(X, Y)
    assert sum(counts) == 5 * 3
    theirs = model_selection.GridSearchCV(model, {"max_depth": [2, 3]}).fit(X, Y)
    assert [*search.cv_results_["mean_test_score"]] == [*theirs.cv_results_["mean_test_score"]]


@pytest.mark.slow
def test_the_kernel_stays_within_its_arrays():
    """With the JIT off, pointers are NumPy's arrays, which check every index."""
    program = """
import numpy as np, fastcv
from sklearn.ensemble import *
from fastcv.models.trees.model import _grows_alike
from fastcv.models.trees import Forest
with np.errstate(all="ignore"):
    for kind, params in [
        (RandomForestClassifier, {"criterion": "entropy", "min_samples_leaf": 2}),
        (RandomForestClassifier, {"max_leaf_nodes": 9}),
        (ExtraTreesClassifier, {}),
        (RandomForestRegressor, {}),
    ]:
        assert _grows_alike((Forest, kind), tuple(params.items())), (kind, params)
"""
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int16])
def test_parameters_of_a_narrow_integer_type(kind):
    sizes = {"max_depth": 3, "max_features": 30, "max_leaf_nodes": 7, "max_samples": 120}
    model = RandomForestRegressor(
        kind(3), **{name: kind(size) for name, size in sizes.items()}, **SEED
    )
    assert assert_evaluations_alike("cross_val_predict", model, X, X[:, 0], **EXACT) == 0


def test_a_seeded_search_never_rewinds_the_global_generator():
    with mock.patch.object(rng_module, "saved_draws", side_effect=AssertionError):
        fastcv.GridSearchCV(RandomForestClassifier(2, **SEED), {"max_depth": [2, 3]}).fit(X, Y)
