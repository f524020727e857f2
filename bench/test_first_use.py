"""Whole processes, imports included, with the kernel cache empty and then filled."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from fastcv.models.registry import FAMILIES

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
PRECOMPILE = "import fastcv; fastcv.precompile()"
IMPORT = """
import time
import sklearn.model_selection
started = time.perf_counter()
import fastcv
print(time.perf_counter() - started)
"""
FAMILY = """
import time, warnings
import numpy as np
import fastcv
from fastcv.models.registry import FAMILIES
warnings.simplefilter("ignore")
fastcv.set_config(accelerate="always")
X, y = np.random.default_rng(0).random((60, 4)), np.arange(60) % 2
started = time.perf_counter()
fastcv.permutation_test_score(FAMILIES[{number}].examples[0], X, y, n_permutations=20)
print(time.perf_counter() - started)
"""


def run(program, cache, **fields):
    started = time.perf_counter()
    command = [sys.executable, "-c", program.format(**fields)]
    output = subprocess.check_output(command, env={**os.environ, "NUMBA_CACHE_DIR": str(cache)})
    return time.perf_counter() - started, output


@pytest.fixture
def race_process(tables, toy, tmp_path):
    """Each figure is the best of three processes, but that of a rival that takes over 20 s."""

    def compare(title, program, floor, **fields):
        def best(module, caches):
            return min(run(program, tmp_path / own, module=module, **fields) for own in caches)

        caches = "a" if toy else "abc"
        rival, expected = best("sklearn.model_selection", "a")
        if rival < 20:
            rival = min(rival, best("sklearn.model_selection", caches[:2])[0])
        (empty, first), (filled, second) = best("fastcv", caches), best("fastcv", caches)
        assert first == second == expected
        tables.add_start(title, rival, empty, filled)
        assert toy or rival / empty >= floor

    return compare


def test_group_kfold(race_process, size):
    race_process("`GroupKFold`, 10M rows, 1M groups", SPLIT, floor=1, rows=size(10_000_000))


def test_permutations(race_process, size):
    race_process("10,000 permutations, `Ridge`, diabetes", PERMUTE, floor=8, count=size(10_000))


def test_import(tables, toy, tmp_path):
    seconds = min(float(run(IMPORT, tmp_path)[1]) for _ in range(3))
    tables.add_once("`import fastcv`, after `sklearn.model_selection`", seconds)
    assert toy or seconds < 0.1


def test_precompile(tables, toy, tmp_path):
    if toy:
        pytest.skip("It has no toy size.")
    (empty, _), files = run(PRECOMPILE, tmp_path), set(tmp_path.rglob("*"))
    tables.add_once("`precompile()`, with an empty cache", empty)
    for program in (PRECOMPILE, SPLIT, PERMUTE):
        run(program, tmp_path, module="fastcv", rows=10_000_000, count=10_000)
    assert set(tmp_path.rglob("*")) == files


@pytest.fixture(scope="module")
def common_kernels(tmp_path_factory):
    """A cache with the kernels that split, permute and score, and none of a model's."""
    cache = tmp_path_factory.mktemp("common")
    for number, family in enumerate(FAMILIES):
        if family.__name__ in ("DiscreteBayes", "KernelRegression"):
            run(FAMILY, cache, number=number)
    return cache


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_compiling_a_family(family, tables, toy, tmp_path, request):
    if toy:
        pytest.skip("It has no toy size.")
    cache = shutil.copytree(request.getfixturevalue("common_kernels"), tmp_path / "cache")
    seconds = float(run(FAMILY, cache, number=FAMILIES.index(family))[1])
    tables.add_compiling(f"`{type(family.examples[0]).__name__}`", seconds)
    assert seconds < 10
