"""Whole processes in which scikit-learn has lost a private name, or has been given ours."""

import os
import subprocess
import sys
from importlib import import_module

import pytest

import fastcv

CALLS = """
import numpy as np, fastcv
from sklearn import model_selection as ms
from sklearn.linear_model import Lasso
from sklearn.svm import SVC
X, y = np.random.RandomState(0).normal(size=(60, 3)), np.arange(60) % 2
def answers(ms):
    splits = ms.KFold(3).split(X), ms.StratifiedShuffleSplit(2, random_state=0).split(X, y)
    search = ms.GridSearchCV(SVC(), {"C": [1, 2]}).fit(X, y)
    return np.hstack([
        *(test for pairs in splits for _, test in pairs),
        *(ms.cross_val_score(model, X, y) for model in (SVC(), Lasso(0.01), SVC())),
        search.cv_results_["mean_test_score"],
        ms.permutation_test_score(SVC(), X, y, n_permutations=2)[1],
    ])
expected = answers(ms)
"""
CHECK = """
import warnings
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    np.testing.assert_allclose(answers({}), expected, atol=1e-9)
print(len(caught))
"""


def count_warnings(change, module="fastcv"):
    command = [sys.executable, "-c", f"{CALLS}{change}{CHECK.format(module)}"]
    return int(subprocess.check_output(command, env=os.environ | {"FASTCV_ACCELERATE": "always"}))


@pytest.mark.parametrize(
    ("name", "n_warnings"),
    [
        ("utils._plotting._validate_score_name", 0),
        ("utils.extmath._approximate_mode", 1),
        ("svm._libsvm", 1),
        ("utils._openmp_helpers._openmp_effective_n_threads", 1),
        ("utils.metaestimators._safe_split", 1),
    ],
)
def test_a_missing_name_turns_off_only_what_needs_it(name, n_warnings):
    # scikit-learn's own modules must have taken the name first, as they would from its new place.
    change = f"import sklearn; sklearn.utils.all_estimators(); del sklearn.{name}"
    assert count_warnings(change) == n_warnings


def test_our_names_can_replace_scikit_learns():
    change = "for name in {*fastcv.__all__} & {*vars(ms)}: setattr(ms, name, getattr(fastcv, name))"
    assert count_warnings(change, "ms") == 0


def test_type_checkers_see_the_same_public_names():
    for part, names in fastcv._NAMES.items():
        assert sorted(import_module(f"fastcv.{part}").__all__) == sorted(names.split())
