"""`install`, in this process."""

import copy
import inspect
import pickle
import sys
import warnings
from functools import partial
from unittest import mock

import joblib
import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_score

import fastcv
from fastcv.routes import listening
from tests import parity

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4))
NUMBERS = X[:, 0] + rng.normal(size=120)
CLASSES, GROUPS = 1 * (NUMBERS > 0), np.arange(120) % 6
ALPHAS = {"alpha": [0.1, 10, 1000]}
SEARCHES = [
    ms.GridSearchCV(RidgeClassifier(), ALPHAS),
    ms.GridSearchCV(RandomForestClassifier(3, random_state=0), {"max_depth": [1, 2]}),
    ms.RandomizedSearchCV(RidgeClassifier(), ALPHAS, n_iter=2, random_state=0),
    ms.HalvingGridSearchCV(RidgeClassifier(), ALPHAS, random_state=0),
    ms.HalvingRandomSearchCV(RidgeClassifier(), ALPHAS, n_candidates=3, random_state=0),
    ms.TunedThresholdClassifierCV(RidgeClassifier()),
]


@pytest.fixture(autouse=True)
def _uninstalled_afterwards():
    yield
    fastcv.uninstall()


def with_routes(call):
    with listening(notes := []):
        return call(), {route for route, _ in notes}


def before_and_after(call, route):
    expected, routes = with_routes(call)
    assert not routes
    fastcv.install()
    found, routes = with_routes(call)
    assert route in routes
    assert route == "refit" or "refit" not in routes
    return found, expected


@pytest.mark.parametrize(
    "call",
    [
        partial(cross_val_score, Ridge(), X, NUMBERS),
        lambda: ms.cross_validate(estimator=Ridge(), X=X, y=NUMBERS)["test_score"],
        partial(ms.cross_val_predict, Ridge(), X, NUMBERS),
        lambda: ms.learning_curve(Ridge(), X, NUMBERS)[2],
        partial(ms.validation_curve, Ridge(), X, NUMBERS, param_name="alpha", param_range=[1, 9]),
        lambda: np.hstack(ms.permutation_test_score(Ridge(), X, NUMBERS, n_permutations=9)),
        lambda: SequentialFeatureSelector(Ridge()).fit(X, NUMBERS).support_,
    ],
)
def test_references_from_before_reach_a_solver(call):
    np.testing.assert_allclose(*before_and_after(call, "solver"), rtol=1e-9)


@pytest.mark.parametrize(
    "cv",
    [
        ms.GroupKFold(3),
        ms.GroupShuffleSplit(random_state=0),
        ms.LeaveOneGroupOut(),
        ms.RepeatedStratifiedKFold(random_state=0),
        ms.StratifiedGroupKFold(3),
        ms.ShuffleSplit(random_state=0),
    ],
    ids=repr,
)
def test_splitters_from_before_reach_the_kernels(cv):
    groups, state = GROUPS if "Group" in repr(cv) else None, pickle.dumps(cv)
    pairs = before_and_after(lambda: [*cv.split(X, CLASSES, groups)], "kernels")
    parity.assert_same_pairs(*pairs)
    assert pickle.dumps(cv) == state


def test_train_test_split():
    call = partial(ms.train_test_split, X, stratify=CLASSES, random_state=0)
    parity.assert_same_pairs(*([sides] for sides in before_and_after(call, "kernels")))


@pytest.mark.parametrize("search", SEARCHES, ids=lambda search: type(search).__name__)
def test_a_search_stays_scikit_learns_own(search):
    route = "solver" if hasattr(search, "error_score") else "refit"
    found, expected = before_and_after(lambda: clone(search).fit(X, CLASSES), route)
    assert type(found) is type(search) is type(clone(found))
    assert vars(found).keys() == vars(expected).keys()
    assert b"fastcv" not in (stored := pickle.dumps(found))
    assert pickle.loads(stored).best_score_ == pytest.approx(expected.best_score_, abs=1e-12)
    np.testing.assert_array_equal(found.predict(X), expected.predict(X))


def test_a_search_inside_an_evaluation_keeps_its_solver():
    fastcv.install()
    assert fastcv.explain(SEARCHES[0], X, CLASSES).route == "solver"


@pytest.mark.parametrize(
    "call",
    [
        lambda: ms.GridSearchCV(Ridge(), {"alpha": [-1, 1]}).fit(X, NUMBERS),
        partial(cross_val_score, LogisticRegression(max_iter=1), X, CLASSES),
        partial(cross_val_score, Lasso(1e-6, max_iter=1), X, NUMBERS),
        lambda: [*ms.StratifiedKFold().split(X, np.arange(120) < 3)],
    ],
)
def test_a_filter_by_module_still_works(call):
    fastcv.install()
    assert parity.outcome(call).warned
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", module="sklearn")
        assert with_routes(call)[1]
    assert not caught


def test_a_subclass_keeps_its_own_rules():
    class Reversed(ms.KFold):
        def _iter_test_indices(self, X, y=None, groups=None):
            return reversed([*super()._iter_test_indices(X)])

    fastcv.install()
    assert next(Reversed(2).split(range(4)))[1].tolist() == [2, 3]


def members():
    names = "sklearn.model_selection", "joblib._parallel_backends"
    modules = [module for name, module in [*sys.modules.items()] if name.startswith(names)]
    things = [thing for module in modules for thing in vars(module).values()]
    kinds = [thing for thing in things if isinstance(thing, type)]
    cells = [f.__closure__ or () for f in things if inspect.isfunction(f)]
    contents = [cell.cell_contents for closure in cells for cell in closure]
    return [*map(id, (*things, *contents, *sys.meta_path))], [dict(vars(kind)) for kind in kinds]


def test_uninstall_restores_everything():
    before = members()
    fastcv.install()
    fastcv.install()
    assert members() != before
    assert pickle.loads(pickle.dumps(cross_val_score)) is ms.cross_val_score
    fastcv.uninstall()
    assert members() == before


def test_other_patches_stay_in_place():
    fit, calls = ms.GridSearchCV.fit, []
    with mock.patch.object(ms.GridSearchCV, "fit", lambda *a: calls.append(1) or fit(*a)):
        fastcv.install()
        copy.deepcopy(SEARCHES[0]).fit(X, CLASSES)
    assert calls == [1]
    kept = ms.GroupKFold.split
    fastcv.uninstall()
    assert not with_routes(lambda: [*kept(ms.GroupKFold(2), X, None, GROUPS)])[1]


def test_workers_follow_install_and_uninstall():
    def routes():
        with listening(notes := []):
            cross_val_score(Ridge(), X, NUMBERS)
        return "solver" in dict(notes)

    def in_workers():
        return joblib.Parallel(2)(joblib.delayed(routes)() for _ in range(4))

    assert not any(in_workers())
    fastcv.install()
    assert all(in_workers())
    fastcv.uninstall()
    assert not any(in_workers())


def test_the_module_of_the_same_name():
    from fastcv import model_selection
    from fastcv.model_selection import GroupKFold

    assert GroupKFold is fastcv.GroupKFold
    assert {*model_selection.__all__} == {*ms.__all__}
    assert not hasattr(model_selection, "cv_report")
