"""Whole processes, imports included, with Numba's cache empty and then filled."""

import os
import subprocess
import sys
import time

SPLIT = """
import numpy as np
import {module} as ms
groups = np.random.default_rng(0).integers({rows} // 10, size={rows})
print([int(test.sum()) for _, test in ms.GroupKFold().split(groups, groups=groups)])
"""
PERMUTE = """
import {module} as ms
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
X, y = load_diabetes(return_X_y=True)
print(ms.permutation_test_score(Ridge(), X, y, n_permutations={count}, n_jobs=2)[1][:9].round(9))
"""


def run(program, cache, **fields):
    started = time.perf_counter()
    command = [sys.executable, "-c", program.format(**fields)]
    output = subprocess.check_output(command, env={**os.environ, "NUMBA_CACHE_DIR": str(cache)})
    return time.perf_counter() - started, output


def compare(tables, title, program, cache, **fields):
    rival, expected = run(program, cache, module="sklearn.model_selection", **fields)
    ours = [run(program, cache, module="fastcv", **fields) for _ in ("empty", "filled")]
    assert [output for _, output in ours] == [expected, expected]
    tables.add_start(title, rival, *(seconds for seconds, _ in ours))


def test_group_kfold(size, tables, tmp_path):
    compare(tables, "`GroupKFold`, 10M rows, 1M groups", SPLIT, tmp_path, rows=size(10_000_000))


def test_permutations(size, tables, tmp_path):
    compare(tables, "10,000 permutations, `Ridge`, diabetes", PERMUTE, tmp_path, count=size(10_000))
