import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris

import fastcv
from fastcv import check_splits
from fastcv.engine.row_hashes import hash_rows

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
SHUFFLED = ms.KFold(shuffle=True, random_state=0)


def kinds(*arguments, **keywords):
    """The worst severity of each kind of finding."""
    return {own.kind: own.severity for own in check_splits(*arguments, **keywords).findings[::-1]}


@pytest.mark.usefixtures("_every_mode")
def test_groups_on_both_sides():
    check = check_splits(ms.KFold(3), np.zeros((12, 1)), groups=np.arange(12) % 4)
    [found] = check.findings
    assert (check.ok, found.count, found.folds, found.examples) == (
        False,
        4,
        (0, 1, 2),
        (0, 1, 2, 3),
    )
    with pytest.raises(ValueError, match=r"4 of 4 groups.*GroupKFold"):
        check.raise_if_failed()
    check_splits(3, np.zeros((12, 1)), groups=np.arange(12) % 4).raise_if_failed()


ROWS = st.lists(st.integers(0, 59), max_size=9, unique=True)


@given(st.lists(st.tuples(st.none() | ROWS, ROWS), min_size=1, max_size=3))
def test_counts_are_those_of_sets(sides):
    groups, time = np.arange(60) // 3, np.arange(60) * 7 % 11
    pairs = [
        (
            np.array(sorted({*range(60)} - {*test}) if train is None else train, int),
            np.array(test, int),
        )
        for train, test in sides
    ]
    expected = {
        "shared_rows": len({row for a, b in pairs for row in {*a} & {*b}}),
        "shared_groups": len({own for a, b in pairs for own in {*groups[a]} & {*groups[b]}}),
        "future_in_training": max(sum(time[a] > min(time[b], default=99)) for a, b in pairs),
        "empty_folds": sum(not (len(a) and len(b)) for a, b in pairs),
    }
    found = {
        own.kind: own.count for own in check_splits(pairs, X, groups=groups, time=time).findings
    }
    assert {kind: found.get(kind, 0) for kind in expected} == expected


@pytest.mark.parametrize(
    "container",
    [
        np.asarray,
        sparse.csr_array,
        lambda X: X[:, 0],
        lambda X: X.round(2).tolist(),
        lambda X: list(map(str, X)),
        lambda X: pd.DataFrame(X).assign(name="a", gap=np.nan, day=pd.Timestamp(0)),
        lambda X: pl.DataFrame(X).with_columns(name=pl.lit(None, pl.String)),
    ],
)
def test_copied_rows(container):
    copied = np.random.default_rng(0).normal(size=(60, 40))
    if container is sparse.csr_array:
        copied = np.c_[copied.clip(0), copied.clip(None, 0)]
    copied[[58, 59, 2]] = copied[[0, 1, 3]]
    [found] = check_splits(ms.KFold(3), container(copied)).findings
    assert (found.kind, found.severity, found.count) == ("identical_rows", "problem", 4)
    assert sorted(found.examples) == [(0, 58), (1, 59)]


@pytest.mark.parametrize(
    "table",
    [
        RNG.integers(3, size=(300, 4)),
        RNG.integers(18, 90, size=(300, 1)),
        RNG.integers(18, 90, size=(3000, 1)) / 7,
        np.eye(30)[RNG.integers(30, size=200)],
        pd.DataFrame(
            {"city": RNG.choice(list("abcdef"), 99), "dose": RNG.choice([0.1, 1 / 3], 99)}
        ),
        load_iris().data,
        np.c_[np.sin(np.arange(240) % 24), np.cos(np.arange(240) % 24)],
        RNG.random((300, 1)).round(3),
        (RNG.random((600, 1)) < 0.5) ^ (RNG.random((600, 30)) < 0.03),
    ],
    ids=["small", "ages", "scaled", "one-hot", "frame", "iris", "hours", "rounded", "correlated"],
)
def test_copies_that_chance_explains_are_a_note(table):
    assert kinds(ms.KFold(len(table) // 2), table) == {"identical_rows": "note"}


@pytest.mark.parametrize(
    "table", [RNG.integers(2, size=(1000, 20)), load_iris().data], ids=["bits", "iris"]
)
def test_a_doubled_table_is_a_problem(table):
    assert kinds(SHUFFLED, np.r_[table, table]) == {"identical_rows": "problem"}


def test_an_empty_list_and_ragged_rows():
    assert kinds([(range(20), [])], [RNG.random((2, 1 + at % 3)) for at in range(20)]) == {
        "empty_folds": "problem"
    }


@pytest.mark.parametrize("cv", [5, SHUFFLED, ms.LeaveOneOut(), ms.ShuffleSplit(random_state=0)])
@pytest.mark.parametrize("load", [load_diabetes, load_breast_cancer])
def test_no_false_alarm(load, cv):
    assert kinds(cv, *load(return_X_y=True)) == {}


def test_time():
    days = pd.Series(pd.date_range("2020-01-01", periods=20).repeat(3)).sample(
        frac=1, random_state=0
    )
    assert kinds(fastcv.GroupTimeSeriesSplit(3), X, time=days) == {}
    assert kinds(ms.TimeSeriesSplit(3), X, time=days) == {"future_in_training": "problem"}
    with pytest.warns(UserWarning, match="time holds text"):
        check_splits(3, X, time=days.dt.strftime("%d/%m/%Y"))


def test_sizes_and_classes():
    groups, y = np.arange(60).clip(40), np.arange(60) // 20
    assert kinds(ms.KFold(3), X, y) == {"absent_classes": "problem"}
    assert kinds(ms.KFold(3), X, np.arange(60) < 2) == {"absent_classes": "problem"}
    assert kinds(ms.KFold(3), X, np.arange(60) % 39 == 0) == {"absent_classes": "note"}
    assert kinds(9, X, groups=groups) == {"lopsided_folds": "problem"}
    assert kinds(ms.LeaveOneGroupOut(), X, groups % 2, groups=groups) == {"lopsided_folds": "note"}


def test_labels_that_differ_in_case_or_spaces():
    [found] = check_splits(2, X, groups=["Ann B", "annb ", "Cy", "Di"] * 15).findings
    assert (found.kind, found.examples) == ("similar_groups", (("Ann B", "annb "),))


def test_row_hashes_ignore_the_container():
    table = np.array([[1, 0, -2], [0, 0, 0], [2**40, 1, 0]])
    for other in (table * 1.0, sparse.csr_array(table), pd.DataFrame(table), table.tolist()):
        np.testing.assert_array_equal(hash_rows(other), hash_rows(table))
    assert len(set(hash_rows(np.array([[1, 2], [2, 1], [2**60, 0], [2**60 + 1, 0]])))) == 4
