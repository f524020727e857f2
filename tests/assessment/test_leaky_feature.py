import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastcv import cv_report

rng = np.random.default_rng(0)
X, DELAY = rng.normal(size=(3000, 6)), 20 * rng.normal(size=3000)
X[:, 0] += DELAY / 30


def found(X, y, **options):
    model = DummyRegressor() if np.asarray(y).dtype.kind == "f" else DummyClassifier()
    report = cv_report(model, X, y, n_bootstrap=0, **options)
    return next((own for own in report.findings if own.kind == "leaky_feature"), None)


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (DELAY, DELAY > 15),
        (DELAY, DELAY > 48),
        (DELAY, abs(DELAY) > 15),
        (DELAY, np.digitize(DELAY, [-10, 10])),
        (np.exp(DELAY / 20), DELAY),
        (np.where(DELAY > 15, 3.0, np.nan), DELAY > 15),
        (np.where(DELAY > 15, "refund", rng.choice(["none", "meal"], 3000)), DELAY > 15),
    ],
)
def test_a_leak_is_named(leak, y):
    frame = pd.DataFrame(X).add_prefix("x")
    assert found(frame, y) is None
    finding = found(frame.assign(outcome=leak), y)
    assert finding.severity == "problem"
    assert "outcome" in str(finding)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_other_containers(container):
    assert found(container(np.c_[X, DELAY]), DELAY > 0).severity == "problem"


def test_an_easy_problem_is_a_note():
    X, y = datasets.load_iris(return_X_y=True)
    assert found(X[:100], y[:100]).severity == "note"


@pytest.mark.parametrize("name", ["breast_cancer", "digits", "wine", "diabetes"])
def test_ordinary_tables_have_none(name):
    assert found(*getattr(datasets, f"load_{name}")(return_X_y=True)) is None


def test_chance_and_what_a_group_shares_are_no_leak():
    assert found(rng.normal(size=(12, 5000)), np.arange(12) % 2) is None
    groups = np.arange(3000) // 100
    assert found(X[groups], groups % 2, groups=groups) is None


def with_gaps(values, share):
    return np.where(rng.random(len(values)) < share, np.nan, values)


@pytest.mark.parametrize(
    ("leak", "y"),
    [
        (many := np.arange(3000) % 100, many),
        (rare := 1 * (np.arange(3000) % 300 == 0), rare),
        (with_gaps(DELAY, 0.05), DELAY),
        (with_gaps(DELAY, 0.2), DELAY > 15),
    ],
)
def test_many_classes_rare_ones_and_gaps(leak, y):
    assert found(np.c_[X, leak], y).examples == (6,)
    assert found(np.c_[X, rng.permutation(leak)], y) is None


def test_a_leak_in_two_units_is_no_easy_problem():
    assert found(np.c_[X[:, 1], DELAY, DELAY / 60], DELAY > 15).severity == "problem"


def test_the_past_of_a_slow_target_is_a_note():
    walk = DELAY.cumsum()
    assert found(np.c_[X[1:], walk[:-1]], walk[1:], time=np.arange(2999)).severity == "note"
