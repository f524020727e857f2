"""The linear solver on the real labelling: scores, predictions, curves and weights."""

import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, strategies as st
from scipy.linalg import LinAlgWarning
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline

import fastcv
from fastcv.data.folds import Folds
from fastcv.models import features as streamed
from fastcv.models.linear import sweep
from fastcv.models.linear.splits import SplitFits
from tests import strategies
from tests.models.test_linear import BINARY, MULTICLASS, REGRESSION, record, scaled
from tests.parity import IS_BEFORE_1_10, assert_evaluations_alike, assert_tests_alike

pytestmark = pytest.mark.usefixtures("_no_job_is_brief")
X, Y = load_diabetes(return_X_y=True)
WEIGHTS = np.random.default_rng(0).integers(4, size=len(Y))
ALPHAS = np.logspace(-3, 3, 7)


@st.composite
def jobs(draw, *, small_folds=True):
    """A model, X, y and keywords, and whether the scores count or rank."""
    X, classifier = draw(strategies.features()), draw(st.booleans())
    model = draw(strategies.linear_models(classifier=classifier))
    y = draw(strategies.classes_for(X) if classifier else strategies.numbers_for(X))
    cv = strategies.splitters(stratified=classifier)
    cv = draw(cv | strategies.small_folds() if small_folds and len(X) < 50 else cv)
    names = MULTICLASS + BINARY * 3 * bool(y.max() == 1) if classifier else REGRESSION
    params = draw(strategies.weighted(model, X)) if draw(st.booleans()) else {}
    options = {"cv": cv, "scoring": draw(st.sampled_from(names)), "params": params}
    return (model, X, y), options | {"route": "solver", "exact": classifier}


def alpha_of(model):
    return f"{model.steps[-1][0]}__alpha" if isinstance(model, Pipeline) else "alpha"


@given(jobs(), st.booleans())
def test_scores_on_awkward_data(job, on_training):
    record(
        assert_evaluations_alike(
            "cross_validate", *job[0], return_train_score=on_training, **job[1]
        )
    )


@given(jobs(), st.booleans())
def test_predictions_on_awkward_data(job, decides):
    del job[1]["scoring"]
    if decides and job[1]["exact"]:
        job[1].update(method="decision_function", exact=False)
    record(assert_evaluations_alike("cross_val_predict", *job[0], **job[1]))


@given(jobs(small_folds=False), st.booleans())
def test_learning_curves_on_awkward_data(job, shuffle):
    options = {"train_sizes": [0.2, 0.6, 1.0], "shuffle": shuffle, "random_state": 0}
    record(assert_evaluations_alike("learning_curve", *job[0], **options, **job[1]))


@given(jobs(small_folds=False))
def test_validation_curves_on_awkward_data(job):
    name, values = alpha_of(job[0][0]), [10.0, 0.0, 1e-7, 1e-2, 1e5]
    if "LinearRegression" in repr(job[0][0]):
        name, values = name.replace("alpha", "tol"), [1e-6, 0.1]
    record(
        assert_evaluations_alike(
            "validation_curve", *job[0], param_name=name, param_range=values, **job[1]
        )
    )


@given(st.data(), jobs(small_folds=False))
def test_weighted_permutations_on_awkward_data(data, job):
    job[1]["params"] = data.draw(strategies.weighted(*job[0][:2]))
    record(assert_tests_alike(*job[0], n_permutations=4, **job[1]))


@pytest.mark.parametrize("model", [Ridge(), scaled(Ridge()), LinearRegression()], ids=str)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame])
@pytest.mark.slow
def test_nothing_is_handed_back_on_ordinary_data(model, weights, table):
    name = alpha_of(model).replace("alpha", "sample_weight")
    options = {"route": "solver", "params": None if weights is None else {name: weights}}
    data = model, table(X), Y
    assert assert_evaluations_alike("cross_val_score", *data, **options) == 0
    assert assert_evaluations_alike("cross_val_predict", *data, **options) == 0
    assert assert_evaluations_alike("learning_curve", *data, **options) == 0
    assert assert_tests_alike(*data, **options) == 0


@pytest.mark.parametrize("class_weight", ["balanced", {0: 2.0}])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize(
    "cv", [5, model_selection.KFold(20, shuffle=True, random_state=0)], ids=["few", "many"]
)
@pytest.mark.slow
def test_class_weights_hand_nothing_back(class_weight, load, cv):
    data = scaled(RidgeClassifier(class_weight=class_weight)), *load(return_X_y=True)
    options = {"route": "solver", "exact": True, "cv": cv}
    assert assert_evaluations_alike("cross_validate", *data, scoring=["accuracy"], **options) == 0
    assert assert_tests_alike(*data, n_permutations=3, **options) == 0


@pytest.mark.parametrize("shape", [(300, 150), (600, 10)], ids=["squat", "many classes"])
def test_fits_that_would_share_little_are_made_afresh(shape, monkeypatch):
    monkeypatch.setattr(SplitFits, "fit", None)
    rng = np.random.default_rng(0)
    model = scaled(RidgeClassifier(class_weight="balanced"))
    data = model, rng.normal(size=shape), np.arange(shape[0]) % (shape[0] // 50)
    options = {
        "route": "solver",
        "params": {"ridgeclassifier__sample_weight": rng.random(shape[0])},
    }
    assert assert_evaluations_alike("learning_curve", *data, **options) == 0
    assert (
        assert_evaluations_alike("cross_val_predict", *data, method="decision_function", **options)
        == 0
    )
    assert assert_tests_alike(*data, n_permutations=2, **options) == 0


def test_float32_weights():
    params = {"sample_weight": WEIGHTS.astype(np.float32)}
    assert (
        assert_evaluations_alike("cross_val_score", Ridge(), X, Y, params=params, route="solver")
        == 0
    )


def test_routed_weights_reach_the_steps_that_ask():
    with sklearn.config_context(enable_metadata_routing=True):
        model = scaled(Ridge().set_fit_request(sample_weight="w"))
        for request in (False, "w"):
            model[0].set_fit_request(sample_weight=request)
            options = {"route": "solver", "params": {"w": WEIGHTS}}
            assert assert_evaluations_alike("cross_val_score", model, X, Y, **options) == 0
        model[1].set_score_request(sample_weight=False)  # Before 1.10, Pipeline.score raises.
        route = "refit" if IS_BEFORE_1_10 else "solver"
        assert_evaluations_alike("cross_val_score", model, X, Y, **options | {"route": route})


@pytest.mark.parametrize("cv", [5, model_selection.KFold(60)], ids=["few", "many"])
def test_units_that_make_a_real_ridge_warn(cv):
    unequal = X * np.geomspace(1, 1e10, X.shape[1])
    with pytest.warns(LinAlgWarning):
        fastcv.cross_val_score(Ridge(), unequal, Y, cv=cv)
    assert_evaluations_alike("cross_val_score", Ridge(), unequal, Y, cv=cv, route="solver")


@pytest.mark.parametrize("shape", [(300, 8), (40, 200)], ids=["tall", "wide"])
def test_all_penalties_come_from_one_decomposition_a_fold(shape):
    rng = np.random.default_rng(0)
    data = scaled(Ridge()), rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    options = {"route": "solver", "param_name": "ridge__alpha", "param_range": ALPHAS}
    with (
        mock.patch("numpy.linalg.eigh", wraps=np.linalg.eigh) as eigh,
        mock.patch("scipy.linalg.lapack.dpotrf", side_effect=AssertionError),
    ):
        assert assert_evaluations_alike("validation_curve", *data, **options) == 0
    assert eigh.call_count == 5


def test_candidates_of_several_families_and_pieces(monkeypatch):
    monkeypatch.setattr("fastcv.models.solver._LARGEST_SLAB", 2 * len(Y))
    steps = [Ridge(1), LinearRegression(), Ridge(2), Ridge(fit_intercept=False), Ridge(3), Ridge(4)]
    options = {"route": "solver", "param_name": "ridge", "param_range": steps}
    assert assert_evaluations_alike("validation_curve", scaled(Ridge()), X, Y, **options) == 0


@pytest.mark.parametrize(
    ("model", "n_features", "way"),
    [
        (Ridge(), 6, sweep.Downdates),
        (LinearRegression(), 6, sweep.Downdates),
        (scaled(Ridge()), 6, sweep.PerPermutationGram),
        (Ridge(), 300, sweep.PerPermutationHat),
    ],
    ids=str,
)
@pytest.mark.parametrize("cv", ["LeaveOneOut", "LeaveOneGroupOut"])
def test_leaving_out_makes_no_fit_of_its_own(model, n_features, way, cv, monkeypatch):
    monkeypatch.setattr(sweep, "_LARGEST_BATCH", 1)
    monkeypatch.setattr(SplitFits, "fit", None)
    rng = np.random.default_rng(0)
    data = model, rng.normal(size=(90, n_features)), rng.normal(size=(90, 2))
    groups = rng.permutation(np.repeat(np.arange(45), [1, 2, 3] * 15)) if "Group" in cv else None
    options = {"route": "solver", "cv": getattr(model_selection, cv)(), "groups": groups}
    with mock.patch.object(way, "__init__", autospec=True, side_effect=way.__init__) as used:
        assert assert_evaluations_alike("cross_val_predict", *data, **options) == 0
    assert used.called


@pytest.mark.parametrize("params", [{}, {"sample_weight": WEIGHTS}], ids=["plain", "weighted"])
@pytest.mark.parametrize("model", [Ridge(), RidgeClassifier(class_weight="balanced")], ids=str)
def test_rows_that_are_read_in_many_pieces(model, params):
    options = {"route": "solver", "params": params, "return_train_score": True}
    with mock.patch.multiple(streamed, _CACHED_SIZE=1, _FEWEST_ROWS=30):
        assert assert_evaluations_alike("cross_validate", model, X, Y // 120, **options) == 0


def test_predictions_name_their_route(capsys):
    fastcv.cross_val_predict(Ridge(), X, Y, verbose=1)
    assert "Taking the solver route" in capsys.readouterr().err


def test_leave_one_out_builds_no_pairs():
    rng = np.random.default_rng(0)
    features, y = rng.normal(size=(100_000, 20)), rng.normal(size=100_000)
    fastcv.cross_val_predict(Ridge(), features[:50], y[:50], cv=fastcv.LeaveOneOut())
    tracemalloc.start()
    with (
        mock.patch.object(Folds, "training_rows", None),
        mock.patch.object(fastcv.LeaveOneOut, "split", None),
    ):
        found = fastcv.cross_val_predict(Ridge(), features, y, cv=model_selection.LeaveOneOut())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    for row in (0, 99_999):
        fitted = Ridge().fit(np.delete(features, row, axis=0), np.delete(y, row))
        assert found[row] == pytest.approx(fitted.predict(features[[row]])[0], rel=0, abs=1e-12)


@pytest.mark.parametrize("model", [Ridge(), LinearRegression(), scaled(Ridge(alpha=0))], ids=str)
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_float32_with_a_column_that_one_fold_lacks(model):
    narrow = np.column_stack([X, np.arange(len(X)) == 1]).astype(np.float32)
    for name in ("cross_val_predict", "cross_val_score"):
        assert assert_evaluations_alike(name, model, narrow, Y, route="solver") is not None


@pytest.mark.parametrize("model", [Ridge(), LinearRegression(), RidgeClassifier()], ids=str)
def test_a_column_for_y(model):
    y = (Y[:, np.newaxis] > 140).astype(int)
    assert assert_evaluations_alike("cross_val_predict", model, X, y, route="solver") == 0
