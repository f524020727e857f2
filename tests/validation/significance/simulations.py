"""Studies with no effect. Each gives the p-value of one simulated data set."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

import fastcv
from tests.validation.significance.models import patients


def _test(X, y, seed, **options):
    options = {"cv": 3, "scoring": "roc_auc", "n_permutations": 99} | options
    return fastcv.permutation_test(RidgeClassifier(), X, y, random_state=seed, **options).pvalue


def between_groups(seed, n_groups=30, **options):
    X, y, groups = patients(n_groups, seed=seed)
    return _test(X, y, seed, groups=groups, **options)


def within_groups(seed, **options):
    """A patient's level shifts both the features and the chance of a positive visit."""
    (X, y, groups), rng = patients(effect=1, seed=seed), np.random.default_rng([1, seed])
    return _test(X, rng.random(len(y)) < 0.2 + 0.6 * y, seed, groups=groups, **options)


def rows(seed):
    rng = np.random.default_rng(seed)
    return _test(rng.normal(size=(40, 4)), rng.permutation(40) % 2, seed)


def sites(seed, *, is_blocked):
    """A site shifts both the features and the share of patients who are ill."""
    (X, site, groups), rng = patients(effect=1.5, seed=seed), np.random.default_rng([1, seed])
    y = rng.random(30)[groups] < 0.25 + 0.5 * site
    return _test(X, y, seed, groups=groups, blocks=site if is_blocked else None)


def whole_map(seed, field="pvalues_corrected"):
    """The least p-value among eight correlated time points."""
    (X, y, groups), rng = patients(seed=seed), np.random.default_rng([1, seed])
    Xs = X[:, :, np.newaxis] + rng.normal(size=(30, 4, 8))[groups]
    options = {"groups": groups, "cv": 3, "n_permutations": 99, "random_state": seed}
    return getattr(fastcv.permutation_map(RidgeClassifier(), Xs, y, **options), field).min()


def rejections(study, count):
    """The share of studies with p <= 0.05, and two standard errors of a true 5%."""
    return np.mean([study(seed) <= 0.05 for seed in range(count)]), 2 * (0.05 * 0.95 / count) ** 0.5
