"""Right answers from many threads, from a forked child, and inside scikit-learn's workers."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

import fastcv
from fastcv import threads

X, y = load_diabetes(return_X_y=True)
GROUPS = np.random.default_rng(0).integers(50_000, size=500_000)


def answers(seed, **settings):
    with fastcv.config_context(accelerate="always", **settings):
        null = fastcv.permutation_test_score(Ridge(), X, y, n_permutations=1500, random_state=seed)
        _, test = next(fastcv.GroupKFold().split(GROUPS, None, GROUPS + seed))
        search = fastcv.GridSearchCV(Ridge(), {"alpha": [seed + 0.1, 9]}).fit(X, y)
    return np.hstack([*null, test, search.best_score_])


def test_many_threads_at_once():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(6) as pool:
            found = list(pool.map(lambda seed: answers(seed % 2, threads=2), range(6)))
        assert threadpool_info()[: len(before)] == before
    np.testing.assert_allclose(found, 3 * [answers(0), answers(1)], rtol=1e-12)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This platform cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child():
    expected = answers(0, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(answers, [0], {"threads": 2}).get(timeout=120)
    np.testing.assert_array_equal(found, expected)


def test_inside_scikit_learns_workers():
    def scores(module, n_jobs):
        search = module.GridSearchCV(Ridge(), {"alpha": np.logspace(-3, 1, 120)})
        return model_selection.cross_val_score(search, X, y, cv=2, n_jobs=n_jobs)

    np.testing.assert_allclose(scores(fastcv, 2), scores(model_selection, 2), rtol=1e-12)
    counts = Parallel(2)(delayed(threads.thread_count)() for _ in range(2))
    assert sum(counts) <= max(2, multiprocessing.cpu_count())
