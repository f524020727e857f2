"""Random folds and holdouts of whole groups that stay balanced."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import model_selection

import fastcv
from tests import strategies
from tests.parity import assert_same_pairs

SEEDS = range(20)
group_sizes = st.lists(st.integers(1, 4) | st.integers(1, 300), min_size=5, max_size=30)


def rows_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def held_out(splitter, groups, y=None):
    return [test for _, test in splitter.split(groups, y, groups)]


def partitions(splitter, groups, y=None):
    folds = [frozenset(groups[test]) for test in held_out(splitter, groups, y)]
    return [
        frozenset(folds[at : at + splitter.n_splits])
        for at in range(0, len(folds), splitter.n_splits)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_folds_that_scikit_learn_leaves_lopsided(seed):
    folds = held_out(fastcv.BalancedGroupKFold(2, random_state=seed), rows_of([10, 10, 1, 1]))
    assert list(map(len, folds)) == [11, 11]

    groups, y = rows_of([6, 6, 4, 4, 4]), np.arange(24) % 2
    folds = held_out(fastcv.BalancedGroupKFold(2, stratify=True, random_state=seed), groups, y)
    assert [np.bincount(y[test]).tolist() for test in folds] == [[6, 6], [6, 6]]

    groups, y = rows_of([4, 2, 3, 3]), [2, 2, 2, 2, 0, 0, 1, 1, 1, 0, 2, 2]
    with pytest.warns(UserWarning, match="absent from a test fold"):
        folds = held_out(fastcv.BalancedGroupKFold(4, stratify=True, random_state=seed), groups, y)
    assert sorted(np.unique(groups[test]).tolist() for test in folds) == [[0], [1], [2], [3]]


@given(group_sizes, st.integers(2, 5), strategies.seeds)
def test_as_even_as_group_kfold_and_no_exchange_helps(sizes, n_splits, seed):
    groups = rows_of(sizes)
    folds = held_out(fastcv.BalancedGroupKFold(n_splits, random_state=seed), groups)
    theirs = list(map(len, held_out(model_selection.GroupKFold(n_splits), groups)))
    assert min(theirs) <= min(map(len, folds)) <= max(map(len, folds)) <= max(theirs)
    for light, heavy in combinations(sorted(folds, key=len), 2):
        sent, returned = ([0, *np.bincount(groups[fold])] for fold in (heavy, light))
        assert not any(0 < a - b < len(heavy) - len(light) for a in sent for b in returned)


@pytest.mark.filterwarnings("ignore:.* (asks for|too little variety|too few groups)")
@given(group_sizes, st.integers(1, 40), strategies.generators, st.sampled_from(range(3)))
def test_never_empty_and_the_same_without_kernels(sizes, n_classes, rng, kind):
    groups = rng.permutation(rows_of(sizes))
    y = rng.integers(n_classes, size=len(groups))
    splitter = [
        fastcv.RepeatedStratifiedGroupKFold(5, 2, random_state=1),
        fastcv.StratifiedGroupShuffleSplit(2, test_size=1, random_state=1),
        fastcv.StratifiedGroupShuffleSplit(2, test_size=2, train_size=0.2, random_state=1),
    ][kind]
    pairs = list(splitter.split(y, y, groups))
    for train, test in pairs:
        assert len(train) * len(test)
        assert set(groups[train]).isdisjoint(groups[test])
    with fastcv.config_context(accelerate="never"):
        assert_same_pairs(splitter.split(y, y, groups), pairs)


@pytest.mark.parametrize("n_groups", [1000, 40_000])
def test_many_groups_balance_to_a_row(n_groups):
    rng = np.random.default_rng(0)
    groups = rows_of(rng.integers(5, 15, size=n_groups))
    y = rng.integers(3, size=len(groups))
    folds = held_out(fastcv.BalancedGroupKFold(7, stratify=True, random_state=0), groups, y)
    assert np.ptp([[len(test), *np.bincount(y[test])] for test in folds], axis=0).max() <= 2


def test_memory_does_not_grow_with_groups_times_classes():
    groups, y = np.arange(40_000) // 2, np.arange(40_000) // 4
    splitter = fastcv.BalancedGroupKFold(2, stratify=True, random_state=0)
    held_out(splitter, groups, y)
    tracemalloc.start()
    folds = held_out(splitter, groups, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert all(len(np.unique(y[test])) == 10_000 for test in folds)


def test_seeds_and_repeats_mix_the_groups_anew():
    groups = rows_of(np.ceil(np.random.default_rng(0).lognormal(3, 0.7, 40)).astype(int))
    by_seed = [partitions(fastcv.BalancedGroupKFold(random_state=s), groups)[0] for s in range(10)]
    for found in (by_seed, partitions(fastcv.RepeatedGroupKFold(random_state=0), groups)):
        mates = [{pair for fold in p for pair in combinations(sorted(fold), 2)} for p in found]
        assert max(len(a & b) / len(a) for a, b in combinations(mates, 2)) < 0.5


def test_repeats_differ_where_only_one_partition_is_best():
    groups = rows_of(range(100, 110))
    splitter = fastcv.RepeatedGroupKFold(random_state=0)
    assert len(set(partitions(splitter, groups))) == 10
    assert all(201 <= len(test) <= 217 for test in held_out(splitter, groups))


def test_stratified_repeats_differ_where_scikit_learns_do_not():
    groups = rows_of(range(1, 9))
    splitters = (fastcv.RepeatedStratifiedGroupKFold(2, 2, random_state=seed) for seed in SEEDS)
    assert all(len(set(partitions(cv, groups, groups % 2))) == 2 for cv in splitters)


@pytest.mark.parametrize(("sizes", "distinct"), [([3, 5], 1), ([10, 10, 1, 1], 2)])
def test_too_little_variety_is_a_warning(sizes, distinct):
    splitter = fastcv.RepeatedGroupKFold(2, 4, random_state=0)
    with pytest.warns(UserWarning, match=f"only {distinct} of the n_repeats=4"):
        found = partitions(splitter, rows_of(sizes))
    assert (len(found), len(set(found))) == (4, distinct)


@pytest.mark.parametrize("seed", SEEDS)
def test_holdout_is_sized_in_rows(seed):
    groups = rows_of([16, 1, 1, 1, 1])
    train, test = fastcv.train_test_split(groups, groups=groups, test_size=0.2, random_state=seed)
    assert (train.tolist(), sorted(test)) == ([0] * 16, [1, 2, 3, 4])


@pytest.mark.parametrize("train_size", [None, 0.5])
def test_holdouts_differ_and_keep_the_classes_shares(train_size):
    rng = np.random.default_rng(0)
    groups = rows_of(rng.integers(1, 30, size=80))
    y = (groups % 5 == 0).astype(int)
    splitter = fastcv.StratifiedGroupShuffleSplit(
        train_size=train_size, test_size=0.2, random_state=0
    )
    pairs = list(splitter.split(y, y, groups))
    assert len({tuple(test) for _, test in pairs}) == 5
    for train, test in pairs:
        np.testing.assert_allclose(np.bincount(y[test]), 0.2 * np.bincount(y), atol=2)
        np.testing.assert_allclose(
            np.bincount(y[train]), (train_size or 0.8) * np.bincount(y), atol=3
        )


def test_holdouts_favour_no_size_of_group():
    groups = rows_of(np.arange(1, 61))
    tests = [fastcv.train_test_split(groups, groups=groups, random_state=s)[1] for s in range(200)]
    chances = np.bincount(np.concatenate([np.unique(test) for test in tests])) / 200
    np.testing.assert_allclose(chances.reshape(3, 20).mean(axis=1), 0.25, atol=0.04)


def test_a_giant_among_many_small_groups():
    groups = rows_of([5000] + [1] * 5000)
    for seed in range(5):
        assert len(fastcv.train_test_split(groups, groups=groups, random_state=seed)[1]) == 2500


def test_train_test_split_keeps_rows_aligned_and_shuffles_them():
    rows, groups, y = np.arange(200), np.arange(200) // 5, np.arange(200) // 100
    a, b, labels_a, labels_b = fastcv.train_test_split(
        rows, y.tolist(), groups=groups, stratify=y, test_size=40
    )
    assert (y[a].tolist(), y[b].tolist()) == (labels_a, labels_b)
    assert np.bincount(labels_b).tolist() == [20, 20]
    assert sorted([*a, *b]) == rows.tolist()
    assert a.tolist() != sorted(a)


def test_few_groups_give_holdouts_that_depend_on_the_seed():
    groups = rows_of([100, 101, 102, 103, 104, 105, 130])
    tests = [
        fastcv.train_test_split(groups, groups=groups, test_size=90, random_state=s)[1]
        for s in SEEDS
    ]
    assert {len(test) for test in tests} == {100, 101, 102, 103, 104}


def test_holdouts_that_repeat_or_lack_a_class_are_warnings():
    groups = rows_of([8, 10, 12, 14, 16, 18, 20, 22, 25, 29])
    with pytest.warns(UserWarning, match="only 2 of the n_splits=5"):
        held_out(fastcv.StratifiedGroupShuffleSplit(random_state=0), groups, groups % 2)
    with pytest.warns(UserWarning, match="absent from the training or the test rows"):
        fastcv.train_test_split(groups, groups=groups, stratify=groups == 0)


def test_a_size_that_groups_cannot_approach_is_a_warning():
    with pytest.warns(UserWarning, match="test_size asks for 10 rows, but whole groups gave 50"):
        fastcv.train_test_split(range(100), groups=rows_of([50, 50]), test_size=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1] * 8}, "groups has 1 distinct label"),
        ({"groups": range(7)}, "inconsistent"),
        ({"shuffle": False}, "shuffle=False .* GroupTimeSeriesSplit"),
        ({"test_size": 8}, "test_size=8"),
        ({"stratify": np.linspace(0, 1, 8)}, "stratify holds continuous .* BinnedStratifiedKFold"),
        ({"stratify": pd.DataFrame({"a": "x", "b": np.arange(8) / 2})}, "such as 0.5"),
        ({"stratify": [0] * 7 + [None]}, "stratify has 1 missing"),
    ],
)
def test_impossible_holdouts(options, message):
    with pytest.raises(ValueError, match=message):
        fastcv.train_test_split(range(8), **{"groups": range(8)} | options)


def test_stratifying_needs_y():
    with pytest.raises(ValueError, match="y is None"):
        held_out(fastcv.BalancedGroupKFold(stratify=True), np.arange(9))
