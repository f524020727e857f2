import os
import subprocess
import sys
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
    with threads.limited_blas():
        with threads.limited_blas():
            pass
        assert set(blas_threads()) <= {1}
    assert blas_threads() == before


def test_the_last_holder_may_be_another_thread_than_the_first():
    """In a process of its own, since this one's main thread has a limit in force."""
    program = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from fastcv.threads import limited_blas

before, first = threadpool_info(), limited_blas()
with ThreadPoolExecutor(1) as pool:
    pool.submit(first.__enter__).result()
    with limited_blas():
        pool.submit(first.__exit__, None, None, None).result()
    assert threadpool_info() == before
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.parametrize("failing", [0, 1])
def test_an_interrupt_cuts_long_items_short(failing):
    parts, together = [], threading.Barrier(2, timeout=30)

    def long_item(item):
        together.wait()
        if item == failing:
            raise KeyboardInterrupt
        for part in threads.stream(lambda part: time.sleep(0.001), range(30_000)):
            parts.append(part)

    with fastcv.config_context(threads=2), pytest.raises(KeyboardInterrupt):
        threads.drain(long_item, [0, 1], 2)
    assert len(parts) < 30_000
    assert not threads._working


def test_a_thread_that_falls_idle_helps_with_the_last_item():
    together = threading.Barrier(2, timeout=30)

    def item(is_long):
        together.wait()
        while is_long and len(threads._working) > 1:
            time.sleep(0.001)
        return [*threads.stream(lambda _: together.wait(), [0, 1] * is_long)]

    with fastcv.config_context(threads=2):
        assert [sorted(parts) for parts in threads.drain(item, [0, 1], 2)] == [[], [0, 1]]
