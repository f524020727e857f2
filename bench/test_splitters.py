"""Splitters beside their namesakes: five folds, consumed one at a time."""

from collections import deque
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection

import fastcv
from bench import data, limits

SUBJECT = "Splitting"
SHUFFLED = {"shuffle": True, "random_state": 0}
HOLDOUTS = {"n_splits": 5, "random_state": 0}


@pytest.fixture
def race_splitter(race):
    def run(title, name, options, n_rows, *, y=None, groups=None, **targets):
        X = data.featureless(n_rows)

        def splits(module):
            return getattr(module, name)(**options).split(X, y, groups)

        for ours, theirs in zip(splits(fastcv), splits(model_selection), strict=True):
            assert all(map(np.array_equal, ours, theirs))
        race(
            title,
            [lambda: deque(splits(fastcv), maxlen=0)],
            [lambda: deque(splits(model_selection), maxlen=0)],
            **targets,
        )

    return run


@pytest.mark.parametrize(
    ("title", "labels", "options", "floor", "goal"),
    [
        pytest.param("integer groups", data.integer_groups, {}, 50, 100, id="dense"),
        pytest.param("random 64-bit ids", data.sparse_ids, {}, 15, 30, id="sparse"),
        pytest.param("groups, shuffled", data.integer_groups, SHUFFLED, 25, 50, id="shuffled"),
    ],
)
def test_group_kfold(race_splitter, size, title, labels, options, floor, goal):
    groups = labels(size(10_000_000), size(1_000_000))
    title = f"`GroupKFold`, 10M rows, 1M {title}"
    targets = {"floor": floor, "goal": goal}
    if labels is data.integer_groups and not options:
        targets["limit"] = partial(limits.writing_indices, len(groups))
    race_splitter(title, "GroupKFold", options, len(groups), groups=groups, **targets)


@pytest.mark.parametrize(
    ("title", "dtype", "floor", "goal"),
    [
        pytest.param("Arrow", "string[pyarrow]", 25, 50, id="arrow"),
        pytest.param("object", object, 5, 15, id="object"),
    ],
)
def test_group_kfold_on_strings(race_splitter, size, title, dtype, floor, goal):
    groups = pd.Series(data.user_names(size(1_000_000), size(100_000)), dtype=dtype)
    title = f"`GroupKFold`, 1M rows, 100k {title} strings in pandas"
    race_splitter(title, "GroupKFold", {}, len(groups), groups=groups, floor=floor, goal=goal)


def test_stratified_kfold(race_splitter, size):
    y = data.integer_groups(size(10_000_000), 3)
    title = "`StratifiedKFold`, shuffled, 10M rows, 3 classes"
    race_splitter(title, "StratifiedKFold", SHUFFLED, len(y), y=y, floor=6, goal=12)


def test_kfold(race_splitter, size):
    title = "`KFold`, shuffled, 10M rows"
    race_splitter(title, "KFold", SHUFFLED, size(10_000_000), floor=3, goal=6)


def test_stratified_group_kfold(race_splitter, size):
    groups, y = data.integer_groups(size(200_000), size(20_000)), data.classes(size(200_000), 3)
    title = "`StratifiedGroupKFold`, 200k rows, 20k groups, 3 classes"
    race_splitter(
        title, "StratifiedGroupKFold", {}, len(y), y=y, groups=groups, floor=300, goal=1000
    )


def test_stratified_shuffle_split(race_splitter, size):
    y = data.classes(size(1_000_000), 3)
    title = "`StratifiedShuffleSplit`, 1M rows, 3 classes"
    race_splitter(title, "StratifiedShuffleSplit", HOLDOUTS, len(y), y=y, floor=12, goal=25)


def test_group_shuffle_split(race_splitter, size):
    groups = data.integer_groups(size(10_000_000), size(1_000_000))
    title = "`GroupShuffleSplit`, 10M rows, 1M groups"
    race_splitter(
        title, "GroupShuffleSplit", HOLDOUTS, len(groups), groups=groups, floor=10, goal=25
    )


def test_shuffle_split(race_splitter, size):
    race_splitter("`ShuffleSplit`, 10M rows", "ShuffleSplit", HOLDOUTS, size(10_000_000))


def test_time_series_split(race_splitter, size):
    race_splitter("`TimeSeriesSplit`, 10M rows", "TimeSeriesSplit", {}, size(10_000_000))


def test_leave_one_group_out(race_splitter, size):
    groups = data.user_names(size(200_000), size(500))
    title = "`LeaveOneGroupOut`, 200k rows, 500 object strings"
    race_splitter(title, "LeaveOneGroupOut", {}, len(groups), groups=groups, floor=8, goal=20)


def test_train_test_split(race, size):
    X = np.random.default_rng(0).normal(size=(size(1_000_000), 20))
    y = data.classes(size(1_000_000), 3)
    ours, theirs = (
        partial(module.train_test_split, X, y, stratify=y, random_state=0)
        for module in (fastcv, model_selection)
    )
    assert all(map(np.array_equal, ours(), theirs()))
    race("`train_test_split(stratify=y)`, 1M x 20", [ours], [theirs], floor=3, goal=6)


@pytest.mark.parametrize(
    "cv",
    [
        fastcv.GroupTimeSeriesSplit(test_size="1M", gap="7D"),
        fastcv.PurgedKFold(horizon="20D", embargo="5D"),
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.parametrize(("count", "unit"), [(3650, "D"), (1_000_000, "m")])
def test_durations(race, size, cv, count, unit):
    """The rival is fastcv's own `GroupKFold`, on the same times."""
    steps = np.random.default_rng(0).integers(count, size=size(10_000_000))
    times = (np.datetime64("2015-01-01", unit) + steps).astype("M8[ns]")
    X, kind = data.featureless(len(times)), "3,650 dates" if unit == "D" else "1M minutes"
    race(
        f"`{type(cv).__name__}` with durations, 10M rows, {kind}, beside our `GroupKFold`",
        [lambda: deque(cv.split(X, None, times), 0)],
        [lambda: deque(fastcv.GroupKFold().split(X, None, times), 0)],
        floor=0.5,
        subject="Study",
    )
