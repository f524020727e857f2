"""Ordinary surroundings neither crash nor hang a call."""

import io
import os
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import fastcv
from fastcv import muting

X, y = load_diabetes(return_X_y=True)
PRELUDE = """
import os, threading, time
import fastcv
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

def job():
    with fastcv.config_context(accelerate="always", threads=2):
        X, y = load_diabetes(return_X_y=True)
        found = fastcv.permutation_test_score(Ridge(), X, y, n_permutations=1999)
    print(found[2], flush=True)
"""


def output_of(program, folder=None, **variables):
    command = [sys.executable, "-c", PRELUDE + program]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split() or done.stderr


def closed():
    (stream := io.StringIO()).close()
    return stream


@pytest.mark.parametrize("progress", ["auto", True, False])
@pytest.mark.parametrize("stream", [SimpleNamespace(write=len, flush=int), closed(), None])
def test_any_standard_error(stream, progress, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    with fastcv.config_context(progress=progress):
        assert fastcv.cross_val_score(Ridge(), X, y, verbose=1).mean() == pytest.approx(
            0.41, abs=0.01
        )
        assert fastcv.permutation_test(Ridge(), X, y, n_permutations=9).pvalue == 0.1


def test_a_thread_that_outlives_the_main_one():
    program = "threading.Thread(target=lambda: (threading.main_thread().join(), job())).start()"
    assert output_of(program) == ["0.0005"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This platform cannot fork.")
@pytest.mark.parametrize("moment", ["'numba' in sys.modules", "compiling()"])
def test_a_fork_while_another_thread_compiles(moment, tmp_path):
    program = f"""
import sys
def compiling():
    if "fastcv_kernels.splitting.shuffle" in sys.modules:
        return "<locked" in repr(sys.modules["numba.core.compiler_lock"].global_compiler_lock._lock)
(other := threading.Thread(target=job)).start()
while not ({moment}):
    time.sleep(0.001)
if not (child := os.fork()):
    job()
    os._exit(0)
os.waitpid(child, 0)
"""
    assert output_of(program, NUMBA_CACHE_DIR=str(tmp_path)) == 2 * ["0.0005"]


def test_imported_from_a_zip(tmp_path, pytestconfig):
    for package in ("fastcv", "kernels/fastcv_kernels"):
        source = pytestconfig.rootpath / package
        shutil.copytree(
            source, tmp_path / "code" / source.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    archive = shutil.make_archive(tmp_path / "shipped", "zip", tmp_path / "code")
    program = "job(); import fastcv_kernels; print('shipped.zip' in fastcv_kernels.__file__)"
    assert output_of(program, tmp_path, PYTHONPATH=archive) == ["0.0005", "True"]


def test_overlapping_calls_leave_no_filter_behind():
    def call(seed):
        with fastcv.config_context(accelerate="always"):
            fastcv.cross_val_score(Ridge(), X, y)
            fastcv.permutation_test(Ridge(), X, y, n_permutations=50, random_state=seed)
            fastcv.cv_report(Ridge(), X, y, n_bootstrap=5)

    def ignoring():
        return [entry for entry in warnings.filters if entry[0] == "ignore"]

    before = ignoring()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(call, range(24)))
    assert ignoring() == before


def test_a_filter_that_other_code_restores_hides_nothing():
    with muting.ignoring("heard"):
        saved = list(warnings.filters)
    warnings.filters[:] = saved
    with pytest.raises(UserWarning):
        warnings.warn("heard", stacklevel=1)


def test_countless_repeats_are_lazy():
    groups = np.arange(60) // 2
    splitters = fastcv.RepeatedGroupKFold(3, 10**12, 0), fastcv.RepeatedGroupKFold(3, 2, 0)
    first, expected = (
        [test.tolist() for _, test in islice(cv.split(groups, None, groups), 6)] for cv in splitters
    )
    assert first == expected
    assert (
        len(next(fastcv.StratifiedGroupShuffleSplit(10**20).split(groups, groups % 2, groups))) == 2
    )


def test_countless_repeats_still_warn_when_one_comes_twice():
    with pytest.warns(UserWarning, match="too little variety") as caught:
        list(islice(fastcv.RepeatedGroupKFold(2, 10**12, 0).split(range(4), groups=range(4)), 20))
    assert len(caught) == 1


def test_a_duration_is_not_read_as_a_count():
    with pytest.raises(ValueError, match="n_splits must be an integer"):
        fastcv.GroupTimeSeriesSplit(np.timedelta64(7, "M"))
