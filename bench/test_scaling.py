"""Every splitter on very little data, and on ten times more than before."""

from collections import deque
from functools import partial
from itertools import islice
from timeit import timeit

import numpy as np
import pytest
from sklearn import model_selection

import fastcv
from bench import data
from bench.test_memory import peak
from tests.splitters import kinds

SLOWEST_ON_FEW_ROWS, MOST_GROWTH = 1.2, 30


def job(module, name, n_rows, rows_per_group):
    y, groups = data.classes(n_rows, 3), data.integer_groups(n_rows, n_rows // rows_per_group)
    if name == "train_test_split":
        return partial(module.train_test_split, groups, stratify=y, random_state=0)
    changes = {"n_splits": 5} if "n_splits" in kinds.ALL[name] else {}
    changes = {"test_fold": groups % 5} if name == "PredefinedSplit" else changes
    arguments = kinds.arguments(name, y, groups)
    return lambda: deque(
        islice(kinds.build(name, module, **changes).split(*arguments), 10), maxlen=0
    )


def best(calls, rounds):
    """Each call's least time. They take turns, so that noise falls on all alike."""
    return np.min([[timeit(call, number=1) for call in calls] for _ in range(rounds)], axis=0)


@pytest.mark.parametrize("name", [*kinds.ALL, "train_test_split"])
def test_scaling(name, size, tables, toy):
    modules = [fastcv] if name in kinds.NEW else [fastcv, model_selection]
    few = best([job(module, name, 150, 5) for module in modules], 1 if toy else 200)
    jobs = [job(fastcv, name, size(n_rows), 10) for n_rows in (500_000, 5_000_000)]
    seconds = best(jobs, 1 if toy else 4)
    weights = [peak(call)[1] for call in jobs]
    growth = seconds[1] / seconds[0], weights[1] / weights[0]
    tables.add_scaling(f"`{name}`", few, *growth)
    assert toy or few[0] <= SLOWEST_ON_FEW_ROWS * few[-1]
    assert toy or max(growth) <= MOST_GROWTH
