"""joblib's backends on one machine."""

import os

import joblib
import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import fastcv
from tests.parity import assert_evaluations_alike

pytestmark = pytest.mark.usefixtures("_trees_are_refitted")

X, y = load_diabetes(return_X_y=True)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_refits_and_hand_backs_go_to_the_workers(backend):
    jobs = [
        ("cross_validate", TREE, y, "refit"),
        ("cross_val_predict", TREE, y, "refit"),
        ("learning_curve", TREE, y, "refit"),
        ("cross_val_score", Ridge(), y + 1e12, "solver"),
    ]
    with joblib.parallel_config(backend=backend):
        for name, estimator, target, route in jobs:
            share = assert_evaluations_alike(name, estimator, X, target, route=route, n_jobs=2)
            assert share == (backend == "threading")


@pytest.mark.parametrize("name", ["cross_val_score", "permutation_test_score"])
def test_a_dead_loky_worker_is_an_error(name):
    parent = os.getpid()

    def fatal(estimator, X, y):
        if os.getpid() != parent and len(y) == 88:
            os.kill(os.getpid(), 9)  # On Windows, 9 becomes the exit code.
        return 0.0

    with pytest.raises(TerminatedWorkerError):
        getattr(fastcv, name)(TREE, X, y, scoring=fatal, n_jobs=2)
