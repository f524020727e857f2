"""The check of splits beside making them, and the optimism that `compare` removes."""

from collections import deque

import numpy as np
from sklearn import model_selection
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastcv
from bench import data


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


def test_fifty_useless_models(tables, toy):
    """Each reads a column of noise of its own, on 100 patients with two rows each."""
    picks = (FunctionTransformer(np.take, kw_args={"indices": [j], "axis": 1}) for j in range(50))
    models = {j: make_pipeline(pick, RidgeClassifier()) for j, pick in enumerate(picks)}
    groups, best, corrected = np.arange(100).repeat(2), [], []
    for seed in range(1 if toy else 100):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(100, 50))[groups], (rng.permutation(100) % 2)[groups]
        X += 0.3 * rng.normal(size=X.shape)
        found = fastcv.compare(models, X, y, groups=groups, n_bootstrap=200, random_state=seed)
        best.append(found.reports[found.best].mean)
        corrected.append(found.corrected_score)
    tables.add_optimism("50 useless classifiers, 100 seeds", np.mean(best), np.mean(corrected))
    assert toy or (np.mean(best) > 0.55 and abs(np.mean(corrected) - 0.5) < 0.01)
