"""`permutation_test_score`: its draws, its splitters and where it differs on purpose."""

import inspect
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, strategies as st
from sklearn import model_selection
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import fastcv
from fastcv.data.folds import Folds
from tests import strategies
from tests.parity import assert_tests_alike

pytestmark = pytest.mark.usefixtures("_trees_are_refitted")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(48, 3))
NUMBERS = X[:, 0] + RNG.normal(size=48)
CLASSES, GROUPS = (NUMBERS > 0).astype(int), RNG.integers(7, size=48)


class ByRankOfY(model_selection.KFold):
    def _iter_test_indices(self, X, y=None, groups=None):
        order = np.argsort(y, kind="stable")
        return (order[fold :: self.n_splits] for fold in range(self.n_splits))


def test_signature():
    def defaults(module):
        parameters = inspect.signature(module.permutation_test_score).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]

    assert defaults(fastcv) == defaults(model_selection)


@given(
    st.lists(st.integers(0, 9), min_size=12, max_size=48).filter(lambda ids: len(set(ids)) > 3),
    strategies.random_states,
    strategies.shuffling,
    st.sampled_from([fastcv, model_selection]),
)
def test_shuffles_within_groups(groups, random_state, options, module):
    rows, cv = slice(len(groups)), module.GroupKFold(2, **options)
    keywords = {"groups": np.array(groups), "cv": cv, "random_state": random_state}
    keywords["scoring"] = "neg_mean_squared_error"
    share = assert_tests_alike(Ridge(), X[rows], NUMBERS[rows], route="solver", **keywords)
    assert share == 0 or np.bincount(groups).max() < 6  # Small groups often keep their order.


@pytest.mark.parametrize(
    ("model", "route"),
    [(RidgeClassifier(), "solver"), (DecisionTreeClassifier(random_state=0), "refit")],
)
@pytest.mark.parametrize(
    "cv",
    [
        fastcv.KFold(4, shuffle=True, random_state=1),
        model_selection.GroupShuffleSplit(3, random_state=np.random.RandomState(0)),
        model_selection.LeaveOneGroupOut(),
        model_selection.LeaveOneOut(),
        model_selection.LeavePGroupsOut(2),
        model_selection.PredefinedSplit(np.arange(48) % 4 - 1),
        model_selection.StratifiedGroupKFold(3),
        model_selection.StratifiedShuffleSplit(3, random_state=0),
        ByRankOfY(3),
        [(np.arange(-30, 0), [0, 0, 1, 47]), (np.arange(48) > 9, np.arange(48) < 20)],
        [([*range(20)] * 2, slice(20, 40))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters(model, route, cv):
    options = {"groups": GROUPS, "cv": cv, "n_permutations": 5}
    share = assert_tests_alike(model, X, CLASSES, route=route, exact=True, **options)
    assert share == (route == "refit")


@pytest.mark.parametrize("kind", ["KFold", "StratifiedKFold", "GroupKFold", "ShuffleSplit"])
def test_one_generator_for_the_splitter_and_the_permutations(kind):
    rng = np.random.RandomState(0)
    shuffling = {"shuffle": True} if "KFold" in kind else {}
    cv = getattr(model_selection, kind)(3, random_state=rng, **shuffling)
    options = {"groups": GROUPS, "cv": cv, "random_state": rng}
    assert assert_tests_alike(RidgeClassifier(), X, CLASSES, route="solver", **options) == 0


@pytest.mark.parametrize("model", [RidgeClassifier(), ExtraTreeClassifier()])
def test_everything_draws_from_the_global_generator(model):
    def run(module):
        np.random.seed(0)
        options = {"cv": module.StratifiedKFold(3, shuffle=True), "random_state": None}
        null = module.permutation_test_score(model, X, CLASSES, n_permutations=20, **options)[1]
        return null.tolist(), np.random.random()

    assert run(fastcv) == run(model_selection)


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("kind", ["ShuffleSplit", "RepeatedKFold", "StratifiedShuffleSplit"])
@pytest.mark.parametrize(
    "sharers",
    [(), ("model", "cv"), ("model", "test"), ("model", "cv", "test")],
    ids=lambda sharers: "+".join(sharers) or "global",
)
@pytest.mark.slow
def test_an_estimator_that_shares_a_generator(kind, sharers):
    def run(module):
        np.random.seed(3)
        seeds = dict.fromkeys(sharers, np.random.RandomState(4))
        model = ExtraTreeClassifier(random_state=seeds.get("model"))
        cv = getattr(module, kind)(n_splits=2, random_state=seeds.get("cv", 0 if sharers else None))
        options = {"cv": cv, "n_permutations": 5, "random_state": seeds.get("test", 0)}
        score, null, pvalue = module.permutation_test_score(model, X, CLASSES, **options)
        return score, null.tolist(), pvalue, np.random.rand()

    assert run(fastcv) == run(model_selection)


@pytest.mark.parametrize("kind", ["RepeatedKFold", "RepeatedStratifiedKFold"])
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_repeated_folds_are_made_in_batches(kind, seed):
    cv = getattr(model_selection, kind)(n_splits=3, n_repeats=4, random_state=seed(1))
    with mock.patch.object(Folds, "from_pairs", wraps=Folds.from_pairs) as one_by_one:
        assert_tests_alike(RidgeClassifier(), X, CLASSES, route="solver", exact=True, cv=cv)
    assert one_by_one.call_count == 1


def test_splits_that_were_used_up_are_named():
    with pytest.warns(RuntimeWarning), pytest.warns(UndefinedMetricWarning, match="gave no folds"):
        assert np.isnan(fastcv.permutation_test_score(Ridge(), X, NUMBERS, cv=iter([]))[2])


def test_no_workers():
    assert assert_tests_alike(Ridge(), X, NUMBERS, route="solver", n_jobs=2) == 0
    with pytest.raises(ValueError, match="n_jobs"):
        fastcv.permutation_test_score(Ridge(), X, NUMBERS, n_jobs=0)


def test_other_bit_generators():
    rng = np.random.RandomState(np.random.PCG64(0))
    assert assert_tests_alike(Ridge(), X, NUMBERS, route="solver", random_state=rng) == 0


def test_routed_groups_split_but_do_not_restrict_the_shuffle():
    options = {"cv": fastcv.GroupKFold(3), "params": {"groups": GROUPS}}
    with sklearn.config_context(enable_metadata_routing=True):
        assert assert_tests_alike(Ridge(), X, NUMBERS, route="solver", **options) == 0
        with pytest.raises(ValueError, match="groups"):
            fastcv.permutation_test_score(Ridge(), X, NUMBERS, groups=GROUPS)


@pytest.mark.parametrize(
    "changes",
    [
        {"n_permutations": 0},
        {"n_permutations": 2.5},
        {"cv": 1},
        {"cv": 100},
        {"cv": [([0, 1], [48])]},
        {"cv": [([], [0, 1])]},
        {"cv": [([0, 1], [])]},
        {"cv": model_selection.GroupKFold()},
        {"scoring": "no such"},
        {"scoring": ["r2"]},
        {"random_state": "seed"},
        {"params": {"unknown": 1}},
        {"groups": GROUPS[1:]},
        {"y": None},
        {"y": NUMBERS[1:]},
        {"y": np.append(NUMBERS[1:], np.nan)},
        {"X": X[:, 0]},
        {"X": X[:0], "y": NUMBERS[:0]},
        {"estimator": "Ridge"},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_bad_input_raises_what_scikit_learn_does(changes):
    job = {"estimator": Ridge(), "X": X, "y": NUMBERS} | changes
    with pytest.raises((ValueError, TypeError, IndexError)) as expected:
        model_selection.permutation_test_score(**job)
    with pytest.raises(expected.type):
        fastcv.permutation_test_score(**job)


@pytest.mark.usefixtures("_every_mode")
class TestDifferencesOnPurpose:
    @pytest.mark.parametrize("container", [list, tuple, pd.Series, pd.Categorical])
    def test_groups_in_any_container_are_shuffled_within(self, container):
        groups, job = list("aaaabbbbcccc"), (Ridge(), X[:12], NUMBERS[:12])
        options = {"cv": model_selection.GroupKFold(3), "n_permutations": 19}
        expected = model_selection.permutation_test_score(*job, groups=np.array(groups), **options)
        found = fastcv.permutation_test_score(*job, groups=container(groups), **options)
        np.testing.assert_allclose(found[1], expected[1], rtol=1e-9)
        assert found[2] == expected[2] < 1

    def test_a_nan_score_has_a_nan_pvalue(self):
        options = {"cv": model_selection.LeaveOneOut(), "n_permutations": 19}
        with pytest.warns(UndefinedMetricWarning) as caught:
            result = fastcv.permutation_test_score(Ridge(), X[:6], NUMBERS[:6], **options)
        assert np.isnan(result[2])
        assert "p-value is NaN" in str(caught[-1].message)
        assert caught[-1].filename == __file__

    def test_so_has_a_nan_among_the_permuted_scores(self):
        options = {"cv": fastcv.KFold(4), "scoring": "roc_auc", "n_permutations": 19}
        with pytest.warns(UndefinedMetricWarning):
            score, null, pvalue = fastcv.permutation_test_score(
                RidgeClassifier(), X[:12], np.arange(12) % 2, **options
            )
        assert np.isfinite(score)
        assert 0 < np.isnan(null).sum() < 19
        assert np.isnan(pvalue)

    def test_one_label_for_each_group_warns(self):
        options = {"groups": GROUPS, "cv": fastcv.GroupKFold(3), "n_permutations": 9}
        with pytest.warns(UserWarning, match=r"permutation_test\b"):
            score, null, pvalue = fastcv.permutation_test_score(Ridge(), X, GROUPS**2, **options)
        assert (set(null), pvalue) == ({score}, 1.0)
