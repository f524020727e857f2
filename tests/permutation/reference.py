"""A permutation test as a loop over scikit-learn, to hold fastcv's to."""

import warnings
from contextlib import suppress

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing as take

from fastcv.metrics import ByGroup


def labellings(y, seed, count, *, between=None, within=None):
    """Targets shuffled between groups or rows, inside each value of `within`."""
    rng, y = np.random.RandomState(seed), np.asarray(y)
    units = np.arange(len(y)) if between is None else between
    _, firsts, of_row = np.unique(units, return_index=True, return_inverse=True)
    segments = np.zeros(len(firsts)) if within is None else np.asarray(within)[firsts]
    for _ in range(count):
        donors = firsts.copy()
        for segment in np.unique(segments):
            donors[segments == segment] = rng.permutation(firsts[segments == segment])
        yield y[donors][of_row]


def score(estimator, X, y, cv, groups=None, scoring=None, score_by="row"):
    """The mean over the folds, or NaN."""
    scorer, scores = check_scoring(estimator, scoring), []
    with warnings.catch_warnings(), suppress(ValueError, IndexError):
        warnings.simplefilter("ignore")
        for train, test in cv.split(X, y, groups):
            fitted, truth = clone(estimator).fit(take(X, train), y[train]), y[test]
            if score_by == "group":
                fitted = ByGroup(fitted, groups[test])
                truth = truth[fitted.firsts]
            scores.append(scorer(fitted, take(X, test), truth))
        return np.mean(scores)
    return np.nan
