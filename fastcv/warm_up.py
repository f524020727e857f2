"""Fill the kernel cache by running a small problem of every kind."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastcv import assessment, permutation, search, splitters, validation
from fastcv.config import config_context
from fastcv.models.registry import FAMILIES
from fastcv.muting import unseen
from fastcv.naming import publish

__all__ = ["precompile"]

_ROWS = 600


def precompile() -> None:
    """Compile the kernels now, and keep them in the cache, as when building a container image.

    It takes a minute or two, once. The cache is for one model of processor; the settings page says
    how to build on one and run on another.
    """
    rng = np.random.RandomState(0)
    with unseen(), config_context(accelerate="always", progress=False):
        _split(rng)
        _fit(rng)
        _assess(rng)


def _split(rng: Any) -> None:
    ids, y = rng.randint(300, size=2 * _ROWS), rng.randint(3, size=2 * _ROWS)
    names = np.char.add("group ", ids.astype(str))
    for groups in (ids, ids.astype(np.int32), ids * 2**50, ids / 7, names, names.astype(object)):
        for kind in (splitters.GroupKFold, splitters.LeaveOneGroupOut):
            next(kind().split(ids, y, groups))
    for cv in _splitters():
        next(cv.split(ids, y, ids))
    next(splitters.BinnedStratifiedKFold().split(ids, rng.normal(size=len(ids))))
    next(splitters.MultilabelStratifiedKFold().split(ids, rng.randint(2, size=(len(ids), 3))))
    splitters.train_test_split(ids, stratify=y, random_state=0)


def _splitters() -> Iterator[Any]:
    shuffled: Any = {"shuffle": True, "random_state": 0}
    folds: Any = splitters.KFold, splitters.StratifiedKFold
    folds += splitters.GroupKFold, splitters.StratifiedGroupKFold
    # The ids of more than 256 folds have another type.
    for kind, count, options in product(folds, (5, 257), ({}, shuffled)):
        yield kind(count, **options)
    yield from (splitters.BalancedGroupKFold(stratify=on, random_state=0) for on in (False, True))
    yield from (splitters.ShuffleSplit(), splitters.StratifiedShuffleSplit())
    yield from (splitters.GroupShuffleSplit(), splitters.StratifiedGroupShuffleSplit())
    yield from (splitters.GroupTimeSeriesSplit(), splitters.LeavePGroupsOut(2))


def _models() -> Iterator[Any]:
    yield from (example for family in FAMILIES for example in family.examples)
    for last in (linear_model.RidgeClassifier(), linear_model.LogisticRegression()):
        yield make_pipeline(SimpleImputer(), StandardScaler(), last)
        yield make_pipeline(SelectKBest(k=2), last)


def _fit(rng: Any) -> None:
    for model, width, n_classes in product(_models(), (4, 200), (2, 3)):
        X, y = rng.normal(size=(60, width)), np.arange(60) % n_classes
        scoring = [None, "roc_auc", "roc_auc_ovr"][is_classifier(model) and n_classes - 1]
        scoring = scoring if n_classes == 2 or hasattr(model, "predict_proba") else None
        for cv in (splitters.KFold(2), splitters.StratifiedKFold(2)):
            permutation.permutation_test_score(
                model, X, y, cv=cv, scoring=scoring, n_permutations=20
            )
        for count in (2, 20):
            validation.cross_validate(model, X, y, cv=count, return_predictions=True)
    # Data frames store their columns one after another.
    X, model = np.asfortranarray(rng.normal(size=(_ROWS, 20))), linear_model.Ridge()
    validation.cross_validate(model, X, X[:, 0], scoring=["r2", "neg_mean_absolute_error"])
    validation.cross_validate(
        model, X, X[:, 0], scoring=["spearman_r", "neg_median_absolute_error"]
    )
    counts: Any = {"param_name": "n_neighbors", "param_range": range(1, 9)}
    for table in (X[:, :2] > 0, X > 0):  # Their distances tie, in a tree and without one.
        validation.validation_curve(KNeighborsRegressor(), 1.0 * table, X[:, 0], **counts)
    for cv in (splitters.LeaveOneOut(), splitters.PredefinedSplit(np.arange(_ROWS) // 2)):
        validation.cross_validate(model, X, X[:, 0], cv=cv, scoring="neg_mean_squared_error")


def _assess(rng: Any) -> None:
    X, groups = rng.normal(size=(_ROWS, 4)), np.arange(_ROWS) // 3
    model, y = linear_model.LogisticRegression(), groups % 2
    options: Any = {
        "groups": groups,
        "scoring": ["f1", "roc_auc", "neg_log_loss"],
        "score_by": "group",
    }
    permutation.permutation_test(model, X, y, n_permutations=20, **options)
    permutation.permutation_test(model, X[:24], y[:24], groups=groups[:24], cv=2)
    epochs, confounds = X.reshape(-1, 2, 2), rng.normal(size=_ROWS)
    ridge, bayes = linear_model.RidgeClassifier(), GaussianNB()
    permutation.permutation_test(ridge, X, y, confounds=confounds, n_permutations=20)
    tuned = search.GridSearchCV(ridge, {"alpha": [1, 2]})
    permutation.permutation_test(tuned, X, y, n_permutations=20)
    permutation.permutation_map(
        ridge, epochs, y, generalize=True, correction="tfce", n_permutations=20
    )
    permutation.permutation_map(
        bayes, X, y, cv_groups=groups % 3, neighborhoods=[[0]], n_permutations=20
    )
    assessment.cv_report(model, X, y, n_bootstrap=2, **options)
    validation.learning_curve(linear_model.Ridge(), X, y)
    search.GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2, 3, 4]}).fit(X, y)
    search.TunedThresholdClassifierCV(model).fit(X, y)


publish(globals())
