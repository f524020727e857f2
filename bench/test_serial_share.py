"""How well solvers would use many cores, judged from what two threads gain."""

from functools import partial
from multiprocessing import get_context
from timeit import timeit

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import fastcv

X, Y = load_breast_cancer(return_X_y=True)
JOBS = {
    "ridge": (make_pipeline(StandardScaler(), RidgeClassifier()), 50_000),
    "logistic": (make_pipeline(StandardScaler(), LogisticRegression()), 800),
    "LDA": (LinearDiscriminantAnalysis(), 20_000),
    "SVC": (SVC(random_state=0), 100),
}


def job(name, count, n_threads):
    """The seconds that a permutation test takes."""
    test = partial(fastcv.permutation_test_score, JOBS[name][0], X, Y, n_permutations=count)
    with fastcv.config_context(accelerate="always", threads=n_threads), threadpool_limits(1):
        return timeit(test, number=1)


@pytest.mark.parametrize("name", JOBS)
def test_serial_share(name, size, toy):
    """The control is two such jobs in two processes, which share nothing but the processor.

    Amdahl's law gives the serial share from the job's gain and the control's.
    """
    run = partial(job, name, size(JOBS[name][1]))
    job(name, 20, 1)
    with get_context("fork").Pool(2) as pool:
        rounds = [[run(1), run(2), np.mean(pool.map(run, [1, 1]))] for _ in range(1 if toy else 4)]
    one, two, together = np.min(rounds, axis=0)
    ours, best = one / two, 2 * one / together
    share = (1 / ours - 1 / best) / (1 - 1 / best)
    print(f"{name}: {one:.1f} s, {ours:.2f}x, control {best:.2f}x, serial share {share:.0%}")
    assert toy or share < 0.1
