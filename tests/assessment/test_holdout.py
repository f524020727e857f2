import sqlite3
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from fastcv import Holdout
from tests.permutation.models import patients

X, y, groups = patients(effect=1)
MODEL = Ridge().fit(X, y)


def test_groups_stay_whole_and_a_second_use_warns():
    holdout = Holdout(X, y, groups=groups)
    test = ~np.isin(groups, holdout.train[2])
    np.testing.assert_array_equal(holdout.train[0], X[~test])
    assert test.mean() == pytest.approx(0.2, abs=0.02)
    with pytest.raises(NotFittedError):
        holdout.score(Ridge())
    assert (holdout.score(MODEL), holdout.uses) == (MODEL.score(X[test], y[test]), 1)
    with pytest.warns(UserWarning, match="used 2 times"):
        found = holdout.score(MODEL, ["neg_max_error"], score_by="group")
    gaps = pd.Series(MODEL.predict(X) - y)[test].groupby(groups[test]).mean()
    assert found == {"neg_max_error": pytest.approx(-gaps.abs().max())}


def test_the_ledger_follows_the_rows(tmp_path):
    given = {"groups": groups, "ledger": tmp_path / "ledger"}
    Holdout(X, y, **given).score(MODEL)
    order = np.argsort(groups * 1000 - np.arange(len(y)))
    frame = pd.DataFrame(X[order]).assign(label=y[order] * 1.0)
    assert Holdout(frame, "label", **given).uses == 1
    assert Holdout(X, 1 - y, **given).uses == Holdout(X, y, random_state=1, **given).uses == 0
    with pytest.warns(UserWarning, match="used 2 times"):
        Holdout(X, y, **given).score(MODEL)


def test_no_use_is_lost_among_many_connections(tmp_path):
    def use(_):
        return Holdout(X, y, ledger=tmp_path / "ledger")._count()

    with warnings.catch_warnings(), ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(use, range(18))) == list(range(1, 19))


def test_another_file_is_left_alone(tmp_path):
    (path := tmp_path / "notes").write_text("mine\n" * 99)
    with pytest.raises(ValueError, match="no ledger"):
        Holdout(X, y, ledger=path)
    assert path.read_text() == "mine\n" * 99


def test_format_1_opens(tmp_path):
    """The dump was made by one use of this holdout, and must open in every release."""
    with closing(sqlite3.connect(path := tmp_path / "ledger")) as connection:
        connection.executescript(Path(__file__).with_name("ledger_1.sql").read_text())
    frame = pd.DataFrame({"a": np.arange(10) / 3, "b": [*"abcdefghi", None], "y": range(10)})
    assert Holdout(frame, "y", ledger=path).uses == 1
