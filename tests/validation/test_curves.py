"""Learning and validation curves, and their plots."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.tree import DecisionTreeRegressor

import fastcv
from tests.parity import assert_evaluations_alike, assert_same_values, counted_sweeps

pytestmark = pytest.mark.usefixtures("_trees_are_refitted")

X, y = load_diabetes(return_X_y=True)
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)
ALPHAS = {"param_name": "alpha", "param_range": [0.01, 0.1, 1, 10]}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("estimator", "route"), [(Ridge(), "solver"), (TREE, "refit")], ids=str)
def test_learning_curves(estimator, route, shuffle):
    options = {"train_sizes": [300, 4, 50], "shuffle": shuffle, "random_state": 3, "route": route}
    share = assert_evaluations_alike("learning_curve", estimator, X, y, **options)
    assert share == (route == "refit")
    times = fastcv.learning_curve(estimator, X, y, train_sizes=[9, 99], return_times=True)[3:]
    assert np.shape(times) == (2, 2, 5)


@pytest.mark.parametrize("params", [None, {"sample_weight": y / 100}])
def test_learning_curves_by_partial_fit(params):
    options = {"exploit_incremental_learning": True, "params": params}
    ours, theirs = (
        module.learning_curve(SGDRegressor(random_state=0), X, y, **options)
        for module in (fastcv, model_selection)
    )
    assert_same_values(ours, theirs, exact=True)
    with pytest.raises(ValueError, match="needs partial_fit, which Ridge lacks"):
        fastcv.learning_curve(Ridge(), X, y, **options)


@pytest.mark.parametrize(
    ("estimator", "name", "values"),
    [
        (TREE, "max_depth", [1, None, 4]),
        (Ridge(), "alpha", [1, -1]),
        (Ridge(), "solver", ["auto", "svd"]),
    ],
)
def test_validation_curves_that_no_solver_takes_whole(estimator, name, values):
    options = {
        "route": "refit" if estimator is TREE else "solver",
        "param_name": name,
        "param_range": values,
    }
    share = assert_evaluations_alike("validation_curve", estimator, X, y, **options)
    assert share == (1 if estimator is TREE else 0.5)


@pytest.mark.parametrize(
    ("name", "options"),
    [("LearningCurveDisplay", {"train_sizes": [40, 200]}), ("ValidationCurveDisplay", ALPHAS)],
)
def test_plots_are_scikit_learns_from_our_engine(name, options):
    options = options | {"scoring": "neg_mean_absolute_error", "negate_score": True}
    with counted_sweeps() as sweeps:
        ours, theirs = (
            getattr(module, name).from_estimator(Ridge(), X, y, ax=Figure().subplots(), **options)
            for module in (fastcv, model_selection)
        )
    assert sweeps.call_count == 1
    assert type(ours) is getattr(fastcv, name)
    assert ours.ax_.get_ylabel() == theirs.ax_.get_ylabel()
    drawn = [[line.get_xydata() for line in each.lines_] for each in (ours, theirs)]
    assert_same_values(*drawn, exact=False)
