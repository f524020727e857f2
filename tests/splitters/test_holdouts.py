"""The shuffle splitters and `train_test_split`, beside their namesakes."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn import model_selection

import fastcv
from tests import strategies
from tests.parity import assert_same_pairs, assert_splits_alike, kernels_only, outcome

sizes = st.none() | st.integers(0, 12) | st.sampled_from([0.1, 0.25, 0.5, 0.7, 1.0])
holdouts = st.fixed_dictionaries(
    {"test_size": sizes, "train_size": sizes, "random_state": strategies.random_states}
)
labels = st.integers(1, 5).flatmap(
    lambda count: st.lists(st.integers(1, count), min_size=6 * count, max_size=60)
)
TABLE = np.arange(120.0).reshape(40, 3)


@given(st.integers(0, 40), st.integers(0, 3), holdouts)
def test_shuffle_split(n_rows, n_splits, options):
    assert_splits_alike("ShuffleSplit", {"n_splits": n_splits, **options}, np.empty(n_rows))


@given(st.lists(st.integers(0, 25), min_size=9), st.sampled_from([1, 8, 9, 17]), holdouts)
def test_group_shuffle_split(groups, n_splits, options):
    options = {"n_splits": n_splits, **options}
    assert_splits_alike("GroupShuffleSplit", options, groups, None, groups)


@given(labels, st.integers(1, 3), holdouts)
def test_stratified_shuffle_split(y, n_splits, options):
    assert_splits_alike("StratifiedShuffleSplit", {"n_splits": n_splits, **options}, y, y)


@pytest.mark.parametrize(
    "rows",
    [
        [[10], [2], [-1]],
        [[1, 10], [1, 9], [0, 0]],
        [[0.0, 1.5], [-0.0, 1.5], [1e20, 0.1]],
        np.array([[0.1, 2], [0.1, 3], [10, 1]], np.float32),
        [["a b", "c"], ["a", "b c"], ["a!", "c"]],
        np.array([[1, "x"], [1.0, "x"], [2, "y"]], object),
        [[True, False], [False, False]],
    ],
)
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_rows_of_labels_sort_as_text(rows, container):
    y = container(np.asarray(rows)[np.random.default_rng(0).integers(len(rows), size=50)])
    assert_splits_alike("StratifiedShuffleSplit", {"random_state": 0}, y, y)


@pytest.mark.parametrize("threads", [1, 3])
def test_any_thread_count(threads):
    y = np.random.default_rng(0).integers(3, size=650_001)
    options = {"test_size": 0.1, "random_state": 0}
    with fastcv.config_context(threads=threads):
        assert_splits_alike("StratifiedShuffleSplit", {"n_splits": 4, **options}, y, y)
        parts = (module.train_test_split(y, **options) for module in (fastcv, model_selection))
        assert_same_pairs(*([part] for part in parts))


@given(labels, st.booleans(), st.booleans(), holdouts)
def test_train_test_split(y, stratify, shuffle, options):
    options |= {"shuffle": shuffle, "stratify": y if stratify else None}
    data = np.arange(len(y)), np.array(y)
    theirs = outcome(lambda: model_selection.train_test_split(*data, **deepcopy(options)))
    if theirs.error is None:
        with kernels_only():
            assert_same_pairs([fastcv.train_test_split(*data, **options)], [theirs.value])
    else:
        assert repr(outcome(lambda: fastcv.train_test_split(*data, **options)).error) == repr(
            theirs.error
        )


@pytest.mark.parametrize(
    "data",
    [
        TABLE,
        np.asfortranarray(TABLE),
        TABLE.reshape(40, 1, 3).astype(">f4"),
        TABLE[:, :0],
        TABLE.astype(str),
        TABLE.astype(np.dtypes.StringDType()),
        TABLE.astype(object),
        np.ma.masked_less(TABLE, 9),
        TABLE.tolist(),
        range(40),
        sparse.coo_array(TABLE),
        pd.DataFrame(TABLE, index=TABLE[::-1, 0]),
        pd.Series(TABLE[:, 0]),
        pl.DataFrame(TABLE),
        pl.Series(TABLE[:, 0]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_containers(data):
    options = {"random_state": 0, "stratify": np.arange(40) % 3}
    expected = model_selection.train_test_split(data, **options)
    with kernels_only():
        found = fastcv.train_test_split(data, **options)
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is type(theirs)
        assert str(ours) == str(theirs)
        assert getattr(ours, "strides", None) == getattr(theirs, "strides", None)


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ((), {}),
        ((TABLE, TABLE[1:]), {}),
        ((TABLE,), {"stratify": TABLE[1:, 0]}),
        ((TABLE,), {"test_size": "half"}),
        ((TABLE,), {"random_state": np.random.default_rng()}),
        ((3,), {}),
    ],
)
def test_errors(arrays, options):
    ours, theirs = (
        outcome(lambda module=module: module.train_test_split(*arrays, **options)).error
        for module in (fastcv, model_selection)
    )
    assert theirs is not None
    assert repr(ours) == repr(theirs)
