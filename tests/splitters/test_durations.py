"""Folds whose sizes are lengths of time, against the same rules in pandas."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from fastcv import GroupTimeSeriesSplit, PurgedKFold

DAYS = pd.Series(pd.date_range("2023-01-01", "2023-12-31"))


def pairs(cv, times):
    return [
        (train.tolist(), test.tolist()) for train, test in cv.split(range(len(times)), groups=times)
    ]


def first_tested(cv, times):
    return [str(times[test[0]])[:16] for _, test in pairs(cv, times)]


@pytest.mark.parametrize(
    "length",
    [
        "14D",
        "2W",
        "2 weeks",
        "336h",
        timedelta(14),
        np.timedelta64(2, "W"),
        pd.Timedelta("14D"),
        pd.DateOffset(weeks=2),
        pd.offsets.Day(14),
    ],
)
def test_every_spelling_of_a_fortnight(length):
    sizes = "test_size", "gap", "max_train_size"
    by_length, by_count = (
        GroupTimeSeriesSplit(3, **dict.fromkeys(sizes, size)) for size in (length, 14)
    )
    assert pairs(by_length, DAYS) == pairs(by_count, DAYS)


@pytest.mark.parametrize(
    "convert",
    [
        pd.Series.to_numpy,
        pd.DatetimeIndex,
        pl.from_pandas,
        pa.array,
        pd.Series.to_frame,
        list,
        lambda days: days.dt.date,
        lambda days: days.dt.strftime("%Y-%m-%d"),
        lambda days: days.dt.to_period("D"),
        lambda days: days.to_numpy().astype("M8[D]"),
        lambda days: pl.from_pandas(days).dt.date(),
        lambda days: days.dt.tz_localize("Asia/Tokyo"),
        lambda days: list(days.dt.tz_localize("Europe/Paris")),
        lambda days: pl.from_pandas(days).dt.replace_time_zone("America/New_York"),
    ],
)
def test_months_follow_the_calendar_in_any_container(convert):
    tests = [test for _, test in pairs(GroupTimeSeriesSplit(11, test_size="1M"), convert(DAYS))]
    assert tests == [np.flatnonzero(DAYS.dt.month == month).tolist() for month in range(2, 13)]


def test_a_year_has_its_leap_day():
    days = pd.date_range("2022-01-01", "2025-12-31")
    folds = pairs(GroupTimeSeriesSplit(2, test_size="1Y", max_train_size="1Y"), days)
    assert [[*map(len, pair)] for pair in folds] == [[365, 366], [366, 365]]


def test_a_day_follows_the_clocks_and_hours_do_not():
    hours = pd.date_range("2023-03-20", "2023-03-27 23:00", freq="h", tz="Europe/Paris")
    assert [len(test) for _, test in pairs(GroupTimeSeriesSplit(3, test_size="1D"), hours)] == [
        24,
        23,
        24,
    ]
    assert {len(test) for _, test in pairs(GroupTimeSeriesSplit(5, test_size="12h"), hours)} == {12}


def test_a_span_with_no_rows_is_passed_over():
    days = DAYS[~DAYS.dt.month.isin([10, 11])].reset_index(drop=True)
    assert first_tested(GroupTimeSeriesSplit(2, test_size="1M"), days) == [
        "2023-09-01 00:00",
        "2023-12-01 00:00",
    ]


@given(st.integers(0, 99), st.integers(3, 9), st.integers(0, 5), st.integers(5, 20))
def test_uneven_times_in_any_order(seed, size, gap, longest):
    hours = np.random.default_rng(seed).integers(60 * 24, size=400)
    times, last = np.datetime64("2020-02-01T00") + hours, hours.max()
    cv = GroupTimeSeriesSplit(3, test_size=f"{size}D", gap=f"{gap}D", max_train_size=f"{longest}D")

    def rows(after, until):
        return np.flatnonzero((hours > last - 24 * after) & (hours <= last - 24 * until)).tolist()

    starts = 3 * size, 2 * size, size
    assert pairs(cv, times) == [
        (rows(at + gap + longest, at + gap), rows(at, at - size)) for at in starts
    ]


@given(st.integers(0, 99), st.integers(0, 9), st.integers(0, 9), st.booleans())
def test_purging_drops_just_the_overlap_and_the_embargo(seed, horizon, embargo, as_dates):
    days = np.random.default_rng(seed).integers(100, size=80)
    cv, times = PurgedKFold(4, horizon=horizon, embargo=embargo), days
    if as_dates:
        cv = PurgedKFold(4, horizon=f"{horizon}D", embargo=timedelta(embargo))
        times = np.datetime64("2024-02-01") + days
    folds = pairs(cv, times)
    spans = np.array_split(np.unique(days), 4)
    for (train, test), span in zip(folds, spans, strict=True):
        assert test == np.flatnonzero(np.isin(days, span)).tolist()
        is_kept = (days + horizon < span[0]) | (days > span[-1] + horizon + embargo)
        assert train == np.flatnonzero(is_kept).tolist()


def test_a_number_counts_trading_days():
    days = pd.bdate_range("2024-01-01", periods=15)
    assert pairs(PurgedKFold(3, horizon=1), days)[1][0] == [0, 1, 2, 3, 11, 12, 13, 14]


@pytest.mark.parametrize(
    ("length", "message"),
    [
        ("1m", "ambiguous"),
        ("1.5M", "ambiguous"),
        ("7", "a duration"),
        ("3B", "no fixed meaning"),
        ("0D", "longer than zero"),
        (timedelta(-1), "longer than zero"),
        (np.timedelta64("NaT"), "no length"),
        ("900Y", "too much"),
    ],
)
def test_bad_lengths(length, message):
    with pytest.raises(ValueError, match=message):
        pairs(GroupTimeSeriesSplit(test_size=length), DAYS)


@pytest.mark.parametrize("cv", [GroupTimeSeriesSplit(test_size="7D"), PurgedKFold(horizon="7D")])
def test_bad_times(cv):
    with pytest.raises(ValueError, match="must be one column of dates"):
        pairs(cv, np.arange(99))
    with pytest.raises(ValueError, match="missing"):
        pairs(cv, DAYS.mask(DAYS.index == 5))


def test_a_horizon_that_leaves_nothing():
    with pytest.raises(ValueError, match="no training rows"):
        pairs(PurgedKFold(horizon="1Y"), DAYS)


@pytest.mark.parametrize("frequency", ["B", "BME", "BMS"])
def test_business_dates_fall_into_whole_months(frequency):
    times = pd.date_range("2022-01-01", "2023-09-30", freq=frequency)
    folds = pairs(GroupTimeSeriesSplit(9, test_size="1M"), times)
    assert [set(times[test].month) for _, test in folds] == [{month} for month in range(1, 10)]


def test_a_blank_date_gets_a_warning():
    with pytest.warns(UserWarning, match="such as ''"):
        pairs(GroupTimeSeriesSplit(2), ["2020-01-02", "", "2020-01-03", "2020-01-04"])
