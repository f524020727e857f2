"""Long runs: blocks, threads, progress and Ctrl-C."""

import _thread
import io
import signal
import sys
import threading
from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold

import fastcv
from fastcv.engine import certify_permutations as batches, progress
from fastcv.models.linear.fits import LinearFits
from tests.parity import assert_tests_alike

X, y = load_diabetes(return_X_y=True)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("seed", [None, 1, np.random.RandomState(1)])
@pytest.mark.slow
def test_any_thread_count_and_block_size(threads, seed, monkeypatch):
    monkeypatch.setattr(batches, "_CACHED_SIZE", 1)
    monkeypatch.setattr(batches, "_ENOUGH_PERMUTATIONS", threads + 1)
    monkeypatch.setattr(batches, "_LARGEST_ROUND", 1)
    features, classes = load_breast_cancer(return_X_y=True)
    cv = StratifiedKFold(3, shuffle=seed is not None, random_state=seed)
    options = {"route": "solver", "exact": True, "n_permutations": 47, "cv": cv}
    with fastcv.config_context(threads=threads):
        assert assert_tests_alike(RidgeClassifier(), features[:, :3], classes, **options) == 0


def test_ctrl_c_stops_every_thread_after_its_block():
    solve, blocks, running = batches.solve, [], threading.active_count()

    def interrupting(*arguments):
        blocks.append(arguments)
        if len(blocks) == 5:
            _thread.interrupt_main()
        return solve(*arguments)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with mock.patch.object(batches, "solve", interrupting), pytest.raises(KeyboardInterrupt):
        fastcv.permutation_test_score(Ridge(), X, y, n_permutations=10**9)
    assert len(blocks) < 100
    assert threading.active_count() == running


def test_a_solver_that_is_wrong_about_the_real_labels_is_not_used():
    predict = LinearFits.predict

    def biased(*arguments):
        predictions = predict(*arguments)
        predictions.values[:] += 1e-3
        return predictions

    with (
        mock.patch.object(LinearFits, "predict", biased),
        pytest.warns(RuntimeWarning, match="does not reproduce"),
    ):
        null = fastcv.permutation_test_score(Ridge(), X, y, n_permutations=3)[1]
    expected = fastcv.permutation_test_score(Ridge(), X, y, n_permutations=3)[1]
    np.testing.assert_allclose(null, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("setting", "watcher", "is_long", "shown"),
    [
        ("auto", "terminal", True, True),
        ("auto", "notebook", True, True),
        ("auto", "terminal", False, False),
        ("auto", None, True, False),
        (True, None, False, True),
        (False, "terminal", True, False),
    ],
)
def test_progress_bar(setting, watcher, is_long, shown, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: watcher == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0 if is_long else 1e6)
    if watcher == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", mock.Mock())
    with fastcv.config_context(progress=setting):
        fastcv.permutation_test_score(Ridge(), X, y, n_permutations=1000)
    assert "/1000" in stream.getvalue() if shown else not stream.getvalue()


def test_verbose_names_the_route_and_counts_hand_backs(capsys):
    fastcv.permutation_test_score(Ridge(), X, y + 1e12, n_permutations=3, verbose=1)
    said = capsys.readouterr().err
    assert "3 permutations on the solver route" in said
    assert "3 of them fell back" in said
