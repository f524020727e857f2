"""Other people's code, which makes many small calls, with and without `fastcv.install()`."""

from contextlib import ExitStack
from functools import partial

import nibabel
import numpy as np
import pytest
from nilearn.decoding import SearchLight
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import fastcv

SUBJECT = "Unchanged code"
pytestmark = pytest.mark.filterwarnings("ignore")


def installed(call, **settings):
    with ExitStack() as stack, fastcv.config_context(**settings):
        fastcv.install()
        stack.callback(fastcv.uninstall)
        return call()


def race_installed(race, title, call, jobs=(1, 2), **targets):
    """`call` takes `n_jobs`. The kernels are loaded first, as a long run would load them."""
    for count in jobs:
        found = installed(partial(call, count), accelerate="always")
        np.testing.assert_allclose(found, call(count), rtol=1e-9)
    calls = [partial(call, count) for count in jobs]
    race(title, [partial(installed, call) for call in calls], calls, **targets)


def test_small_calls(race, size):
    (X, y), count = load_diabetes(return_X_y=True), size(100)

    def call(n_jobs):
        models = (Ridge(1 + number / count) for number in range(count))
        return [model_selection.cross_val_score(model, X, y) for model in models]

    # The floor is 2 ms a call, on a machine where scikit-learn takes 11 ms.
    title = "100 calls of `cross_val_score`, `Ridge`, diabetes"
    race_installed(race, title, call, jobs=[1], floor=11 / 2)


def test_feature_selection(race):
    X, y = load_diabetes(return_X_y=True)

    def call(n_jobs):
        return 1 * SequentialFeatureSelector(Ridge(), n_jobs=n_jobs).fit(X, y).support_

    race_installed(race, "`SequentialFeatureSelector(Ridge())`, diabetes", call, floor=4, goal=15)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_searchlight(race, toy, dtype):
    shape, y = 3 * (3 if toy else 8,), np.arange(120) % 2
    scans = np.random.default_rng(0).normal(size=(*shape, len(y))).astype(dtype)
    images = nibabel.Nifti1Image(scans, np.eye(4))
    mask = nibabel.Nifti1Image(np.ones(shape, np.int8), np.eye(4))

    def call(n_jobs):
        return SearchLight(mask, estimator=GaussianNB(), n_jobs=n_jobs).fit(images, y).scores_

    title = f"nilearn's `SearchLight`, `GaussianNB`, 512 spheres, 120 scans in {dtype}"
    race_installed(race, title, call, floor=4, goal=15)
