import threading
import time

import pytest
from threadpoolctl import threadpool_info

import fastcv
from fastcv import threads


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_items_run_at_once_and_come_back_in_order():
    together = threading.Barrier(3, timeout=30)
    with fastcv.config_context(threads=3):
        found = threads.drain(lambda item: (together.wait(), item)[1], range(9), 3)
    assert found == list(range(9))


def test_callers_that_fill_the_cores_get_no_helpers():
    def names(_):
        return threads.drain(lambda _: (time.sleep(0.01), threading.get_ident())[1], range(6), 2)

    together = threading.Barrier(2, timeout=30)
    with fastcv.config_context(threads=2):
        both = threads.drain(lambda _: (together.wait(), names(_), together.wait())[1], "ab", 2)
    assert [len(set(own)) for own in both] == [1, 1]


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
