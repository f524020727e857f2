"""Every family but the linear one, through every engine function."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNet, LogisticRegression, RidgeClassifierCV, RidgeCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVR
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

import fastcv
from tests import strategies
from tests.models.families import FAMILIES
from tests.models.test_linear import MOVING, REGRESSION, record, scaled
from tests.parity import IS_BEFORE_1_10, assert_evaluations_alike, assert_tests_alike, last_step

CONTINUOUS = ["neg_log_loss", "neg_brier_score"]
EVERY_FAMILY = pytest.mark.parametrize("family", FAMILIES)
# There are many families, so each gets a share of the profile's examples.
fewer = settings(max_examples=settings.default.max_examples // 3)


@st.composite
def jobs(draw, models, *, leading=None):
    """An estimator, X and y; and keywords for a comparison."""
    X, model = draw(strategies.features()), draw(models)
    names, params = REGRESSION, {}
    if is_classifier(model):
        y = draw(strategies.classes_for(X))
        names = [None, "f1_macro", *["roc_auc", "average_precision"] * bool(y.max() == 1)]
        if hasattr(model, "predict_proba"):
            names += [*CONTINUOUS, "roc_auc_ovr", "roc_auc_ovo_weighted"]
    else:
        y = draw(strategies.numbers_for(X))
        takes_one = isinstance(model, SVR | LinearSVR | ElasticNet | PLSRegression) or hasattr(
            model, "max_depth"
        )
        y = y[:, 0] if y.ndim > 1 and takes_one else y
    scaler = st.builds(StandardScaler, with_mean=st.booleans(), with_std=st.booleans())
    scalers = st.just([]) | st.tuples(st.builds(StandardScaler) | scaler)
    estimator = make_pipeline(*draw(scalers if leading is None else leading), model)
    is_weighable = has_fit_parameter(model, "sample_weight") and not isinstance(
        model, BernoulliNB | GaussianNB | ElasticNet
    )
    if is_weighable and draw(st.integers(0, 3)) == 0:
        params[f"{estimator.steps[-1][0]}__sample_weight"] = draw(strategies.generators).lognormal(
            size=len(X)
        )
    scoring, cv = (
        draw(st.sampled_from(names)),
        draw(strategies.splitters(stratified=is_classifier(model))),
    )
    options = {"route": "solver", "exact": is_classifier(model) and scoring not in CONTINUOUS}
    table = draw(st.sampled_from([np.asarray, np.asarray, pd.DataFrame]))(X)
    return (estimator, table, y), options | {"cv": cv, "scoring": scoring, "params": params}


def assert_some_evaluation_alike(data, job):
    """One of the functions that fit the real labelling."""
    arguments, options = job
    name = data.draw(st.sampled_from(["cross_validate", "cross_val_predict", "learning_curve"]))
    if name == "learning_curve":
        options |= {"train_sizes": [0.5, 1.0], "shuffle": True, "random_state": 0}
    elif len(arguments[1]) < 30:
        options["cv"] = data.draw(st.just(options["cv"]) | strategies.small_folds())
    if name == "cross_validate":
        options["return_train_score"] = data.draw(st.booleans())
    if name == "cross_val_predict":
        methods = "predict", "predict_proba", "predict_log_proba", "decision_function"
        method = data.draw(st.sampled_from([m for m in methods if hasattr(arguments[0], m)]))
        options |= {"method": method, "exact": is_classifier(arguments[0]) and method == "predict"}
        del options["scoring"]
    record(assert_evaluations_alike(name, *arguments, **options))


@EVERY_FAMILY
@fewer
@given(st.data())
def test_permutations_on_awkward_data(family, data):
    arguments, options = data.draw(jobs(FAMILIES[family]))
    record(assert_tests_alike(*arguments, n_permutations=3, **options))


@EVERY_FAMILY
@fewer
@given(st.data())
def test_evaluations_on_awkward_data(family, data):
    assert_some_evaluation_alike(data, data.draw(jobs(FAMILIES[family])))


CLASSIFIERS = [
    (LogisticRegression(), "C", [0.01, 1]),
    (LogisticRegression(class_weight="balanced"), "C", [0.01, 1]),
    (SVC(class_weight="balanced", random_state=0), "C", [0.5, 3]),
    (SVC(kernel="linear", random_state=0), "kernel", ["linear", "poly", "sigmoid"]),
    (LinearDiscriminantAnalysis(), "tol", [1e-4, 0.3]),
    (LinearDiscriminantAnalysis("lsqr", "auto"), "shrinkage", [0.1, "auto"]),
    (GaussianNB(), "var_smoothing", [1e-9, 0.1]),
    (KNeighborsClassifier(), "n_neighbors", [1, 4, 40]),
    (KNeighborsClassifier(weights="distance"), "p", [1, 2]),
    (RidgeClassifierCV(), "class_weight", [None, "balanced"]),
]
REGRESSORS = [
    (SVR(), "C", [1, 50]),
    (KNeighborsRegressor(), "weights", ["uniform", "distance"]),
    (KernelRidge(kernel="rbf"), "gamma", [0.01, 0.1]),
    (RidgeCV(), "fit_intercept", [True, False]),
]


@pytest.mark.parametrize(("model", "name", "values"), CLASSIFIERS + REGRESSORS, ids=str)
@pytest.mark.parametrize("width", [None, 400], ids=["tall", "wide"])
@pytest.mark.slow
def test_nothing_is_handed_back_on_ordinary_data(model, name, values, width):
    X, y = (load_wine if is_classifier(model) else load_diabetes)(return_X_y=True)
    if width:
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(60, width)), rng.permutation(y)[:60]
    data, options = (scaled(model), X, y), {"route": "solver", "exact": is_classifier(model)}
    for cv in (model_selection.KFold(3, shuffle=True, random_state=0), MOVING):
        assert assert_tests_alike(*data, cv=cv, n_permutations=3, **options) == 0
    assert assert_evaluations_alike("cross_val_predict", *data, **options) == 0
    axis = {"param_name": f"{data[0].steps[-1][0]}__{name}", "param_range": values, "cv": 3}
    assert assert_evaluations_alike("validation_curve", *data, **axis, **options) == 0


@pytest.mark.parametrize("C", [0.01, 0.1, 1, 10, 100, 1000])
@pytest.mark.parametrize("scaler", [None, StandardScaler()], ids=["raw", "scaled"])
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
@pytest.mark.slow
def test_logistic_regression_takes_the_same_steps_or_hands_back(C, scaler, load):
    data = make_pipeline(scaler, LogisticRegression(C=C)), *load(return_X_y=True)
    options = {"route": "solver", "method": "decision_function"}
    share = assert_evaluations_alike("cross_val_predict", *data, **options)
    assert share == 0 or scaler is None or C > 1
    assert_tests_alike(*data, route="solver", scoring="neg_log_loss", n_permutations=2)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), SVC(), KNeighborsClassifier()], ids=str)
def test_iris_and_its_ties(model):
    data = model, *load_iris(return_X_y=True)
    assert assert_tests_alike(*data, route="solver", exact=True, n_permutations=20) == 0


def test_an_svm_on_so_many_features_that_blas_shares_out_each_product():
    rng = np.random.default_rng(0)
    data = SVC(kernel="linear"), rng.normal(size=(40, 12_000)), np.arange(40) % 2
    options = {"route": "solver", "method": "decision_function"}
    with threadpool_limits(2, "blas"):
        assert assert_evaluations_alike("cross_val_predict", *data, **options) == 0


@pytest.mark.parametrize("name", ["cross_val_score", "permutation_test_score"])
def test_an_unseeded_svm_keeps_its_turn_at_the_global_generator(name):
    data, found = (SVC(), *load_iris(return_X_y=True)), []
    options = {"cv": model_selection.ShuffleSplit(3)} | (
        {"n_permutations": 2} if "test" in name else {}
    )
    for module in (fastcv, model_selection):
        np.random.seed(0)
        found.append(np.hstack(getattr(module, name)(*data, **options)))
    np.testing.assert_array_equal(*found)
    assert fastcv.explain(*data, cv=options["cv"]).route == "solver"


@pytest.mark.parametrize("kind", [GaussianNB, LinearDiscriminantAnalysis])
def test_priors(kind):
    data = kind(priors=[0.25, 0.25, 0.5]), *load_wine(return_X_y=True)
    assert assert_tests_alike(*data, route="solver", scoring="neg_log_loss") == 0
    axis = {"param_name": "priors", "param_range": [None, [1, 1, 2]]}
    assert assert_evaluations_alike("validation_curve", *data, route="refit", **axis) == 1


PENALTIES = [{"penalty": "l2"}, {"penalty": None}] if IS_BEFORE_1_10 else [{"C": 3}, {"C": np.inf}]


@pytest.mark.parametrize(
    "model",
    [*(LogisticRegression(**own, tol=0.05) for own in PENALTIES), SVC(probability=False)],
    ids=str,
)
def test_deprecated_spellings_are_fast_and_still_warn(model):
    data = scaled(model), *load_wine(return_X_y=True)
    assert assert_evaluations_alike("cross_val_score", *data, route="solver", exact=True) == 0


@pytest.mark.skipif(IS_BEFORE_1_10, reason="LogisticRegression has no alpha")
@pytest.mark.parametrize(("C", "route"), [("deprecated", "solver"), (2, "refit")])
def test_a_logistic_alpha_is_followed_unless_c_is_set_too(C, route):
    data = scaled(LogisticRegression(C=C, tol=0.01)), *load_wine(return_X_y=True)
    axis = {"param_name": "logisticregression__alpha", "param_range": [0, 0.1, 1, 30]}
    assert_evaluations_alike("validation_curve", *data, route=route, scoring="neg_log_loss", **axis)


@pytest.mark.parametrize("model", [SVR(), KernelRidge()], ids=str)
def test_small_splits_build_no_whole_kernel_matrix(model):
    table = np.random.default_rng(0).normal(size=(3000, 80))
    cv = model_selection.ShuffleSplit(2, train_size=30, test_size=9, random_state=0)
    options = {"route": "solver", "cv": cv}
    assert assert_evaluations_alike("cross_val_score", model, table, table[:, 0], **options) == 0
    tracemalloc.start()
    fastcv.cross_val_score(model, table, table[:, 0], cv=cv)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 4


@pytest.mark.parametrize("model", [own[0] for own in CLASSIFIERS], ids=str)
def test_float32(model):
    X, y = load_wine(return_X_y=True)
    narrow, estimator = X.astype(np.float32), scaled(model)
    route = "refit" if isinstance(last_step(estimator), LogisticRegression) else "solver"
    share = assert_tests_alike(estimator, narrow, y, n_permutations=4, route=route, exact=True)
    assert route == "refit" or share < 1
    method = (
        "predict_proba" if hasattr(last_step(estimator), "predict_proba") else "decision_function"
    )
    assert_evaluations_alike("cross_val_predict", estimator, narrow, y, method=method, route=route)


def test_an_unseeded_svm_draws_alike_on_both_routes_of_a_permutation_test():
    draws = set()
    for mode in ("always", "never"):
        np.random.seed(0)
        with fastcv.config_context(accelerate=mode):
            fastcv.permutation_test(
                SVC(), *load_iris(return_X_y=True), n_permutations=5, random_state=0
            )
        draws.add(np.random.rand())
    assert len(draws) == 1


@pytest.mark.parametrize("dtype", [bool, "Int64", "Float64"])
def test_pls_on_columns_that_pandas_converts(dtype):
    X, y = load_diabetes(return_X_y=True)
    frame = pd.DataFrame(X > 0).astype(dtype)
    assert_evaluations_alike("cross_val_score", PLSRegression(), frame, y, route=None)
    assert_evaluations_alike(
        "cross_val_score", PLSRegression(), frame.astype(float), y, route="solver"
    )


@pytest.mark.parametrize("seed", range(12))
def test_svr_on_rows_whose_distances_round_to_below_zero(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(100, 10)) + 10 ** rng.uniform(4, 9.2, 10), rng.normal(size=100)
    model, keywords = SVR(gamma="auto", max_iter=999), {"cv": 2, "route": "solver"}
    assert_evaluations_alike("cross_val_score", model, X, y + 1e7, **keywords)
