"""Suppress warnings temporarily, in a way that is safe when calls overlap in threads.

Warning filters belong to the whole process. `warnings.catch_warnings` saves and restores them, so
two threads that overlap can leave a filter in place permanently. This module instead removes each
filter when its last user is done. From then on the filter's category also matches nothing, in case
other code saved the filters in the meantime and restores them later.
"""

import copyreg
import os
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from sklearn.exceptions import UndefinedMetricWarning

from fastcv.rng import draws_undone

# The warnings that this thread lets through, or None for all.
_allowed: ContextVar[tuple[type[Warning], ...] | None] = ContextVar("fastcv_allowed", default=None)
# The categories of the warnings that this thread has given while it was muted.
_given: ContextVar[list[type]] = ContextVar("fastcv_given")
# How many callers need each filter, by its message pattern and its category.
_users: Counter[tuple[str, type]] = Counter()
_lock = threading.RLock()


class _WhileInUse(type):
    """A metaclass for categories that match like their base class only while a filter is in use."""

    def __subclasscheck__(cls, category: type) -> bool:
        is_in_use = any(needed is cls for _, needed in list(_users))
        return is_in_use and issubclass(category, cls.__bases__[0])


class _InMutedThread(_WhileInUse):
    def __subclasscheck__(cls, category: type) -> bool:
        if (allowed := _allowed.get()) is None:
            return False
        _given.get().append(category)
        return not issubclass(category, allowed)


class _AnyWarning(Warning, metaclass=_WhileInUse):
    pass


class _UndefinedMetric(UndefinedMetricWarning, metaclass=_WhileInUse):
    pass


class _ThisThreads(Warning, metaclass=_InMutedThread):
    pass


def ignoring(*messages: str) -> AbstractContextManager[None]:
    """Suppress the warnings whose text contains one of these patterns, in workers too."""
    return _filtered(f"(?s).*({'|'.join(messages)})", _AnyWarning)


def ignoring_undefined_metrics() -> AbstractContextManager[None]:
    """Suppress every `UndefinedMetricWarning`, in workers too."""
    return _filtered("", _UndefinedMetric)


@contextmanager
def muted(*, but: tuple[type[Warning], ...] = ()) -> Iterator[list[type]]:
    """Suppress this thread's warnings, except for the categories in `but`, and list all kinds."""
    tokens = _allowed.set(but), _given.set([])
    try:
        with _filtered("", _ThisThreads):
            yield _given.get()
    finally:
        _allowed.reset(tokens[0])
        _given.reset(tokens[1])


def warnings_may_raise() -> bool:
    """Whether the filters turn some warning of a fit or a metric into an error."""
    filters: Any = warnings.filters
    for action, message, category, module, _ in filters:
        if action == "error" and not issubclass(category, DeprecationWarning | FutureWarning):
            return True
        if category is Warning and message is None and module is None:
            break
    return False


def remove_unused_filters() -> None:
    """Remove any of these filters that other code has restored after its last use."""
    filters: Any = warnings.filters
    with _lock:
        for entry in list(filters):
            _, message, category, *_ = entry
            key = getattr(message, "pattern", ""), category
            if isinstance(category, _WhileInUse) and key not in _users and entry in filters:
                filters.remove(entry)


@contextmanager
def _filtered(pattern: str, category: type[Warning]) -> Iterator[None]:
    with _lock:
        _users[pattern, category] += 1
        warnings.filterwarnings("ignore", pattern, category)
    try:
        yield
    finally:
        with _lock:
            _users[pattern, category] -= 1
            if _users[pattern, category] <= 0:
                del _users[pattern, category]
            remove_unused_filters()


def _after_fork() -> None:
    """Replace the lock, which may be held by a thread that the forked child does not have."""
    global _lock
    _lock = threading.RLock()


def _as_base(category: type) -> Any:
    """Pickle a category as its base class.

    scikit-learn sends the filters along with each task, and applies them to that task alone.
    """
    return next, (iter(category.__bases__),)


copyreg.pickle(_WhileInUse, _as_base)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def unseen(*, but: tuple[type[Warning], ...] = (), may_draw: bool = True) -> Iterator[list[type]]:
    """Suppress a probe fit's warnings and, if `may_draw`, undo its draws from global generators.

    Undoing also takes back the draws of other threads, so it is skipped if the probe fit makes
    none.
    """
    with draws_undone() if may_draw else nullcontext(), muted(but=but) as given:
        yield given
