"""scikit-learn's own tests, each file in a process of its own. None is excused."""

import os
import subprocess
import sys

import pytest

MODULES = "split", "validation", "plot", "search", "successive_halving", "classification_threshold"


USERS = "tests.test_calibration", "ensemble.tests.test_stacking", "feature_selection"


@pytest.mark.parametrize("module", MODULES)
def test_passes_on_our_names(module, pytestconfig, tmp_path):
    assert_passes(f"model_selection.tests.test_{module}", "plugin", pytestconfig, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("module", [*(f"model_selection.tests.test_{m}" for m in MODULES), *USERS])
def test_passes_under_install(module, pytestconfig, tmp_path):
    assert_passes(module, "installed", pytestconfig, tmp_path)


def assert_passes(module, plugin, pytestconfig, tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", f"tests.in_place.{plugin}"]
    command += ["--pyargs", f"sklearn.{module}"]
    # An empty file keeps this project's pytest settings away from them.
    (tmp_path / "pytest.ini").touch()
    command += ["-c", "pytest.ini"]
    environment = {**os.environ, "PYTHONPATH": str(pytestconfig.rootpath), "SCIPY_ARRAY_API": "1"}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
