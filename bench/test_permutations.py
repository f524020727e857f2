"""`permutation_test_score` beside scikit-learn's, each at the better of one and two jobs."""

from functools import partial

import numpy as np
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastcv
from bench import data, limits

SUBJECT = "Evaluation"


def test_ridge(race_test, size):
    X, y = load_diabetes(return_X_y=True)
    title, limit = "`Ridge`, diabetes", partial(limits.drawing, len(y), size(10_000))
    race_test(title, Ridge(), X, y, timed=500, floor=1000, goal=3000, limit=limit)


def test_ridge_beside_all_permutations_as_targets(race, size):
    X, y = load_diabetes(return_X_y=True)

    def ours():
        return fastcv.permutation_test_score(Ridge(), X, y, n_permutations=size(10_000))[1]

    def trick():
        rng = np.random.RandomState(0)
        Y = np.column_stack([rng.permutation(y) for _ in range(size(10_000))])
        scores = [
            r2_score(Y[b], Ridge().fit(X[a], Y[a]).predict(X[b]), multioutput="raw_values")
            for a, b in model_selection.KFold().split(X)
        ]
        return np.mean(scores, axis=0)

    np.testing.assert_allclose(ours(), trick(), rtol=0, atol=1e-9)
    title = "10,000 permutations, `Ridge`, diabetes, beside one fit with all of them as targets"
    race(title, [ours], [trick], floor=5, goal=15)


def test_stratified_folds(race_test):
    X, y = load_breast_cancer(return_X_y=True)
    title = "scaler + `RidgeClassifier`, breast cancer"
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    n, p = len(X), X.shape[1] + 1
    count = 10_000 * (n * p**2 / 2 + 5 * p**3 / 6 + 2 * n * p)
    limit = partial(limits.multiplying, "Each fold's X'X, factor and predictions", count)
    race_test(title, model, X, y, cv=5, timed=200, floor=300, goal=1000, limit=limit)


def test_grouped(race_test):
    X, y, groups = data.grouped_regression(21_000, 7, 60)
    title = "scaler + `LinearRegression`, 21,000 x 7 in 60 groups"
    model, cv = make_pipeline(StandardScaler(), LinearRegression()), model_selection.GroupKFold()
    race_test(title, model, X, y, groups=groups, cv=cv, timed=100, floor=150, goal=400)


def test_wide(race_test):
    X, y = data.wide_classes(200, 5000)
    title = "`RidgeClassifier`, 200 x 5,000"
    race_test(title, RidgeClassifier(), X, y, cv=5, timed=80, floor=300, goal=2000)


def test_wide_after_a_scaler(race_test):
    X, y = data.wide_classes(200, 5000)
    title = "scaler + `RidgeClassifier`, 200 x 5,000"
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    race_test(title, model, X, y, cv=5, total=100, timed=100)


def test_tree(race_test, size):
    X, y = load_iris(return_X_y=True)
    title = "pruned `DecisionTreeClassifier`, iris (refit route)"
    model = DecisionTreeClassifier(ccp_alpha=0.01, random_state=0)
    limit = partial(limits.refitting, clone(model), X, y, 5 * size(500))
    race_test(title, model, X, y, total=500, timed=500, floor=1.5, goal=2, limit=limit)


def test_forest(race_test):
    X, y = load_iris(return_X_y=True)
    title = "20-tree `RandomForestClassifier`, iris"
    race_test(title, RandomForestClassifier(20, random_state=0), X, y, total=40, timed=40)
