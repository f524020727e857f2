"""Searches and threshold tuning, in five folds, with the refit."""

import tempfile
import tracemalloc
from functools import partial
from timeit import timeit

import numpy as np
from himalaya.ridge import RidgeCV as HimalayaRidgeCV
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastcv
from bench import data, limits

SUBJECT = "Search"
ALPHAS = np.logspace(-3, 3, 50)


def searches(module, model, grid, X, y):
    return [partial(module.GridSearchCV(model, grid, n_jobs=jobs).fit, X, y) for jobs in (1, 2)]


def agreeing(*job):
    """Both sides' calls, once they have given the same results."""
    ours, theirs = searches(fastcv, *job), searches(model_selection, *job)
    expected = theirs[1]().cv_results_
    for found in (call().cv_results_ for call in ours):
        np.testing.assert_array_equal(found["rank_test_score"], expected["rank_test_score"])
        np.testing.assert_allclose(found["mean_test_score"], expected["mean_test_score"], 1e-9)
    return ours, theirs


def test_penalties(race, size):
    X, y, _ = data.grouped_regression(10 * size(2000), 100, 1)
    calls = agreeing(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": ALPHAS}, X, y)
    title = "`GridSearchCV`, scaler + `Ridge`, 50 penalties, 20,000 x 100"
    race(title, *calls, floor=40, goal=100, limit=partial(limits.products, X, len(ALPHAS)))


def test_penalties_beside_the_specialists(race, size):
    X, y, _ = data.grouped_regression(10 * size(2000), 100, 1)
    ours = searches(fastcv, Ridge(), {"alpha": ALPHAS}, X, y)[0]
    batches = {"n_alphas_batch": 1}  # All at once, it asks for 24 GB.
    rivals = (
        RidgeCV(ALPHAS, cv=5),
        HimalayaRidgeCV(ALPHAS, fit_intercept=True, solver_params=batches, cv=5),
    )
    best = ours()
    title = "`Ridge` alone on the same, beside the faster of `RidgeCV(cv=5)` and `himalaya`"
    race(title, [ours], [partial(own.fit, X, y) for own in rivals], floor=1.5, goal=5)
    assert best.best_params_["alpha"] == rivals[0].alpha_
    np.testing.assert_allclose(rivals[1].predict(X), best.predict(X), atol=0.05 * y.std())


def test_neighbours(race, toy):
    grid = {"kneighborsclassifier__n_neighbors": range(1, 3 if toy else 31)}
    grid["kneighborsclassifier__weights"] = ["uniform", "distance"]
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    title = "scaler + `KNeighborsClassifier`, k = 1 to 30, both weightings, digits"
    race(title, *agreeing(model, grid, *load_digits(return_X_y=True)), floor=10, goal=40)


def test_texts(race, size):
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    job = {"multinomialnb__alpha": np.logspace(-3, 1, 20)}, *data.texts(size(5000))
    ours, theirs = agreeing(model, *job)

    def with_memory(jobs):
        with tempfile.TemporaryDirectory() as folder:
            searches(model_selection, clone(model).set_params(memory=folder), *job)[jobs]()

    title = "`TfidfVectorizer` + `MultinomialNB`, 20 alphas, 5,000 texts, beside `memory=`"
    race(title, ours, [*theirs, partial(with_memory, 0), partial(with_memory, 1)], floor=5, goal=12)


def test_forest(race, toy):
    grid = {"n_estimators": [2, 3] if toy else [10, 25, 50, 100, 200, 300]}
    calls = agreeing(RandomForestRegressor(random_state=0), grid, *load_diabetes(return_X_y=True))
    race("Random forest, six sizes up to 300, diabetes", *calls, floor=1.7)


def test_nothing_to_share(race):
    grid = {"max_depth": range(1, 11), "min_samples_leaf": [1, 3, 10, 30]}
    model = DecisionTreeClassifier(ccp_alpha=0.01, random_state=0)
    calls = agreeing(model, grid, *load_breast_cancer(return_X_y=True))
    race("Nothing to share: 40 pruned trees, breast cancer", *calls, floor=0.95, goal=1.5)


def test_threshold(race, size):
    X, y = make_classification(size(100_000), 20, weights=[0.7], random_state=0)
    ours, theirs = (
        [
            partial(kind(LogisticRegression(), scoring="f1", n_jobs=jobs).fit, X, y)
            for jobs in (1, 2)
        ]
        for kind in (fastcv.TunedThresholdClassifierCV, model_selection.TunedThresholdClassifierCV)
    )
    for own, other in zip(ours, theirs, strict=True):
        assert own().best_threshold_ == other().best_threshold_
    title = "`TunedThresholdClassifierCV`, F1, logistic regression, 100k x 20"
    race(title, ours, theirs, floor=3, goal=8)


def test_ten_times_the_candidates(tables, size, toy):
    X, y = load_diabetes(return_X_y=True)
    seconds, peaks = [], []
    for count in (size(1000), 10 * size(1000)):
        call = searches(fastcv, Ridge(), {"alpha": np.logspace(-3, 3, count)}, X, y)[0]
        seconds.append(min(timeit(call, "import gc; gc.enable()", number=1) for _ in range(3)))
        tracemalloc.start()
        call()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    tables.add_growth(
        "`GridSearchCV`, `Ridge`, diabetes, 1,000 to 10,000 candidates", seconds, peaks
    )
    assert toy or max(seconds[1] / seconds[0], peaks[1] / peaks[0]) < 15
