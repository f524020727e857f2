"""Each splitter's folds, beside its namesake's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection

import fastcv
from tests import strategies
from tests.parity import assert_same_pairs, assert_splits_alike, kernels_only, same_state

NAMES = ["KFold", "StratifiedKFold", "GroupKFold"]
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


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n_splits", [255, 256, 257, 600])
@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 3}])
def test_more_folds_than_a_byte_can_number(name, n_splits, options):
    labels = np.random.default_rng(0).integers(2 if name == "StratifiedKFold" else 900, size=1500)
    assert_splits_alike(name, {"n_splits": n_splits, **options}, *arguments(name, labels))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("threads", [1, 2, 3, 7])
@pytest.mark.parametrize("step", [1, 2**40])
def test_any_thread_count(name, threads, step):
    count = 3 if name == "StratifiedKFold" else 20_000
    labels = np.random.default_rng(0).integers(count, size=650_001) * step
    options = {"n_splits": 3} | ({"shuffle": True, "random_state": 0} if step > 1 else {})
    with fastcv.config_context(threads=threads):
        assert_splits_alike(name, options, *arguments(name, labels))


@pytest.mark.parametrize("name", NAMES)
def test_global_generator_ends_in_the_same_state(name):
    labels, found = np.arange(60) % 6, []
    for module in (fastcv, model_selection):
        np.random.seed(5)
        np.random.normal()  # Leaves a second normal variate in the state.
        pairs = list(getattr(module, name)(shuffle=True).split(*arguments(name, labels)))
        found.append((pairs, np.random.normal(size=3).tolist()))
    assert_same_pairs(found[0][0], found[1][0])
    assert found[0][1] == found[1][1]


@pytest.mark.parametrize("name", NAMES)
def test_other_bit_generators_go_through_numpy(name):
    data = arguments(name, np.arange(60) % 6)
    ours, theirs = (
        getattr(module, name)(shuffle=True, random_state=np.random.RandomState(np.random.PCG64(1)))
        for module in (fastcv, model_selection)
    )
    assert_same_pairs(ours.split(*data), theirs.split(*data))
    assert same_state(ours.random_state, theirs.random_state)


@pytest.mark.parametrize("name", NAMES)
def test_yielded_arrays_are_the_callers_own(name):
    data = arguments(name, np.arange(60) % 6)
    expected = getattr(model_selection, name)().split(*data)
    with kernels_only():
        found = []
        for pair in getattr(fastcv, name)().split(*data):
            found.append([side.copy() for side in pair])
            for side in pair:
                side[:] = -1
    assert_same_pairs(found, expected)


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
        ("GroupKFold", (range(9), None, None)),
        ("GroupKFold", (range(9), None, range(8))),
        ("GroupKFold", (range(9), None, [*range(8), np.inf])),
        ("GroupKFold", (range(9), None, np.arange(9) * 1j)),
        ("GroupKFold", (range(9), None, np.zeros((9, 1, 1)))),
    ],
)
def test_errors_and_warnings(name, data):
    assert_splits_alike(name, {}, *data)
