"""Spread work over joblib's workers, on this machine or a cluster."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import Any, Generic, TypeVar

import joblib
import sklearn
from joblib.parallel import LokyBackend
from sklearn.utils.parallel import Parallel, delayed

from fastcv._compat.boosters import fixed_threads
from fastcv._compat.parallel import is_loss, reporting_losses
from fastcv.config import config_context, get_config
from fastcv.rng import members_of
from fastcv.threads import limited_blas

Item = TypeVar("Item")

_LOCAL_BACKENDS = "joblib._parallel_backends"
# Work that loses its worker this many times in a row is probably what kills it.
_MOST_LOSSES = 3
# A backend that returns all results at once gets this many tasks for each worker at a time.
_TASKS_PER_LIST = 32
_REPAYS_WORKERS_SECONDS = 1.0


@dataclass(frozen=True)
class Workers:
    """The arguments that go to joblib, and how the results are used.

    Attributes
    ----------
    may_stop : bool
        Whether the results may say to stop early.
    in_order : bool
        If False, each result comes when it is ready, so that slow work holds back no other.
    """

    n_jobs: int | None = None
    verbose: int = 0
    pre_dispatch: Any = "2*n_jobs"
    may_stop: bool = False
    in_order: bool = True

    @cached_property
    def count(self) -> int:
        """A cluster with one core counts as two, or joblib would do its work in this process."""
        return max(1 + self.is_cluster, int(joblib.effective_n_jobs(self.n_jobs)))

    @cached_property
    def is_cluster(self) -> bool:
        """Whether the backend is other than joblib's processes and threads on this machine."""
        return self.n_jobs != 1 and type(_backend()).__module__ != _LOCAL_BACKENDS

    def beside(self, estimator: Any) -> "Workers":
        """As many of these workers as leave a core for each of the estimator's own threads.

        Fewer threads in the estimator would serve too, but could change its answers.
        """
        if self.count == 1 or self.is_cluster:
            return self
        each = max(map(fixed_threads, members_of(estimator).values()))
        room = max(1, joblib.cpu_count() // each)
        return self if each == 1 or self.count <= room else replace(self, n_jobs=room)

    def take_over(self, is_threadable: bool) -> bool:
        """Return whether a solver runs on these workers, instead of on this process's threads."""
        return self.is_cluster or (self.count > 1 and not is_threadable)

    @contextmanager
    def for_fallbacks(self, n_fallbacks: int, n_fits: int, seconds: float) -> Iterator["Workers"]:
        """Give these workers if the fallbacks repay starting them, and otherwise a single one.

        `seconds` is how long the fallbacks would take in all. In the place of a worker, this
        process has as few BLAS threads as that would.
        """
        is_many = 2 * self.count * n_fallbacks > n_fits or seconds > _REPAYS_WORKERS_SECONDS
        if is_many and n_fallbacks > 1:
            yield self
        else:
            is_pooled = n_fallbacks and self.count > 1 and isinstance(_backend(), LokyBackend)
            with (
                limited_blas(max(1, joblib.cpu_count() // self.count))
                if is_pooled
                else nullcontext()
            ):
                yield Workers(1)

    def map(
        self, setup: Callable[[], Callable[[Item], Any]], items: Iterator[Item], batch_size: Any = 1
    ) -> Iterator[Any]:
        """Yield each item's result, taking items only as workers need them.

        `setup` holds the data, and returns the function to apply. On a cluster it is sent once, and
        is called once on each worker. `batch_size` is joblib's `batch_size`.
        """
        if self.count == 1 and not self.verbose:
            yield from map(setup(), items)
            return
        settings = get_config() | ({"threads": 1} if self.is_cluster else {})
        feed, losses = _Feed(items), 0
        streamed = "generator" if self.in_order else "generator_unordered"
        return_as = streamed if _backend().supports_return_generator else "list"
        each = 2 if self.may_stop else _TASKS_PER_LIST
        most = each * self.count if return_as == "list" else None
        options = {"pre_dispatch": self.pre_dispatch, "batch_size": batch_size}
        while True:
            shipment = _Shipment(setup, settings)
            some, n_done = islice(feed.unfinished(), most), 0
            tasks = (delayed(_run)(shipment, number, _Parcel(item)) for number, item in some)
            try:
                backend = reporting_losses(_backend()) if self.is_cluster else None
                parallel = Parallel(self.count, backend, return_as, self.verbose, **options)
                for number, result in parallel(tasks):
                    feed.finish(number)
                    losses, n_done = 0, n_done + 1
                    yield result
                if n_done != most:
                    return
            except Exception as error:
                losses += 1
                if not (self.is_cluster and is_loss(error)) or losses == _MOST_LOSSES:
                    raise


def _backend() -> Any:
    return joblib.parallel.get_active_backend()[0]


class _Shipment:
    """Carries the data to the workers, and claims to be large so that it is sent only once.

    joblib's Dask backend sends a large argument once, and a small one with every task.
    """

    def __init__(self, setup: Callable[[], Any], settings: dict[str, Any]) -> None:
        self.recipe, self.settings = setup, settings

    @cached_property
    def function(self) -> Any:
        # Other tasks wait for this. A probe fit that used Dask would yield its thread to one.
        with joblib.parallel_config(backend="sequential"):
            return self.recipe()

    def __reduce__(self) -> Any:
        return _Shipment, (self.recipe, self.settings)

    def __sizeof__(self) -> int:
        return 10_000


class _Parcel:
    """Keeps Dask from looking inside an item."""

    def __init__(self, item: Any) -> None:
        self.item = item


def _run(shipment: _Shipment, number: int, parcel: _Parcel) -> tuple[int, Any]:
    with config_context(**shipment.settings):
        return number, shipment.function(parcel.item)


class _Feed(Generic[Item]):
    """Hands out items, and holds each until its result is in."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._items, self._turn = items, threading.Lock()
        self._held: dict[int, Item] = {}
        self._n_taken = 0
        # joblib takes tasks from a thread of its own, which has none of the caller's settings.
        self._context, self._settings = copy_context(), sklearn.get_config()

    def unfinished(self) -> Iterator[tuple[int, Item]]:
        """The items that were taken and never finished, then the new ones, with their numbers."""
        with self._turn:
            first = min(self._held, default=self._n_taken)
        for number in count(first):
            with self._turn, sklearn.config_context(**self._settings):
                if number == self._n_taken:
                    if not (taken := self._context.run(list, islice(self._items, 1))):
                        return
                    self._held[number], self._n_taken = taken[0], number + 1
                if number not in self._held:
                    continue
                item = self._held[number]
            yield number, item

    def finish(self, number: int) -> None:
        with self._turn:
            del self._held[number]
