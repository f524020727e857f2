"""A pytest plugin that runs scikit-learn's installed tests under `fastcv.install()`."""

import pytest

import fastcv
from fastcv.routes import listening

ROUTES = []


def pytest_configure():
    fastcv.set_config(accelerate="always")
    fastcv.install()


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    with listening(ROUTES):
        result = yield
    assert ROUTES, "No call reached fastcv."
    return result
