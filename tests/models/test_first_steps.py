"""Steps that read X once for all folds, steps that only reshape, samplers, and declared steps."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from imblearn import over_sampling, pipeline, under_sampling
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import fastcv
from fastcv.data.folds import take_rows
from fastcv.models.data import Targets
from fastcv.models.pipeline import real
from fastcv.models.pipeline.probe import probe_steps
from fastcv.models.pipeline.real import transform
from fastcv.models.pipeline.sources import _is_same, source_for
from fastcv.models.pipeline.stage import Fit
from tests import strategies
from tests.models.families import models
from tests.parity import (
    assert_evaluations_alike,
    assert_tests_alike,
    counted_fits,
    counted_sweeps,
    outcome,
)

X, Y = load_wine(return_X_y=True)
FIXED = model_selection.KFold(3, shuffle=True, random_state=0)
NUMBERS = st.builds(
    make_pipeline,
    models(SimpleImputer, strategy=["mean", "median"]),
    st.sampled_from([StandardScaler(), MinMaxScaler((-1, 2), clip=True), "passthrough"]),
)
ENCODERS = models(
    OneHotEncoder,
    handle_unknown=["ignore", "ignore", "error"],
    drop=[None, None, "first", "if_binary"],
    sparse_output=[True, False],
)
CATEGORIES = ENCODERS | st.builds(
    make_pipeline, models(SimpleImputer, strategy=["most_frequent", "constant"]), ENCODERS
)
VECTORISERS = {
    "binary": [False, True],
    "max_df": [1.0, 0.5],
    "max_features": [None, 12],
    "min_df": [1, 2, 0.1],
    "ngram_range": [(1, 1), (1, 2)],
}


def frame(rng, n=90):
    table = pd.DataFrame(
        {"a": rng.normal(size=n), "b": rng.integers(9, size=n), "kept": rng.random(n)}
    )
    for name, count in (("two", 2), ("few", 4), ("many", rng.choice([6, 40]))):
        table[name] = pd.Series(rng.integers(count, size=n).astype(str), dtype=object)
    return table.assign(
        a=table.a.mask(rng.random(n) < 0.2), few=table.few.mask(rng.random(n) < 0.2)
    )


def texts(rng, n=90):
    return [" ".join(f"w{word}" for word in rng.zipf(1.4, rng.integers(20))) for _ in range(n)]


def assert_source_alike(step, features, rng):
    rows = rng.permutation(90).astype(np.uint32)
    targets, fit = Targets.of_classes(np.arange(90) % 2, None), Fit(rows, rows[:60], [rows[60:]])
    found = source_for(probe_steps([step], features, targets), features, targets).parts(fit)
    parts = [take_rows(features, side.astype(int)) for side in (fit.train, *fit.sides)]
    expected = outcome(lambda: transform(clone(step), parts, None))
    if expected.error or expected.warned:
        assert found is None
    else:
        assert all(map(_is_same, found, expected.value))


@given(
    NUMBERS,
    CATEGORIES,
    st.sampled_from(["drop", "passthrough", MinMaxScaler()]),
    strategies.generators,
)
def test_columns_equal_the_real_step_to_the_last_bit(numbers, categories, rest, rng):
    members = (numbers, ["a", "b"]), (categories, make_column_selector(dtype_include=object))
    assert_source_alike(make_column_transformer(*members, remainder=rest), frame(rng), rng)


@given(
    models(CountVectorizer, **VECTORISERS)
    | models(TfidfVectorizer, **VECTORISERS, sublinear_tf=[False, True]),
    strategies.generators,
)
def test_texts_equal_the_real_step_to_the_last_bit(step, rng):
    assert_source_alike(step, texts(rng), rng)


COLUMNS = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b", "kept"]),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)


@pytest.mark.parametrize(
    ("steps", "make"),
    [
        ([COLUMNS, LogisticRegression()], frame),
        ([TfidfVectorizer(), LogisticRegression()], texts),
        ([CountVectorizer(), TfidfTransformer(), MultinomialNB(class_prior=[0.4, 0.6])], texts),
        ([MinMaxScaler(), RidgeClassifier()], lambda rng: rng.normal(size=(90, 4))),
    ],
    ids=["columns", "tf-idf", "counts", "range"],
)
def test_changing_folds_do_not_refit_the_first_step(steps, make):
    data = make_pipeline(*steps), make(np.random.default_rng(0)), np.arange(90) % 2
    assert assert_tests_alike(*data, route="solver", exact=True, n_permutations=4) == 0
    with mock.patch.object(real, "transform", wraps=real.transform) as fits:
        fastcv.permutation_test_score(*data, n_permutations=20)
    assert [type(call.args[0]) for call in fits.call_args_list].count(
        type(steps[0])
    ) == 1  # A probe


class Flat(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.reshape(len(X), -1)


class Varying(Flat):
    """Reshapes, but also drops any column that is constant in training."""

    def fit(self, X, y=None):
        self.varies_ = np.ptp(X, axis=0) > 0
        return self

    def transform(self, X):
        return super().transform(X) if self.varies_.all() else X[:, self.varies_]


@pytest.mark.parametrize(("step", "is_skipped"), [(Flat(), True), (Varying(), False)], ids=str)
def test_a_step_that_only_reshapes_is_skipped(step, is_skipped):
    data = make_pipeline(step, StandardScaler(), RidgeClassifier()), X[:, :12].reshape(-1, 3, 4), Y
    assert assert_tests_alike(*data, route="solver", exact=True, n_permutations=3) == 0
    with counted_fits(step) as fits:
        fastcv.permutation_test_score(*data, n_permutations=20)
    assert (len(fits) < 20) == is_skipped


class Centring(TransformerMixin, BaseEstimator):
    fastcv_ignores_y = True

    def fit(self, X, y=None):
        self.level_ = np.median(X, axis=0)
        return self

    def transform(self, X):
        return X - self.level_


class Undeclared(Centring):
    pass


class Lying(Centring):
    fastcv_ignores_y = True

    def fit(self, X, y=None):
        return super().fit(X if y is None else X[y == 0])


@pytest.mark.parametrize(
    "model", [RidgeClassifier(fit_intercept=False), SGDClassifier(random_state=0)], ids=str
)
@pytest.mark.parametrize("kind", [Centring, Undeclared, Lying])
def test_a_step_that_declares_to_ignore_y_is_fitted_once_a_fold(kind, model):
    data = make_pipeline(kind(), model), X / X.std(axis=0), Y
    assert_tests_alike(*data, route=None, exact=True, cv=FIXED, n_permutations=3)
    with counted_fits(kind()) as fits:
        fastcv.permutation_test_score(*data, cv=FIXED, n_permutations=20)
    assert (len(fits) < 20) == (kind is Centring)


SAMPLERS = [
    over_sampling.SMOTE(random_state=0),
    under_sampling.RandomUnderSampler(random_state=0),
    None,
]


@pytest.mark.parametrize("sampler", SAMPLERS, ids=str)
@pytest.mark.parametrize(
    "model", [RidgeClassifier(), RandomForestClassifier(3, random_state=0)], ids=str
)
def test_a_sampler_comes_before_a_solver(sampler, model):
    estimator = pipeline.make_pipeline(StandardScaler(), sampler, MinMaxScaler(), model)
    data, options = (
        (estimator, X, np.array(list("cab"))[Y]),
        {"route": "solver", "exact": True, "cv": 3},
    )
    assert assert_tests_alike(*data, n_permutations=2, **options) <= 0
    assert (
        assert_evaluations_alike("cross_validate", *data, return_train_score=True, **options) == 0
    )


@pytest.mark.parametrize("model", [RidgeClassifier(), SGDClassifier(random_state=0)], ids=str)
@pytest.mark.parametrize("seed", [0, None])
def test_candidates_share_a_seeded_sampler(model, seed):
    estimator = pipeline.Pipeline(
        [("sample", over_sampling.SMOTE(random_state=seed)), ("model", model)]
    )
    results, counts = [], []
    for module in (fastcv, model_selection):
        np.random.seed(0)
        with counted_fits(estimator[0], "fit_resample") as fits:
            search = module.GridSearchCV(estimator, {"model__alpha": np.logspace(-3, 1, 6)}, cv=3)
            results.append(
                [
                    *search.fit(X, Y).cv_results_["mean_test_score"],
                    *search.best_estimator_[-1].coef_.flat,
                ]
            )
        counts.append(len(fits))
    assert results[0] == results[1]
    assert counts[0] <= 6 if seed == 0 else counts[0] >= counts[1]


def test_a_sampler_that_drops_a_class():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2], [70, 14, 6]))
    model = pipeline.make_pipeline(
        under_sampling.EditedNearestNeighbours(sampling_strategy="all"), LogisticRegression()
    )
    for spread in (2, 3, 4):
        table = rng.normal(size=(90, 2)) + spread * y[:, np.newaxis]
        assert_evaluations_alike(
            "cross_val_predict", model, table, y, route=None, method="predict_proba"
        )


def test_a_few_folds_of_long_texts_repay_the_solver():
    documents = [text * 200 for text in texts(np.random.default_rng(0), 600)]
    data = make_pipeline(TfidfVectorizer(), MultinomialNB()), documents, np.arange(600) % 2
    fastcv.cross_val_score(*data, cv=2)
    with fastcv.config_context(accelerate="auto"), counted_sweeps() as sweeps:
        fastcv.cross_val_score(*data)
    assert sweeps.called
