"""A checkpoint never gives a stale score in silence."""

import sqlite3
import sys
from contextlib import closing
from functools import lru_cache
from types import ModuleType

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Lasso
from sklearn.metrics import get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import fastcv
from fastcv.engine import checkpoint as recall, store
from tests.parity import counted_fits

pytestmark = pytest.mark.usefixtures("_lasso_is_refitted", "_trees_are_refitted")

X, y = load_diabetes(return_X_y=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.db"


@pytest.fixture(autouse=True)
def helpers(monkeypatch):
    """A module that the code below imports only when it runs, so that no fingerprint sees it."""
    module = ModuleType("helpers")
    module.factor, module.cached = 1, lru_cache(lambda: 1)
    monkeypatch.setitem(sys.modules, "helpers", module)
    return module


def scaled(X):
    import helpers

    return X * helpers.factor


def loss(y, predicted):
    import helpers

    return -helpers.factor * np.abs(y - predicted).mean()


class Shrunk(RegressorMixin, BaseEstimator):
    factor = 1

    def __init__(self, alpha=1.0, checkpoint=1, verbose=1):
        self.alpha, self.checkpoint, self.verbose = alpha, checkpoint, verbose

    def fit(self, X, y, callback=None):
        self.fitted_ = Lasso(self.alpha * self.factor * self.checkpoint * self.verbose).fit(X, y)
        if callback:
            callback(self)
        return self

    def predict(self, X):
        return self.fitted_.predict(X)


def run(path, model=None, alphas=(0.1, 0.3), grid=None, fit=None, **options):
    """The scores, and how many fits of a `Lasso` they took."""
    model = model or Shrunk()
    grid = grid or {"lasso__alpha" if hasattr(model, "steps") else "alpha": alphas}
    with counted_fits(Lasso()) as fits:
        search = fastcv.GridSearchCV(model, grid, cv=3, refit=False, checkpoint=path, **options)
        results = search.fit(X, y, **fit or {}).cv_results_
    return [values.tolist() for key, values in results.items() if key.startswith("split")], len(
        fits
    )


@pytest.mark.parametrize(
    "options",
    [
        {"model": Shrunk()},
        {"model": make_pipeline(FunctionTransformer(scaled), Lasso())},
        {"model": make_pipeline(FunctionTransformer(lambda X: scaled(X)), Lasso())},
        {"model": Lasso(), "scoring": make_scorer(loss)},
    ],
    ids=["class attribute", "step", "lambda", "scorer"],
)
def test_an_edit_is_noticed_by_one_refit(path, options, helpers, monkeypatch):
    first = run(path, **options)[0]
    assert run(path, **options) == (first, 1)
    helpers.factor = 2
    monkeypatch.setattr(Shrunk, "factor", 2)
    with pytest.warns(UserWarning, match="6 stored fits that rest on it are made afresh"):
        edited = run(path, **options)[0]
    assert first != edited == run(None, **options)[0]
    assert run(path, **options) == (edited, 1)


def test_fits_from_before_and_after_an_edit_are_told_apart(path, monkeypatch):
    run(path, alphas=[1.0])
    monkeypatch.setattr(Shrunk, "factor", 2)
    run(path, alphas=[0.1])
    with pytest.warns(UserWarning, match="3 stored fits"):
        assert run(path, alphas=[0.1, 1.0])[0] == run(None, alphas=[0.1, 1.0])[0]


def test_only_the_candidates_with_that_code_are_made_afresh(path, helpers):
    model = make_pipeline(FunctionTransformer(), Lasso())
    grid = {"functiontransformer__func": [None, scaled, np.negative]}
    run(path, model, grid=grid)
    helpers.factor = 2
    with pytest.warns(UserWarning, match="scaled, or something that it uses.* 3 stored fits"):
        assert run(path, model, grid=grid)[0] == run(None, model, grid=grid)[0]


def noisy(X):
    return X + np.random.normal(scale=0.01, size=X.shape)


def test_code_that_cannot_be_checked(path):
    model = make_pipeline(FunctionTransformer(noisy), Lasso())
    first = run(path, model)[0]
    with pytest.warns(UserWarning, match="cannot be checked against the present code of noisy"):
        assert run(path, model)[0] == first
    tests = path.with_name("test.db")
    first = fastcv.permutation_test(model, X, y, n_permutations=2, checkpoint=tests)
    with pytest.warns(UserWarning, match="cannot be checked"):
        again = fastcv.permutation_test(model, X, y, n_permutations=2, checkpoint=tests)
    assert again.score == first.score


@pytest.mark.parametrize("name", ["checkpoint", "verbose"])
def test_a_users_parameter_with_a_name_of_ours(path, name):
    options = {"model": make_pipeline(Shrunk()), "grid": {f"shrunk__{name}": [1, 0.1]}}
    expected = run(None, **options)[0]
    assert run(path, **options)[0] == expected
    assert run(path, **options) == (expected, 1 + (name == "verbose"))
    tests = path.with_name("test.db")
    fastcv.permutation_test(Shrunk(), X, y, n_permutations=2, checkpoint=tests)
    with pytest.raises(ValueError, match="cannot be used"):
        fastcv.permutation_test(Shrunk(**{name: 0.1}), X, y, n_permutations=2, checkpoint=tests)


def test_an_upgrade_that_changes_a_default(path, monkeypatch):
    first = run(path, Lasso())[0]
    monkeypatch.setitem(Lasso.__init__.__kwdefaults__, "fit_intercept", False)
    assert first != run(path, Lasso())[0] == run(None, Lasso())[0]
    monkeypatch.undo()
    assert run(path, Lasso()) == (first, 0)


def test_an_upgrade_that_changes_no_score_costs_one_fit(path, monkeypatch):
    first = run(path, Lasso())[0]
    monkeypatch.setattr(recall, "_VERSIONS", "later")
    assert run(path, Lasso()) == (first, 1)


def test_a_scorers_requests(path):
    def scores(path, weighted):
        names = "r2", "neg_mean_absolute_error"
        scoring = {
            name: get_scorer(name).set_score_request(sample_weight=name == weighted)
            for name in names
        }
        model = Lasso().set_fit_request(sample_weight=False)
        return run(path, model, scoring=scoring, fit={"sample_weight": y})[0]

    with sklearn.config_context(enable_metadata_routing=True):
        first = scores(path, "r2")
        assert (
            first
            != scores(path, "neg_mean_absolute_error")
            == scores(None, "neg_mean_absolute_error")
        )


class Remembering:
    """Like LightGBM's early stopping, it keeps something of the last fit."""

    def __call__(self, model):
        self.last = model.fitted_.coef_.sum()


def test_a_callback_that_the_fits_change_can_be_used_again(path):
    fit = {"callback": Remembering()}
    first = run(path, fit=fit)[0]
    for again in (fit, fit, {"callback": Remembering()}):
        assert run(path, fit=again) == (first, 1)
    options = {"params": fit, "n_permutations": 3, "checkpoint": path.with_name("test.db")}
    assert len({str(fastcv.permutation_test(Shrunk(), X, y, **options)) for _ in range(3)}) == 1


def test_a_finished_checkpoint_is_only_read(path, monkeypatch):
    def calls():
        test = fastcv.permutation_test(Shrunk(), X, y, n_permutations=3, checkpoint=path)
        return str(test), run(path)[0]

    first, connect = calls(), sqlite3.connect
    monkeypatch.setattr(
        store.sqlite3,
        "connect",
        lambda file, **options: connect(f"{file.as_uri()}?mode=ro", uri=True, **options),
    )
    with (
        closing(store.sqlite3.connect(path)) as connection,
        pytest.raises(sqlite3.Error, match="readonly"),
    ):
        connection.execute("DELETE FROM entries")
    assert calls() == first


class Dropping(TransformerMixin, BaseEstimator):
    column = None

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X if self.column is None else np.delete(X, self.column, axis=1)


@pytest.mark.parametrize("column", range(4))
def test_an_edit_that_leaves_an_accuracy_as_it_was(tmp_path, monkeypatch, column):
    model = make_pipeline(Dropping(), DecisionTreeClassifier(random_state=0))
    grid = {"decisiontreeclassifier__max_depth": [1, 3]}
    search = fastcv.GridSearchCV(model, grid, checkpoint=tmp_path / "search.db")
    search.fit(*load_iris(return_X_y=True))
    monkeypatch.setattr(Dropping, "column", column)
    with pytest.warns(UserWarning, match="has changed"):
        search.fit(*load_iris(return_X_y=True))
