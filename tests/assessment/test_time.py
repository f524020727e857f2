"""Overlapping labels, holdouts in time, and dates in what is shown."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

import fastcv
from fastcv import GroupTimeSeriesSplit, Holdout, KFold, PurgedKFold, check_splits, cv_report

DAYS = pd.Series(pd.date_range("2021-01-01", periods=600), name="day")
WALKS = np.random.default_rng(0).normal(size=(620, 4)).cumsum(axis=0)
X, y = WALKS[:600], WALKS[20:, 0] - WALKS[:600, 0]


def problems(result):
    return {found.kind for found in result.findings if found.severity == "problem"}


def test_overlapping_labels_are_found_and_purged():
    model, given = KNeighborsRegressor(), {"time": DAYS, "horizon": "20D"}
    leaky = cv_report(model, X, y, cv=KFold(shuffle=True, random_state=0), **given)
    assert leaky.mean > 0.6
    assert "overlapping_labels" in problems(leaky)
    purged = cv_report(model, X, y, cv=PurgedKFold(horizon="20D"), **given)
    assert purged.mean < 0
    assert not problems(purged)
    assert purged.resampled == "spans of time"


@pytest.mark.parametrize(("days", "overlaps"), [(19, True), (20, False)])
def test_the_border_of_an_overlap(days, overlaps):
    for cv in (GroupTimeSeriesSplit(gap=f"{days}D"), PurgedKFold(horizon=f"{days}D")):
        found = check_splits(cv, X, time=DAYS, horizon="20D")
        assert ("overlapping_labels" in problems(found)) == overlaps


def test_a_horizon_needs_times():
    with pytest.raises(ValueError, match=r"horizon.*time"):
        check_splits(5, X, horizon="20D")


def test_a_holdout_of_the_latest_rows():
    order = np.random.default_rng(0).permutation(600)
    holdout = Holdout(X[order], y[order], time=DAYS[order])
    assert sorted(holdout.train_time) == DAYS[:480].tolist()
    model = Ridge().fit(*holdout.train[:2])
    assert holdout.score(model) == pytest.approx(model.score(X[480:], y[480:]))
    with pytest.raises(ValueError, match="stratify does not go with time"):
        Holdout(X, y > 0, time=DAYS, stratify=True)
    with pytest.warns(UserWarning, match="both sides"):
        Holdout(X, y, time=DAYS, groups=np.arange(600) % 9)


@pytest.mark.parametrize("groups", [None, np.arange(600) // 2])
def test_a_stratified_holdout(groups):
    for seed in range(5):
        holdout = Holdout(X, np.arange(600) < 60, groups=groups, stratify=True, random_state=seed)
        assert holdout.train[1].sum() == 48


def test_the_dates_are_shown():
    cv = GroupTimeSeriesSplit(3, test_size="1M")
    report = cv_report(Ridge(), X, y, time=DAYS, cv=cv)
    assert str(report.by_fold["test_from"][0])[:10] == "2022-05-24"
    assert "2022-05-24" in str(report)
    for draw in (report.plot, lambda ax: fastcv.plot_splits(cv, X, groups=DAYS, ax=ax)):
        ax = draw((figure := Figure()).subplots())
        figure.draw_without_rendering()
        assert any("2022-" in label.get_text() for label in ax.get_xticklabels())


def test_an_inner_search_is_purged_too():
    grid, outer = {"alpha": [1, 1e4]}, PurgedKFold(3, horizon="20D")
    report = cv_report(fastcv.GridSearchCV(Ridge(), grid, cv=2), X, y, time=DAYS, cv=outer)
    expected = []
    for train, test in outer.split(X, groups=DAYS):
        inner = GroupTimeSeriesSplit(2).split(train, groups=train)
        pairs = [(a[train[a] + 20 < train[b].min()], b) for a, b in inner]
        search = GridSearchCV(Ridge(), grid, cv=pairs).fit(X[train], y[train])
        expected.append(search.score(X[test], y[test]))
    np.testing.assert_allclose(report.scores, expected)


def test_a_holdout_of_some_months():
    assert str(Holdout(X, y, time=DAYS, test_size="3M").train_time.max().date()) == "2022-05-23"
    with pytest.raises(ValueError, match="no earlier rows"):
        Holdout(X, y, time=DAYS, test_size="2Y")


def test_predictions_that_train_on_the_future_get_a_warning():
    with pytest.warns(UserWarning, match="later than the first test row"):
        fastcv.out_of_fold(Ridge(), X, y, time=DAYS[::-1], cv=fastcv.TimeSeriesSplit(2))


def test_an_interval_over_few_units_says_so():
    assert "3 groups are too few" in str(cv_report(Ridge(), X, y, groups=np.arange(600) % 3, cv=3))
    assert "too few" not in str(cv_report(Ridge(), X, y, groups=np.arange(600) % 30, cv=3))
