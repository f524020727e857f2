"""Every saving serves every entry point: a table of how many real fits each one makes."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

import fastcv
from tests.parity import counted_fits, counted_refits

pytestmark = pytest.mark.usefixtures("_trees_are_refitted")

X, Y = (array[:120] for array in load_diabetes(return_X_y=True))
TREE = DecisionTreeRegressor(random_state=0)
SEEDED = {"cv": 5, "refit": False}
OVER_CANDIDATES = {
    "GridSearchCV": lambda ms, model, name, values, **options: (
        ms.GridSearchCV(model, {name: values}, **SEEDED, **options)
        .fit(X, Y)
        .cv_results_["mean_test_score"]
    ),
    "RandomizedSearchCV": lambda ms, model, name, values, **options: (
        ms.RandomizedSearchCV(model, {name: values}, n_iter=4, random_state=0, **SEEDED, **options)
        .fit(X, Y)
        .cv_results_["mean_test_score"]
    ),
    "validation_curve": lambda ms, model, name, values, **options: np.array(
        ms.validation_curve(model, X, Y, param_name=name, param_range=values, **options)
    ),
}
OVER_FOLDS = {
    "cross_val_score": lambda ms, model, **options: ms.cross_val_score(model, X, Y, **options),
    "cross_validate": lambda ms, model, **options: ms.cross_validate(
        model, X, Y, scoring=["r2"], **options
    )["test_r2"],
    "learning_curve": lambda ms, model, **options: np.array(
        ms.learning_curve(model, X, Y, **options)[1:]
    ),
}
# The model, its parameter and values, the class whose fits count, and their number out of 20.
SAVINGS = {
    "paths": (
        RandomForestRegressor(random_state=0),
        "n_estimators",
        [1, 2, 3, 4],
        RandomForestRegressor(),
        "fit",
        5,
    ),
    "shared steps": (
        Pipeline([("a", PCA(3)), ("b", TREE)]),
        "b__max_depth",
        [1, 2, 3, 4],
        PCA(),
        "fit_transform",
        5,
    ),
}


@pytest.mark.parametrize("entry", OVER_CANDIDATES)
@pytest.mark.parametrize("saving", SAVINGS)
def test_real_fits_are_shared(entry, saving):
    *grid, counted, method, expected = SAVINGS[saving]
    with counted_fits(counted, method) as fits:
        ours = OVER_CANDIDATES[entry](fastcv, *grid)
    assert len(fits) == expected
    np.testing.assert_array_equal(ours, OVER_CANDIDATES[entry](model_selection, *grid))


def calls(model, name):
    grid = name, [1, 2, 3, 4]
    with_grid = {
        entry: (lambda ms, call=call, **options: call(ms, model, *grid, **options))
        for entry, call in OVER_CANDIDATES.items()
    }
    return with_grid | {
        entry: (lambda ms, call=call, **options: call(ms, model, **options))
        for entry, call in OVER_FOLDS.items()
    }


@pytest.mark.parametrize("entry", OVER_CANDIDATES | OVER_FOLDS)
def test_a_solver_makes_no_real_fit(entry):
    call = calls(Lasso(0.1), "alpha")[entry]
    with counted_refits(Lasso()) as fits:
        ours = call(fastcv)
    # A search refits the candidates whose order rounding leaves in doubt: here, those that tie.
    assert len(fits) <= 10 * entry.endswith("CV")
    np.testing.assert_allclose(ours, call(model_selection), atol=1e-9)


@pytest.mark.parametrize("entry", OVER_CANDIDATES | OVER_FOLDS)
@pytest.mark.parametrize(
    ("model", "name"), [(TREE, "max_depth"), (Lasso(0.1), "alpha")], ids=["refit", "solver"]
)
def test_a_checkpoint_leaves_no_fit_to_make(entry, model, name, tmp_path):
    call = calls(model, name)[entry]
    first = call(fastcv, checkpoint=tmp_path / "fits.db")
    with counted_fits(model) as fits:
        np.testing.assert_array_equal(call(fastcv, checkpoint=tmp_path / "fits.db"), first)
    assert not fits
    np.testing.assert_allclose(first, call(model_selection), atol=1e-9)


def test_a_checkpoint_keeps_no_estimators(tmp_path):
    with pytest.raises(ValueError, match="keeps only scores"):
        fastcv.cross_validate(TREE, X, Y, return_estimator=True, checkpoint=tmp_path / "fits.db")


def test_a_checkpoint_needs_seeded_folds(tmp_path):
    with pytest.warns(UserWarning, match="will draw other folds"):
        fastcv.cross_val_score(TREE, X, Y, cv=fastcv.KFold(shuffle=True), checkpoint=tmp_path / "a")


@pytest.mark.parametrize("order", [1, -1])
def test_a_search_and_cross_val_score_share_a_checkpoint(order, tmp_path):
    options, model = (
        {"checkpoint": tmp_path / "fits.db"},
        DecisionTreeRegressor(max_depth=1, random_state=0),
    )
    both = [
        lambda: fastcv.cross_val_score(model, X, Y, **options).mean(),
        lambda: OVER_CANDIDATES["GridSearchCV"](fastcv, TREE, "max_depth", [1, 2], **options)[0],
    ]
    with counted_fits(TREE) as fits:
        first, second = (call() for call in both[::order])
    assert (first, len(fits)) == (second, 10)
