"""The scorer names that scikit-learn lacks, held to SciPy's statistics."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LassoLars, Ridge
from sklearn.metrics import make_scorer
from sklearn.tree import DecisionTreeRegressor

import fastcv
from tests.parity import counted_refits

X, y = load_diabetes(return_X_y=True)
REFERENCES = {
    "pearson_r": make_scorer(lambda *sides: stats.pearsonr(*sides)[0]),
    "spearman_r": make_scorer(lambda *sides: stats.spearmanr(*sides)[0]),
}
NAMES = pytest.mark.parametrize("name", REFERENCES)
CALLS = {
    "cross_val_score": {},
    "permutation_test_score": {"n_permutations": 4},
    "learning_curve": {"train_sizes": [50, 200]},
    "validation_curve": {"param_name": "random_state", "param_range": [1, 2]},
}


@NAMES
@pytest.mark.parametrize("function", CALLS)
@pytest.mark.parametrize(
    "model", [Ridge(), DecisionTreeRegressor(max_depth=3, random_state=0), LassoLars(0.1)], ids=str
)
@pytest.mark.usefixtures("_every_mode")
def test_every_function_and_route(name, function, model):
    ours = getattr(fastcv, function)(model, X, y, scoring=name, **CALLS[function])
    theirs = getattr(model_selection, function)(
        model, X, y, scoring=REFERENCES[name], **CALLS[function]
    )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@NAMES
def test_permutations_stay_on_the_solver_where_rows_repeat(name):
    data = Ridge(), X[np.arange(440) // 2], y[:440]
    with counted_refits(Ridge()) as fits:
        ours = fastcv.permutation_test_score(*data, scoring=name, n_permutations=10)
    theirs = model_selection.permutation_test_score(
        *data, scoring=REFERENCES[name], n_permutations=10
    )
    np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), rtol=0, atol=1e-12)
    assert len(fits) == 5


def test_searches_and_several_metrics():
    grid, options = {"alpha": [0.01, 1]}, {"refit": "spearman_r"}
    ours = fastcv.GridSearchCV(Ridge(), grid, scoring=[*REFERENCES, "r2"], **options).fit(X, y)
    theirs = model_selection.GridSearchCV(Ridge(), grid, scoring=REFERENCES, **options).fit(X, y)
    for key in (f"mean_test_{name}" for name in REFERENCES):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key])
    assert pickle.loads(pickle.dumps(ours)).score(X, y) == pytest.approx(theirs.score(X, y))
    halving = fastcv.HalvingGridSearchCV(Ridge(), grid, scoring="pearson_r").fit(X, y)
    assert 0.5 < halving.best_score_ < 1


@NAMES
def test_reports_and_tests(name):
    expected = model_selection.cross_val_score(Ridge(), X, y, scoring=REFERENCES[name])
    options = {"cv": fastcv.KFold(), "scoring": name}
    assert fastcv.permutation_test(
        Ridge(), X, y, n_permutations=9, **options
    ).score == pytest.approx(expected.mean())
    np.testing.assert_allclose(
        fastcv.cv_report(Ridge(), X, y, n_bootstrap=20, **options).scores, expected
    )


@NAMES
@pytest.mark.parametrize(
    "model", [DummyRegressor(), DecisionTreeRegressor(min_samples_leaf=400)], ids=str
)
def test_constant_predictions_have_no_correlation(name, model):
    with pytest.warns(UndefinedMetricWarning, match="constant"):
        assert np.isnan(fastcv.cross_val_score(model, X, y, scoring=name)).all()
