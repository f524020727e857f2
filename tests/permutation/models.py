"""Small models and data for the permutation tests."""

import time

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Sign(ClassifierMixin, BaseEstimator):
    """Learns nothing, and predicts 1 where its first feature is positive."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return (np.asarray(X)[:, 0] > 0).astype(int)


class Mortal(Sign):
    """Counts its fits. The one numbered `last_fit` never ends, so that a test can kill it."""

    fits, last_fit = 0, None

    def fit(self, X, y):
        Mortal.fits += 1
        if Mortal.fits == Mortal.last_fit:
            print("stuck", flush=True)
            time.sleep(600)
        return super().fit(X, y)


def patients(n_groups=30, effect=0.0, seed=0, visits=(2, 8)):
    """Each has one label, a level of its own in every feature, and by default 2 to 7 visits."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_groups).repeat(rng.integers(*visits, n_groups))
    y = (rng.permutation(n_groups) % 2)[groups]
    X = rng.normal(size=(n_groups, 4))[groups] + 0.5 * rng.normal(size=(len(groups), 4))
    return X + effect * y[:, np.newaxis], y, groups
