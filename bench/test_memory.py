"""The peak of the memory that a call adds. tracemalloc sees NumPy's arrays and Numba's."""

import tracemalloc
from collections import deque
from itertools import islice

import numpy as np
from sklearn import model_selection
from sklearn.linear_model import Ridge

import fastcv
from bench import data


def peak(call, *arguments):
    tracemalloc.start()
    try:
        return call(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_group_kfold(size, tables, toy):
    groups = data.integer_groups(size(10_000_000), size(1_000_000))

    def last_test_set(module):
        splits = module.GroupKFold().split(data.featureless(len(groups)), groups=groups)
        # A loop holds each pair while the next is made, and so does this.
        return deque(splits, maxlen=1).pop()[1]

    last_test_set(fastcv)
    ours, used = peak(last_test_set, fastcv)
    theirs, rival = peak(last_test_set, model_selection)
    assert np.array_equal(ours, theirs)
    tables.add_memory("`GroupKFold`, 10M rows, 1M groups", rival, used, rival / 2)
    assert toy or used <= rival / 2


def test_leave_one_out(size, tables, toy):
    X, y, _ = data.grouped_regression(size(100_000), 20, 1)

    def errors(module, cv):
        return module.cross_val_score(Ridge(), X, y, cv=cv, scoring="neg_mean_absolute_error")

    errors(fastcv, fastcv.LeaveOneOut())
    ours, used = peak(errors, fastcv, fastcv.LeaveOneOut())
    theirs, rival = peak(errors, model_selection, islice(fastcv.LeaveOneOut().split(X), 5))
    np.testing.assert_allclose(ours[:5], theirs, rtol=0, atol=1e-9)
    title = "`LeaveOneOut` (scikit-learn: 5 folds), `Ridge`, 100,000 x 20"
    tables.add_memory(title, rival, used, 200e6)
    assert toy or used < 200e6


def test_permutations(size, tables, toy):
    X, y, _ = data.grouped_regression(size(200_000), 10, 1)

    def null(module, count):
        return module.permutation_test_score(Ridge(), X, y, n_permutations=count)[1]

    null(fastcv, 100)
    ours, used = peak(null, fastcv, size(10_000))
    theirs, rival = peak(null, model_selection, 5)
    np.testing.assert_allclose(ours[:5], theirs, rtol=0, atol=1e-9)
    title = "10,000 permutations (scikit-learn: 5), `Ridge`, 200,000 x 10"
    tables.add_memory(title, rival, used, 500e6)
    assert toy or used < 500e6
