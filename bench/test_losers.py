"""A search for jobs on which fastcv is slower than scikit-learn, or takes far more memory."""

import tracemalloc
import warnings
from itertools import product
from timeit import timeit

import numpy as np
import pytest
from sklearn import linear_model, model_selection
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastcv

Logistic = linear_model.LogisticRegression
# Each model, with the most rows on which it is tried.
MODELS = {
    "ridge": (linear_model.Ridge(), np.inf),
    "least squares": (linear_model.LinearRegression(), np.inf),
    "lasso": (linear_model.Lasso(0.1), np.inf),
    "tuned ridge": (linear_model.RidgeCV(), np.inf),
    "logistic": (make_pipeline(StandardScaler(), Logistic()), np.inf),
    "unscaled logistic": (Logistic(), np.inf),
    "against the rest": (OneVsRestClassifier(linear_model.RidgeClassifier()), np.inf),
    "counts": (BernoulliNB(), np.inf),
    "LDA": (LinearDiscriminantAnalysis(), np.inf),
    "naive Bayes": (GaussianNB(), np.inf),
    "neighbours": (KNeighborsClassifier(), 5000),
    "SVC": (SVC(random_state=0), 2000),
    "kernel ridge": (KernelRidge(), 2000),
    "stump": (DecisionTreeRegressor(max_depth=1, max_features="sqrt", random_state=0), np.inf),
    "tree": (DecisionTreeClassifier(class_weight="balanced", random_state=0), 2000),
    "extra trees": (ExtraTreesRegressor(3, max_features="sqrt", random_state=0), np.inf),
}
SHAPES = (60, 4), (2000, 30), (200, 2000), (4000, 300), (100_000, 10)
SPLITTERS = {
    "five folds": lambda n_rows: 5,
    "two folds": lambda n_rows: 2,
    "small subsets": lambda n_rows: model_selection.ShuffleSplit(
        5, train_size=max(30, n_rows // 20), test_size=20, random_state=0
    ),
    "one holdout": lambda n_rows: model_selection.ShuffleSplit(1, random_state=0),
}
DTYPES = np.float64, np.float32, np.uint8


def drawn_jobs(count):
    jobs = [
        job
        for job in product(MODELS, SHAPES, DTYPES, SPLITTERS, (0, 1))
        if job[1][0] <= MODELS[job[0]][1]
    ]
    for index in np.random.default_rng(0).permutation(len(jobs))[:count]:
        name, shape, dtype, splitter, metric = jobs[index]
        model = MODELS[name][0]
        scoring = (
            ["accuracy", "roc_auc"] if is_classifier(model) else ["r2", "neg_mean_absolute_error"]
        )
        options = {"cv": SPLITTERS[splitter], "scoring": scoring[metric]}
        title = f"{name}, {shape}, {dtype.__name__}, {splitter}, {scoring[metric]}"
        yield pytest.param(model, shape, dtype, None, options, id=title)


def few_tested(n_rows):
    return model_selection.PredefinedSplit(
        np.where(np.arange(n_rows) < 400, np.arange(n_rows) // 20, -1)
    )


def one_hot(X):
    return np.hstack([np.eye(10)[np.int64(column) % 10] for column in X.T])


SUBSETS = model_selection.ShuffleSplit(5, train_size=2000, test_size=500, random_state=0)
ENCODED = make_pipeline(OneHotEncoder(sparse_output=False), Logistic())
KNOWN_TRAPS = [
    pytest.param(
        KNeighborsClassifier(),
        (30_000, 100),
        float,
        None,
        {"cv": few_tested},
        id="neighbours, 400 rows tested",
    ),
    pytest.param(
        GaussianNB(),
        (100_000, 1000),
        np.uint8,
        None,
        {"cv": SUBSETS},
        id="naive Bayes, subsets of bytes",
    ),
    pytest.param(Logistic(), (1500, 6000), float, None, {}, id="logistic, wide"),
    pytest.param(Logistic(), (100_000, 200), np.float32, None, {}, id="logistic, float32"),
    pytest.param(
        Logistic(),
        (5000, 200),
        float,
        lambda X: X * np.logspace(0, 3, X.shape[1]),
        {},
        id="logistic, unscaled",
    ),
    pytest.param(
        ENCODED,
        (50_000, 4),
        np.uint8,
        lambda X: X % 20,
        {"scoring": "roc_auc"},
        id="one-hot + logistic",
    ),
    pytest.param(
        linear_model.LinearRegression(),
        (20_000, 20),
        float,
        one_hot,
        {},
        id="least squares, one-hot",
    ),
]


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    ("model", "shape", "dtype", "change", "options"), [*KNOWN_TRAPS, *drawn_jobs(80)]
)
def test_never_slower(model, shape, dtype, change, options, toy):
    rng, shape = np.random.default_rng(0), np.minimum(shape, (3000, 30) if toy else shape)
    X = (100 + 10 * rng.standard_normal(shape, np.float32)).astype(dtype)
    X = X if dtype == np.uint8 else (X - 100) / 10
    y = (X[:, 0] - X[:, 0].mean()) / X[:, 0].std() + rng.normal(size=len(X))
    X, y = (
        change(X * 10 if change is one_hot else X) if change else X,
        y > 0 if is_classifier(model) else y,
    )
    options = {key: value(len(X)) if callable(value) else value for key, value in options.items()}
    ours, theirs = (
        lambda ms=ms: ms.cross_val_score(model, X, y, **options) for ms in (fastcv, model_selection)
    )
    with warnings.catch_warnings(action="ignore"):
        with fastcv.config_context(accelerate="always"):
            fastcv.cross_val_score(
                model, X[:600, :30].astype(float), y[:600], scoring=options.get("scoring")
            )
        np.testing.assert_allclose(
            ours(), theirs(), rtol=1e-4, atol=1e-2 if dtype == np.float32 else 1e-6
        )
        our_seconds, their_seconds = np.min(
            [[timeit(call, number=1) for call in (ours, theirs)] for _ in range(2)], axis=0
        )
        our_bytes, their_bytes = peak_bytes(ours), peak_bytes(theirs)
    print(
        f"{their_seconds:.3f} s, ours {our_seconds:.3f} s; {their_bytes / 1e6:.0f} MB, ours "
        f"{our_bytes / 1e6:.0f} MB"
    )
    assert toy or our_seconds <= 1.2 * their_seconds + 0.02
    assert toy or our_bytes <= 2 * their_bytes + 1e8
