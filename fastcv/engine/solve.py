"""Run a solver over its batches: on threads, in joblib's workers, or on a cluster."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from fastcv import threads
from fastcv.config import get_config
from fastcv.engine.families import Family
from fastcv.engine.parallel import Workers
from fastcv.models.solver import Schedule

# A solver is given up once it has spent this long on some candidates, and solved under this share.
_PATIENCE_SECONDS, _LEAST_SOLVED = 0.01, 0.1


class Outcome(Protocol):
    @property
    def counts(self) -> tuple[int, int]:
        """How many fits or permutations the solver vouches for, and how many there are."""


Item = TypeVar("Item")
Result = TypeVar("Result", bound=Outcome)


class Work(NamedTuple):
    """Some batches, and how they are cut into rounds. Threads stop between two rounds.

    Attributes
    ----------
    first, most : int
        The number of batches in the first round, and the number that later ones grow to.
    seconds : float
        A round takes no new batch after this time.
    """

    items: Iterator[Any]
    n_threads: int
    first: int
    most: int
    seconds: float


class Certifier(ABC, Generic[Item, Result]):
    """Scores a solver's predictions, and marks the fits whose scores it cannot vouch for."""

    def __init__(self, family: Family, schedule: Schedule, *extras: Any) -> None:
        self.family, self.schedule, self._extras = family, schedule, extras
        with np.errstate(all="ignore"):
            self.solver = family.solver(schedule)
        self._may_give_up = get_config()["accelerate"] == "auto"
        self._tallies: dict[Hashable, Any] = defaultdict(lambda: np.zeros(3))

    @property
    def is_threadable(self) -> bool:
        return self.solver.is_threadable(self.schedule.folds)

    def blas(self, n_threads: int | None = None) -> AbstractContextManager[None]:
        """The block in which so many threads call the solver. BLAS gets the cores left, or one."""
        each = max(1, threads.thread_count() // n_threads) if n_threads else 1
        return threads.limited_blas(each) if self.is_threadable else nullcontext()

    def prepare(self) -> None:
        with np.errstate(all="ignore"):
            self.solver.prepare()

    @abstractmethod
    def solve(self, item: Item) -> Result:
        """Fit and score one batch. Several threads may call this at once."""

    @abstractmethod
    def skip(self, item: Item) -> Result:
        """A result in which every fit of the batch falls back to the real estimator."""

    @abstractmethod
    def refit_here(self, result: Result) -> Result:
        """Make the fits that fell back, in a worker that has the data already."""

    def attempt(self, item: Item) -> Result:
        """`solve`, unless these candidates' fits have so far nearly all fallen back."""
        seconds, n_solved, n_tried = tally = self._tallies[getattr(item, "candidates", None)]
        if self._may_give_up and seconds > _PATIENCE_SECONDS and n_solved < _LEAST_SOLVED * n_tried:
            return self.skip(item)
        started, result = time.thread_time(), self.solve(item)
        tally += time.thread_time() - started, *result.counts
        return result

    def on_threads(
        self, work: Work, report: Callable[[Result], Result] = lambda result: result
    ) -> Iterator[list[Result]]:
        """Yield each round's results, in order. Each passes through `report` when it is in."""
        n_threads, length = work.n_threads if self.is_threadable else 1, work.first
        while (first := next(work.items, None)) is not None:
            # A permutation's last bits must not depend on how many batches there are.
            with self.blas(None if self.schedule.is_permuted else n_threads):
                one_round = _one_round(chain([first], work.items), length, work.seconds)
                results = threads.drain(
                    lambda item: report(self.attempt(item)), one_round, n_threads
                )
            yield results
            length = min(work.most, length + -(-length // 2))

    def on_workers(self, items: Iterator[Item], workers: Workers) -> Iterator[Result]:
        """Yield each batch's result in order, with its real fits made."""
        family = self.family
        parts = family.problem, family.grid, family.specs
        recipe = partial(
            _on_a_worker, type(self), parts, family.narrowing, self.schedule, self._extras
        )
        return workers.map(recipe, items)


def _on_a_worker(
    kind: Any, parts: Any, narrowing: float, schedule: Schedule, extras: Any
) -> Callable[[Any], Any]:
    """Only the user's data travel, and each worker builds the solver for itself."""
    certifier = kind(replace(Family.of(*parts), narrowing=narrowing), schedule, *extras)
    certifier.prepare()

    def solve(item: Any) -> Any:
        with certifier.blas():
            result = certifier.attempt(item)
        return certifier.refit_here(result)

    return solve


def _one_round(items: Iterator[Item], most: int, seconds: float) -> Iterator[Item]:
    deadline = time.monotonic() + seconds
    for count, item in enumerate(items, start=1):
        yield item
        if count == most or time.monotonic() > deadline:
            return
