"""10,000 permutations of the pipelines that people use, and how many fall back."""

from functools import partial

import numpy as np
from sklearn import model_selection
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from bench import data, limits

CANCER = load_breast_cancer(return_X_y=True)


def test_logistic(race_test):
    model = make_pipeline(StandardScaler(), LogisticRegression())
    title = "scaler + `LogisticRegression`, breast cancer"
    X, y = CANCER
    steps = clone(model).fit(X, np.random.default_rng(0).permutation(y))[-1].n_iter_.item()
    count = 10_000 * 4 * steps * 2 * X.size  # Each row trains in four folds.
    limit = partial(limits.multiplying, "Two products with X for each step of each fit", count)
    race_test(title, model, X, y, timed=100, floor=12, goal=50, limit=limit)


def test_imputed_logistic(race_test):
    steps = SimpleImputer(strategy="median"), StandardScaler()
    model = make_pipeline(*steps, LogisticRegression(class_weight="balanced"))
    title = "median imputer + scaler + balanced `LogisticRegression`, 2,000 x 10 with gaps"
    race_test(title, model, *data.classes_with_gaps(2000, 10), timed=100, floor=10, goal=40)


def test_wide_logistic(race_test):
    title = "`LogisticRegression`, 200 x 5,000"
    race_test(title, LogisticRegression(), *data.wide_classes(200, 5000), total=1000, timed=40)


def test_wide_svm(race_test):
    title, job = '`SVC(kernel="linear")`, 200 x 5,000', data.wide_classes(200, 5000)
    race_test(title, SVC(kernel="linear"), *job, timed=24, floor=40, goal=150)


def test_small_svm(race_test):
    title, job = '`SVC(kernel="linear")`, iris', load_iris(return_X_y=True)
    race_test(title, SVC(kernel="linear"), *job, timed=300, floor=4, goal=20)


def test_selection(race_test):
    X, y = data.wide_classes(192, 3000)
    model = make_pipeline(SelectKBest(k=300), RidgeClassifier())
    runs = {"groups": np.arange(192) // 16, "cv": model_selection.LeaveOneGroupOut()}
    title = (
        "`SelectKBest(k=300)` + `RidgeClassifier`, 192 x 3,000 float32, 12 runs left out in turn"
    )
    race_test(title, model, X.astype(np.float32), y, **runs, timed=48, floor=8, goal=40)


def test_discriminant(race_test):
    title = "`LinearDiscriminantAnalysis`, breast cancer"
    race_test(title, LinearDiscriminantAnalysis(), *CANCER, timed=300, floor=80, goal=300)


def test_bayes(race_test):
    race_test("`GaussianNB`, breast cancer", GaussianNB(), *CANCER, timed=400, floor=150, goal=500)


def test_neighbours(race_test):
    title = "`KNeighborsClassifier`, breast cancer"
    race_test(title, KNeighborsClassifier(), *CANCER, timed=300, floor=100, goal=500)


def test_column_transformer(race_test):
    X, y = data.mixed_frame(2000)
    columns = make_column_transformer(
        (StandardScaler(), list(X.select_dtypes("number"))),
        (OneHotEncoder(sparse_output=False), list(X.select_dtypes(exclude="number"))),
    )
    title = "`ColumnTransformer` (scaled numbers, one-hot strings) + `Ridge`, 2,000 rows"
    race_test(title, make_pipeline(columns, Ridge()), X, y, timed=60, floor=300, goal=2000)


def test_tuned_ridge(race_test):
    race_test("`RidgeCV`, diabetes", RidgeCV(), *load_diabetes(return_X_y=True), timed=300)


def test_kernel_ridge(race_test):
    title, job = '`KernelRidge(kernel="rbf")`, diabetes', load_diabetes(return_X_y=True)
    race_test(title, KernelRidge(kernel="rbf"), *job, timed=100)
