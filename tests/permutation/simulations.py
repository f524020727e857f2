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
            RidgeClassifier() if model is None else model, X, y, random_state=seed, **options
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


def patients_in_sites(seed, effect=0.0, *, has_cv_groups=True):
    """Folds leave out a site, which shifts the features and the share of patients who are ill."""
    (X, _, groups), rng = patients(45, 0, seed, (4, 5)), np.random.default_rng([1, seed])
    site = groups // 15
    y = (np.concatenate([rng.permutation(15) < n_ill for n_ill in (5, 7, 10)]))[groups]
    X = X + (site / 2 + effect * y)[:, np.newaxis]
    design = {"groups": groups, "cv_groups": site} if has_cv_groups else {"groups": site}
    return _test(X, y, seed, **design)


def confounded(seed, effect=0.0, *, has_classes=False, n_visits=1, is_adjusted=True):
    """Age and sex drive both the features and the label of 80 patients."""
    rng, groups = np.random.default_rng(seed), np.arange(80).repeat(n_visits)
    age, sex = rng.normal(size=80), rng.choice(["f", "m"], 80)
    level = age + (sex == "f")
    y = (
        1 * (1.5 * level + rng.logistic(size=80) > 0.7)
        if has_classes
        else level + rng.normal(size=80) / 2
    )
    X = (level + effect * y)[groups, np.newaxis] + rng.normal(size=(80, 4))[groups]
    X += (n_visits > 1) * rng.normal(size=X.shape) / 2
    options = {"confounds": {"age": age[groups], "sex": sex[groups]}} if is_adjusted else {}
    options |= {"groups": groups} if n_visits > 1 else {}
    options |= {} if has_classes else {"model": Ridge(), "scoring": "r2"}
    with ignoring("What the confounds leave"):  # Chance gives this warning once in 200 studies.
        return _test(X, y[groups], seed, **options)


def twins(seed, effect=0.0, permute="within_and_between_groups"):
    """Each of 25 pairs shares most of its label, and part of its features."""
    rng, families = np.random.default_rng(seed), np.arange(50) // 2
    y = (rng.normal(size=25)[families] + 0.4 * rng.normal(size=50)) / 2
    X = 0.7 * (rng.normal(size=(25, 4))[families] + rng.normal(size=(50, 4)))
    options = {"groups": families, "permute": permute, "scoring": "r2"}
    return _test(X + effect * y[:, np.newaxis], y, seed, Ridge(), **options)


def confounded_families(seed, effect=0.0):
    """Thirty families of three share most of a confound, of their features and of their class."""
    rng, families = np.random.default_rng(seed), np.arange(90) // 3
    age, risk, *noise = rng.normal(size=(5, 30))[:, families] + 0.3 * rng.normal(size=(5, 90))
    y = 1 * (risk + age > 0)
    X = np.transpose(noise) + (2 * age + effect * y)[:, np.newaxis]
    return _test(X, y, seed, groups=families, confounds=age, permute="within_and_between_groups")


def left_out_one_by_one(seed, effect=0.0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 4)), rng.normal(size=40) / 2
    options = {"cv": fastcv.LeaveOneOut(), "scoring": "pearson_r", "score_by": "pooled"}
    return _test(X + effect * y[:, np.newaxis], y, seed, Ridge(), **options)


def tuned(seed, effect=0.0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 4)), rng.permutation(40) % 2
    search = fastcv.GridSearchCV(RidgeClassifier(), {"alpha": [0.1, 10, 1000]}, cv=3)
    return _test(X + effect * y[:, np.newaxis], y, seed, search)


def corrected(seed, effect=0.0, **options):
    """The least corrected p-value of 40 rows at eight correlated times, four with the effect."""
    rng, is_on = np.random.default_rng(seed), np.arange(8) // 2 % 3 > 0
    noise, y = rng.normal(size=(40, 4, 9)), rng.permutation(40) % 2
    Xs = (noise[..., 1:] + noise[..., :-1]) / 2**0.5
    Xs += effect * np.multiply.outer(y, is_on)[:, np.newaxis]
    options = {"cv": 3, "scoring": "roc_auc", "n_permutations": 199, "random_state": seed} | options
    if "neighborhoods" in options:
        Xs = Xs.transpose(0, 2, 1).reshape(40, -1)
    return fastcv.permutation_map(RidgeClassifier(), Xs, y, **options).pvalues_corrected.min()
