"""A pytest plugin that runs scikit-learn's installed tests on fastcv's names.

The names are swapped only while the test modules are imported, so that fastcv's own calls to
scikit-learn still reach scikit-learn.
"""

from unittest import mock

import pytest
from sklearn import model_selection
from sklearn.experimental import enable_halving_search_cv  # noqa: F401

import fastcv

SWAPPED = {
    name: getattr(fastcv, name) for name in fastcv.__all__ if name in model_selection.__all__
}


def pytest_configure():
    fastcv.set_config(accelerate="always")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with mock.patch.multiple(model_selection, **SWAPPED):
        return (yield)


def pytest_collection_modifyitems(items):
    for module in {item.module for item in items}:
        used = SWAPPED.keys() & vars(module).keys()
        assert used
        assert all(getattr(module, name) is SWAPPED[name] for name in used)
