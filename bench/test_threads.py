"""The solver route on two threads, beside one."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import fastcv
from bench import data
from bench.test_scaling import best

LEAST_GAIN = 1.6
CANCER, DIABETES = load_breast_cancer(return_X_y=True), load_diabetes(return_X_y=True)


@pytest.fixture
def race_threads(tables, toy):
    def run(name, call, *, floor=LEAST_GAIN):
        def on(count):
            with fastcv.config_context(threads=count), threadpool_limits(count):
                return call()

        np.testing.assert_allclose(on(1), on(2), rtol=0, atol=1e-12)
        one, two = best([partial(on, 1), partial(on, 2)], 1 if toy else 25)
        tables.add_threads(name, one, two)
        assert toy or floor is None or one / two >= floor

    return run


def null(model, X, y, count):
    return fastcv.permutation_test_score(model, X, y, n_permutations=count)[1]


def scaled(model):
    return make_pipeline(StandardScaler(), model)


@pytest.mark.parametrize(
    ("title", "model", "table", "count"),
    [
        ("`Ridge`, diabetes", Ridge(), DIABETES, 100_000),
        ("scaler + `RidgeClassifier`, breast cancer", scaled(RidgeClassifier()), CANCER, 10_000),
        ("scaler + `LogisticRegression`, breast cancer", scaled(LogisticRegression()), CANCER, 300),
        (
            "`LinearDiscriminantAnalysis`, breast cancer",
            LinearDiscriminantAnalysis(),
            CANCER,
            10_000,
        ),
        ("`GaussianNB`, breast cancer", GaussianNB(), CANCER, 10_000),
    ],
)
def test_permutations(race_threads, size, title, model, table, count):
    race_threads(f"{count:,} permutations, {title}", partial(null, model, *table, size(count)))


def test_a_short_test(race_threads, size):
    """The real estimator's five fits are serial, and a fair share of so short a call."""
    call = partial(null, Ridge(), *DIABETES, size(10_000))
    race_threads("10,000 permutations, `Ridge`, diabetes", call, floor=None)


def test_folds(race_threads, size):
    X, y, _ = data.grouped_regression(size(500_000), 50, 1)
    call = partial(fastcv.cross_val_score, scaled(Ridge()), X, y, cv=10)
    race_threads("`cross_val_score`, scaler + `Ridge`, 500k x 50, 10 folds", call)
