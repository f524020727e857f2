"""`cross_validate` and `cross_val_score`."""

import array_api_strict
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import model_selection
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import NuSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastcv
from fastcv.metrics.families import ClassMetric
from tests.models.test_linear import BINARY, MULTICLASS, REGRESSION
from tests.parity import IS_BEFORE_1_10, assert_evaluations_alike, assert_same_values, counted_fits

pytestmark = pytest.mark.usefixtures("_trees_are_refitted")

X, y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
GROUPS, WEIGHTS = np.arange(150) % 7, np.linspace(0.1, 3, 150)
SHUFFLED = model_selection.KFold(4, shuffle=True, random_state=0)
SEARCH = model_selection.GridSearchCV(Ridge(), {"alpha": [0.1, 9]}, cv=fastcv.GroupKFold(2))
ROUTES = pytest.mark.parametrize(
    ("estimator", "route"), [(RidgeClassifier(), "solver"), (TREE, "refit")], ids=["ridge", "tree"]
)


def assert_refitted(estimator, *data, **keywords):
    share = assert_evaluations_alike("cross_validate", estimator, *data, route="refit", **keywords)
    assert share == 1


class Picky(DecisionTreeClassifier):
    """Fails unless the first row of iris trains."""

    def fit(self, features, y):
        if not np.array_equal(features[0], X[0]):
            raise ArithmeticError("The first row is missing.")
        return super().fit(features, y)


@ROUTES
def test_many_metrics_training_scores_and_indices(estimator, route):
    options = {"route": route, "exact": True, "return_train_score": True, "return_indices": True}
    scoring, distinct = MULTICLASS[1:] + BINARY, X + WEIGHTS[:, np.newaxis] / 100
    share = assert_evaluations_alike(
        "cross_validate", estimator, distinct, y % 2, scoring=scoring, **options
    )
    assert share == (route == "refit")


def test_regression_metrics_on_the_refit_route():
    assert_refitted(
        DecisionTreeRegressor(random_state=0), X[:, 1:], X[:, 0], scoring=REGRESSION[1:]
    )


def test_refits_are_scored_on_the_kernels(monkeypatch):
    monkeypatch.setattr(ClassMetric, "score", None)
    with pytest.raises(TypeError, match="not callable"):
        fastcv.cross_validate(TREE, X, y, error_score="raise")


@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: model.coef_.sum(),
        lambda model, X, y: {"rows": len(y), "first": model.coef_[0, 0]},
        {"own": lambda model, X, y: model.coef_.sum(), "known": "accuracy"},
    ],
)
def test_scorers_that_need_a_fitted_model(scoring):
    assert_refitted(RidgeClassifier(), X, y, scoring=scoring)


def test_fitted_estimators_are_real():
    ours, theirs = (
        module.cross_validate(Ridge(), X, y, return_estimator=True)["estimator"]
        for module in (fastcv, model_selection)
    )
    assert_same_values([fit.coef_ for fit in ours], [fit.coef_ for fit in theirs], exact=True)


@ROUTES
def test_times_are_positive(estimator, route):
    results = fastcv.cross_validate(estimator, X, y)
    for times in (results["fit_time"], results["score_time"]):
        assert times.shape == (5,)
        assert np.all(times > 0)


@ROUTES
@pytest.mark.parametrize(("verbose", "lines"), [(0, 0), (1, 0), (2, 5), (3, 5)])
def test_verbose(estimator, route, verbose, lines, capsys):
    fastcv.cross_val_score(estimator, X, y, verbose=verbose)
    said = capsys.readouterr()
    assert said.out.count("[CV] END") == lines
    assert ("score" in said.out) == (verbose > 2)
    assert ("solver route" in said.err) == (route == "solver" and verbose > 0)


@pytest.mark.parametrize("error_score", [np.nan, -7])
def test_some_fits_fail(error_score):
    assert_refitted(Picky(random_state=0), X, y, error_score=error_score, return_train_score=True)
    with pytest.warns(FitFailedWarning, match="1 fits failed out of a total of 5"):
        scores = fastcv.cross_val_score(Picky(), X, y, error_score=error_score)
    np.testing.assert_equal(scores[0], error_score)


def test_a_fit_that_the_solver_hands_back_fails():
    weights = np.where(np.arange(150) < 30, 1.0, 0.0)
    options = {"route": "solver", "params": {"sample_weight": weights}}
    assert assert_evaluations_alike("cross_val_score", Ridge(), X[:, 1:], X[:, 0], **options) == 0.2
    with pytest.raises(ValueError, match="non-zero"):
        fastcv.cross_val_score(Ridge(), X, y, params=options["params"], error_score="raise")


def test_all_fits_fail_or_one_raises():
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        fastcv.cross_val_score(Ridge(alpha=-1), X, y)
    with pytest.raises(ArithmeticError):
        fastcv.cross_val_score(Picky(), X, y, error_score="raise")


def test_a_failing_metric_leaves_the_others_alone():
    options = {"route": "solver", "exact": True, "scoring": ["accuracy", "f1"]}
    assert assert_evaluations_alike("cross_validate", RidgeClassifier(), X, y, **options) == 1
    with pytest.warns(UserWarning, match="Scoring failed"):
        results = fastcv.cross_validate(RidgeClassifier(), X, y, scoring=["accuracy", "f1"])
    assert np.isnan(results["test_f1"]).all()
    assert np.isfinite(results["test_accuracy"]).all()


@pytest.mark.parametrize(
    ("estimator", "features"),
    [
        (TREE, sparse.coo_array(X)),
        (TREE, X.tolist()),
        (TREE, pl.DataFrame(X)),
        (TREE, pd.DataFrame(X, index=WEIGHTS)),
        (NuSVC(kernel="precomputed"), X @ X.T),
        (make_pipeline(CountVectorizer(), TREE), [f"w{row[2]:.0f} all" for row in X]),
    ],
)
@pytest.mark.parametrize("name", ["cross_validate", "cross_val_predict", "learning_curve"])
def test_inputs(name, estimator, features):
    labels, options = pd.Series(y).astype(str), {"route": "refit", "cv": SHUFFLED}
    options |= {"train_sizes": [60, 100]} if name == "learning_curve" else {}
    assert assert_evaluations_alike(name, estimator, features, labels, **options) == 1


def test_no_y():
    assert_refitted(KMeans(3, n_init=1, random_state=0), X)


@ROUTES
def test_one_shot_splits(estimator, route):
    splits = SHUFFLED.split(X)
    expected = model_selection.cross_val_score(estimator, X, y, cv=SHUFFLED)
    np.testing.assert_array_equal(fastcv.cross_val_score(estimator, X, y, cv=splits), expected)
    with pytest.raises(IndexError, match="empty after its first use"):
        fastcv.cross_val_score(estimator, X, y, cv=splits)


def test_array_api_arrays_stay_on_their_device(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    device = array_api_strict.Device("device1")
    data = [array_api_strict.asarray(part, device=device) for part in (X[:, 1:], X[:, 0])]
    with sklearn.config_context(array_api_dispatch=True):
        assert_refitted(Ridge(solver="svd"), *data)
        results = fastcv.cross_validate(
            Ridge(solver="svd"), *data, return_estimator=True, return_predictions=True
        )
        predicted = fastcv.cross_val_predict(Ridge(solver="svd"), *data)
    assert results["estimator"][0].coef_.device == predicted.device == device
    assert array_api_strict.all(results["predictions"] == predicted)


def test_params_are_sliced_by_fold():
    assert_refitted(TREE, X, y, params={"sample_weight": WEIGHTS, "check_input": True})


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = Ridge().set_fit_request(sample_weight="trust")
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        params = {"trust": WEIGHTS, "sample_weight": WEIGHTS[::-1], "groups": GROUPS}
        scoring = {
            "weighted": scorer,
            "plain": get_scorer("r2").set_score_request(sample_weight=False),
        }
        options = {"scoring": scoring, "cv": model_selection.GroupKFold(), "params": params}
        assert (
            assert_evaluations_alike("cross_validate", estimator, X, y, route="solver", **options)
            == 0
        )
        assert_refitted(estimator.set_params(solver="svd"), X, y, **options)


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    ("estimator", "keyword"),
    [
        (SEARCH, "groups"),
        (make_pipeline(StandardScaler(), SEARCH), "gridsearchcv__groups"),
        (TransformedTargetRegressor(SEARCH), "groups"),
        (make_pipeline(RFECV(Ridge(), cv=SEARCH.cv), Ridge()), "rfecv__groups"),
    ],
)
def test_a_search_gets_its_training_rows_groups(estimator, keyword):
    by_hand = {keyword: GROUPS}
    options = {"groups": GROUPS, "cv": model_selection.GroupKFold(3)}
    expected = model_selection.cross_val_score(estimator, X, y, params=by_hand, **options)
    np.testing.assert_allclose(fastcv.cross_val_score(estimator, X, y, **options), expected, 1e-9)


@pytest.mark.parametrize(
    ("estimator", "wanted", "n_fits"),
    [
        (RidgeClassifier(), True, 1),
        (RidgeClassifier(), "decision_function", 1),
        (TREE, True, 4),
        (TREE, "predict_proba", 4),
    ],
)
def test_predictions_come_from_the_same_fits(estimator, wanted, n_fits):
    names, method = np.array(["c", "a", "b"])[y], "predict" if wanted is True else wanted
    with counted_fits(estimator) as fits:
        results = fastcv.cross_validate(estimator, X, names, cv=SHUFFLED, return_predictions=wanted)
    assert len(fits) == n_fits
    expected = model_selection.cross_val_predict(estimator, X, names, cv=SHUFFLED, method=method)
    assert_same_values(results.pop("predictions"), expected, exact=False)
    expected = model_selection.cross_validate(estimator, X, names, cv=SHUFFLED)
    assert_same_values(results, expected, exact=True)


def test_predicted_columns_are_aligned_when_a_fold_lacks_a_class():
    arguments, cv = (LogisticRegression(C=0.1), X, y), model_selection.KFold(3)
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        ours = fastcv.cross_validate(*arguments, cv=cv, return_predictions="predict_proba")
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        theirs = model_selection.cross_val_predict(*arguments, cv=cv, method="predict_proba")
    np.testing.assert_array_equal(ours["predictions"], theirs)


def test_predictions_of_a_failed_fit_are_nan():
    with pytest.warns(FitFailedWarning):
        found = fastcv.cross_validate(Picky(), X, y, cv=fastcv.KFold(), return_predictions=True)
    np.testing.assert_array_equal(np.isnan(found["predictions"]), np.arange(150) < 30)


@pytest.mark.filterwarnings("ignore:Scoring failed")
def test_a_fit_that_cannot_predict_spoils_only_its_own_rows():
    model, kinds = make_pipeline(OneHotEncoder(), Ridge()), np.append(9, GROUPS[1:]).reshape(-1, 1)
    with pytest.warns(UserWarning, match="predict failed.*unknown categories"):
        found = fastcv.cross_validate(model, kinds, y, return_predictions=True)
    np.testing.assert_array_equal(np.isnan(found["predictions"]), np.arange(150) < 30)


@ROUTES
@pytest.mark.skipif(not IS_BEFORE_1_10, reason="scikit-learn refuses ranges")
@pytest.mark.parametrize("name", ["cross_val_score", "learning_curve"])
def test_ranges_as_splits(name, estimator, route):
    cv = [(range(0, 150, step), range(1, 150, 9)) for step in (2, 3)]
    options = {"train_sizes": [40]} if name == "learning_curve" else {}
    assert (
        assert_evaluations_alike(name, estimator, X, y, cv=cv, route=route, **options) is not None
    )


def test_predictions_need_a_partition_and_a_method():
    with pytest.raises(ValueError, match="cv tests row 0 0 times"):
        fastcv.cross_validate(TREE, X, y, cv=fastcv.TimeSeriesSplit(), return_predictions=True)
    with pytest.raises(ValueError, match="got 'transform'"):
        fastcv.cross_validate(TREE, X, y, return_predictions="transform")
