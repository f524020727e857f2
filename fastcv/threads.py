"""Spread kernels, which release the GIL, over threads.

Threads last for one call. That costs about 0.1 ms, and leaves nothing behind to go wrong in a
forked child.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from math import inf
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from fastcv._compat.parallel import openmp_effective_n_threads
from fastcv.config import get_config

Item = TypeVar("Item")
Result = TypeVar("Result")

# A pass over fewer rows than this is over before another thread has started.
_ROWS_PER_THREAD = 200_000
# `stream` holds this many results for each thread.
_ITEMS_EACH = 8

# The threads that are at work in `drain`, and what would stop the calls that this one is inside.
_working: set[threading.Thread] = set()
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("fastcv_stops", default=())


def thread_count() -> int:
    """How many threads the settings allow."""
    threads = get_config()["threads"]
    return int((openmp_effective_n_threads or cpu_count)() if threads == "auto" else threads)


def row_chunks(n_rows: int, *, at_most: int | None = None) -> list[slice]:
    """Cut rows into one slice for each thread that is worth starting."""
    if (most := min(n_rows // _ROWS_PER_THREAD, at_most or n_rows)) <= 1:
        return [slice(0, n_rows)]
    count = min(thread_count(), most)
    return [slice(*ends) for ends in pairwise(n_rows * i // count for i in range(count + 1))]


def each(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    """Call `function` on all items at once."""
    return [function(items[0])] if len(items) == 1 else drain(function, items, len(items))


def drain(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Map `function` over items on `threads` threads, the caller's among them, keeping the order.

    Each thread takes the next item for itself, one thread at a time. So the serial work of making
    an item overlaps the parallel work on earlier ones, and no item waits in memory. An error or
    Ctrl-C stops every thread after its current item, or at `raise_if_stopped`. Calls that overlap
    share `thread_count`: a helper leaves when more threads than that are at work.
    """
    if threads <= 1:
        with _at_work():
            return [function(item) for item in items]
    numbered, allowed = enumerate(items), thread_count()
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    turn, stop = threading.Lock(), threading.Event()

    def work(most: float) -> None:
        while len(_working) <= most:
            raise_if_stopped()
            with turn:
                taken = next(numbered, None)
            if taken is None:
                return
            results[taken[0]] = function(taken[1])

    def assist() -> None:
        try:
            work(allowed)
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            _working.discard(threading.current_thread())

    # These are plain threads because an executor takes no work once the main thread has ended.
    helpers, token = [], _stops.set((*_stops.get(), stop))
    try:
        with _at_work():
            for _ in range(min(threads - 1, allowed - len(_working))):
                helpers.append(threading.Thread(None, copy_context().run, "fastcv", [assist]))
                _working.add(helpers[-1])
                try:
                    helpers[-1].start()
                except RuntimeError:  # Python may refuse a thread; the others then do its work.
                    _working.discard(helpers.pop())
            work(inf)
        for helper in helpers:
            helper.join()
    except _StoppedError:
        if not errors:
            raise
    finally:
        stop.set()
        _stops.reset(token)
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
        _working.difference_update(helpers)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(results))]


def stream(function: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
    """Map `function` over the parts of one long item, with help from any threads that fall idle."""
    done = 0
    while done < len(items):
        raise_if_stopped()
        idle = (
            0 if len(items) == 1 else thread_count() - len(_working | {threading.current_thread()})
        )
        some = items[done : done + (_ITEMS_EACH * (idle + 1) if idle > 0 else 1)]
        yield from drain(function, some, min(len(some), idle + 1))
        done += len(some)


class _StoppedError(BaseException):
    """Another thread has failed, or has been interrupted."""


def raise_if_stopped() -> None:
    """A long item calls this now and then, so that Ctrl-C need not wait for its end."""
    if any(stop.is_set() for stop in _stops.get()):
        raise _StoppedError


@contextmanager
def _at_work() -> Iterator[None]:
    new = {threading.current_thread()} - _working
    _working.update(new)
    try:
        yield
    finally:
        _working.difference_update(new)


# Finding the libraries takes milliseconds, and scikit-learn has loaded them all by now.
_controller = cache(ThreadpoolController)


def _blas_threads() -> int:
    """Return BLAS's current number of threads, which a limit must not raise."""
    libraries = _controller().select(user_api="blas").info()
    return min((int(library["num_threads"]) for library in libraries), default=1)


class _LimitedBlas:
    """Limits BLAS's threads while any caller needs that. The first one's limit serves them all."""

    def __init__(self) -> None:
        self._limit: Any = None
        self._forget_holders()

    def _forget_holders(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def after_fork(self) -> None:
        """The holders were other threads, which a forked child does not have."""
        self._forget_holders()
        self._lift()

    @contextmanager
    def __call__(self, limit: int = 1) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._impose(limit)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._lift()

    def _impose(self, limit: int) -> None:
        controller = _controller()
        limit = min(limit, _blas_threads()) if limit > 1 else 1
        self._limit = controller.limit(limits=limit, user_api="blas")
        # threadpoolctl ignores other threads until the one that set a limit has left a `with`
        # block, and it may be another that lifts this one.
        with controller.limit():
            pass

    def _lift(self) -> None:
        with self._limit or nullcontext():
            self._limit = None


limited_blas = _LimitedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=limited_blas.after_fork)
    os.register_at_fork(after_in_child=_working.clear)
