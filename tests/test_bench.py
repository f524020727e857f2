"""The benchmarks are not part of the tests, but they share pytest's options with them."""

import os
import subprocess
import sys


def test_a_benchmark_runs_and_is_timed(pytestconfig):
    benchmark = "bench/test_unchanged_code.py::test_small_calls"
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--toy", benchmark],
        cwd=pytestconfig.rootpath,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "benchmark: 1 tests" in done.stdout
