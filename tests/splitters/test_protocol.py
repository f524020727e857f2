"""The splitters as objects: inside scikit-learn, subclassed and pickled."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import RidgeClassifier

import fastcv
from tests.parity import assert_same_pairs, kernels_only
from tests.splitters.kinds import DROP_INS, build

X, y = load_iris(return_X_y=True)
GROUPS = np.arange(len(y)) % 17
ALPHAS = {"alpha": [0.1, 10, 1000]}
each_k_fold = pytest.mark.parametrize("name", ["KFold", "StratifiedKFold", "GroupKFold"])
each_splitter = pytest.mark.parametrize("name", DROP_INS)


def twins(name):
    return (build(name, module) for module in (fastcv, model_selection))


def groups_for(name):
    return {"groups": GROUPS} if "Group" in name else {}


@each_k_fold
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("search", "options"),
    [
        ("GridSearchCV", {}),
        ("RandomizedSearchCV", {"n_iter": 2, "random_state": 0}),
        ("HalvingGridSearchCV", {"random_state": 0, "min_resources": 50}),
        ("HalvingRandomSearchCV", {"random_state": 0, "min_resources": 50}),
    ],
)
@pytest.mark.slow
def test_as_cv_in_searches(name, routing, search, options):
    def scores(cv):
        estimator = getattr(model_selection, search)(RidgeClassifier(), ALPHAS, cv=cv, **options)
        return estimator.fit(X, y, **groups_for(name)).cv_results_["mean_test_score"].tolist()

    ours, theirs = twins(name)
    with sklearn.config_context(enable_metadata_routing=routing):
        expected = scores(theirs)
        with kernels_only():
            assert scores(ours) == expected


@pytest.mark.parametrize("name", [name for name in DROP_INS if name != "LeavePOut"])
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.slow
def test_as_cv_in_cross_validate(name, routing):
    def scores(cv):
        given = {"params": groups_for(name)} if routing else groups_for(name)
        return model_selection.cross_validate(RidgeClassifier(), X, y, cv=cv, **given)["test_score"]

    ours, theirs = twins(name)
    with sklearn.config_context(enable_metadata_routing=routing):
        expected = scores(theirs)
        with kernels_only():
            assert scores(ours).tolist() == expected.tolist()


@each_splitter
def test_looks_like_its_namesake(name):
    ours, theirs = twins(name)
    assert isinstance(ours, type(theirs))
    assert repr(ours) == repr(theirs)
    assert str(ours.get_metadata_routing()) == str(theirs.get_metadata_routing())
    assert hasattr(ours, "set_split_request") == hasattr(theirs, "set_split_request")


@each_splitter
def test_pickles_under_its_public_name(name):
    ours, theirs = twins(name)
    stored = pickle.dumps(ours, protocol=0)
    assert f"cfastcv\n{name}\n".encode() in stored
    data = X, y, groups_for(name).get("groups")
    assert_same_pairs(pickle.loads(stored).split(*data), theirs.split(*data))


@pytest.mark.parametrize("name", [name for name in DROP_INS if name[:4] not in ("Repe", "Time")])
def test_subclass_with_a_hook_of_its_own(name):
    masks = [np.arange(len(X)) % 2 == side for side in (0, 1)]

    class Halves(getattr(fastcv, name)):
        def _iter_test_masks(self, *arguments):
            return masks

        def _iter_indices(self, *arguments):
            return ((np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks)

    pairs = Halves(**DROP_INS[name]).split(X, y, **groups_for(name))
    assert [test[:2].tolist() for _, test in pairs] == [[0, 2], [1, 3]]


def test_base_classes_are_scikit_learns_own():
    for name in ("BaseCrossValidator", "BaseShuffleSplit"):
        assert getattr(fastcv, name) is getattr(model_selection, name)
        assert getattr(fastcv, name).__module__.startswith("sklearn.")


@pytest.mark.parametrize(
    ("cv", "target", "options"),
    [
        (None, None, {}),
        (3, y, {}),
        (3, y, {"classifier": True}),
        (np.int64(4), y.astype(str), {"classifier": True, "shuffle": True, "random_state": 1}),
        (3, X[:, 0], {"classifier": True}),
        (3, np.eye(3)[y], {"classifier": True}),
    ],
)
def test_check_cv_gives_our_splitters(cv, target, options):
    found = fastcv.check_cv(cv, target, **options)
    assert repr(found) == repr(model_selection.check_cv(cv, target, **options))
    assert type(found).__module__ == "fastcv"


def test_check_cv_keeps_splitters_and_wraps_pairs():
    splitter = model_selection.KFold(3)
    assert fastcv.check_cv(splitter) is splitter
    wrapped = fastcv.check_cv(splitter.split(X))
    for _ in range(2):
        assert_same_pairs(wrapped.split(), splitter.split(X))
    with pytest.raises(ValueError, match="cv"):
        fastcv.check_cv("five")


def test_small_jobs_never_import_numba(pytestconfig):
    program = """
import sys
import numpy as np
from fastcv import *
from tests.splitters import kinds
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
X, y = load_iris(return_X_y=True)
set_config(accelerate="auto")
for name in kinds.ALL:
    assert next(kinds.build(name).split(*kinds.arguments(name, y, np.arange(150) % 30)))
train_test_split(X, stratify=y), train_test_split(X, stratify=y, groups=np.arange(150) % 30)
permutation_test_score(RidgeClassifier(), X, y, n_permutations=10)
print("numba" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=pytestconfig.rootpath)
    assert output.strip() == b"False"
