"""Folds that go forward in time."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from sklearn import model_selection

import fastcv
from tests import strategies
from tests.parity import assert_same_pairs, assert_splits_alike, outcome

MONTHS = ["Jan", "Feb", "Mar", "Apr"]


def options(least):
    sizes = st.none() | st.integers(least, 6)
    counts = {"n_splits": st.integers(2, 5), "gap": st.integers(least - 1, 3)}
    return st.fixed_dictionaries({"test_size": sizes, "max_train_size": sizes, **counts})


@given(st.integers(0, 30), options(least=-1))
def test_by_row(n_rows, options):
    assert_splits_alike("TimeSeriesSplit", options, range(n_rows))


@given(st.integers(1, 30), options(least=1), strategies.generators)
def test_by_group_is_time_series_split_over_the_groups(n_days, options, rng):
    days = rng.permutation(np.repeat(np.arange(n_days), rng.integers(1, 4, size=n_days)))
    found = fastcv.GroupTimeSeriesSplit(**options).split(
        days, groups=np.datetime64("1969-12-25") + days
    )
    by_day = outcome(lambda: list(model_selection.TimeSeriesSplit(**options).split(range(n_days))))
    if by_day.error:
        with pytest.raises(ValueError, match=f"too much for {n_days} groups"):
            next(found)
    else:
        rows = [[np.flatnonzero(np.isin(days, side)) for side in pair] for pair in by_day.value]
        assert_same_pairs(found, rows)


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    "times",
    [
        pd.Series(pd.Categorical(MONTHS, ["Dec", *MONTHS], ordered=True)),
        pl.Series(MONTHS, dtype=pl.Enum(MONTHS)),
        pa.array(pd.Categorical(MONTHS, MONTHS, ordered=True)),
        pd.DataFrame({"year": [1, 1, 2, 2], "month": [11, 12, 1, 2]}),
        pd.DataFrame({"year": [1, 1, 2, 2], "month": pd.Categorical(MONTHS, MONTHS, ordered=True)}),
        ["2019-12-31", "2020-01-02", "2020-01-10", "2020-10-01"],
        ["2019/12/31", "2020/01/02", "2020/01/10", "2020/10/01"],
        ["0.25", "0.5", "0.75", "1"],
        ["week 08", "week 09", "week 10", "week 11"],
    ],
)
def test_order_of_time(times):
    pairs = fastcv.GroupTimeSeriesSplit(3).split(range(4), groups=times)
    assert [test.tolist() for _, test in pairs] == [[1], [2], [3]]


@pytest.mark.parametrize(
    "times",
    [
        MONTHS,
        pd.Categorical(MONTHS),
        ["31/12/2019", "02/01/2020", "10/01/2020", "01/10/2020"],
        ["11-2019", "12-2019", "01-2020", "02-2020"],
        ["week 8", "week 9", "week 10", "week 11"],
        ["Q3 2020", "Q4 2020", "Q1 2021", "Q2 2021"],
        [b"30.12.20", b"31.12.20", b"01.01.21", b"02.01.21"],
        [f"2020-01-01 {hour}" for hour in ("10 AM", "11 AM", "01 PM", "02 PM")],
        ["Mon", "Tue", "Wed", "Thu"],
        ["-2", "-1", "0", "1"],
        pl.Series(["8", "9", "10", "11"]),
        pd.DataFrame({"year": [1, 1, 2, 2], "month": ["Nov", "Dec", "Jan", "Feb"]}),
    ],
)
def test_text_that_sorts_out_of_time_is_a_warning(times):
    with pytest.warns(UserWarning, match="sorted letter by letter"):
        next(fastcv.GroupTimeSeriesSplit(3).split(range(4), groups=times))


@pytest.mark.parametrize(
    ("name", "value"), [("gap", -1), ("test_size", 0.2), ("max_train_size", 0)]
)
def test_bad_sizes(name, value):
    with pytest.raises(ValueError, match=f"must be an integer .* {name}={value}"):
        fastcv.GroupTimeSeriesSplit(**{name: value})
