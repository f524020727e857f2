import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, Ridge

import fastcv
from tests.parity import counted_fits, counted_sweeps

pytestmark = pytest.mark.usefixtures("_lasso_is_refitted")

X, y = load_diabetes(return_X_y=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.db"


def run(path, model=None, alphas=(0.1, 1), data=(X, y), **options):
    """The mean scores, and how many real fits were made."""
    model, options = model or Lasso(), {"cv": 3, "refit": False} | options
    with counted_fits(model) as fits:
        search = fastcv.GridSearchCV(model, {"alpha": alphas}, checkpoint=path, **options).fit(
            *data
        )
    return [own.tolist() for key, own in search.cv_results_.items() if "_test_" in key], len(fits)


@pytest.mark.parametrize("scoring", [None, ["r2", "neg_max_error"]], ids=["one", "two"])
def test_a_wider_grid_makes_only_its_new_fits(path, scoring):
    assert run(path, scoring=scoring)[1] == 6
    wider = {"alphas": [1, 0.5, 0.1], "scoring": scoring}
    assert run(path, **wider) == (run(None, **wider)[0], 3)


def test_solved_fits_are_kept_and_still_tie(path):
    run(path, Ridge())
    with counted_sweeps() as sweeps:
        assert run(path, Ridge())[1] == sweeps.call_count == 0
    alphas = [0.1, np.nextafter(0.1, 1)]
    assert run(path, Ridge(), alphas)[0] == run(None, Ridge(solver="cholesky"), alphas)[0]
    assert run(path, Ridge(), alphas)[1] == 0


def shifted(by):
    return lambda model, X, y: model.score(X, y) + by


@pytest.mark.parametrize(
    "change",
    [
        {"data": (X[:, ::-1], y)},
        {"data": (X, y + 1)},
        {"cv": fastcv.KFold(3, shuffle=True, random_state=0)},
        {"scoring": shifted(1)},
        {"model": Lasso(fit_intercept=False)},
        {"return_train_score": True},
    ],
)
def test_nothing_stale_is_used(path, change):
    usual = {"scoring": shifted(0)}
    run(path, **usual)
    assert run(path, **usual | change) == run(None, **usual | change)
    assert run(path, **usual)[1] == 1  # That fit checks the scorer's code.


def test_the_clones_of_a_nested_search_share_the_file(path):
    search = fastcv.GridSearchCV(Lasso(), {"alpha": [0.1, 1]}, cv=2, checkpoint=path)
    first = fastcv.cross_val_score(search, X, y, cv=3, n_jobs=2)
    with counted_fits(Lasso()) as fits:
        np.testing.assert_array_equal(fastcv.cross_val_score(search, X, y, cv=3), first)
    assert len(fits) == 3


def test_a_search_that_cannot_resume_warns(path):
    with pytest.warns(UserWarning, match="integer random_state") as caught:
        run(path, cv=fastcv.KFold(shuffle=True))
    assert caught[0].filename == __file__


def test_another_file_is_left_alone(path):
    path.write_text(text := "my notes\n" * 99)
    with pytest.raises(ValueError, match="no checkpoint"):
        run(path)
    assert path.read_text() == text


def test_format_1_opens(path):
    """The dump was made by this call, and must open in every release."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text())
    rows = np.arange(24)
    options = {"data": (np.c_[rows % 5, rows % 7], rows), "cv": 2}
    scores, n_fits = run(path, **options)
    assert n_fits == 0
    np.testing.assert_allclose(scores, run(None, **options)[0])
