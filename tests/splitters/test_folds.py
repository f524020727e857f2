"""Each splitter's folds, beside its namesake's."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn import model_selection

import fastcv
from tests import strategies
from tests.parity import assert_same_pairs, assert_splits_alike, same_state
from tests.splitters import kinds

NAMES = ["KFold", "StratifiedKFold", "GroupKFold"]
SEEDED = [name for name, options in kinds.DROP_INS.items() if "random_state" in options]
fold_counts = st.integers(2, 9)


def arguments(name, labels):
    return {"KFold": (labels,), "StratifiedKFold": (labels, labels)}.get(
        name, (labels, None, labels)
    )


@given(st.integers(0, 70), fold_counts, strategies.shuffling)
def test_kfold(n_rows, n_splits, options):
    assert_splits_alike("KFold", {"n_splits": n_splits, **options}, np.empty(n_rows))


@given(st.lists(st.integers(-2, 4), max_size=70), fold_counts, strategies.shuffling)
def test_stratified_kfold(y, n_splits, options):
    assert_splits_alike("StratifiedKFold", {"n_splits": n_splits, **options}, y, np.array(y))


@given(
    st.lists(st.integers(1, 3) | st.integers(1, 40), max_size=40),
    strategies.generators,
    fold_counts,
    strategies.shuffling,
)
def test_group_kfold_with_tied_sizes(sizes, rng, n_splits, options):
    groups = rng.permutation(np.repeat(rng.permutation(len(sizes)), sizes))
    assert_splits_alike("GroupKFold", {"n_splits": n_splits, **options}, groups, None, groups)


@given(
    strategies.generators,
    st.sampled_from([1, 2, 3, 7, 8, 9, 17, 130]),
    st.integers(1, 30),
    st.integers(2, 5) | st.integers(8, 17),
    strategies.shuffling,
)
def test_stratified_group_kfold(rng, n_classes, n_groups, n_splits, options):
    """Small counts tie often, and then the last bits decide."""
    groups = rng.integers(n_groups, size=rng.integers(1, 40) * n_classes)
    y = rng.integers(n_classes, size=len(groups))
    y = y if rng.integers(3) else y[groups % len(y)]
    assert_splits_alike("StratifiedGroupKFold", {"n_splits": n_splits, **options}, y, y, groups)


@pytest.mark.parametrize("n_classes", [1, 3])
def test_stratified_group_kfold_where_spreads_are_close(n_classes):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(403), [40_000] * 3 + [1, 2] * 200)
    y = rng.integers(n_classes, size=len(groups))
    assert_splits_alike("StratifiedGroupKFold", {"n_splits": 9}, y, y, groups)


@pytest.mark.usefixtures("_every_mode")
def test_stratified_group_kfold_warns_of_an_empty_fold():
    groups, y = [0, 0, 0, 0, 1, 1, 2, 2, 2, 3, 3, 3], [2, 2, 2, 2, 0, 0, 1, 1, 1, 0, 2, 2]
    with pytest.warns(match="least populated"), pytest.warns(match="BalancedGroupKFold"):
        pairs = list(fastcv.StratifiedGroupKFold(4).split(y, y, groups))
    assert [len(test) for _, test in pairs] == [3, 3, 0, 6]


@pytest.mark.usefixtures("_every_mode")
def test_stratified_group_kfold_requires_groups():
    with pytest.raises(ValueError, match="groups are required"):
        next(fastcv.StratifiedGroupKFold().split(range(20), np.arange(20) % 2))


@given(
    st.sampled_from(["RepeatedKFold", "RepeatedStratifiedKFold"]),
    st.lists(st.integers(0, 3), max_size=40),
    st.integers(1, 4),
    st.integers(1, 3),
    strategies.random_states,
)
def test_repeated(name, y, n_splits, n_repeats, seed):
    options = {"n_splits": n_splits, "n_repeats": n_repeats, "random_state": seed}
    assert_splits_alike(name, options, y, y)


@given(st.lists(st.integers(0, 6), max_size=9), st.integers(-1, 5))
def test_leave_out(labels, size):
    assert_splits_alike("LeaveOneOut", {}, labels)
    assert_splits_alike("LeavePOut", {"p": size}, labels)
    assert_splits_alike("LeaveOneGroupOut", {}, labels, None, labels)
    assert_splits_alike("LeavePGroupsOut", {"n_groups": size}, labels, None, labels)


@pytest.mark.parametrize("name", ["LeavePOut", "LeavePGroupsOut"])
def test_leave_out_is_lazy(name):
    splitter, groups = getattr(fastcv, name)(5), np.arange(100_000)
    data = groups, None, groups if "Groups" in name else None
    assert splitter.get_n_splits(*data) == math.comb(100_000, 5)
    assert next(splitter.split(*data))[1].tolist() == [0, 1, 2, 3, 4]


@given(st.lists(st.integers(-2, 4), min_size=1, max_size=30))
def test_predefined(test_fold):
    assert_splits_alike("PredefinedSplit", {"test_fold": test_fold}, None)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n_splits", [255, 256, 257, 600])
@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 3}])
@pytest.mark.slow
def test_more_folds_than_a_byte_can_number(name, n_splits, options):
    labels = np.random.default_rng(0).integers(2 if name == "StratifiedKFold" else 900, size=1500)
    assert_splits_alike(name, {"n_splits": n_splits, **options}, *arguments(name, labels))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("threads", [1, 2, 3, 7])
@pytest.mark.parametrize("step", [1, 2**40])
@pytest.mark.slow
def test_any_thread_count(name, threads, step):
    count = 3 if name == "StratifiedKFold" else 20_000
    labels = np.random.default_rng(0).integers(count, size=650_001) * step
    options = {"n_splits": 3} | ({"shuffle": True, "random_state": 0} if step > 1 else {})
    with fastcv.config_context(threads=threads):
        assert_splits_alike(name, options, *arguments(name, labels))


@pytest.mark.parametrize("name", SEEDED)
def test_global_generator_moves_on_as_each_split_is_taken(name):
    data, found = kinds.arguments(name, np.arange(60) % 2, np.arange(60) % 11), []
    for module in (fastcv, model_selection):
        np.random.seed(5)
        np.random.normal()  # Leaves a second normal variate in the state.
        splits = kinds.build(name, module, random_state=None).split(*data)
        found.append([(*pair, np.random.normal(size=3)) for pair in splits])
    assert_same_pairs(*found)


@pytest.mark.parametrize("name", SEEDED)
def test_other_bit_generators(name):
    data = kinds.arguments(name, np.arange(60) % 2, np.arange(60) % 11)
    ours, theirs = (
        kinds.build(name, module, random_state=np.random.RandomState(np.random.PCG64(1)))
        for module in (fastcv, model_selection)
    )
    assert_same_pairs(ours.split(*data), theirs.split(*data))
    assert same_state(ours.random_state, theirs.random_state)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("KFold", (None,)),
        ("KFold", (range(9), range(8))),
        ("KFold", (range(9), None, range(9))),
        ("StratifiedKFold", (range(9), np.linspace(0, 1, 9))),
        ("StratifiedKFold", (range(9), np.eye(9))),
        ("StratifiedKFold", (range(9), [0] * 8 + [np.nan])),
        ("StratifiedKFold", (range(9), ["a"] * 8 + [None])),
        ("StratifiedKFold", (range(9), np.array([1] * 9, object))),
        ("StratifiedKFold", (range(9), None)),
        ("StratifiedKFold", (range(9), [0] * 10)),
        ("StratifiedKFold", (range(9), [0] * 9, range(9))),
        ("StratifiedKFold", (range(9), np.zeros((9, 1)))),
        ("StratifiedGroupKFold", (range(9), None, range(9))),
        ("StratifiedGroupKFold", (range(9), np.linspace(0, 1, 9), range(9))),
        ("StratifiedGroupKFold", (range(9), [0] * 8, range(9))),
        ("StratifiedGroupKFold", (range(9), np.zeros((9, 1)), [*range(8), np.inf])),
        ("StratifiedShuffleSplit", (range(9), None)),
        ("StratifiedShuffleSplit", (range(9), [0] * 8 + [np.nan])),
        ("StratifiedShuffleSplit", (range(9), [0] * 9, range(9))),
        ("StratifiedShuffleSplit", (range(9), [0] * 10)),
        ("ShuffleSplit", (range(9), range(8))),
        ("ShuffleSplit", (range(9), None, range(9))),
        ("GroupShuffleSplit", (range(9), None, None)),
        ("GroupShuffleSplit", (range(9), None, range(8))),
        ("LeaveOneOut", (range(9), range(8))),
        ("LeaveOneOut", (range(9), None, range(9))),
        ("LeaveOneGroupOut", (range(9), None, None)),
        ("LeaveOneGroupOut", (range(9), None, range(8))),
        ("GroupKFold", (range(9), None, None)),
        ("GroupKFold", (range(9), None, range(8))),
        ("GroupKFold", (range(9), None, [*range(8), np.inf])),
        ("GroupKFold", (range(9), None, np.arange(9) * 1j)),
        ("GroupKFold", (range(9), None, np.zeros((9, 1, 1)))),
    ],
)
def test_errors_and_warnings(name, data):
    assert_splits_alike(name, kinds.SEEDED if "Shuffle" in name else {}, *data)
