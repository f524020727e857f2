"""A seed's folds are a promise: these values must never change."""

import zlib

import numpy as np
import pytest

import fastcv
from tests.splitters import kinds


def data_for(name, n_rows, n_groups):
    rng = np.random.RandomState(0)  # Its stream is frozen, unlike a Generator's.
    groups = np.minimum(*rng.randint(n_groups, size=(2, n_rows), dtype=np.int64))
    return kinds.arguments(name, rng.randint(3, size=n_rows, dtype=np.int64), groups)


def checksum(tests):
    return zlib.crc32(np.concatenate([*tests]).astype("<i8").tobytes())


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BalancedGroupKFold", [0, 1, 4, 6, 7, 16, 20]),
        ("BinnedStratifiedKFold", [0, 1, 4, 6, 7, 16, 20]),
        ("MultilabelStratifiedKFold", [2, 6, 9, 11, 12, 14, 16, 21]),
        ("RepeatedGroupKFold", [2, 3, 5, 8, 9, 12, 13, 14, 15, 18, 19, 23]),
        ("RepeatedStratifiedGroupKFold", [0, 1, 4, 6, 7, 8, 9, 11, 16, 17, 20, 21]),
        ("StratifiedGroupShuffleSplit", [2, 3, 5, 12, 13, 14, 15, 18, 19, 23]),
    ],
)
def test_first_test_set(name, expected):
    assert next(kinds.build(name).split(*data_for(name, 24, 12)))[1].tolist() == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BalancedGroupKFold", 839107204),
        ("BinnedStratifiedKFold", 839107204),
        ("MultilabelStratifiedKFold", 3880353187),
        ("RepeatedGroupKFold", 574601681),
        ("RepeatedStratifiedGroupKFold", 468537466),
        ("StratifiedGroupShuffleSplit", 1071298229),
    ],
)
def test_all_test_sets_at_three_sizes(name, expected):
    cases = (data_for(name, 9 * count, count) for count in (20, 900, 50_000))
    assert (
        checksum(test for data in cases for _, test in kinds.build(name).split(*data)) == expected
    )


def test_repeats_that_give_up_some_balance():
    groups = np.repeat(np.arange(10), np.arange(100, 110))
    pairs = fastcv.RepeatedGroupKFold(random_state=0).split(groups, None, groups)
    assert checksum(test for _, test in pairs) == 1452179452


def test_train_test_split():
    X, y, groups = data_for("GroupKFold", 24, 12)
    parts = (
        fastcv.train_test_split(X[:, 0], groups=groups, stratify=s, random_state=0)
        for s in (None, y)
    )
    assert [test.tolist() for _, test in parts] == [[14, 5, 12, 13, 3, 2], [16, 7, 4, 1, 20]]
