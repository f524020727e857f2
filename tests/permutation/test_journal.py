import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.tree import ExtraTreeClassifier

import fastcv
from fastcv.engine.certify_permutations import PermutationCertifier
from fastcv.permutation.pvalues import Tally
from tests.permutation.models import Mortal, patients

X, y, groups = patients()


def run(checkpoint, **options):
    usual = {"estimator": Ridge(), "X": X, "y": y, "groups": groups, "n_permutations": 100}
    return fastcv.permutation_test(checkpoint=checkpoint, **usual | options)


def assert_same(one, other):
    np.testing.assert_array_equal(one.null_scores, other.null_scores)
    assert str(one) == str(other)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test ?#%20.db"


@pytest.mark.parametrize(
    "options",
    [{}, {"stop_after": 60}, {"X": X[:36], "y": y[:36], "groups": groups[:36], "cv": 2}],
    ids=["drawn", "stopped", "listed"],
)
def test_the_solver_resumes_to_the_last_bit(path, options):
    add, options = Tally.add, options | {"n_permutations": 300}

    def interrupted(self, scores):
        if self.count >= 16:
            raise KeyboardInterrupt
        add(self, scores)

    with mock.patch.object(Tally, "add", interrupted), pytest.raises(KeyboardInterrupt):
        run(path, **options)
    resumed = run(path, **options)
    assert_same(resumed, run(None, random_state=resumed.seed, **options))
    with mock.patch.object(PermutationCertifier, "work", side_effect=AssertionError):
        assert_same(run(path, **options), resumed)


def test_a_test_can_be_made_longer_or_shorter(path):
    for count in (20, 50, 30):
        found, fresh = (run(own, n_permutations=count, random_state=0) for own in (path, None))
        np.testing.assert_allclose(found.null_scores, fresh.null_scores, rtol=1e-12)


def test_an_unseeded_model_keeps_its_first_score(path):
    first, second = (run(path, estimator=ExtraTreeClassifier(), n_permutations=5) for _ in "ab")
    assert_same(first, second)


def shifted(by):
    return lambda model, X, y: model.score(X, y) + by


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"X": np.nextafter(X, 9)}, "different X"),
        ({"y": 1 - y}, "different y"),
        ({"blocks": groups % 2}, "different blocks"),
        ({"estimator": Ridge(2)}, "different estimator"),
        ({"estimator": RidgeClassifier()}, "different estimator"),
        ({"scoring": "r2"}, "different scoring"),
        ({"scoring": shifted(1)}, "different scoring"),
        ({"cv": 3}, "different cv"),
        ({"permute": "rows"}, "different permute"),
        ({"score_by": "group"}, "different score_by"),
        ({"random_state": 1}, "different random_state"),
        ({"params": {"sample_weight": 1 + y}}, "different params"),
        ({"cv": ms.GroupKFold(shuffle=True)}, "seeded splitter"),
        ({"cv": ms.GroupKFold(shuffle=True, random_state=np.random.RandomState(0))}, "seeded spl"),
    ],
)
def test_another_call_is_refused(path, options, cause):
    usual = {"random_state": 0, "scoring": shifted(0), "n_permutations": 3}
    run(path, **usual)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        run(path, **usual | options)
    assert path.read_bytes() == before


def test_a_change_that_no_fingerprint_sees_is_refused_too(path, monkeypatch):
    run(path, estimator=Mortal(), n_permutations=3)
    monkeypatch.setattr("sklearn.base.ClassifierMixin.score", lambda *given: 7.0)
    with pytest.raises(ValueError, match="other scores"):
        run(path, estimator=Mortal(), n_permutations=3)


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def flip_a_score(path):
    data, score = bytearray(path.read_bytes()), run(path).null_scores[40].tobytes()
    data[data.rindex(score)] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (flip_a_score, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: path.write_text("my notes\n" * 99), "no checkpoint"),
        (lambda path: path.write_text("x"), "not one of"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not one of"),
        (lambda path: execute(path, "PRAGMA user_version = 2"), "format version 2"),
        (lambda path: execute(path, "DROP TABLE entries"), "damaged"),
    ],
)
def test_a_damaged_file_is_left_alone(path, harm, cause):
    run(path)
    harm(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        run(path)
    assert path.read_bytes() == before


def test_a_missing_folder_is_named(path):
    with pytest.raises(OSError, match="folder that exists"):
        run(path / "inner.db")


def restore(path, dump):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(Path(__file__).with_name(dump).read_text())


def test_format_1_opens(path):
    """The dump was made by this call, and must open in every release."""
    restore(path, "format_1.sql")
    rows = np.arange(24)
    options = {"X": np.c_[rows % 5, rows % 7], "y": rows // 2 % 2, "groups": rows // 2}
    options |= {"estimator": RidgeClassifier(alpha=2), "scoring": "roc_auc", "n_permutations": 20}
    with mock.patch.object(PermutationCertifier, "work", side_effect=AssertionError):
        resumed = run(path, **options)
    assert_same(resumed, run(None, random_state=resumed.seed, **options))


@pytest.mark.parametrize(
    ("name", "model", "groups", "warning", "scores"),
    [
        (
            "unequal_groups",
            RidgeClassifier(),
            np.arange(12).repeat(np.arange(12) % 3 + 2),
            "groups of unequal size.*not valid",
            [0.472222, 0.416667, 0.472222, 0.416667, 0.666667, 0.5, 0.527778],
        ),
        (
            "inner_folds",
            ms.GridSearchCV(Ridge(), {"alpha": [1, 30, 300]}, cv=3),
            np.arange(36) % 12,
            "a cv inside the estimator ignored the groups",
            [-0.002624, -0.508329, -0.486728, -3.203626, -0.010753, -0.490975, -0.498392],
        ),
    ],
)
def test_an_earlier_scheme_resumes_with_a_warning(path, name, model, groups, warning, scores):
    """Each dump has four permutations. The scores are what its release gave for six."""
    restore(path, f"format_1_{name}.sql")
    options = {"X": np.c_[np.arange(36) % 5, np.arange(36) % 7], "y": groups // 2 % 2, "cv": 2}
    with pytest.warns(UserWarning, match=warning):
        resumed = run(path, estimator=model, groups=groups, n_permutations=6, **options)
    np.testing.assert_allclose([resumed.score, *resumed.null_scores], scores, atol=1e-6)
    assert "earlier fastcv" in str(resumed)


def test_an_edit_that_leaves_the_real_score_alone_is_refused(path, monkeypatch):
    options = {"estimator": Mortal(), "X": np.c_[y - 0.5], "n_permutations": 3, "scoring": "f1"}
    assert run(path, **options).score == 1
    monkeypatch.setattr("sklearn.metrics._scorer._Scorer._score", lambda *given: 1.0)
    with pytest.raises(ValueError, match="other scores"):
        run(path, **options)
