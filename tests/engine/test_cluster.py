"""Both routes on a real Dask cluster, with workers that die."""

import os
import time
from concurrent.futures import CancelledError
from contextlib import contextmanager
from unittest import mock

import dask
import joblib
import numpy as np
import pytest
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_worker
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor

import fastcv
from fastcv.engine import parallel as workers
from fastcv.models.linear.fits import LinearFits
from fastcv.models.linear.sweep import LinearSweep
from fastcv.models.trees.grower import Grower
from tests.models.test_linear import scaled
from tests.parity import assert_same_values

X, Y = load_diabetes(return_X_y=True)
TREE = DecisionTreeRegressor(max_depth=3, ccp_alpha=1, random_state=0)
FOLDS = model_selection.KFold(12)
CALLS = {
    "cross_validate": {"cv": FOLDS, "return_train_score": True},
    "cross_val_predict": {"cv": FOLDS},
    "learning_curve": {"cv": FOLDS, "train_sizes": [5, 50, 400]},
    "permutation_test_score": {"n_permutations": 64},
}


class Watcher(WorkerPlugin):
    """Notes each task that starts, and kills its worker at task number `fatal`, `lives` times."""

    name = "watcher"

    def __init__(self, folder, fatal=None, lives=0):
        self.folder, self.fatal, self.lives, self.count = folder, fatal, lives, 0

    def transition(self, key, start, finish, **details):
        if finish == "executing":
            self.count += 1
            (self.folder / f"worked-{os.getpid()}").touch()
        for life in range(self.lives * (finish == "executing" and self.count == self.fatal)):
            try:
                (self.folder / f"died-{life}").touch(exist_ok=False)
            except FileExistsError:
                continue
            os.kill(os.getpid(), 9)  # On Windows, 9 becomes the exit code.


@contextmanager
def started_cluster():
    options = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # Or it takes port 8787.
    with (
        # Otherwise a worker is given up for good if it is down 15 s after an earlier death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def working_on(client):
    client.wait_for_workers(2, timeout=120)
    return joblib.parallel_config(backend="dask", client=client, wait_for_workers_timeout=120)


@pytest.fixture(scope="module")
def cluster():
    with started_cluster() as client:
        yield client


@pytest.fixture
def client(cluster):
    with working_on(cluster):
        yield cluster


def assert_unchanged(name, estimator, *data, **keywords):
    """Nothing is solved in this process, except a permutation test's real labelling."""
    with (
        mock.patch.object(LinearSweep, "predict", None),
        mock.patch.object(
            LinearFits, "predict", autospec=True, side_effect=LinearFits.predict
        ) as local,
    ):
        ours = getattr(fastcv, name)(estimator, *data, **keywords)
    assert local.call_count <= 1
    theirs = getattr(model_selection, name)(estimator, *data, n_jobs=1, **keywords)
    assert_same_values(ours, theirs, exact=estimator is TREE)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("estimator", [scaled(Ridge()), TREE], ids=["solver", "refit"])
@pytest.mark.slow
def test_work_spreads_and_the_data_travel_once(client, name, estimator, tmp_path):
    client.register_plugin(Watcher(tmp_path))
    pack = workers._Shipment.__reduce__
    with mock.patch.object(
        workers._Shipment, "__reduce__", autospec=True, side_effect=pack
    ) as sent:
        assert_unchanged(name, estimator, X, Y, **CALLS[name])
    assert sent.call_count == 1
    assert len(list(tmp_path.glob("worked-*"))) == 2


def test_moving_folds_penalties_and_hand_backs(client):
    features, classes = load_breast_cancer(return_X_y=True)
    assert_unchanged("permutation_test_score", scaled(RidgeClassifier()), features, classes)
    assert_unchanged("permutation_test_score", Ridge(), X, Y + 1e12, n_permutations=5)
    assert_unchanged("cross_val_score", Ridge(), X, Y + 1e12)
    assert_unchanged("validation_curve", Ridge(), X, Y, param_name="alpha", param_range=range(1, 9))


@pytest.mark.parametrize("name", ["cross_validate", "permutation_test_score"])
@pytest.mark.parametrize("estimator", [scaled(Ridge()), TREE], ids=["solver", "refit"])
@pytest.mark.slow
def test_a_worker_dies_mid_run(client, name, estimator, tmp_path):
    client.register_plugin(Watcher(tmp_path, fatal=3, lives=1))
    assert_unchanged(name, estimator, X, Y, **CALLS[name])
    assert (tmp_path / "died-0").exists()


def test_the_only_worker_with_the_data_dies(client, tmp_path):
    client.register_plugin(Watcher(tmp_path, fatal=1, lives=2))
    assert_unchanged("cross_val_predict", TREE, X, Y)
    assert (tmp_path / "died-1").exists()


def test_a_cluster_with_one_core_still_does_the_work(client):
    with mock.patch.object(client, "ncores", return_value={"worker": 1}):
        pids = fastcv.cross_val_score(TREE, X, Y, scoring=lambda *_: os.getpid())
    assert os.getpid() not in pids


class Fatal(DecisionTreeRegressor):
    def fit(self, X, y):
        get_worker()  # Raises in any other process.
        time.sleep(1)  # Dask never restarts a worker that dies while it is starting.
        os.kill(os.getpid(), 9)  # On Windows, 9 becomes the exit code.


def test_work_that_kills_every_worker_is_an_error():
    """The workers may never come back, so no other test can use this cluster."""
    lost = KilledWorker, CancelledError
    with started_cluster() as client, working_on(client), pytest.raises(lost):
        fastcv.cross_val_score(Fatal(), X, Y)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.slow
def test_forests_are_grown_on_the_workers(client, name, seed):
    model = RandomForestRegressor(2, max_depth=4, random_state=seed)
    assert fastcv.explain(model, X, Y).route == "solver"
    with mock.patch.object(Grower, "grow", autospec=True, side_effect=Grower.grow) as local:
        np.random.seed(0)
        ours = getattr(fastcv, name)(model, X, Y, **CALLS[name])
    # Under Dask's backend, scikit-learn would fit on the workers even with n_jobs=1.
    with joblib.parallel_config(backend="sequential"):
        np.random.seed(0)
        theirs = getattr(model_selection, name)(model, X, Y, **CALLS[name])
    assert local.call_count == 5 * (name == "permutation_test_score")
    assert_same_values(ours, theirs, exact=True)
