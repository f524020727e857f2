"""Simulated studies. Each gives the p-value of one data set, in which X shows an `effect` of y."""

import warnings

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier

import fastcv
from fastcv.muting import ignoring
from tests.permutation.models import patients


def _test(X, y, seed, model=None, **options):
    options = {"cv": 3, "scoring": "roc_auc", "n_permutations": 99} | options
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only groups of like size")
        return fastcv.permutation_test(
            model or RidgeClassifier(), X, y, random_state=seed, **options
        ).pvalue


def between_groups(seed, effect=0.0, n_groups=30, visits=(2, 8), **options):
    X, y, groups = patients(n_groups, effect, seed, visits)
    return _test(X, y, seed, groups=groups, **options)


def within_groups(seed, effect=0.0):
    """A patient's level shifts both the features and the chance of a positive visit."""
    (X, level, groups), rng = patients(effect=1, seed=seed), np.random.default_rng([1, seed])
    y = rng.random(len(level)) < 0.2 + 0.6 * level
    return _test(X + effect * y[:, np.newaxis], y, seed, groups=groups, permute="within_groups")


def rows(seed, effect=0.0, *, has_frozen_folds=False):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 4)), rng.permutation(40) % 2
    frozen = {"cv": list(fastcv.StratifiedKFold(5).split(X, y)), "scoring": None}
    return _test(X + effect * y[:, np.newaxis], y, seed, **frozen if has_frozen_folds else {})


def sites(seed, effect=0.0, *, is_blocked):
    """A site shifts both the features and the share of patients who are ill."""
    (X, site, groups), rng = patients(effect=1.5, seed=seed), np.random.default_rng([1, seed])
    y = rng.random(30)[groups] < 0.25 + 0.5 * site
    X = X + effect * y[:, np.newaxis]
    return _test(X, y, seed, groups=groups, blocks=site if is_blocked else None)


def whole_map(seed, effect=0.0, field="pvalues_corrected", study=None):
    """The least p-value among eight correlated time points."""
    X, y, groups = study(seed, effect) if study else patients(effect=effect, seed=seed)
    rng = np.random.default_rng([1, seed])
    Xs = X[:, :, np.newaxis] + rng.normal(size=(groups.max() + 1, 4, 8))[groups]
    options = {"groups": groups, "cv": 3, "n_permutations": 99, "random_state": seed}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only groups of like size")
        return getattr(fastcv.permutation_map(RidgeClassifier(), Xs, y, **options), field).min()


def frequent_when_ill(seed, effect=0.0, n_groups=40, usual_size=4, *, is_continuous=False):
    """The iller patients have more rows: X, y and the groups.

    The logarithm of a patient's number of rows has a correlation of 0.7 with how ill they are.
    """
    rng = np.random.default_rng(seed)
    illness, other = rng.normal(size=(2, n_groups))
    sizes = np.ceil(usual_size * np.exp(0.42 * (illness + other))).astype(int)
    groups = np.arange(n_groups).repeat(sizes)
    y = (illness / 2 if is_continuous else 1 * (illness > np.median(illness)))[groups]
    X = 0.7 * rng.normal(size=(n_groups, 4))[groups] + rng.normal(size=(len(groups), 4))
    return X + effect * y[:, np.newaxis], y, groups


def sizes_go_with_labels(seed, effect=0.0, scoring=None, model=None, **design):
    X, y, groups = frequent_when_ill(seed, effect, **design)
    model = model or (Ridge() if design.get("is_continuous") else RidgeClassifier())
    return _test(X, y, seed, model, groups=groups, scoring=scoring)


def rejections(study, count, effect=0.0):
    """The share of studies with p <= 0.05, and two standard errors of a true 5%."""
    share = np.mean([study(seed, effect) <= 0.05 for seed in range(count)])
    return share, 2 * (0.05 * 0.95 / count) ** 0.5


def matched_pairs(seed, effect):
    """Each case comes more often than its control, and only those two may trade labels."""
    rng, is_case = np.random.default_rng(seed), np.arange(60) % 2
    groups = np.arange(60).repeat(1 + rng.poisson(4 + 2 * is_case))
    y = is_case[groups]
    X = rng.normal(size=(len(y), 3)) + effect * y[:, np.newaxis]
    options = {"groups": groups, "blocks": groups // 2, "n_permutations": 99, "random_state": seed}
    with ignoring("Only groups of like size"):
        return fastcv.permutation_test(RidgeClassifier(), X, y, **options).pvalue
