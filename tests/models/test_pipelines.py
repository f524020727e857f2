"""Leading steps: their fast forms, real ones, and what is fitted only once."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, strategies as st
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest, SelectPercentile, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC, SVR

import fastcv
from fastcv.models.base import InputTags
from fastcv.models.data import Data, Targets
from fastcv.models.pipeline.fast import FastForm
from fastcv.models.pipeline.planning import plan_stages
from fastcv.models.pipeline.stage import Fit
from tests import strategies
from tests.models.families import FAMILIES, WEIGHTS, models
from tests.models.test_families import assert_some_evaluation_alike, jobs
from tests.models.test_linear import MOVING, record
from tests.parity import (
    assert_evaluations_alike,
    assert_tests_alike,
    counted_fits,
    outcome,
)

TICKS = itertools.count()
X, Y = load_wine(return_X_y=True)
FIXED = model_selection.KFold(3, shuffle=True, random_state=0)
TABLE = pd.DataFrame(
    {"a": X[:, 0], "b": X[:, 1], "kind": np.array(list("pqr"))[np.arange(178) % 3]}
)
ENCODED = make_column_transformer(
    (StandardScaler(), ["a", "b"]), (OneHotEncoder(sparse_output=False), ["kind"])
)
SELECTORS = models(SelectKBest, k=[1, 2, 5, "all"]) | models(
    SelectPercentile, percentile=[10, 25, 33.3, 50, 80, 100]
)
SCALERS = models(StandardScaler, with_mean=[True, False], with_std=[True, True, False])
IMPUTERS = models(SimpleImputer, strategy=["mean", "median"], keep_empty_features=[False, True])
OTHERS = st.builds(MinMaxScaler) | models(PCA, n_components=[1, None], svd_solver=["full"])
MODELS = st.one_of(
    st.builds(Ridge), models(RidgeClassifier, class_weight=WEIGHTS), *FAMILIES.values()
)


class Drifting(TransformerMixin, BaseEstimator):
    """Depends on y, and on how often it has been fitted."""

    def fit(self, X, y):
        self.power_ = getattr(self, "power_", 0) + 0.1 + np.mean(y[:9]) / 10
        return self

    def transform(self, X):
        return np.abs(X) ** self.power_


def with_gaps(table, rng):
    return np.where(rng.random(table.shape) < rng.choice([0.1, 0.8]), np.nan, table)


@st.composite
def led_jobs(draw):
    steps = st.lists(SELECTORS | SCALERS | OTHERS, min_size=1, max_size=3)
    (estimator, table, y), options = draw(jobs(MODELS, leading=steps))
    y = y[:, 0] if y.ndim > 1 else y
    for _, step in estimator.steps:
        if hasattr(step, "score_func") and not is_classifier(estimator):
            step.set_params(score_func=f_regression)
    if draw(st.booleans()):
        estimator.steps.insert(0, ("imputer", draw(IMPUTERS)))
        table = with_gaps(table, draw(strategies.generators))
    assume(outcome(lambda: clone(estimator[:-1]).fit_transform(table, y).size).value)
    return (estimator, table, y), options


@given(led_jobs())
def test_permutations_on_awkward_data(job):
    record(assert_tests_alike(*job[0], n_permutations=3, **job[1]))


@given(st.data(), led_jobs())
def test_evaluations_on_awkward_data(data, job):
    assert_some_evaluation_alike(data, job)


@given(
    st.data(),
    strategies.features(),
    SCALERS | IMPUTERS | SELECTORS | st.builds(MinMaxScaler),
    strategies.generators,
)
def test_fast_forms_equal_the_real_steps_to_the_last_bit(data, table, step, rng):
    y = data.draw(strategies.classes_for(table))
    table = with_gaps(table, rng) if isinstance(step, SimpleImputer) else table
    given = data.draw(st.sampled_from([np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame]))(
        table
    )
    train, test = rng.integers(len(y), size=(2, 300), dtype=np.uint32)
    parts = [fastcv.data.folds.take_rows(given, rows.astype(int)) for rows in (train, test)]
    expected = outcome(
        lambda: np.vstack([step.fit_transform(parts[0], y[train]), step.transform(parts[1])])
    )
    targets = Targets.of_classes(y, None)
    stages = outcome(lambda: plan_stages([step], given, targets, InputTags())).value
    assume(stages and isinstance(stage := stages[0], FastForm))
    by_column = np.asarray(parts[0]).flags.f_contiguous
    fit = Fit(np.arange(len(y), dtype=np.uint32), train, [test])
    with np.errstate(all="ignore"):
        found = outcome(
            lambda: next(stage.tables(Data(table, targets, by_column=by_column), [fit]))
        )
    assert found.error is None
    assume(found.value)
    np.testing.assert_array_equal(found.value.values, expected.value)
    assert found.warned == expected.warned


@pytest.mark.parametrize("cv", [FIXED, MOVING, 3], ids=["fixed", "moving", "stratified"])
@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(),
        SimpleImputer(),
        SimpleImputer(strategy="median"),
        SelectKBest(k=4),
        SelectPercentile(percentile=40),
    ],
    ids=str,
)
@pytest.mark.slow
def test_fast_forms_fit_no_real_step(step, cv):
    model = make_pipeline(step, SVC(random_state=0))
    table = with_gaps(X, np.random.default_rng(0)) if isinstance(step, SimpleImputer) else X
    assert assert_tests_alike(model, table, Y, route="solver", exact=True, cv=cv) == 0
    with counted_fits(step) as fits:
        fastcv.permutation_test_score(model, table, Y, cv=cv)
    assert len(fits) == 1 + model_selection.check_cv(cv).get_n_splits()  # A trial; the real labels.


def test_an_imputer_that_drops_a_column_in_one_fold():
    table = with_gaps(X, np.random.default_rng(0))
    table[:, 0] = np.where(np.arange(178) < 5, X[:, 0], np.nan)
    model = make_pipeline(SimpleImputer(), StandardScaler(), SVR())
    assert assert_evaluations_alike("cross_val_predict", model, table, Y, route="solver") == 0


def test_selection_sees_only_the_training_rows():
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(40, 2000)), np.arange(40) % 2
    for score_func, model in ((f_classif, RidgeClassifier()), (f_regression, Ridge())):
        estimator = make_pipeline(SelectKBest(score_func, k=20), model)
        assert assert_tests_alike(estimator, noise, y, route="solver", cv=FIXED) == 0
        assert fastcv.permutation_test_score(estimator, noise, y, cv=FIXED)[1].mean() < 0.55


def test_selection_on_narrow_integers_follows_scikit_learns_float32():
    genes = np.random.default_rng(0).integers(3, size=(178, 300), dtype=np.int8)
    model = make_pipeline(SelectKBest(k=30), RidgeClassifier())
    assert assert_tests_alike(model, genes, Y, route="solver", exact=True) == 0


@pytest.mark.parametrize("after", [[], [SelectKBest(f_regression, k=3)], [Drifting()]])
def test_blind_steps_are_fitted_once_a_fixed_fold(after):
    model = make_pipeline(ENCODED, *after, Ridge())
    assert assert_tests_alike(model, TABLE, X[:, 2], route="solver", cv=FIXED) == 0
    with counted_fits(OneHotEncoder()) as fits:
        fastcv.permutation_test_score(model, TABLE, X[:, 2], cv=FIXED)
    assert len(fits) == 1 + 3 + 3  # A trial, the real labels, and all permutations.


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("step", "table"),
    [
        (ENCODED, TABLE),
        (ENCODED, pl.from_pandas(TABLE)),
        (TargetEncoder(cv=FIXED), TABLE[["kind"]].assign(other=Y + np.arange(178) % 2)),
        (TruncatedSVD(3, random_state=0), sparse.csr_array(X)),
        (Drifting(), X),
    ],
    ids=["pandas", "polars", "target", "sparse", "stateful"],
)
@pytest.mark.slow
def test_other_steps_are_refitted_and_feed_the_solver(step, table, n_jobs):
    data = make_pipeline(step, StandardScaler(), LogisticRegression()), table, Y
    options = {"route": "solver", "exact": True, "n_jobs": n_jobs}
    assert assert_tests_alike(*data, n_permutations=4, **options) == 0
    assert (
        assert_evaluations_alike("cross_validate", *data, return_train_score=True, **options) == 0
    )


def test_candidates_share_the_leading_steps():
    model, axis = (
        make_pipeline(ENCODED, Ridge()),
        {"param_name": "ridge__alpha", "param_range": range(1, 9)},
    )
    assert (
        assert_evaluations_alike("validation_curve", model, TABLE, Y, route="solver", **axis) == 0
    )
    with counted_fits(OneHotEncoder()) as fits:
        fastcv.validation_curve(model, TABLE, Y, **axis)
    assert len(fits) == 2 + 5  # Two trials, and each fold.
    axis = {"param_name": "pca__n_components", "param_range": [1, 2, 2]}
    model = make_pipeline(PCA(), Ridge())
    assert assert_evaluations_alike("validation_curve", model, X, Y, route="solver", **axis) == 0


def test_a_step_that_fails_in_one_fold():
    table = TABLE.assign(kind=["z", *TABLE["kind"][1:]])
    share = assert_evaluations_alike(
        "cross_val_score", make_pipeline(ENCODED, Ridge()), table, Y, route="solver"
    )
    assert share == 1 / 5


def test_float32_columns_of_a_frame():
    narrow = TABLE.astype({"a": np.float32})
    options = {"route": "solver", "cv": FIXED}
    assert assert_tests_alike(make_pipeline(ENCODED, Ridge()), narrow, Y, **options) == 0


@pytest.mark.parametrize(
    ("step", "table"),
    [
        (
            make_column_transformer(
                (StandardScaler(), make_column_selector(dtype_include="float64"))
            ),
            TABLE.astype({"a": np.float32}),
        ),
        (SimpleImputer(missing_values=-999.9), np.where(X > 1000, -999.9, X).astype(np.float32)),
    ],
    ids=["chosen by type", "marked gaps"],
)
def test_steps_get_float32_as_it_is(step, table):
    assert_tests_alike(make_pipeline(step, Ridge(99)), table, Y, route=None, n_permutations=2)


@pytest.mark.parametrize("offset", [0, 3, 100])
def test_selection_in_float32_keeps_the_real_steps_columns(offset):
    rng = np.random.default_rng(0)
    table, y = (offset + rng.normal(size=(90, 2000))).astype(np.float32), np.arange(90) % 3
    [stage] = plan_stages(
        [step := SelectKBest(k=200)], table, targets := Targets.of_classes(y, None), InputTags()
    )
    train, data = (
        np.arange(80, dtype=np.uint32),
        Data(table.astype(float), targets, dtype=table.dtype),
    )
    fits = [Fit(rng.permutation(90).astype(np.uint32), train, []) for _ in range(60)]
    with counted_fits(step) as real_fits:
        found = list(stage.tables(data, fits))
    assert offset or len(real_fits) < 6
    for fit, selected in zip(fits, found, strict=True):
        np.testing.assert_array_equal(
            selected.values, step.fit_transform(table[:80], y[fit.order[:80]])
        )


def test_a_step_whose_layout_changes_with_the_number_of_rows():
    model, table = make_pipeline(PCA(2), StandardScaler(), SVR()), X[:132]
    assert assert_tests_alike(model, table, X[:132, 0], route="solver", n_permutations=2) == 0


def scribble(table):
    table += 1
    return table


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (PCA(2, svd_solver="randomized"), "draws random numbers"),
        (PCA(2, svd_solver="randomized", random_state=np.random.RandomState(0)), "is a generator"),
        (FunctionTransformer(scribble), "writes to its input"),
        (FunctionTransformer(np.float16), "holds float16"),
        (FunctionTransformer(lambda X: X + next(TICKS)), "differently each time"),
        (PCA(200), "fail on 178 of the rows"),
    ],
)
def test_steps_that_no_solver_follows(step, reason):
    model, position = make_pipeline(step, Ridge()), np.random.get_state()[2]
    assert reason in fastcv.explain(model, X, Y).reason
    assert np.random.get_state()[2] == position
