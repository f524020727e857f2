"""`cv_groups`, families, pooled scores and column names."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import f1_score, log_loss, make_scorer, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import fastcv
from fastcv import permutation_test
from fastcv.permutation.schemes import Layout
from tests.parity import counted_refits
from tests.permutation import reference
from tests.permutation.models import patients

X, Y, GROUPS = patients(24, effect=1, visits=(3, 4))
SITES = GROUPS % 3
NUMBERS = X[:, 0] + np.random.default_rng(0).normal(size=len(Y))
FAMILIES = "within_and_between_groups"


def run(model=None, X=X, y=Y, **options):
    options = {"n_permutations": 20, "random_state": 0} | options
    return permutation_test(model or RidgeClassifier(), X, y, **options)


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    ("options", "exchange", "cv"),
    [
        ({"groups": GROUPS}, {"between": GROUPS, "within": SITES}, ms.LeaveOneGroupOut()),
        ({"cv": 2}, {"within": SITES}, ms.StratifiedGroupKFold(2)),
        (
            {"groups": GROUPS, "blocks": 0 * Y, "cv": 2},
            {"between": GROUPS},
            ms.StratifiedGroupKFold(2),
        ),
    ],
)
def test_folds_follow_cv_groups_while_groups_trade(options, exchange, cv):
    found = run(cv_groups=SITES, **options)
    targets = [Y, *reference.labellings(Y, 0, 20, **exchange)]
    expected = [reference.score(RidgeClassifier(), X, y, cv, SITES) for y in targets]
    np.testing.assert_array_equal([found.score, *found.null_scores], expected)
    assert ("inside each of 3 cv_groups" in found.method) == ("blocks" not in options)


def test_groups_that_cross_cv_groups_trade_freely():
    visits = np.arange(len(Y)) % 3
    assert "inside" not in run(groups=GROUPS, cv_groups=visits).method


def test_inner_folds_follow_the_groups_if_sites_are_too_few():
    search = ms.GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}, cv=3)
    assert "Warning" not in run(search, groups=GROUPS, cv_groups=SITES, n_permutations=3).method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv_groups": SITES, "cv": ms.StratifiedKFold(3)}, "keep cv_groups whole"),
        ({"cv_groups": GROUPS}, "only 1 distinct permutation,.*pass them as `groups`"),
        ({"cv_groups": 0 * Y}, "single value"),
        ({"cv_groups": SITES[1:]}, "inconsistent numbers"),
        ({"permute": FAMILIES}, "needs groups"),
        ({"permute": FAMILIES, "groups": Y}, "only 1 distinct|only 2 distinct"),
        ({"permute": FAMILIES, "groups": GROUPS, "blocks": np.arange(72) % 2}, "in one block"),
        ({"score_by": "pooled", "scoring": "r2", "y": 0 * NUMBERS}, "only one value"),
        ({"groups": "patient"}, "must be a data frame"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_errors_name_the_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(**options)


def test_families_are_listed_and_drawn_evenly():
    y, families = np.array([0, 1, 1, 0, 1, 0, 2, 0, 0]), np.array([0, 1, 1, 0, 2, 2, 3, 3, 3])
    expected = set()
    for order in permutations(range(3)):
        donors = [y[families == family] for family in (*order, 3)]
        for parts in product(*map(permutations, donors)):
            labels = np.empty(9, int)
            labels[np.argsort(families, kind="stable")] = np.concatenate(parts)
            expected.add(tuple(labels))
    exchange = Layout.of(y, families, None, compiled=False).exchange(FAMILIES)
    assert exchange.count(1000) == len(expected) == 36
    source = exchange.listed()
    listed = y[np.vstack([source.draw(count)() for count in (5, 1, 30)])]
    assert set(map(tuple, listed)) == expected
    np.testing.assert_array_equal(listed[-1], y)
    drawn, counts = np.unique(y[exchange.drawn(0).draw(7200)()], axis=0, return_counts=True)
    assert set(map(tuple, drawn)) == expected
    assert 150 < counts.min() <= counts.max() < 250


def test_the_draws_of_families_do_not_depend_on_the_batches():
    exchange = Layout.of(NUMBERS, GROUPS, SITES, compiled=True).exchange(FAMILIES)
    source, whole = exchange.drawn(3), exchange.drawn(3).draw(9)()
    np.testing.assert_array_equal(np.vstack([source.draw(n)() for n in (2, 7)]), whole)
    assert (SITES[whole] == SITES).all()
    assert (GROUPS[whole] != GROUPS).any()


def pearson(y, predicted):
    return np.corrcoef(y, predicted)[0, 1]


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    ("model", "y", "cv", "scoring", "metric", "method"),
    [
        (Ridge(), NUMBERS, ms.LeaveOneOut(), "pearson_r", pearson, "predict"),
        (Ridge(), NUMBERS, 4, make_scorer(pearson), pearson, "predict"),
        (Ridge(), NUMBERS, 4, lambda fit, X, y: pearson(y, fit.predict(X)), pearson, "predict"),
        (RidgeClassifier(), Y, 5, "roc_auc", roc_auc_score, "decision_function"),
        (KNeighborsClassifier(), Y, 5, "f1", f1_score, "predict"),
        (
            LogisticRegression(),
            SITES,
            3,
            "neg_log_loss",
            lambda *both: -log_loss(*both),
            "predict_proba",
        ),
    ],
)
def test_pooled_scores(model, y, cv, scoring, metric, method):
    found = run(model, y=y, cv=cv, scoring=scoring, score_by="pooled", n_permutations=3)
    expected = [
        metric(labels, ms.cross_val_predict(model, X, labels, cv=cv, method=method))
        for labels in (y, *reference.labellings(y, 0, 3))
    ]
    np.testing.assert_allclose([found.score, *found.null_scores], expected, atol=1e-8)
    report = fastcv.cv_report(model, X, y, cv=cv, scoring=scoring, score_by="pooled", n_bootstrap=9)
    assert report.mean == report.pooled_score == pytest.approx(found.score)
    assert report.weighted_mean == pytest.approx(found.score)
    assert "undefined_scores" not in {finding.kind for finding in report.findings}


def test_pooled_permutations_take_the_solver():
    with counted_refits(Ridge()) as fits:
        run(Ridge(), y=NUMBERS, cv=ms.LeaveOneOut(), scoring="pearson_r", score_by="pooled")
    assert len(fits) == len(Y)


def test_a_comparison_by_pooled_scores():
    models = {"dummy": DummyClassifier(), "ridge": RidgeClassifier()}
    found = fastcv.compare(models, X, Y, cv=3, scoring="balanced_accuracy", score_by="pooled")
    assert (found.ranking, found.ranked_by) == (["ridge", "dummy"], "pooled_score")
    assert "pooled over the folds" in str(found)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names(frame):
    columns = {
        "y": Y,
        "groups": GROUPS,
        "cv_groups": SITES,
        "blocks": SITES,
        "confounds": GROUPS**2,
    }
    table = frame(dict(zip("abcd", X.T, strict=True)) | columns)
    found, expected = run(X=table, **{name: name for name in columns}), run(**columns)
    np.testing.assert_array_equal(found.null_scores, expected.null_scores)
    options = {name: name for name in columns} | {"n_permutations": 20, "random_state": 0}
    mapped = fastcv.permutation_map(RidgeClassifier(), {"all": table}, **options)
    assert mapped.pvalues["all"] == expected.pvalue


def test_rows_stay_inside_cv_groups_that_equal_the_groups():
    options = {"groups": SITES, "cv_groups": SITES, "permute": "rows", "n_permutations": 19}
    assert "inside each of 3 cv_groups" in permutation_test(Ridge(), X, NUMBERS, **options).method


def test_cv_groups_keep_the_warnings_about_time():
    time = np.arange(72)
    with pytest.warns(UserWarning, match="close in time|later than") as caught:
        permutation_test(
            Ridge(), X, np.sin(time / 4), time=time, cv_groups=time // 18, n_permutations=19
        )
    assert len(caught) == 2


def test_a_scorer_of_the_model_cannot_be_pooled():
    with pytest.raises((TypeError, ValueError), match="cannot read X or the model"):
        permutation_test(
            Ridge(), X, NUMBERS, score_by="pooled", scoring=lambda m, X, y: m.score(X, y)
        )
