"""Folds stratified on a continuous target."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from sklearn import model_selection

import fastcv
from fastcv.splitters.binned import quantile_bins
from tests.parity import assert_same_pairs

Y = np.random.default_rng(0).lognormal(size=400)
DECILES = Y.argsort().argsort() // 40


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
@pytest.mark.parametrize(
    "container", [np.asarray, list, np.vstack, pd.Series, pd.DataFrame, pl.Series]
)
def test_is_stratified_kfold_on_the_quantiles(options, container):
    expected = model_selection.StratifiedKFold(**options).split(Y, DECILES)
    assert_same_pairs(fastcv.BinnedStratifiedKFold(**options).split(Y, container(Y)), expected)


def test_with_groups_the_folds_stay_the_same_unless_shuffled():
    groups = np.arange(400) // 2
    pairs = list(fastcv.BinnedStratifiedKFold().split(Y, Y, groups))
    assert_same_pairs(fastcv.BinnedStratifiedKFold().split(Y, Y, groups), pairs)
    assert np.abs([np.bincount(DECILES[test]) - 8 for _, test in pairs]).max() <= 1


@given(
    st.lists(st.integers(0, 3) | st.integers(0, 99), min_size=5),
    st.integers(1, 30),
)
def test_bins_keep_order_and_ties(values, n_bins):
    values = np.sort(values)
    bins = quantile_bins(values, n_bins)
    assert np.all((np.diff(bins) >= 0) & (np.diff(bins) <= np.diff(values)))
    assert bins.max() < n_bins
    assert np.bincount(bins).min() > 0


@pytest.mark.parametrize("rare", [-1.0, 1.0])
def test_a_rare_value_at_either_end_has_its_own_bin(rare):
    y = np.where(np.arange(100) < 10, rare, 0.0)
    assert [
        np.count_nonzero(y[test]) for _, test in fastcv.BinnedStratifiedKFold().split(y, y)
    ] == [2] * 5


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([*range(8), np.nan], "finite numbers.* NaN"),
        ([None, *range(8)], "missing|NaN"),
        (np.ma.masked_less(np.arange(9.0), 1), "1 missing"),
        (np.array(["NaT", *range(8)], "m8[s]"), "1 missing"),
        (list("abcabcabc"), "StratifiedKFold"),
        (np.ones((9, 2)), r"shape \(9, 2\)"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        next(fastcv.BinnedStratifiedKFold().split(range(9), y))


def test_a_tail_of_fewer_rows_than_folds_is_spread():
    y = np.append(np.zeros(146), [100, 200, 300, 400])
    tests = [test for _, test in fastcv.BinnedStratifiedKFold().split(y, y)]
    assert sorted(np.count_nonzero(y[test]) for test in tests) == [0, 1, 1, 1, 1]


def test_an_unused_seed_is_refused():
    with pytest.raises(ValueError, match="random_state=0 has no effect"):
        fastcv.BinnedStratifiedKFold(random_state=0)
