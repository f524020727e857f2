"""Whole processes on a copy of the kernels' package, with two small kernels added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastcv_kernels

INNER = """
from fastcv_kernels.jit import kernel
@kernel
def _step(x): return x + 1
"""
OUTER = """
from fastcv_kernels.inner import _step
from fastcv_kernels.jit import kernel
@kernel
def twice(x): return 2 * _step(x)
"""
PROGRAM = """
from fastcv_kernels.outer import twice
print(*[twice(x) for x in {}], "compiled" if twice.stats.cache_misses else "loaded")
"""


@pytest.fixture
def package(tmp_path):
    source, copy = Path(fastcv_kernels.__file__).parent, tmp_path / "fastcv_kernels"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "inner.py").write_text(INNER)
    (copy / "outer.py").write_text(OUTER)
    return copy


def start(package, arguments=(1,), **variables):
    home = str(package.parent / "home")
    environment = {name: own for name, own in os.environ.items() if "NUMBA" not in name}
    environment |= {"HOME": home, "XDG_CACHE_HOME": home, **variables}
    command = [sys.executable, "-B", "-W", "error", "-c", PROGRAM.format(arguments)]
    return subprocess.Popen(
        command, cwd=package.parent, env=environment, stdout=subprocess.PIPE, text=True
    )


def run(*arguments, **variables):
    return start(*arguments, **variables).communicate()[0].strip()


def test_a_filled_cache_compiles_nothing_until_an_upgrade_changes_a_callee(package):
    assert [run(package), run(package)] == ["4 compiled", "4 loaded"]
    (package / "inner.py").write_text(INNER.replace("x + 1", "x + 2"))
    assert run(package) == "6 compiled"


def test_a_damaged_file_is_replaced(package):
    run(package)
    [file] = package.rglob("outer.*.kernel")
    file.write_bytes(file.read_bytes()[:-100])
    assert [run(package), run(package)] == ["4 compiled", "4 loaded"]


def test_folders_that_cannot_be_written(package):
    """A file in a folder's place stops even root."""
    (package / "__pycache__").touch()
    (package.parent / "home").touch()
    assert run(package) == "4 compiled"
    assert not [*package.parent.rglob("*.kernel")]
    (package.parent / "home").unlink()
    assert [run(package), run(package)] == ["4 compiled", "4 loaded"]


def test_processes_that_fill_the_cache_at_once(package):
    cache = {"NUMBA_CACHE_DIR": str(package.parent / "named")}
    racers = [start(package, own, **cache) for own in [(1, 0.5), (0.5, 1), (1, 0.5)]]
    found = [racer.communicate()[0].split()[:2] for racer in racers]
    assert found == [["4", "3.0"], ["3.0", "4"], ["4", "3.0"]]
    assert run(package, (0.5, 1), **cache) == "3.0 4 loaded"
    suffixes = sorted(file.suffix for file in package.parent.glob("named/*/*"))
    assert suffixes == [*4 * [".kernel"], ".owner"]


def test_old_kernels_are_deleted_but_not_those_of_another_installation(package, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "named")}
    other = shutil.copytree(package, tmp_path / "other" / package.name)

    def upgrade(copy, step):
        (copy / "inner.py").write_text(INNER.replace("x + 1", f"x + {step}"))
        assert run(copy, **cache) == f"{2 + 2 * step} compiled"
        return len([*tmp_path.glob("named/*/*.kernel")])

    assert [upgrade(package, 1), upgrade(other, 2), upgrade(package, 3)] == [2, 4, 4]
    assert run(other, **cache) == "6 loaded"
    shutil.rmtree(other)
    assert upgrade(package, 4) == 2


SHARED_CALLEE = """
import numpy as np
from fastcv_kernels.metrics.probability_scores import sums
from fastcv_kernels.trees.leaves import newton_steps
values, out = np.linspace(0.1, 0.9, 300), np.zeros((2, 1))
space = np.zeros(2, np.int64), np.empty((3, 300))
newton_steps(np.zeros(300, np.int32), 2 * values, values, np.ones(300), 1.0, space, out[0])
sums(values[np.newaxis], np.array([[0, 300]]), out[1:])
expected = values.mean() / (values * (1 - values)).mean(), values.sum()
np.testing.assert_allclose(out[:, 0], expected, rtol=1e-12)
"""


def test_a_bare_kernel_and_a_later_one_can_call_the_same_kernel(tmp_path):
    for _ in "compiled", "loaded":
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", SHARED_CALLEE], env=environment, check=True)
