"""`permutation_test` and `permutation_map`, beside a loop over scikit-learn that does the same."""

from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn import model_selection
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastcv
from bench import data
from fastcv.permutation.sizes import size_classes, without_telling_sizes
from tests.permutation.reference import labellings

SUBJECT = "Evaluation"


def loop(model, tables, targets, jobs, **options):
    """The mean scores, as [labellings, tables]."""
    score = delayed(model_selection.cross_val_score)
    scores = Parallel(jobs)(score(model, X, y, **options) for y in targets for X in tables)
    return np.mean(scores, axis=1).reshape(len(targets), -1)


def test_between_groups(race, size):
    X, _, groups = data.grouped_regression(2000, 10, 300)
    y, total, timed = data.classes(300, 2)[groups], size(10_000), size(60)
    model, options = make_pipeline(StandardScaler(), RidgeClassifier()), {"groups": groups}
    options |= {"scoring": "roc_auc"}
    sizes = np.bincount(groups)
    alike = without_telling_sizes(size_classes(sizes, 0 * sizes), sizes, data.classes(300, 2))

    def theirs(jobs):
        targets = [y, *labellings(y, 0, timed, between=groups, within=alike[groups])]
        return loop(model, [X], targets, jobs, cv=model_selection.StratifiedGroupKFold(), **options)

    def ours():
        return fastcv.permutation_test(model, X, y, n_permutations=total, random_state=0, **options)

    found = ours()
    np.testing.assert_array_equal([found.score, *found.null_scores[:timed]], theirs(2)[:, 0])
    title = "`permutation_test` between 300 groups, 2,000 x 10, scaler + `RidgeClassifier`, AUC"
    rivals, scale = [partial(theirs, 1), partial(theirs, 2)], (total + 1) / (timed + 1)
    race(title, [ours], rivals, floor=150, goal=500, scale=scale)


def test_map(race, size, toy):
    Xs, y = data.wide_classes(192, 64 * (3 if toy else 100))
    Xs, total, timed = Xs.reshape(192, 64, -1), size(1000), 3
    model, cv = RidgeClassifier(), model_selection.KFold()

    def theirs(jobs):
        return loop(model, Xs.transpose(2, 0, 1), [y, *labellings(y, 0, timed)], jobs, cv=cv)

    def ours():
        return fastcv.permutation_map(model, Xs, y, cv=cv, n_permutations=total, random_state=0)

    found, expected = ours(), theirs(2)
    np.testing.assert_array_equal(found.scores, expected[0])
    np.testing.assert_array_equal(found.null_maxima[:timed], expected[1:].max(axis=1))
    title = "`permutation_map`, `RidgeClassifier`, 192 x 64 x 100, fixed folds, 1,000 permutations"
    rivals, scale = [partial(theirs, 1), partial(theirs, 2)], (total + 1) / (timed + 1)
    race(title, [ours], rivals, floor=500, goal=3000, scale=scale)
