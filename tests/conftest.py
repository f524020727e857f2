import pytest
from hypothesis import HealthCheck, settings
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits

import fastcv
from fastcv.models.discrete_bayes import DiscreteBayes
from fastcv.models.pipeline import spec
from fastcv.models.trees import Boosting, Forest
from tests.parity import no_job_is_brief

# doctest finds the public names' examples only once they are imported.
for name in fastcv.__all__:
    getattr(fastcv, name)

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=18,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """Idle BLAS threads spin, and would starve the other test processes."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(autouse=True)
def _kernels_at_any_size():
    with fastcv.config_context(accelerate="always"):
        yield


@pytest.fixture(params=["always", "auto", "never"])
def _every_mode(request, _kernels_at_any_size):
    with fastcv.config_context(accelerate=request.param):
        yield


@pytest.fixture
def _lasso_is_refitted(monkeypatch):
    """For tests that count a cheap model's real fits."""
    monkeypatch.delitem(spec._BY_TYPE, Lasso)


@pytest.fixture
def _trees_are_refitted(monkeypatch):
    """For tests in which a tree stands for any model that has no solver."""
    for kind in (*Forest.supported_params, *Boosting.supported_params):
        monkeypatch.delitem(spec._BY_TYPE, kind)


@pytest.fixture
def _counts_are_refitted(monkeypatch):
    """For tests of what naive Bayes models share on the refit route."""
    for kind in DiscreteBayes.supported_params:
        monkeypatch.delitem(spec._BY_TYPE, kind)


@pytest.fixture
def _no_job_is_brief():
    with no_job_is_brief():
        yield
