"""Run real code on trial, so that the user sees no trace of it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from fastcv.streams import stream_position

# The warnings that this thread lets through, or None for all.
_heard: ContextVar[tuple[type[Warning], ...] | None] = ContextVar("fastcv_heard", default=None)


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return (heard := _heard.get()) is not None and not issubclass(category, heard)


class _Muted(Warning, metaclass=_ByThread):
    """Matches only in a thread that is `muted`.

    Warning filters are the whole process's, and threads that overlap may leave one in place for
    good. A filter on this class then hides nothing.
    """


@contextmanager
def muted(*, but: tuple[type[Warning], ...] = ()) -> Iterator[None]:
    """Hold back this thread's warnings."""
    token = _heard.set(but)
    try:
        with warnings.catch_warnings(action="ignore", category=_Muted):
            yield
    finally:
        _heard.reset(token)


@contextmanager
def unseen(*, but: tuple[type[Warning], ...] = ()) -> Iterator[None]:
    """Hold back a trial's warnings, and undo its draws from NumPy's global generator."""
    state, position = np.random.get_state(legacy=False), stream_position()
    try:
        with muted(but=but):
            yield
    finally:
        if position != stream_position():
            np.random.set_state(state)
