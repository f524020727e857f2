"""What holds for every splitter, old or new."""

import pickle
from itertools import islice

import numpy as np
import pytest
import sklearn
from sklearn import model_selection
from sklearn.linear_model import Ridge

import fastcv
from tests.parity import assert_same_pairs, assert_tests_alike
from tests.splitters import kinds

RNG = np.random.default_rng(0)
Y, GROUPS = RNG.integers(3, size=150), RNG.integers(25, size=150)
each_splitter = pytest.mark.parametrize("name", kinds.ALL)
each_new_splitter = pytest.mark.parametrize("name", kinds.NEW)


def first_pairs(splitter, data):
    return list(islice(splitter.split(*data), 40))


def test_none_is_left_out_of_these_tests():
    public = (getattr(fastcv, name) for name in fastcv.__all__ if not name.startswith("Base"))
    assert {kind.__name__ for kind in public if hasattr(kind, "split")} == set(kinds.ALL)


@each_splitter
def test_sides_are_apart(name):
    splitter, data = kinds.build(name), kinds.arguments(name, Y, GROUPS)
    pairs = list(splitter.split(*data))
    assert len(pairs) == splitter.get_n_splits(*data)
    units = GROUPS if name in kinds.GROUPED else np.arange(len(Y))
    for train, test in pairs:
        assert train.dtype == test.dtype == np.intp
        assert len(train) * len(test)
        assert set(units[train]).isdisjoint(units[test])
    if name.endswith("KFold"):
        tested = np.bincount(np.concatenate([test for _, test in pairs]), minlength=len(Y))
        assert set(tested) == {getattr(splitter, "n_repeats", 1)}


@each_splitter
@pytest.mark.parametrize("mode", ["auto", "never"])
def test_the_same_with_and_without_kernels(name, mode):
    data = kinds.arguments(name, Y, GROUPS)
    expected = first_pairs(kinds.build(name), data)
    with fastcv.config_context(accelerate=mode):
        assert_same_pairs(first_pairs(kinds.build(name), data), expected)


@each_splitter
def test_writing_to_indices_or_groups_changes_no_later_split(name):
    data, found = kinds.arguments(name, Y, groups := GROUPS.copy()), []
    expected = first_pairs(kinds.build(name), data)
    for pair in islice(kinds.build(name).split(*data), len(expected)):
        found.append([side.copy() for side in pair])
        for array in (*pair, groups):
            array[:] = -(2**40)
    assert_same_pairs(found, expected)


@each_new_splitter
def test_pickles_under_its_public_name_and_prints_its_options(name):
    splitter, data = kinds.build(name), kinds.arguments(name, Y, GROUPS)
    stored = pickle.dumps(splitter, protocol=0)
    assert f"cfastcv\n{name}\n".encode() in stored
    for twin in (pickle.loads(stored), eval(repr(splitter), vars(fastcv))):
        assert_same_pairs(twin.split(*data), splitter.split(*data))


@each_new_splitter
@pytest.mark.parametrize("routing", [False, True])
def test_as_cv_in_a_search(name, routing):
    X, y, groups = kinds.arguments(name, Y, GROUPS)

    def score(cv, **given):
        search = model_selection.GridSearchCV(Ridge(), {"alpha": [1, 1e6]}, cv=cv)
        return search.fit(X, y, **given).best_score_

    expected = score(list(kinds.build(name).split(X, y, groups)))
    with sklearn.config_context(enable_metadata_routing=routing):
        assert score(kinds.build(name), **{} if groups is None else {"groups": groups}) == expected


@pytest.mark.parametrize("name", [name for name in kinds.ALL if not name.startswith("LeaveP")])
def test_as_cv_in_a_permutation_test(name):
    X, y, groups = kinds.arguments(name, Y, GROUPS)
    options = {"cv": kinds.build(name), "scoring": "neg_mean_squared_error", "n_permutations": 2}
    assert assert_tests_alike(Ridge(), X, y, groups=groups, route="solver", **options) == 0


@each_new_splitter
@pytest.mark.parametrize("n_splits", [0, -1, 2.0, "5", True, None])
def test_bad_counts_are_named(name, n_splits):
    with pytest.raises(ValueError, match=f"n_splits must be .* got n_splits={n_splits!r}"):
        kinds.build(name, n_splits=n_splits)


@each_new_splitter
def test_unequal_lengths(name):
    X, y, groups = kinds.arguments(name, Y, GROUPS)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        next(kinds.build(name).split(X[1:], y, groups))


@pytest.mark.parametrize("name", [name for name in kinds.NEW if "Shuffle" not in name])
def test_too_many_folds(name):
    with pytest.raises(ValueError, match=r"n_splits=151 .* Lower n_splits"):
        next(kinds.build(name, n_splits=151).split(*kinds.arguments(name, Y, GROUPS)))


@pytest.mark.parametrize("name", [name for name in kinds.NEW if "Group" in name])
def test_groups_are_required(name):
    with pytest.raises(ValueError, match="groups are required"):
        next(kinds.build(name).split(Y, Y))
