import pickle
from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given, strategies as st
from joblib import parallel_config
from scipy import stats
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier

import fastcv
from fastcv import permutation_test
from fastcv.engine import certify_permutations as batches
from fastcv.permutation.schemes import Layout
from tests.parity import counted_fits
from tests.permutation.models import Mortal, Sign, patients


def run(model=None, data=None, **options):
    X, y, groups = data or patients()
    options = {"groups": groups, "n_permutations": 49, "random_state": 0} | options
    return permutation_test(RidgeClassifier() if model is None else model, X, y, **options)


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("stop_after", [None, 1])
def test_few_labellings_are_all_scored(stop_after):
    groups = np.arange(6).repeat(2)
    data = (groups[:, np.newaxis] % 2 - 0.5, groups % 2, groups)
    result = run(Sign(), data, cv=ms.GroupKFold(3), n_permutations=20, stop_after=stop_after)
    assert (result.exact, result.n_permutations, result.permute) == (True, 20, "between_groups")
    assert result.pvalue == 1 / 20
    assert result.pvalue_interval == (1 / 20, 1 / 20)
    assert Counter(np.rint(6 * result.null_scores)) == {0: 1, 2: 9, 4: 9, 6: 1}
    assert not run(Sign(), data, cv=ms.GroupKFold(3), n_permutations=19).exact


@pytest.mark.usefixtures("_every_mode")
def test_rounding_hides_no_tie():
    X, y = np.c_[(-1.0) ** np.arange(15)], [1, 1, 0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 0, 0]
    options = {"cv": ms.KFold(3), "n_permutations": 19, "random_state": 0}
    _, null, pvalue = ms.permutation_test_score(Sign(), X, y, **options)
    result = permutation_test(Sign(), X, y, **options)
    np.testing.assert_array_equal(result.null_scores, null)
    assert (pvalue, result.pvalue) == (0.85, 1.0)


def test_a_tiny_loss_is_not_one_large_tie():
    X, y, groups = patients(effect=3)
    options = {"scoring": "neg_mean_squared_error"}
    assert run(Ridge(), (X, 1e-12 * y, groups), **options).pvalue == 1 / 50


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=6),
    st.booleans(),
)
def test_listing_gives_each_distinct_labelling_once(units, compiled):
    groups = np.arange(len(units)).repeat(np.arange(len(units)) % 3 + 1)
    y, blocks = np.array(units).T
    exchange = Layout.of(y[groups], groups, blocks[groups], compiled=compiled).exchange(
        "between_groups", by_size=False
    )
    orders = map(list, permutations(range(len(y))))
    expected = {tuple(y[own][groups]) for own in orders if (blocks[own] == blocks).all()}
    assert exchange.count(len(expected)) == len(expected)
    assert len(expected) == 1 or exchange.count(len(expected) - 1) is None
    source = exchange.listed()
    found = y[groups][np.vstack([source.draw(n)() for n in (1, len(expected) - 1)])]
    assert set(map(tuple, found)) == expected
    np.testing.assert_array_equal(found[-1], y[groups])


@pytest.mark.parametrize("permute", ["rows", "within_groups", "between_groups"])
def test_blocks_keep_their_own_labels(permute):
    X, y, groups = patients()
    rows, seen = np.arange(len(y)), []
    y = groups if permute == "between_groups" else rows
    blocks = groups % 3 if permute == "between_groups" else rows % 2

    def scorer(model, X, y):
        seen.append(y)
        return 0.0

    cv = [(rows, rows)]
    run(Ridge(), (X, y, groups), cv=cv, scoring=scorer, permute=permute, blocks=blocks)
    donors = np.searchsorted(y, seen)
    assert len(np.unique(donors, axis=0)) == 50
    assert (blocks[donors] == blocks).all()
    assert (groups[donors] == groups).all() == (permute == "within_groups")


def test_auto_says_what_it_chose():
    X, y, groups = patients(effect=2)
    assert run(groups=None).permute == "rows"
    assert "y varies within 30 of them" in str(run(data=(X, np.arange(len(y)) % 2, groups)))
    result = run(data=(X, y, groups), scoring="roc_auc")
    assert (result.permute, result.pvalue) == ("between_groups", 1 / 50)
    assert "each group has one label" in str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize(
    ("model", "cv"), [(RidgeClassifier(), ms.StratifiedGroupKFold(3)), (Ridge(), ms.GroupKFold(3))]
)
def test_a_number_of_folds_keeps_groups_whole(model, cv):
    np.testing.assert_array_equal(run(model, cv=3).null_scores, run(model, cv=cv).null_scores)


def test_the_interval_is_the_binomial_one():
    result = run()
    hits = round(result.pvalue * 50) - 1
    assert result.pvalue_interval == pytest.approx(stats.binomtest(hits, 49).proportion_ci())


@pytest.mark.parametrize("size", [1, 2**18])
@pytest.mark.parametrize("model", [RidgeClassifier(), DecisionTreeClassifier(random_state=0)])
def test_each_metric_stops_at_its_own_hit(model, size, monkeypatch):
    monkeypatch.setattr(batches, "_CACHED_SIZE", size)
    options = {"scoring": ["roc_auc", "f1"], "data": patients(seed=1), "cv": 2}
    whole = run(model, **options)
    with counted_fits(model) as fits:
        early = run(model, n_permutations=10**7, stop_after=4, **options)
    assert len(fits) <= 2 * (max(early.n_permutations.values()) + 1)
    for name, null in whole.null_scores.items():
        draws = np.flatnonzero(null >= whole.score[name] - 1e-12)[3] + 1
        assert (early.pvalue[name], early.n_permutations[name]) == (4 / draws, draws)
        np.testing.assert_array_equal(early.null_scores[name], null[:draws])
        low, high = early.pvalue_interval[name]
        assert stats.nbinom.cdf(draws - 4, 4, low) == pytest.approx(0.025)
        assert draws == 4 or stats.nbinom.sf(draws - 5, 4, high) == pytest.approx(0.025)
    assert run(model, stop_after=50, **options).pvalue == whole.pvalue


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_workers_stop_too(backend):
    options = {"stop_after": 3, "n_permutations": 10**6, "cv": 2}
    with fastcv.config_context(accelerate="never"), parallel_config(backend):
        assert run(Sign(), n_jobs=2, **options).pvalue == run(Sign(), **options).pvalue


@pytest.mark.usefixtures("_every_mode")
def test_metrics_share_their_fits():
    def both(model, X, y):
        return {name: get_scorer(name)(model, X, y) for name in ("f1", "accuracy")}

    Mortal.fits, options = 0, {"n_permutations": 9, "cv": 2}
    results = [run(Mortal(), scoring=own, **options) for own in (["f1", "accuracy"], both)]
    assert Mortal.fits == 2 * 10 * 2
    for name in ("f1", "accuracy"):
        alone = run(Sign(), scoring=name, **options).null_scores
        assert all(np.array_equal(own.null_scores[name], alone) for own in results)


@pytest.mark.parametrize("model", [RidgeClassifier(), LogisticRegression()])
def test_a_labelling_with_no_score_counts_as_a_hit(model):
    groups = np.arange(8).repeat(3)
    X, y = np.c_[groups % 2 + np.linspace(0, 0.1, 24)], groups % 2
    cv = list(ms.KFold(2).split(X))
    result = run(model, (X, y, groups), cv=cv, scoring="roc_auc", n_permutations=70)
    assert (result.n_unscorable, np.isnan(result.null_scores).sum()) == (2, 2)
    assert result.pvalue == (2 + np.sum(result.null_scores == 1)) / 70
    assert "2 could not be scored" in str(result)


def test_other_errors_are_not_hidden():
    def scorer(model, X, y):
        if next(calls) > 20:
            raise MemoryError
        return 0.0

    calls = iter(range(99))
    with pytest.raises(MemoryError):
        run(scoring=scorer)


BY_CLASS = np.argsort(patients()[1])
ROWS = len(BY_CLASS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": ms.LeaveOneGroupOut(), "scoring": "roc_auc"}, "test rows of fold 0 hold only one"),
        ({"model": LogisticRegression(), "cv": [(BY_CLASS[:9], BY_CLASS)]}, "training rows of fo"),
        ({"model": Ridge(), "cv": ms.LeaveOneOut(), "groups": None}, "only one row"),
        ({"cv": [(BY_CLASS, BY_CLASS[:0])]}, "split is empty"),
        ({"cv": iter([])}, "no folds"),
        ({"permute": "between_groups", "groups": None}, "needs groups"),
        ({"score_by": "group", "groups": None}, "needs groups"),
        ({"permute": "between_groups", "groups": np.arange(ROWS) // 9}, "one label a group"),
        ({"score_by": "group", "groups": np.arange(ROWS) // 9}, "one label a group"),
        ({"blocks": np.arange(ROWS) % 2}, "one block, but rows 0 and 1"),
        ({"blocks": [None] * ROWS}, "blocks.*missing"),
        ({"blocks": [0, 1]}, "inconsistent numbers"),
        ({"permute": "groups"}, "'permute' parameter"),
        ({"stop_after": 0}, "'stop_after' parameter"),
        ({"n_permutations": 0}, "'n_permutations' parameter"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


def test_a_test_that_can_exchange_nothing_warns():
    with pytest.warns(UserWarning, match="says nothing") as caught:
        assert run(permute="within_groups").pvalue == 1
    assert caught[0].filename == __file__


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_and_names(library):
    X, y, groups = patients()
    names = library.Series([f"patient {group:02}" for group in groups])
    data = library.DataFrame(X), library.Series(np.array(["ill", "well"])[y].tolist()), names
    np.testing.assert_array_equal(run(data=data).null_scores, run().null_scores)


def test_the_recorded_seed_repeats_the_test():
    first, second = run(random_state=None), run(random_state=None)
    assert first.seed != second.seed
    np.testing.assert_array_equal(run(random_state=first.seed).null_scores, first.null_scores)


def test_weights_and_groups_with_routing_on():
    weights = np.linspace(0.1, 5, ROWS)
    plain = run(params={"sample_weight": weights})
    assert not np.array_equal(plain.null_scores, run().null_scores)
    with sklearn.config_context(enable_metadata_routing=True):
        model = RidgeClassifier().set_fit_request(sample_weight=True)
        scoring = {
            str(flag): get_scorer("accuracy").set_score_request(sample_weight=flag)
            for flag in (False, True)
        }
        routed = run(model, params={"sample_weight": weights}, scoring=scoring)
    np.testing.assert_array_equal(routed.null_scores["False"], plain.null_scores)
    assert routed.score["True"] != plain.score
