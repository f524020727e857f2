"""The seeded data that the workloads share."""

import numpy as np
import pandas as pd
from scipy import sparse


def featureless(n_rows):
    """An X for splitters, which read only its length."""
    return np.empty((n_rows, 0))


def integer_groups(n_rows, n_groups):
    return np.random.default_rng(0).integers(n_groups, size=n_rows)


def classes(n_rows, n_classes):
    return np.random.default_rng(2).integers(n_classes, size=n_rows)


def label_sets(n_rows, n_labels):
    """Labels that run from rare to common, and tend to come together."""
    rng = np.random.default_rng(0)
    rates = np.geomspace(0.001, 0.3, n_labels) * rng.exponential(size=(n_rows, 1))
    return (rng.random((n_rows, n_labels)) < rates).astype(int)


def skewed_groups(n_groups, seed):
    """Groups of log-normal sizes; classes that half follow the group; classes that wholly do."""
    rng, shares = np.random.default_rng(seed), [0.6, 0.3, 0.1]
    groups = np.repeat(np.arange(n_groups), np.ceil(rng.lognormal(2, 1, n_groups)).astype(int))
    own, shared = rng.choice(3, len(groups), p=shares), rng.choice(3, n_groups, p=shares)[groups]
    return groups, np.where(rng.random(len(groups)) < 0.5, own, shared), shared


def sparse_ids(n_rows, n_groups):
    ids = np.random.default_rng(1).integers(-(2**63), 2**63 - 1, size=n_groups)
    return ids[integer_groups(n_rows, n_groups)]


def user_names(n_rows, n_groups):
    """Each row has a string object of its own, as after reading a file."""
    return np.array([f"user_{group:07d}" for group in integer_groups(n_rows, n_groups)], object)


def grouped_regression(n_rows, n_features, n_groups):
    """Rows that come group after group, each group with a level of its own."""
    rng = np.random.default_rng(0)
    groups = np.sort(integer_groups(n_rows, n_groups))
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_groups, n_features))[groups]
    return X, X @ rng.normal(size=n_features) + rng.normal(size=n_rows), groups


def wide_classes(n_rows, n_features):
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % 2
    return rng.normal(size=(n_rows, n_features)) + 0.05 * y[:, np.newaxis], y


def classes_with_gaps(n_rows, n_features):
    """One row in five is positive, and one value in ten is missing."""
    X, y, _ = grouped_regression(n_rows, n_features, 1)
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    return X, y > np.quantile(y, 0.8)


def texts(n_texts):
    """60 words each, from a Zipf law over 30,000. A few lean to one of two classes."""
    rng, y = np.random.default_rng(0), classes(n_texts, 2)
    words = rng.zipf(1.2, (n_texts, 60)) % 30_000
    words += (rng.random(words.shape) < 0.02) * y[:, np.newaxis]
    return [" ".join(f"word{own}" for own in text) for text in words], y


def mixed_frame(n_rows):
    """Six columns of numbers, and three of strings with 4, 8 and 12 values."""
    X, y, _ = grouped_regression(n_rows, 6, 1)
    rng, frame = np.random.default_rng(1), pd.DataFrame(X, columns=list("abcdef"))
    for count in (4, 8, 12):
        codes = rng.integers(count, size=n_rows)
        frame[f"one_of_{count}"], y = [f"kind {code}" for code in codes], y + codes / count
    return frame, y


def volumes(n_voxels):
    """200 scans in 10 runs, and a sphere of 33 voxels around each voxel of a block that wraps."""
    shape = (20, 25, 40) if n_voxels == 20_000 else (1, 1, n_voxels)
    steps = np.argwhere(np.ones((5, 5, 5))) - 2
    voxels = np.argwhere(np.ones(shape))[:, np.newaxis] + steps[(steps**2).sum(axis=1) <= 4]
    columns = np.ravel_multi_index(voxels.reshape(-1, 3).T, shape, mode="wrap")
    spheres = sparse.csr_array((np.ones(len(columns)), (np.arange(n_voxels).repeat(33), columns)))
    X, y = np.random.default_rng(0).normal(size=(200, n_voxels)), np.arange(200) % 2
    X[:, :100] += y[:, np.newaxis] / 2
    return X, y, np.arange(200) // 20, spheres
