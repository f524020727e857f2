import pytest
from hypothesis import HealthCheck, settings

import fastcv

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=100,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _kernels_at_any_size():
    with fastcv.config_context(accelerate="always"):
        yield


@pytest.fixture(params=["always", "auto", "never"])
def _every_mode(request, _kernels_at_any_size):
    with fastcv.config_context(accelerate=request.param):
        yield
