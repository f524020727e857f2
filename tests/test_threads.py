import threading

import pytest
from threadpoolctl import threadpool_info

from fastcv import threads


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_items_run_at_once_and_come_back_in_order():
    together = threading.Barrier(3, timeout=30)
    assert threads.drain(lambda item: (together.wait(), item)[1], range(9), 3) == list(range(9))


def test_an_error_stops_every_thread():
    items = iter(range(10**8))
    with pytest.raises(ZeroDivisionError):
        threads.drain(lambda item: 1 / (item - 5), items, 3)
    assert next(items, None) is not None


def test_blas_gets_its_threads_back_when_the_last_holder_leaves():
    before = blas_threads()
    with threads.serial_blas():
        with threads.serial_blas():
            pass
        assert set(blas_threads()) <= {1}
    assert blas_threads() == before
