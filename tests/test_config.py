import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastcv


def test_contexts_nest_and_end():
    before = fastcv.get_config()
    with fastcv.config_context(threads=3):
        with fastcv.config_context(progress=False):
            fastcv.set_config(accelerate="never")
            assert fastcv.get_config() == {"accelerate": "never", "threads": 3, "progress": False}
        assert fastcv.get_config() == before | {"threads": 3}
    assert fastcv.get_config() == before


def test_a_context_belongs_to_its_thread():
    with fastcv.config_context(threads=3), ThreadPoolExecutor() as pool:
        assert pool.submit(fastcv.get_config).result()["threads"] == "auto"


@pytest.mark.parametrize(
    ("name", "value"),
    [("accelerate", True), ("threads", 0), ("threads", 1.5), ("threads", True), ("progress", "on")],
)
def test_bad_values_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be .* got {value!r}"):
        fastcv.set_config(**{name: value})


def test_environment_gives_the_defaults():
    program = "import fastcv.threads; "
    program += "print(fastcv.get_config()['accelerate'], fastcv.threads.thread_count())"
    variables = {**os.environ, "FASTCV_ACCELERATE": " Never", "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert output.split() == ["never", "1"]


def test_importing_loads_no_part():
    program = "import sys, fastcv; print(*sorted(name for name in sys.modules if 'fastcv' in name))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "fastcv\n"
