"""Designs whose p-value would mislead: groups of unequal size, and labels that can barely move."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

import fastcv
from fastcv import permutation_map, permutation_test
from fastcv.permutation.sizes import size_classes
from tests.parity import assert_tests_alike
from tests.permutation.models import Sign
from tests.permutation.test_routes import on_route

ILL = np.arange(40) % 2
FEW = {"n_permutations": 99, "random_state": 0}


def visits(sizes, labels=ILL, effect=0.0):
    groups = np.arange(len(labels)).repeat(sizes)
    X = np.random.RandomState(0).normal(size=(len(groups), 3))
    return X + effect * labels[groups, np.newaxis], labels[groups], groups


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("model", [DummyClassifier(), DummyRegressor()])
def test_a_label_that_the_size_gives_away_is_not_significant(model):
    X, y, groups = visits(3 + 3 * ILL)
    with pytest.warns(UserWarning, match="size gives its label away.*same number of rows"):
        result = permutation_test(model, X, y, groups=groups)
    with pytest.warns(UserWarning, match="size gives its label away"):
        places = permutation_map(model, {"a": X}, y, groups=groups)
    assert result.pvalue == places.pvalues_corrected["a"] == 1
    assert "Warning: Only groups of like size" in str(result)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        (5, "whole groups (40 groups)"),
        (2 + np.arange(40) % 5, "whole groups of equal size (40"),
        (
            2 + np.random.RandomState(0).permutation(40),
            "equal size or, for 40 with rare sizes, of the nearest size",
        ),
    ],
)
def test_an_effect_is_found_and_the_exchange_is_named(sizes, words):
    X, y, groups = visits(sizes, effect=1)
    result = permutation_test(RidgeClassifier(), X, y, groups=groups, **FEW)
    assert result.pvalue == 0.01
    assert words in result.method


def test_each_labelling_keeps_the_rows_of_each_class():
    X, y, groups = visits(2 + np.arange(40) % 5)
    rows, counts = np.arange(len(y)), set()
    options = {"cv": [(rows, rows)], "scoring": lambda model, X, y: counts.add(y.sum()) or 0.0}
    permutation_test(Sign(), X, y, groups=groups, **options, **FEW)
    assert counts == {y.sum()}


def test_too_few_labellings_for_a_small_p_value():
    X, y, groups = visits([2, 2, 2, 2, 2, 3, 3, 3], np.arange(8) // 4, effect=9)
    with pytest.warns(UserWarning, match="p cannot be under 0.2"):
        assert permutation_test(RidgeClassifier(), X, y, groups=groups, cv=2).pvalue == 0.2


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 2)), min_size=1, max_size=40))
def test_size_classes(groups):
    sizes, blocks = np.array(groups).T
    classes = size_classes(sizes, blocks)
    for number in np.unique(classes):
        is_in = classes == number
        [block] = np.unique(blocks[is_in])
        is_between = (
            (blocks == block) & (sizes >= sizes[is_in].min()) & (sizes <= sizes[is_in].max())
        )
        np.testing.assert_array_equal(is_in, is_between)
        assert not np.ptp(sizes[is_in]) or is_in.sum() <= (4 if len(sizes) <= 24 else 2)


def test_one_stray_label_is_named():
    X, y, groups = visits(5, effect=3)
    y[36] ^= 1
    names = np.char.add("patient ", groups.astype(str))
    with pytest.warns(UserWarning, match=r"1 of the 40 groups \('patient 7'\).*between_groups"):
        result = permutation_test(RidgeClassifier(), X, y, groups=names, scoring="roc_auc")
    assert "patient 7" in str(result)
    meant = permutation_test(RidgeClassifier(), X, y, groups=names, permute="within_groups")
    assert "Warning" not in str(meant)


def test_so_is_an_age_that_barely_changes_between_visits():
    X, age, groups = visits(5, 30.0 + np.arange(40), effect=1)
    with pytest.warns(UserWarning, match="far more between groups"):
        permutation_test(Ridge(), X, age + np.arange(200) % 5 / 12, groups=groups, **FEW)


def test_weights_from_the_real_labels():
    X, y, _ = visits(2, 1 * (np.arange(40) < 8))
    params = {"sample_weight": compute_sample_weight("balanced", y)}
    with pytest.warns(UserWarning, match="favours the real labels.*class_weight"):
        permutation_test(RidgeClassifier(), X, y, params=params, **FEW)


class Aligned(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        if isinstance(y, pd.Series) and not X.index.equals(y.index):
            raise ValueError("X and y have different indexes.")
        return self

    def transform(self, X):
        return np.asarray(X)


@pytest.mark.parametrize(("mode", "route"), [("always", "solver"), ("never", "refit")])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_series_keeps_its_index(mode, route, is_grouped):
    X, y, groups = visits(2, effect=2)
    X, model = pd.DataFrame(X, index=np.arange(80)[::-1] * 3), make_pipeline(Aligned(), Ridge())
    options = {"groups": groups if is_grouped else None, "n_permutations": 19, "random_state": 0}
    with fastcv.config_context(accelerate=mode), on_route(route):
        found, expected = (
            permutation_test(model, X, own, **options) for own in (pd.Series(y, X.index), y)
        )
    assert found.pvalue == 0.05
    np.testing.assert_array_equal(found.null_scores, expected.null_scores)


def test_scikit_learns_own_test_moves_the_index():
    X, y, _ = visits(2)
    model = make_pipeline(Aligned(), Ridge())
    assert assert_tests_alike(model, pd.DataFrame(X), pd.Series(y), route="solver") is None


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_first_error_is_shown(n_jobs):
    X, y, _ = visits(1, effect=9)

    def scorer(model, X, y):
        if model.score(X, y) < 1:
            raise ValueError("not \x1b[31m perfect")
        return 1.0

    options = {"scoring": scorer, "n_permutations": 9, "random_state": 0, "n_jobs": n_jobs, "cv": 2}
    with pytest.warns(UserWarning, match="100% of the permutations.*ValueError: not"):
        result = permutation_test(RidgeClassifier(), X, y, **options)
    with pytest.warns(UserWarning, match="100% of the permutations"):
        places = permutation_map(RidgeClassifier(), {"a": X}, y, **options)
    for shown in map(str, (result, places)):
        assert r"The first error was: ValueError: not \x1b[31m perfect" in shown


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (
            DummyClassifier(),
            ILL,
            {"cv": fastcv.LeaveOneOut(), "scoring": "balanced_accuracy"},
            "one class",
        ),
        (Ridge(), np.r_[8 * [0.1], 1:33], {}, "fold 0 have only one value of y"),
        (RidgeClassifier(), np.array(["a", "b", None, "a", "b"] * 8), {}, "8 missing values"),
        (
            DummyClassifier(),
            np.r_[[0, 1] * 10, [0, 2] * 10],
            {"cv": fastcv.KFold(2), "scoring": "neg_log_loss"},
            "column of another class",
        ),
    ],
)
def test_a_score_that_means_nothing_is_not_tested(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        permutation_test(model, visits(1)[0], y, **options)


@pytest.mark.parametrize("count", [10**12, 10**20])
@pytest.mark.parametrize("test", [permutation_test, fastcv.permutation_test_score])
def test_too_many_permutations(test, count):
    with pytest.raises(ValueError, match="n_permutations"):
        test(Ridge(), *visits(3)[:2], n_permutations=count)


def test_names_are_shown_as_text():
    (X, y, _), name = visits(1), "\x1b[2J"
    options = {"scoring": {name: "accuracy"}, "n_permutations": 3}
    results = [
        permutation_test(Sign(), X, y, **options),
        permutation_map(Sign(), {name: X}, y, **options),
        fastcv.cv_report(Sign(), X, y, scoring={name: "accuracy"})[name],
    ]
    for shown in map(str, results):
        assert r"\x1b[2J" in shown
        assert name not in shown


def test_matched_pairs_whose_cases_have_more_rows():
    X, y, groups = visits(3 + 3 * ILL)
    with pytest.warns(UserWarning, match="like size"):
        test = permutation_test(DummyClassifier(), X, y, groups=groups, blocks=groups // 2, **FEW)
    assert test.pvalue >= 0.5


def test_matched_pairs_whose_sizes_say_nothing_keep_their_power():
    X, y, groups = visits(np.tile([3, 5, 5, 3], 10), effect=2)
    test = permutation_test(RidgeClassifier(), X, y, groups=groups, blocks=groups // 2, **FEW)
    assert test.pvalue == 0.01


def test_rows_in_time():
    X, y, days = visits(25, np.random.RandomState(0).randint(2, size=40))
    forward = {"time": days, "cv": fastcv.GroupTimeSeriesSplit(3), **FEW}
    with pytest.warns(UserWarning, match="close in time have similar labels"):
        permutation_test(RidgeClassifier(), X, y, **forward)
    y = np.random.RandomState(0).permutation(y)
    assert "Warning" not in str(permutation_test(RidgeClassifier(), X, y, **forward))
    with pytest.warns(UserWarning, match="later than their test rows"):
        permutation_test(RidgeClassifier(), X, y, time=days, **FEW)
