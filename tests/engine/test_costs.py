"""The planner's choices under accelerate="auto". Their times are in bench/test_losers.py."""

import os
import subprocess
import sys
import threading
from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import fastcv
from fastcv import threads
from fastcv.engine import execute
from fastcv.engine.certify_fits import FitCertifier
from tests.parity import assert_evaluations_alike

X, Y = load_diabetes(return_X_y=True)
START = """
import sys, fastcv
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
X, y = load_diabetes(return_X_y=True)
"""


def output(program, **variables):
    environment = os.environ | {"FASTCV_ACCELERATE": "auto", **variables}
    return subprocess.check_output(
        [sys.executable, "-c", START + program], env=environment, text=True
    ).split()


def test_many_small_calls_switch_to_kernels():
    fastcv.cross_val_score(Ridge(), X, Y)  # This fills the cache.
    program = """
for call in range(200):
    fastcv.cross_val_score(Ridge(), X, y)
    print("numba" in sys.modules)"""
    loaded = output(program)
    assert (loaded[10], loaded[-1]) == ("False", "True")


def test_a_job_of_a_second_compiles_nothing(tmp_path):
    program = """
fastcv.permutation_test_score(Ridge(), X, y, n_permutations=20)
print("numba" in sys.modules)"""
    assert output(program, NUMBA_CACHE_DIR=str(tmp_path)) == ["False"]


@pytest.mark.parametrize(
    ("model", "shape", "dtype", "cv", "reason"),
    [
        (LogisticRegression(), (300, 6000), float, 5, "as quick as its solver"),
        (
            GaussianNB(),
            (20_000, 100),
            np.uint8,
            ShuffleSplit(5, test_size=50, train_size=200),
            "few of the rows",
        ),
        (
            GaussianNB(),
            (20_000, 500),
            np.uint8,
            ShuffleSplit(40, test_size=50, train_size=1000),
            "twice the memory",
        ),
    ],
)
def test_jobs_that_a_solver_would_slow_down(model, shape, dtype, cv, reason, capsys):
    rng = np.random.default_rng(0)
    features, y = (
        rng.integers(9, size=shape, dtype=np.uint8).astype(dtype),
        rng.integers(2, size=shape[0]),
    )
    fastcv.cross_val_score(model, features[:50, :3], y[:50])  # This loads the kernels.
    cv = cv if isinstance(cv, int) else list(cv.split(features))
    with fastcv.config_context(accelerate="auto"):
        fastcv.cross_val_score(model, features, y, cv=cv, verbose=1)
    assert reason in capsys.readouterr().err


@pytest.mark.usefixtures("_no_job_is_brief")
@pytest.mark.parametrize(("offset", "n_solved"), [(0, 5), (1e12, 1)])
def test_a_solver_is_given_up_when_its_first_fits_fall_back(offset, n_solved, monkeypatch):
    fastcv.cross_val_score(Ridge(), X, Y)
    monkeypatch.setattr(execute, "_PATIENCE_SECONDS", -1)
    spy = mock.patch.object(FitCertifier, "solve", autospec=True, side_effect=FitCertifier.solve)
    with fastcv.config_context(accelerate="auto", threads=1), spy as solved:
        assert_evaluations_alike("cross_val_score", Ridge(), X, Y + offset, route="solver")
    assert solved.call_count == n_solved


@pytest.mark.parametrize("count", [5, 9, 10, 64])
def test_more_threads_never_mean_fewer(count):
    all_five, solve_one = threading.Barrier(5, timeout=60), FitCertifier.solve

    def once_all_have_started(*arguments):
        all_five.wait()
        return solve_one(*arguments)

    with (
        fastcv.config_context(threads=count),
        mock.patch.object(FitCertifier, "solve", once_all_have_started),
    ):
        assert threads.thread_count() == count
        fastcv.cross_val_score(SVC(random_state=0), X, Y > 140)
    assert not all_five.broken
