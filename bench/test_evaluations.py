"""Scores, predictions and curves beside scikit-learn's, each at the better of one and two jobs."""

from functools import partial

import numpy as np
import pytest
from cvmatrix.cvmatrix import CVMatrix
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastcv
from bench import data, limits
from tests.parity import assert_same_values

SUBJECT = "Evaluation"
SCALED_RIDGE = make_pipeline(StandardScaler(), Ridge())


@pytest.fixture
def race_call(race):
    def run(title, name, *arguments, floor=None, goal=None, limit=None, **keywords):
        ours, theirs = (
            [partial(getattr(module, name), *arguments, n_jobs=n, **keywords) for n in (1, 2)]
            for module in (fastcv, model_selection)
        )
        expected = theirs[1]()
        for call in ours:
            assert_same_values(call(), expected, exact=False)
        race(f"`{name}`, {title}", ours, theirs, floor=floor, goal=goal, limit=limit)

    return run


def test_ten_folds(race_call, size):
    X, y, _ = data.grouped_regression(size(500_000), 50, 1)
    title = "scaler + `Ridge`, 500k x 50, 10 folds"
    limit = partial(limits.products, X, 1)
    race_call(title, "cross_val_score", SCALED_RIDGE, X, y, cv=10, floor=15, goal=40, limit=limit)


def test_a_hundred_folds_beside_cvmatrix(race, size):
    X, y, _ = data.grouped_regression(size(500_000), 50, 1)

    def rival():
        products = CVMatrix(
            center_X=True, center_Y=True, scale_X=True, scale_Y=False, ddof=0, copy=False
        )
        products.fit(X, y[:, np.newaxis])
        scores = []
        for test in np.array_split(np.arange(len(y)), 100):
            (gram, sides), (means, scales, level, _) = products.training_XTX_XTY(test)
            weights = np.linalg.solve(gram + np.eye(len(gram)), sides)[:, 0] / scales[0]
            residuals = y[test] - X[test] @ weights + means[0] @ weights - level[0, 0]
            scores.append(1 - residuals @ residuals / (len(test) * y[test].var()))
        return np.array(scores)

    ours = partial(fastcv.cross_val_score, SCALED_RIDGE, X, y, cv=100)
    assert_same_values(ours(), rival(), exact=False)
    title = "the same in 100 folds, beside `cvmatrix` with a solve and a score a fold"
    race(title, [ours], [rival], floor=1, goal=3)


def test_leave_one_out(race_call, size):
    X, y, _ = data.grouped_regression(size(2000), 20, 1)
    title, cv = "`Ridge`, 2,000 x 20, `LeaveOneOut`", model_selection.LeaveOneOut()
    race_call(title, "cross_val_predict", Ridge(), X, y, cv=cv, floor=300, goal=1000)


def test_validation_curve(race_call, size):
    X, y, _ = data.grouped_regression(size(20_000), 100, 1)
    axis = {"param_name": "alpha", "param_range": np.logspace(-3, 5, 50)}
    title = "`Ridge`, 50 penalties, 20,000 x 100"
    race_call(title, "validation_curve", Ridge(), X, y, **axis, floor=30, goal=100)


def test_learning_curve(race_call, size):
    X, y, _ = data.grouped_regression(size(100_000), 50, 1)
    title, sizes = "`Ridge`, 10 sizes, 100k x 50", np.linspace(0.1, 1, 10)
    race_call(title, "learning_curve", Ridge(), X, y, train_sizes=sizes, floor=6, goal=20)


def test_tree(race_call, toy):
    cv = model_selection.RepeatedStratifiedKFold(n_repeats=1 if toy else 10, random_state=0)
    options = {"cv": cv, "scoring": ["accuracy", "precision", "recall", "f1", "roc_auc"]}
    job = (
        DecisionTreeClassifier(ccp_alpha=0.01, random_state=0),
        *load_breast_cancer(return_X_y=True),
    )
    title = "pruned tree, breast cancer, five metrics, 5 x 10 folds (refit route)"
    race_call(title, "cross_validate", *job, **options, floor=1.5, goal=2)


def test_forest(race_call, size):
    job = RandomForestClassifier(size(100), random_state=0), *load_breast_cancer(return_X_y=True)
    title = "random forest, breast cancer"
    race_call(title, "cross_validate", *job)
