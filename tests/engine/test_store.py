"""What a checkpoint holds when its process is killed or forked, or its disk fails."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from multiprocessing import get_context
from unittest import mock

import joblib
import numpy as np
import pytest

import fastcv
from fastcv.engine import store as storage
from tests.permutation.models import Mortal, Sign, patients

X, y, groups = patients()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test ?#%20.db"


@pytest.fixture
def _slow_disk(monkeypatch):
    """After any write, values are held back for as long as is allowed."""
    monkeypatch.setattr(storage, "_WORK_PER_WRITE", 1e9)


def on_disk(path, pattern="*"):
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        return dict(
            connection.execute("SELECT key, value FROM entries WHERE key GLOB ?", [pattern])
        )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def kill_in_fit(pytestconfig):
    """Make a call in a process with a slow disk, and kill that in a fit which never ends."""

    def kill(call, number, *, once):
        script = f"""
import fastcv.engine.store
from tests.permutation.models import Mortal, patients
fastcv.engine.store._WORK_PER_WRITE, Mortal.last_fit = 1e9, {number}
X, y, groups = patients()
{call}"""
        with subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"FASTCV_ACCELERATE": "never"},
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert process.stdout.readline() == "stuck\n"
                wait_for(once)
            finally:
                process.kill()
        Mortal.fits = 0

    return kill


def test_a_killed_search_keeps_every_finished_fit(path, kill_in_fit, capsys):
    call = f"fastcv.GridSearchCV(Mortal(), [{{}}], cv=50, checkpoint={str(path)!r}).fit(X, y)"
    kill_in_fit(call, 49, once=lambda: len(on_disk(path, "fits/*")) == 48)
    with fastcv.config_context(accelerate="never"):
        resumed = fastcv.GridSearchCV(Mortal(), [{}], cv=50, checkpoint=path, verbose=1).fit(X, y)
    assert "48 were in the checkpoint" in capsys.readouterr().err
    # Besides the two missing fits, there is one that checks the stored ones, and the final one.
    assert Mortal.fits == 4
    assert resumed.best_score_ == fastcv.GridSearchCV(Sign(), [{}], cv=50).fit(X, y).best_score_


def test_a_killed_permutation_test_resumes(path, kill_in_fit):
    def n_stored():
        return sum(map(len, on_disk(path, "*/drawn/*").values())) // 8

    call = f"fastcv.permutation_test(Mortal(), X, y, groups=groups, cv=2, checkpoint={str(path)!r})"
    kill_in_fit(call, 200, once=n_stored)
    n_missing, options = 120 - n_stored(), {"groups": groups, "cv": 2, "n_permutations": 120}
    resumed = fastcv.permutation_test(Mortal(), X, y, checkpoint=path, **options)
    # The observed labels and the first permutation are scored again, as a check.
    assert Mortal.fits == 2 * (n_missing + 2)
    whole = fastcv.permutation_test(Sign(), X, y, random_state=resumed.seed, **options)
    np.testing.assert_array_equal(resumed.null_scores, whole.null_scores)
    assert str(resumed) == str(whole)


@pytest.mark.usefixtures("_slow_disk")
def test_the_first_fit_is_stored_before_the_second_begins(path):
    counts = []

    def scorer(model, X, y):
        counts.append(path.stat().st_size and len(on_disk(path, "fits/*")))
        return 0.0

    fastcv.cross_val_score(Sign(), X, y, cv=2, scoring=scorer, checkpoint=path)
    assert counts == [0, 1]


@pytest.mark.usefixtures("_slow_disk")
def test_a_write_that_fails_in_the_background_is_raised_to_the_caller(path):
    def write():
        with storage.opened_store(path) as store:
            store.put({"first": b"1"})
            store._connection.execute("PRAGMA query_only = true")
            with mock.patch.object(store, "_write", wraps=store._write) as attempts:
                store.put({"second": b"2"})
                wait_for(lambda: attempts.call_count > 1)

    with pytest.raises(OSError, match="cannot be written"):
        write()
    assert on_disk(path) == {"first": b"1"}


def test_an_interrupted_store_writes_what_it_holds_and_leaves_no_thread(path):
    before = set(threading.enumerate())

    def write():
        with storage.opened_store(path) as store:
            for number in range(100):
                store.put({str(number): b""})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert len(on_disk(path)) == 100
    assert set(threading.enumerate()) <= before


def test_a_slow_fit_keeps_no_later_one_out_of_the_file(path):
    class Waiting(Sign):
        def __init__(self, number=0):
            self.number = number

        def fit(self, X, y):
            if not self.number:
                wait_for(lambda: path.stat().st_size and len(on_disk(path, "fits/*")) == 5)
            return super().fit(X, y)

        def score(self, X, y):
            return self.number

    options = {"cv": [(np.arange(20), np.arange(20, 30))], "error_score": "raise", "n_jobs": 2}
    search = fastcv.GridSearchCV(Waiting(), {"number": range(6)}, checkpoint=path, **options)
    with joblib.parallel_config(backend="threading"):
        search.fit(X, y)
    assert search.cv_results_["mean_test_score"].tolist() == [*range(6)]


def put_one(path):
    with storage.opened_store(path) as store:
        store.put({"child": b""})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork.")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_process_that_is_forked_during_a_write_can_use_the_file(path, monkeypatch):
    monkeypatch.setattr(storage, "_PATIENCE_SECONDS", 5)
    child, is_writing = get_context("fork").Process(target=put_one, args=[path]), threading.Event()

    def linger(statement):
        if statement == "COMMIT":
            is_writing.set()
            time.sleep(0.3)

    with storage.opened_store(path) as store:
        store._connection.set_trace_callback(linger)
        writer = threading.Thread(target=store.put, args=[{"parent": b""}])
        writer.start()
        assert is_writing.wait(60)
        child.start()
        writer.join()
        child.join()
    assert on_disk(path).keys() == {"parent", "child"}


def test_a_locked_file_is_not_called_damaged(path, monkeypatch):
    monkeypatch.setattr(storage, "_PATIENCE_SECONDS", 0.01)
    put_one(path)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OSError, match="locked by another program"):
            put_one(path)
