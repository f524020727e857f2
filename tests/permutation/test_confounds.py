from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import fastcv
from fastcv import cv_report, permutation_test
from fastcv.data.confounds import Confounds
from fastcv.permutation.confounding import ConditionalExchange, conditional
from fastcv.permutation.schemes import Layout
from tests.parity import counted_refits
from tests.permutation.reference import labellings

rng = np.random.default_rng(0)
AGE, SITE = rng.uniform(20, 80, 60), np.resize(["north", "south", "west"], 60)
TABLE = pd.DataFrame({"age": AGE, "site": SITE})
DESIGN = np.c_[AGE, SITE == "south", SITE == "west"]
X = rng.normal(size=(60, 4)) + DESIGN @ rng.normal(size=(3, 4)) / 10
NUMBERS = AGE / 10 + X[:, 0] + rng.normal(size=60)
CLASSES = 1 * (AGE + 20 * rng.normal(size=60) > 50)
FIXED = ms.KFold(3)
MODELS = [
    Ridge(),
    make_pipeline(StandardScaler(), SVR(tol=1e-9)),  # Otherwise rounding decides where it stops.
    make_pipeline(PCA(2), LinearRegression()),
    RandomForestRegressor(3, min_samples_leaf=5, random_state=0),
    ms.GridSearchCV(Ridge(), {"alpha": [0.1, 100]}, cv=2),
    RidgeClassifier(),
    make_pipeline(StandardScaler(), LogisticRegression()),
    ms.GridSearchCV(RidgeClassifier(), {"alpha": [0.1, 100]}, cv=2),
]


def by_loop(model, y, cv):
    scores = []
    for train, test in cv.split(X, y):

        def left(values, train=train):
            return values - LinearRegression().fit(DESIGN[train], values[train]).predict(DESIGN)

        features, targets = left(X), y if is_classifier(model) else left(y)
        fitted = clone(model).fit(features[train], targets[train])
        scores.append(fitted.score(features[test], targets[test]))
    return scores


def run(model=None, X=X, y=NUMBERS, **options):
    options = {"n_permutations": 5, "random_state": 0, "confounds": TABLE, "cv": 3} | options
    return permutation_test(Ridge() if model is None else model, X, y, **options)


@pytest.mark.parametrize("cv", [FIXED, ms.StratifiedKFold(3)], ids=["fixed", "stratified"])
@pytest.mark.parametrize("model", MODELS)
def test_confounds_are_regressed_out_on_training_rows(model, cv):
    y, cv = (CLASSES, cv) if is_classifier(model) else (NUMBERS, FIXED)
    with counted_refits(model) as fits:
        found, report = run(model, y=y, cv=cv), cv_report(model, X, y, cv=cv, confounds=TABLE)
    with fastcv.config_context(accelerate="never"):
        refitted = run(model, y=y, cv=cv), cv_report(model, X, y, cv=cv, confounds=TABLE)
    assert len(fits) <= 9
    for test, scores in ((found, report.scores), (refitted[0], refitted[1].scores)):
        np.testing.assert_allclose(scores, by_loop(model, y, cv), atol=1e-6)
        assert test.score == pytest.approx(scores.mean())
    np.testing.assert_allclose(found.null_scores, refitted[0].null_scores, atol=1e-9)
    assert report.pooled_score == pytest.approx(refitted[1].pooled_score)
    assert "age, site" in str(found)
    assert "age, site" in str(report)


def test_the_residuals_of_a_numeric_y_are_permuted():
    fitted = LinearRegression().fit(DESIGN, NUMBERS).predict(DESIGN)
    targets = (fitted + left for left in labellings(NUMBERS - fitted, 0, 5))
    expected = [np.mean(by_loop(Ridge(), y, FIXED)) for y in targets]
    np.testing.assert_allclose(run().null_scores, expected, atol=1e-9)


def test_a_report_is_of_what_the_confounds_leave():
    report = cv_report(
        Ridge(), X, NUMBERS, cv=FIXED, confounds=TABLE, scoring="neg_mean_squared_error"
    )
    plain = cv_report(Ridge(), X, NUMBERS, cv=FIXED, scoring="neg_mean_squared_error")
    alone = cv_report(LinearRegression(), DESIGN, NUMBERS, cv=FIXED, scoring=report.metric)
    assert report.baseline == pytest.approx(alone.mean)
    assert report.fingerprint != plain.fingerprint


@pytest.mark.parametrize(
    "table",
    [
        TABLE.astype({"site": "category"}).assign(again=2 * AGE + 1, flat=3),
        TABLE.assign(site=pd.Categorical(np.arange(60) % 3)),
        TABLE.assign(age=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(AGE, unit="D")),
        TABLE.convert_dtypes(),
        pl.DataFrame({"age": AGE, "site": SITE}),
        TABLE.to_numpy(),
        TABLE.to_numpy().tolist(),
        {"age": AGE.tolist(), "site": SITE},
        DESIGN,
    ],
)
def test_any_table_gives_the_same_result(table):
    np.testing.assert_allclose(run(confounds=table).null_scores, run().null_scores, atol=1e-8)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_steps_still_get_a_frame(frame):
    table = frame(dict(zip("abcd", X.T, strict=True)) | {"age": AGE, "site": SITE, "y": NUMBERS})
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "c"])), Ridge())
    found = run(model, table, "y", confounds=["age", "site"])
    np.testing.assert_allclose(found.null_scores, run(X=X[:, [0, 2]]).null_scores, atol=1e-9)


def test_a_feature_that_is_a_confound_adds_nothing():
    model = make_pipeline(StandardScaler(), Ridge())
    found = run(model, np.c_[X, AGE / 7], n_permutations=2)
    assert found.score == pytest.approx(run(model, n_permutations=2).score, abs=1e-12)


def test_groups_with_one_y_trade_residuals_of_their_mean_confounds():
    groups = np.arange(60) // 2
    options = {"y": NUMBERS[::2][groups], "groups": groups, "confounds": AGE, "score_by": "group"}
    found = run(**options)
    with fastcv.config_context(accelerate="never"):
        np.testing.assert_allclose(found.null_scores, run(**options).null_scores, atol=1e-9)
    assert found.permute == "between_groups"
    assert found.score == pytest.approx(cv_report(Ridge(), X, cv=3, **options).mean)


@pytest.mark.parametrize(
    ("scheme", "groups"), [("rows", None), ("within_and_between_groups", [0, 0, 1, 1])]
)
def test_classes_are_drawn_with_the_odds_of_the_model(scheme, groups):
    y, logits = np.array([0, 1, 2, 2]), rng.normal(size=(4, 3))
    plain = Layout.of(y, groups, None, compiled=True).exchange(scheme)
    exchange = ConditionalExchange(plain.labels, plain.segments, plain=plain, logits=logits)
    counts = Counter(map(tuple, y[exchange.drawn(0).draw(20_000)()]))
    allowed = {tuple(row) for row in y[plain.drawn(0).draw(500)()]}
    assert allowed <= set(permutations(y))
    odds = {labels: np.exp(logits[range(4), labels].sum()) for labels in allowed}
    assert counts.keys() <= allowed
    for labels, weight in odds.items():
        assert counts[labels] / 20_000 == pytest.approx(weight / sum(odds.values()), abs=0.012)


def test_small_blocks_do_not_bias_the_model_of_the_classes():
    pairs, confound = np.arange(6000) // 2, rng.normal(size=6000)
    y = 1 * (confound + 2 * rng.normal(size=3000)[pairs] + rng.logistic(size=6000) > 0)
    plain = Layout.of(y, None, pairs, compiled=True).exchange("rows")
    logits = conditional(plain, Confounds.of(confound, y, None, has_classes=True)).logits
    assert np.polyfit(confound, logits[:, 1] - logits[:, 0], 1)[0] == pytest.approx(1, abs=0.2)


def test_a_checkpoint_knows_the_confounds(tmp_path):
    options = {"model": RidgeClassifier(), "y": CLASSES, "checkpoint": tmp_path / "test"}
    run(**options)
    longer = (
        run(**options, n_permutations=9),
        run(**options | {"checkpoint": None}, n_permutations=9),
    )
    np.testing.assert_array_equal(*(found.null_scores for found in longer))
    with pytest.raises(ValueError, match="different confounds"):
        run(**options, confounds=AGE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confounds": TABLE.assign(age=np.where(AGE > 70, np.nan, AGE))}, "'age' has .* missing"),
        ({"confounds": TABLE.assign(age=np.inf)}, "'age' has infinite"),
        ({"confounds": TABLE.astype(str)}, "'age' is a category with 60 levels"),
        ({"confounds": AGE[1:]}, "59 rows"),
        ({"confounds": TABLE[[]]}, "no column"),
        ({"confounds": rng.normal(size=(60, 45))}, "45 independent columns"),
        ({"confounds": 3 * NUMBERS}, "explain all of y"),
        ({"model": RidgeClassifier(), "y": AGE > 50}, "cannot tell X from the confounds"),
        ({"X": sparse.csr_array(X)}, "sparse"),
        ({"X": np.where(X > 3, np.nan, X)}, "impute X first"),
        ({"model": SVR(kernel="precomputed"), "X": X @ X.T}, "precomputed"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


@pytest.mark.parametrize(
    "wrap",
    [pd.Categorical, pd.CategoricalIndex, lambda codes: {"site": pd.Categorical(codes)}],
)
def test_codes_are_a_category_in_any_categorical_container(wrap):
    given = wrap(np.arange(60) % 3)
    assert Confounds.of(given, NUMBERS, None, has_classes=False).columns.shape == (60, 3)


def test_names_may_come_from_the_frames_columns():
    frame = pd.DataFrame(X).add_prefix("x").join(TABLE)
    named = cv_report(Ridge(), frame, NUMBERS, confounds=frame.columns[-2:])
    assert named.mean == pytest.approx(cv_report(Ridge(), X, NUMBERS, confounds=TABLE).mean)


def test_a_column_keeps_its_bits_whatever_is_beside_it():
    confounds, train = Confounds.of(TABLE, NUMBERS, None, has_classes=False), np.arange(5, 47)
    wide = np.random.default_rng(1).normal(size=(60, 37))
    whole = confounds.from_features(wide, train)
    for columns in ([36], [3, 1], range(9, 20)):
        np.testing.assert_array_equal(
            confounds.from_features(wide[:, columns], train), whole[:, columns]
        )


def test_sites_of_unlike_spread_get_a_warning_unless_they_are_blocks():
    y = np.random.default_rng(1).normal(size=60) * np.where(SITE == "west", 8, 1)
    options = {"confounds": SITE, "n_permutations": 19, "random_state": 0}
    with pytest.warns(UserWarning, match="spreads more widely"):
        assert "spreads more" in permutation_test(Ridge(), X, y, **options).method
    assert "spreads more" not in permutation_test(Ridge(), X, y, blocks=SITE, **options).method
