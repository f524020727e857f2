"""Searchlights, generalisation across time, and maps with several axes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastcv
from fastcv import permutation_map
from fastcv.permutation import atlases
from tests.parity import counted_refits
from tests.permutation.reference import labellings

rng = np.random.default_rng(0)
Y, RUNS = np.arange(48) % 2, np.arange(48) // 12
X = rng.normal(size=(48, 9)) * np.logspace(-1, 1, 9) + 5 + 0.3 * Y[:, np.newaxis]
EPOCHS = rng.normal(size=(48, 4, 3)) + np.multiply.outer(Y, [0, 1, 0.7])[:, np.newaxis]
SETS = [np.arange(start, min(9, start + 1 + start % 4)) for start in range(9)]
FIXED, STRATIFIED = ms.KFold(3), ms.StratifiedKFold(3)
MODELS = [
    (GaussianNB(), "accuracy"),
    (GaussianNB(), "neg_log_loss"),
    (make_pipeline(StandardScaler(), GaussianNB(priors=[0.25, 0.75])), "roc_auc"),
    (RidgeClassifier(), "roc_auc"),
    (Ridge(), "r2"),
    (make_pipeline(StandardScaler(), LogisticRegression()), "f1"),
    (make_pipeline(PCA(1), LinearDiscriminantAnalysis()), "balanced_accuracy"),
    (SVC(), "accuracy"),
    (DecisionTreeClassifier(random_state=0), "accuracy"),
    (ms.GridSearchCV(RidgeClassifier(), {"alpha": [0.1, 300]}, cv=2), "accuracy"),
]


@pytest.fixture(autouse=True)
def _several_tables(monkeypatch):
    monkeypatch.setattr(atlases, "_SETS_AT_ONCE", 4)


def by_loop(model, trained, tested, y, cv, scoring):
    """The mean score of fits on `trained`, for each of the `tested` tables."""
    scorer, scores = get_scorer(scoring), []
    for train, test in cv.split(trained, y):
        fitted = clone(model).fit(trained[train], y[train])
        scores.append([scorer(fitted, table[test], y[test]) for table in tested])
    return np.mean(scores, axis=0)


def assert_maps(found, expected):
    np.testing.assert_allclose(found.scores, expected[0], atol=1e-9)
    np.testing.assert_allclose(found.null_scores[:2], expected[1:], atol=1e-9)


def mapped(model, Xs, y=Y, most_fits=np.inf, **options):
    options = {"n_permutations": 10, "random_state": 0, "keep_null": True} | options
    with counted_refits(model) as fits:
        found = permutation_map(model, Xs, y, **options)
    assert len(fits) <= most_fits
    return found


@pytest.mark.parametrize("cv", [FIXED, STRATIFIED], ids=["fixed", "stratified"])
@pytest.mark.parametrize(("model", "scoring"), MODELS)
def test_a_searchlight_is_a_loop_over_its_sets(model, scoring, cv):
    found = mapped(model, X, cv=cv, scoring=scoring, neighborhoods=SETS, most_fits=60)
    targets = [Y, *labellings(Y, 0, 2)]
    expected = [
        [by_loop(model, X[:, s], [X[:, s]], y, cv, scoring)[0] for s in SETS] for y in targets
    ]
    assert_maps(found, expected)


@pytest.mark.parametrize("cv", [FIXED, STRATIFIED], ids=["fixed", "stratified"])
@pytest.mark.parametrize(("model", "scoring"), MODELS)
def test_generalisation_is_a_loop_over_pairs_of_times(model, scoring, cv):
    found = mapped(model, EPOCHS, cv=cv, scoring=scoring, generalize=True, most_fits=30)
    tables, targets = EPOCHS.transpose(2, 0, 1), [Y, *labellings(Y, 0, 2)]
    assert_maps(
        found, [[by_loop(model, X, tables, y, cv, scoring) for X in tables] for y in targets]
    )


@pytest.mark.parametrize(
    "places", [{"neighborhoods": [[0, 1], [3], [1, 2, 3]]}, {"generalize": True}]
)
@pytest.mark.parametrize(
    "design",
    [
        {"cv_groups": RUNS, "scoring": ["accuracy", "roc_auc"]},
        {"score_by": "pooled", "scoring": ["f1", "roc_auc"], "cv": 4},
        {"score_by": "group", "groups": np.arange(48) % 24, "scoring": ["roc_auc"], "cv": 2},
        {"confounds": X[:, :2], "scoring": ["neg_log_loss"], "cv": FIXED},
        {
            "confounds": X[:, :2],
            "scoring": ["r2", "pearson_r"],
            "y": EPOCHS[:, 0, 1] + X[:, 1] ** 2,
        },
        {"params": {"sample_weight": 1.0 + RUNS}, "scoring": ["r2"], "y": X[:, 0]},
    ],
)
def test_both_routes_agree_on_every_design(design, places):
    model = Ridge() if "y" in design else GaussianNB()
    found = mapped(model, EPOCHS, most_fits=25, **design, **places)
    with fastcv.config_context(accelerate="never"):
        expected = mapped(model, EPOCHS, **design, **places)
    for name, null in expected.null_scores.items():
        assert null.shape == (10, 3, 3)
        np.testing.assert_allclose(found.null_scores[name], null, atol=1e-9)
        np.testing.assert_array_equal(
            found.pvalues_corrected[name], expected.pvalues_corrected[name]
        )


@pytest.mark.parametrize("cv", [FIXED, ms.ShuffleSplit(2, test_size=0.3, random_state=0)])
def test_naive_bayes_on_awkward_columns(cv):
    y, wide = np.arange(48) % 3, rng.normal(size=(48, 40))
    wide[:, 0], wide[:, 1], wide[5, 2], wide[:, 3] = 7, y, 1e4, wide[:, 3] + 1e5
    sets = [np.arange(40), np.arange(4, 40), [0, 5], [1, 5], [2, 5], [3, 5]]
    options = {"cv": cv, "neighborhoods": sets, "scoring": ["accuracy", "neg_log_loss"]}
    found = mapped(GaussianNB(), wide, y, **options)
    with fastcv.config_context(accelerate="never"):
        expected = mapped(GaussianNB(), wide, y, **options)
    for name, null in expected.null_scores.items():
        np.testing.assert_allclose(found.null_scores[name], null, rtol=1e-9)


def test_every_form_of_neighborhoods_gives_one_map():
    mask = np.array([np.isin(np.arange(9), columns) for columns in SETS])
    frame = pd.DataFrame(X).assign(label=Y)
    forms = [
        sparse.lil_matrix(mask),
        sparse.coo_array(1.0 * mask),
        mask,
        [*mask],
        [*map(set, SETS)],
    ]
    expected = mapped(GaussianNB(), X, neighborhoods=SETS).null_scores
    for form in forms:
        found = mapped(GaussianNB(), frame, "label", neighborhoods=form)
        np.testing.assert_array_equal(found.null_scores, expected)


def test_no_permutations_gives_the_scores_alone():
    found = mapped(Ridge(), X, neighborhoods=SETS, n_permutations=0, most_fits=5)
    expected = [ms.cross_val_score(Ridge(), X[:, columns], Y).mean() for columns in SETS]
    np.testing.assert_allclose(found.scores, expected, atol=1e-9)
    assert found.pvalues is found.pvalues_corrected is None
    assert "the best of 9 scores" in str(found)


def test_results_take_the_shape_of_the_trailing_axes():
    Xs = rng.normal(size=(48, 2, 3, 2))
    found, flat = (mapped(Ridge(), given) for given in (Xs, Xs.reshape(48, 2, 6)))
    for field in ("scores", "pvalues", "pvalues_corrected", "n_unscorable"):
        np.testing.assert_array_equal(getattr(found, field), getattr(flat, field).reshape(3, 2))
    assert found.null_scores.shape == (10, 3, 2)
    assert found.names[3] == (1, 1)


def test_a_searchlight_over_times():
    found = mapped(GaussianNB(), EPOCHS, neighborhoods=[[0], [1], [2], [3], [0, 3]])
    last = mapped(GaussianNB(), EPOCHS[:, [0, 3]])
    np.testing.assert_array_equal(found.null_scores[:, 4], last.null_scores)


def test_workers_and_checkpoints(tmp_path):
    model = make_pipeline(PCA(1), RidgeClassifier())
    options = {"neighborhoods": SETS, "checkpoint": tmp_path / "map"}
    expected = mapped(model, X, neighborhoods=SETS)
    mapped(model, X, n_jobs=2, **options | {"n_permutations": 4})
    found = mapped(model, X, **options)
    np.testing.assert_array_equal(found.null_scores, expected.null_scores)
    with pytest.raises(ValueError, match="different X"):
        mapped(model, X, **options | {"neighborhoods": SETS[::-1]})


@pytest.mark.parametrize(
    ("Xs", "options", "message"),
    [
        (X, {"neighborhoods": [[0], []]}, "Neighborhood 1 has no column"),
        (X, {"neighborhoods": [[0], [9]]}, "outside 0 to 8"),
        (X, {"neighborhoods": [[0], [-1]]}, "outside 0 to 8"),
        (X, {"neighborhoods": np.eye(9, dtype=int)}, "repeats a column"),
        (X, {"neighborhoods": sparse.eye_array(8)}, "places x columns"),
        (X, {"neighborhoods": []}, "no place"),
        (X * np.r_[np.ones(8), np.nan], {"neighborhoods": SETS}, r"(?s)NaN.*neighborhoods 4 to 7"),
        ({"a": X}, {"neighborhoods": SETS}, "one array"),
        (EPOCHS, {"neighborhoods": [[0]], "generalize": True}, "does not go with"),
        (EPOCHS[..., np.newaxis], {"generalize": True}, "samples x features x times"),
    ],
)
def test_errors_name_the_cause(Xs, options, message):
    with pytest.raises(ValueError, match=message):
        permutation_map(GaussianNB(), Xs, Y, n_permutations=2, **options)


def test_named_columns_may_not_move_the_neighborhoods():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "a", "b"])
    options = {"neighborhoods": [[0], [1]], "n_permutations": 0}
    with pytest.raises(ValueError, match="Put the named columns last"):
        permutation_map(Ridge(), frame, "y", **options)
    last = permutation_map(Ridge(), frame[["a", "b", "y"]], "y", **options)
    apart = permutation_map(Ridge(), frame[["a", "b"]], frame["y"], **options)
    np.testing.assert_array_equal(last.scores, apart.scores)
