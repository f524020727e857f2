"""Iterative stratification."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy import sparse

import fastcv
from tests import strategies
from tests.parity import assert_same_pairs

Y = (np.random.default_rng(0).random((200, 6)) < [0, 0.03, 0.1, 0.2, 0.3, 0.5]).astype(int)


def naive_folds(y, n_folds):
    folds = np.full(len(y), -1)

    def load(fold, labels):
        return y[folds == fold][:, labels].sum()

    while (left := y[folds < 0].sum(axis=0)).any():
        rarest = np.where(left, left, np.inf).argmin()
        for row in np.flatnonzero(y[:, rarest] & (folds < 0)):
            needs = [(load(f, [rarest]), load(f, y[row]) + sum(folds == f)) for f in range(n_folds)]
            folds[row] = needs.index(min(needs))
    for row in np.flatnonzero(folds < 0):
        folds[row] = np.argmin([sum(folds == fold) for fold in range(n_folds)])
    return folds


@given(strategies.generators, st.integers(5, 40), st.integers(1, 9), st.integers(2, 5))
def test_beside_a_naive_version(rng, n_rows, n_labels, n_splits):
    y = rng.random((n_rows, n_labels)) < rng.random(n_labels) ** 2
    folds = naive_folds(y, n_splits)
    expected = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_splits)]
    assert all(len(test) for _, test in expected)
    assert_same_pairs(fastcv.MultilabelStratifiedKFold(n_splits).split(y, y), expected)


def test_labels_are_even_and_seeds_differ():
    found = set()
    for seed in range(5):
        splitter = fastcv.MultilabelStratifiedKFold(shuffle=True, random_state=seed)
        tests = [test for _, test in splitter.split(Y, Y)]
        assert np.ptp([[len(test), *Y[test].sum(axis=0)] for test in tests], axis=0).max() <= 1
        found.add(tuple(tests[0]))
    assert len(found) == 5


def with_stored_zeros(y):
    table = sparse.csr_array(np.ones_like(y))
    table.data[:] = y.ravel()
    return table


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.bool_,
        np.float32,
        pd.DataFrame,
        pl.DataFrame,
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.lil_array,
        with_stored_zeros,
    ],
)
def test_containers(container):
    splitter, y = fastcv.MultilabelStratifiedKFold(shuffle=True, random_state=0), container(Y)
    stored = getattr(y, "nnz", None)
    assert_same_pairs(splitter.split(Y, y), splitter.split(Y, Y))
    assert getattr(y, "nnz", None) == stored


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        (Y[:, 0], "use StratifiedKFold"),
        ([[0, 1], [2]] * 100, "MultiLabelBinarizer"),
        (pd.Series([[0, 1], [2]] * 100), "MultiLabelBinarizer"),
        (2 * Y, "y holds 2"),
        (sparse.csr_array(-Y), "y holds -1"),
        (Y * np.nan, "NaN"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        next(fastcv.MultilabelStratifiedKFold().split(Y, y))


def test_groups_are_ignored_aloud():
    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        fastcv.MultilabelStratifiedKFold().split(Y, Y, range(200))
