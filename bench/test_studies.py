"""Tuning inside a test, searchlights and generalisation, beside loops over their peers."""

import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pytest
from joblib import Parallel, delayed
from mne.decoding import GeneralizingEstimator, cross_val_multiscore
from nilearn.decoding.searchlight import search_light
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastcv
from bench import data
from tests.permutation.reference import labellings

SUBJECT = "Study"
SEARCHLIGHT = """
import fastcv, sklearn.naive_bayes
from bench import data
X, y, runs, spheres = data.volumes({count})
options = dict(cv_groups=runs, cv=fastcv.LeaveOneGroupOut(), neighborhoods=spheres)
fastcv.permutation_map(sklearn.naive_bayes.GaussianNB(), X, y, n_permutations={total}, **options)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def race_search(race, title, search, X, y, total, timed, **targets):
    def test(module, count, jobs):
        return module.permutation_test_score(search, X, y, n_permutations=count, n_jobs=jobs)

    expected = test(model_selection, timed, 2)
    with fastcv.config_context(accelerate="always"):
        np.testing.assert_allclose(
            np.hstack(test(fastcv, timed, 2)), np.hstack(expected), atol=1e-9
        )

    def theirs():
        """Its observed labels have one worker in any case, which would inflate the scaled time."""
        scores = delayed(model_selection.cross_val_score)
        return Parallel(2)(scores(search, X, labels) for labels in labellings(y, 0, timed))

    race(title, [partial(test, fastcv, total, 2)], [theirs], scale=(total + 1) / timed, **targets)


def test_ridge_search(race, size, toy):
    X, classes = data.wide_classes(200, 500)
    y = classes + np.random.default_rng(0).normal(size=200)
    search = model_selection.GridSearchCV(Ridge(), {"alpha": np.logspace(-1, 4, 10)}, cv=3)
    title = "1,000 permutations of a search over 10 `Ridge` penalties, 200 x 500"
    race_search(race, title, search, X, y, size(1000), 2 if toy else 20, floor=300, goal=3000)


@pytest.mark.filterwarnings(
    "ignore"
)  # If warnings were errors, each fit that warns would fall back.
@pytest.mark.parametrize("largest", [1, 100])
def test_logistic_search(race, size, toy, largest):
    """From C = 10 up, fits of permuted labels stop at `max_iter`, where rounding decides them."""
    model = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__C": largest * np.logspace(-4, 0, 5)}
    search, total = (
        model_selection.GridSearchCV(model, grid, cv=3),
        2 if toy else 1000 // min(largest, 10),
    )
    title = (
        f"{total:,} permutations of a search over five values of C up to {largest}, breast cancer"
    )
    X, y = load_breast_cancer(return_X_y=True)
    race_search(race, title, search, X, y, total, 2 if toy else 20, floor=15, goal=60)


def test_searchlight(race, size):
    count, total, cv = size(20_000), size(1000), model_selection.LeaveOneGroupOut()
    (X, y, runs, spheres), timed = data.volumes(count), size(600)

    def theirs(jobs, labels=y):
        with warnings.catch_warnings(action="ignore"):
            return search_light(
                X, labels, GaussianNB(), spheres[:timed].tolil(), runs, None, cv, jobs
            )

    def ours(spheres, **more):
        options = {"cv_groups": runs, "cv": cv, "n_permutations": total, "random_state": 0}
        return fastcv.permutation_map(GaussianNB(), X, y, neighborhoods=spheres, **options | more)

    found = ours(spheres[:timed], keep_null=True)
    np.testing.assert_array_equal(found.scores, theirs(2))
    np.testing.assert_array_equal(
        found.null_scores[0], theirs(2, *labellings(y, 0, 1, within=runs))
    )
    title = "1,000 permutations of a `GaussianNB` searchlight, 20,000 spheres; nilearn"
    scale = (total + 1) * count / timed
    race(
        title,
        [partial(ours, spheres)],
        [partial(theirs, 2), partial(theirs, 1)],
        floor=1500,
        goal=10_000,
        scale=scale,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak memory from /proc.")
def test_searchlight_memory(tables, size, toy):
    program = SEARCHLIGHT.format(count=size(20_000), total=size(1000))
    peak = 1024 * int(
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    )
    tables.add_peak("The searchlight of 20,000 spheres", peak, 500e6)
    assert toy or peak < 500e6


@pytest.mark.parametrize(
    ("folds", "scoring"), [("stratified", "accuracy"), ("fixed", "accuracy"), ("stratified", "AUC")]
)
def test_generalisation(race, size, toy, folds, scoring):
    cv = model_selection.KFold() if folds == "fixed" else model_selection.StratifiedKFold()
    scorer = "roc_auc" if scoring == "AUC" else None
    Xs, y = data.wide_classes(200, 64 * (3 if toy else 50))
    Xs, total, model = Xs.reshape(200, 64, -1), size(1000), RidgeClassifier()
    peer = GeneralizingEstimator(model, scorer, verbose=False)

    def theirs():
        scores = delayed(cross_val_multiscore)
        targets = [y, *labellings(y, 0, 1)]
        return Parallel(2)(scores(peer, Xs, labels, cv=cv, verbose=False) for labels in targets)

    def ours(**more):
        options = {"cv": cv, "generalize": True, "n_permutations": total, "random_state": 0}
        return fastcv.permutation_map(model, Xs, y, scoring=scorer, **options | more)

    found = ours(keep_null=True)
    np.testing.assert_allclose(
        [found.scores, found.null_scores[0]], np.mean(theirs(), axis=1), atol=1e-15
    )
    title = f"1,000 permutations of generalisation, 200 x 64 x 50, {folds} folds, {scoring}; MNE"
    race(title, [ours], [theirs], floor=300, goal=3000, scale=(total + 1) / 2)
