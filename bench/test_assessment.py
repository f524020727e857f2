"""The check of splits beside making them, and the optimism that `compare` removes."""

from collections import deque

import numpy as np
from sklearn import model_selection
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastcv
from bench import data

SUBJECT = "Splitting"


def test_the_group_check(race, size):
    groups = data.integer_groups(size(10_000_000), size(1_000_000))
    X, cv = data.featureless(len(groups)), model_selection.GroupKFold()
    assert fastcv.check_splits(cv, X, groups=groups).ok
    assert not fastcv.check_splits(model_selection.KFold(), X, groups=groups).ok
    race(
        "`check_splits`, 10M rows, 1M groups, splitting included, beside `GroupKFold` alone",
        [lambda: fastcv.check_splits(cv, X, groups=groups)],
        [lambda: deque(cv.split(X, None, groups), 0)],
        floor=1,
    )


def guesser(number, seed):
    return DummyClassifier(strategy="uniform", random_state=50 * seed + number)


def noise_reader(number, seed):
    pick = FunctionTransformer(np.take, kw_args={"indices": [number], "axis": 1})
    return make_pipeline(pick, RidgeClassifier())


def optimism(make, n_seeds):
    """The mean best and corrected accuracy of 50 models, on 100 patients with two rows each."""
    groups, scores = np.arange(100).repeat(2), []
    for seed in range(n_seeds):
        rng, models = np.random.default_rng(seed), {at: make(at, seed) for at in range(50)}
        X, y = rng.normal(size=(100, 50))[groups], (rng.permutation(100) % 2)[groups]
        X += 0.3 * rng.normal(size=X.shape)
        found = fastcv.compare(models, X, y, groups=groups, n_bootstrap=200, random_state=seed)
        scores.append((found.reports[found.best].mean, found.corrected_score))
    return np.mean(scores, axis=0)


def test_fifty_guessers(tables, toy):
    best, corrected = optimism(guesser, 1 if toy else 100)
    tables.add_optimism("50 classifiers that guess", best, corrected)
    assert toy or (best > 0.55 and abs(corrected - 0.5) < 0.01)


def test_fifty_models_of_noise(tables, toy):
    """Some optimism remains, since each fit has seen the rows that other folds test."""
    best, corrected = optimism(noise_reader, 1 if toy else 100)
    tables.add_optimism("50 classifiers, each fitted on a column of noise", best, corrected)
    assert toy or corrected - 0.5 < (best - 0.5) / 5
