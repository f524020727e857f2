"""How well solvers would use many cores, judged from what two threads gain."""

import hashlib
from timeit import timeit

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fastcv
from fastcv import threads

X, Y = load_breast_cancer(return_X_y=True)
JOBS = {
    "ridge": (make_pipeline(StandardScaler(), RidgeClassifier()), 20_000),
    "logistic": (make_pipeline(StandardScaler(), LogisticRegression()), 400),
    "LDA": (LinearDiscriminantAnalysis(), 6000),
    "SVC": (SVC(random_state=0), 60),
}


def control():
    """Work that has no serial part: hashing releases the GIL."""
    block = bytes(2**24)
    threads.drain(lambda _: hashlib.sha512(block), range(24), threads.thread_count())


def gain(call):
    """The time on one thread over that on two."""

    def seconds(count):
        with fastcv.config_context(threads=count):
            return timeit(call, number=1)

    one, two = np.min([[seconds(1), seconds(2)] for _ in range(2)], axis=0)
    return one / two


@pytest.mark.parametrize("name", JOBS)
def test_serial_share(name, size, toy):
    """Amdahl's law gives the serial share from the job's gain and the control's."""
    model, count = JOBS[name]

    def job(count):
        return fastcv.permutation_test_score(model, X, Y, n_permutations=count)

    with fastcv.config_context(accelerate="always"):
        job(20)
        ours, best = gain(lambda: job(size(count))), gain(control)
    share = (1 / ours - 1 / best) / (1 - 1 / best)
    print(f"{name}: {ours:.2f}x, control {best:.2f}x, serial share {share:.0%}")
    assert toy or share < 0.1
