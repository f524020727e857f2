"""Turn a drawn call into one of another function, which takes much the same arguments."""

from copy import deepcopy

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier

SEARCHES = "GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"


def other_entry_point(case, rng):
    changes = CHANGES[case.name]
    changes[rng.integers(len(changes))](case, rng)


def installed(case, rng):
    case.is_installed = True


def random_search(case, rng):
    case.name = "RandomizedSearchCV"
    case.keywords |= {"n_iter": 2, "random_state": 0}


def halving_search(case, rng):
    case.name = SEARCHES[2 + rng.integers(2)]
    case.keywords |= {"min_resources": len(case.X) // 2, "factor": 2, "random_state": 0}
    case.keywords["return_train_score"] = False


def nested_search(case, rng):
    grid, scoring = case.keywords.pop("param_grid"), case.keywords.pop("scoring")
    case.keywords.pop("params", None)
    case.estimator = model_selection.GridSearchCV(case.estimator, grid, scoring=scoring, cv=2)
    case.name = "cross_val_score"
    if rng.random() < 0.5:
        case.name, case.keywords["n_permutations"] = "permutation_test_score", 2


def single_score(case, rng):
    case.name, names = "cross_val_score", case.keywords["scoring"]
    case.keywords["scoring"] = names[0] if names else None
    del case.keywords["return_train_score"]


def report(case, rng):
    single_score(case, rng)
    case.name, case.keywords["n_bootstrap"] = "cv_report", 0


def out_of_fold(case, rng):
    case.name = "out_of_fold"


def permutation_test(case, rng):
    case.name, case.keywords["random_state"] = "permutation_test", 0
    if rng.random() < 0.3:
        case.keywords["confounds"] = rng.normal(size=len(case.X))
    if rng.random() < 0.2:
        case.keywords["score_by"] = "pooled"


def permutation_map(case, rng):
    case.name, n_columns = "permutation_map", case.X.shape[1]
    case.keywords |= {"random_state": 0, "keep_null": True}
    case.keywords["neighborhoods"] = [np.arange(n_columns), np.arange(n_columns // 2 + 1)]


def tuned_threshold(case, rng):
    """It has no solver, but its counts at each threshold come from a kernel."""
    if is_classifier(case.estimator) and len(set(case.y)) == 2:
        case.name, cv = "TunedThresholdClassifierCV", deepcopy(case.keywords["cv"])
        scoring = ["balanced_accuracy", "f1_macro", "matthews_corrcoef"][rng.integers(3)]
        case.keywords = {"scoring": scoring, "cv": 2 if "groups" in case.keywords else cv}


CHANGES = {
    "GridSearchCV": [random_search, halving_search, nested_search, nested_search],
    "permutation_test_score": [permutation_test, permutation_test, permutation_map, installed],
    "cross_validate": [single_score, report, report, installed],
    "cross_val_predict": [out_of_fold, out_of_fold, installed],
    "learning_curve": [installed],
    "validation_curve": [installed, tuned_threshold],
}
