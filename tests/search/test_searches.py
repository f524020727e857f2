import pickle
import re

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings, strategies as st
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.base import clone
from sklearn.callback import ScoringMonitor
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastcv
from fastcv.search.results import rank
from tests import strategies
from tests.models.families import FAMILIES
from tests.models.test_families import jobs
from tests.parity import IS_BEFORE_1_10, counted_fits, tolerance_for
from tests.search.alike import assert_searches_alike

IRIS, DIABETES = load_iris(return_X_y=True), load_diabetes(return_X_y=True)
GRIDS = {
    "linear": {"alpha": [1e-12, 1e-3, 1, 1, 50], "fit_intercept": [True, False]},
    "neighbours": {"n_neighbors": [1, 3, 2, 7, 30], "weights": ["uniform", "distance"]},
    "svm": {"C": [0.1, 3], "gamma": ["scale", 0.01]},
    "logistic": {"C": [0.01, 1], "max_iter": [100, 200]},
}
RIDGES = strategies.linear_models(classifier=True).filter(lambda own: not hasattr(own, "steps"))


def test_every_public_name_is_here():
    assert set(model_selection.__all__) <= set(fastcv.__all__)


@pytest.mark.parametrize("family", GRIDS)
@settings(max_examples=settings.default.max_examples // 6)
@given(data=st.data(), on_training=st.booleans())
def test_solvers_on_awkward_data(family, data, on_training):
    (model, X, y), options = data.draw(jobs(FAMILIES.get(family, RIDGES | st.builds(Ridge))))
    grid = {f"{model.steps[-1][0]}__{name}": own for name, own in GRIDS[family].items()}
    is_solved = fastcv.explain(model, X, y, scoring=options["scoring"]).route == "solver"
    assert_searches_alike(
        "GridSearchCV",
        *(model, grid, X, y),
        route="solver" if is_solved else None,
        tolerance=0 if options["exact"] else tolerance_for(model),
        fit=options["params"],
        cv=options["cv"],
        scoring=options["scoring"],
        return_train_score=on_training,
    )


def test_candidates_that_tie_for_first_place_tie_here_at_any_size():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 40))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    grid = [{"alpha": [1e6, 1e5]}, {"alpha": [1, 1, np.nextafter(1, 2)]}]
    with counted_fits(Ridge()) as fits:
        ours = fastcv.GridSearchCV(Ridge(), grid, cv=2, refit=False).fit(X, y).cv_results_
    theirs = model_selection.GridSearchCV(Ridge(), grid, cv=2).fit(X, y).cv_results_
    assert len(fits) == 1 + 3 * 2
    np.testing.assert_array_equal(ours["rank_test_score"], theirs["rank_test_score"])
    np.testing.assert_array_equal(ours["mean_test_score"][2:], theirs["mean_test_score"][2:])


def test_ranks():
    assert rank(np.array([0.5, np.nan, 0.7, 0.5, np.nan, -np.inf])).tolist() == [2, 4, 1, 2, 4, 4]


@pytest.mark.parametrize("error_score", [np.nan, 0, "raise"])
@pytest.mark.parametrize(
    "refit", ["f1_macro", False, lambda results: 1], ids=["name", "no", "rule"]
)
def test_a_mixed_grid_with_failing_fits(error_score, refit):
    grid = [
        {"last": [RidgeClassifier()], "last__alpha": [-1, 1, 100]},
        {"last": [DecisionTreeClassifier(max_features=1), KNeighborsClassifier(200), SVC()]},
    ]
    grid = grid[:1] if error_score == "raise" else grid
    model = Pipeline([("first", StandardScaler()), ("last", SVC())])
    options = {"scoring": ["accuracy", "f1_macro"], "error_score": error_score, "refit": refit}
    assert_searches_alike("GridSearchCV", model, grid, *IRIS, route="solver", cv=2, **options)


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("seed", [0, None])
def test_random_candidates(seed):
    grid, options = {"alpha": loguniform(1e-3, 1e3)}, {"random_state": seed, "n_iter": 4, "cv": 2}
    assert_searches_alike(
        "RandomizedSearchCV", Ridge(), grid, *DIABETES, route=None, tolerance=1e-9, **options
    )


@pytest.mark.parametrize("name", ["HalvingGridSearchCV", "HalvingRandomSearchCV"])
@pytest.mark.parametrize(
    "options",
    [
        {"min_resources": 100, "aggressive_elimination": True, "random_state": None},
        {"resource": "max_iter", "max_resources": 9, "min_resources": 1, "random_state": 0},
    ],
)
def test_halving(name, options):
    grid = {"alpha": np.logspace(-4, 1, 9)}
    found = assert_searches_alike(
        name, Ridge(), grid, *DIABETES, route="solver", tolerance=1e-9, cv=2, **options
    )
    assert found.n_iterations_ > 1


def test_weights_reach_the_scorer_and_groups_the_splitter():
    fit = {"sample_weight": np.linspace(0.1, 3, 442), "groups": np.arange(442) % 7}
    job, options = ({"alpha": [0.1, 1]}, *DIABETES), {"fit": fit, "cv": fastcv.GroupKFold(2)}
    assert_searches_alike("GridSearchCV", Ridge(), *job, route="solver", tolerance=1e-9, **options)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True)
        options["scoring"] = get_scorer("r2").set_score_request(sample_weight=False)
        assert_searches_alike(
            "GridSearchCV", model, *job, route="solver", tolerance=1e-9, **options
        )


def test_float32_ties_are_settled_by_real_fits_in_float32():
    X, y, grid = DIABETES[0].astype(np.float32), DIABETES[1], {"alpha": [1, 1 + 1e-7, 9]}
    ours = assert_searches_alike(
        "GridSearchCV", Ridge(), grid, X, y, route="solver", tolerance=1e-4
    )
    assert ours.best_score_ == model_selection.GridSearchCV(Ridge(), grid).fit(X, y).best_score_
    assert ours.predict(X).dtype == np.float32


@pytest.mark.parametrize("parent", [fastcv.GridSearchCV, model_selection.GridSearchCV])
def test_a_subclass_with_its_own_rounds(parent):
    class Zooming(parent):
        def _run_search(self, evaluate):
            first = evaluate(
                [{"alpha": 10.0**own} for own in (-4, -1, 2)], more_results={"n": "aaa"}
            )
            best = first["params"][first["rank_test_score"].argmin()]["alpha"]
            cv = model_selection.KFold(5, shuffle=True, random_state=0)
            evaluate(({"alpha": best * own} for own in (2, 4)), cv, {"n": "bb"})

    with counted_fits(Ridge()) as fits:
        results = Zooming(Ridge(), {}).fit(*DIABETES).cv_results_
    assert len(fits) == (3 if parent is fastcv.GridSearchCV else 26)
    assert "".join(results["n"]) == "aaabb"
    assert results["param_alpha"].tolist() == [1e-4, 0.1, 100, 2e-4, 4e-4]
    assert results["rank_test_score"].tolist() == [3, 4, 5, 2, 1]


@pytest.mark.parametrize("verbose", [1, 2, 3])
@pytest.mark.parametrize("scoring", [None, ["accuracy", "f1_macro"]], ids=["one", "two"])
@pytest.mark.parametrize("last", [KNeighborsClassifier(), DecisionTreeClassifier(random_state=0)])
def test_verbose_prints_the_same_lines(verbose, scoring, last, capsys):
    model, lines = Pipeline([("first", StandardScaler()), ("last", last)]), []
    grid = {"last__n_neighbors" if hasattr(last, "p") else "last__max_depth": [1, 3]}
    options = {"verbose": verbose, "scoring": scoring, "return_train_score": bool(scoring)}
    for module in (fastcv, model_selection):
        module.GridSearchCV(model, grid, cv=2, refit=False, **options).fit(*IRIS)
        lines.append(sorted(re.sub(r"time=.*", "", capsys.readouterr().out).splitlines()))
    assert lines[0] == lines[1]


def test_callbacks_see_every_fit():
    logs = []
    option, table = ("scoring", "data") if IS_BEFORE_1_10 else ("scoring_train", "train_scores")
    for module in (fastcv, model_selection):
        monitor = ScoringMonitor(**{option: "accuracy"})
        model = LogisticRegression(solver="lbfgs", tol=0.1).set_callbacks(monitor)
        module.GridSearchCV(model, {"C": [1, 2]}, cv=2).fit(*IRIS)
        logs.append([len(getattr(run, table)) for run in monitor.get_logs(select="all")])
    assert logs[0] == logs[1] != []


def test_a_search_clones_pickles_and_shows():
    search = fastcv.HalvingGridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1, 2]})
    again = pickle.loads(data := pickle.dumps(clone(search).fit(*DIABETES)))
    assert b"fastcv.search" not in data
    assert isinstance(again, model_selection.HalvingGridSearchCV)
    assert again.score(*DIABETES) == again.best_estimator_.score(*DIABETES)
    assert "best_estimator_" in again._repr_html_()
    assert "checkpoint" in again.get_params()


def test_one_std_rule():
    results = {
        "mean_test_score": [0.7, 0.85, 0.9, 0.86, np.nan],
        "std_test_score": [0.3, 0, 0.06, 0, 0],
    }
    results["params"] = [{"depth": own} for own in (1, 2, 3, 2, 0)]
    assert pickle.loads(pickle.dumps(fastcv.one_std_rule("depth")))(results) == 3
    assert fastcv.one_std_rule(lambda params: -params["depth"])(results) == 2
    with pytest.raises(ValueError, match="a number for 'size'"):
        fastcv.one_std_rule("size")(results)
    results |= {"mean_test_other": [1, 0, 0, 0, 0], "std_test_other": [0] * 5}
    with pytest.raises(ValueError, match="metric="):
        fastcv.one_std_rule("depth")(results)
    assert fastcv.one_std_rule("depth", metric="other")(results) == 0


def test_one_std_rule_names_the_metric_of_score():
    options = {"scoring": ["neg_max_error", "r2"], "refit": fastcv.one_std_rule("alpha", "r2")}
    search = fastcv.GridSearchCV(Ridge(), {"alpha": [1]}, cv=2, **options).fit(*DIABETES)
    assert search.score(*DIABETES) == search.best_estimator_.score(*DIABETES)


def test_one_std_rule_in_halving():
    rule, grid = fastcv.one_std_rule(lambda own: -own["alpha"]), {"alpha": np.logspace(-4, 2, 6)}
    search = fastcv.HalvingGridSearchCV(Ridge(), grid, refit=rule, random_state=0).fit(*DIABETES)
    last = search.cv_results_["iter"] == search.n_iterations_ - 1
    assert search.best_params_["alpha"] == search.cv_results_["param_alpha"][last].max()
