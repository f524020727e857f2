"""The everyday suite beside scikit-learn and, for forests, beside scikit-learn-intelex."""

from contextlib import suppress
from functools import partial
from importlib import import_module
from timeit import default_timer

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.naive_bayes import GaussianNB

import fastcv
from bench.everyday import JOBS, clinic

pytestmark = pytest.mark.filterwarnings("ignore")


def timed(call, seconds):
    """The answer, and the best time of as many runs as fit in so many seconds, up to five."""
    times = []
    while not times or (sum(times) < seconds and len(times) < 5):
        started, answer = default_timer(), call()
        times.append(default_timer() - started)
    return answer, min(times)


def peer_of(model):
    """The same forest from scikit-learn-intelex, if that is installed. It grows other trees."""
    if type(model).__name__.startswith("RandomForest"):
        with suppress(ImportError):
            kind = getattr(import_module("sklearnex.ensemble"), type(model).__name__)
            return kind(**model.get_params())
    return None


@pytest.fixture(scope="module")
def ratios():
    """By job, so far. The workers are started first."""
    model_selection.cross_val_score(GaussianNB(), *clinic(), n_jobs=2)
    return {}


@pytest.mark.parametrize("name", JOBS)
def test_job(name, ratios, tables, toy):
    job, seconds = JOBS[name], 0 if toy else 6
    X, y = (part[:: len(part) // 100 if toy else 1] for part in job.data())
    count, sample = (min(2, number) if toy else number for number in (job.count, job.sample))

    def call(module, model, count):
        return partial(job.call, module, model, X, y, *[count] * bool(count))

    with fastcv.config_context(accelerate="always"):
        call(fastcv, job.model, sample)()
    # The sides take turns, since a machine's speed drifts.
    sides = call(model_selection, job.model, sample), call(fastcv, job.model, count)
    rounds = [[timed(side, seconds / 3) for side in sides] for _ in range(1 if toy else 2)]
    (expected, _), (found, _) = rounds[0]
    np.testing.assert_allclose(found[: len(expected)], expected, rtol=1e-6, atol=1e-6)
    theirs, ours = np.min([[time for _, time in both] for both in rounds], axis=0)
    scale, peer = (count + 1) / (sample + 1), None if toy else peer_of(job.model)
    if peer is not None:
        peer = theirs / min(timed(call(model_selection, peer, sample), 2)[1] for _ in range(2))
    ratios[name] = scale * theirs / ours
    tables.add_everyday(name, job, scale * theirs, ours, peer)
    if len(ratios) == len(JOBS):
        weights = [JOBS[done].weight for done in ratios]
        tables.add_everyday_mean(np.exp(np.average(np.log([*ratios.values()]), weights=weights)))
    assert toy or ratios[name] >= (job.floor or 0)
