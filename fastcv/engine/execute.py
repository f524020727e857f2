"""The one loop that makes all fits: predict and score in batches, then refit what is in doubt.

A solver's batches run on threads, in joblib's workers, or on a cluster.
"""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastcv import threads
from fastcv.config import get_config
from fastcv.engine.families import Family
from fastcv.engine.parallel import Workers
from fastcv.models.solver import Schedule

Item = TypeVar("Item")
# A batch's result has a `size`, `n_solved` and a collection of `fallbacks`.
Result = TypeVar("Result", bound=Any)

# A solver is given up once it has spent this long on some candidates, and solved under this share.
_PATIENCE_SECONDS, _LEAST_SOLVED = 0.01, 0.1
# Fewer fits than this say little about the share of a larger job that will fall back.
_TELLING_SIZE = 64
_SMALL_TABLE = 2**14


class Rounds(NamedTuple):
    """Some batches, and how they are cut into rounds. Fallbacks are refitted after each round.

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
        return self.family.has_kernels and self.solver.is_threadable(self.schedule.folds)

    @property
    def recipe(self) -> Callable[[], Callable[[Item], Result]]:
        """What a worker needs to build this certifier for itself. No solver travels."""
        family = self.family
        parts = family.problem, family.grid, family.specs, None, family.stages
        arguments = self.schedule, *self._extras
        probed = {"narrowing": family.narrowing, "examples": family.examples}
        return partial(_on_a_worker, type(self), parts, probed, arguments)

    def blas(self, n_threads: int | None = None) -> AbstractContextManager[None]:
        """The block in which so many threads call the solver. BLAS gets the cores left, or one."""
        if self._is_brief or not self.is_threadable:
            return nullcontext()
        return threads.limited_blas(max(1, threads.thread_count() // n_threads) if n_threads else 1)

    @cached_property
    def _is_brief(self) -> bool:
        """Whether the job is too small for threads of any kind, and for the cost of a limit."""
        is_small = not self.schedule.is_permuted and self.family.problem.size < _SMALL_TABLE
        return is_small and len(self.solver.slabs()) == 1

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
    def refit_here(self, result: Result) -> None:
        """Make the fits that fell back, in a worker that has the data already."""

    def attempt(self, item: Item) -> Result:
        """`solve`, unless these candidates' fits have so far nearly all fallen back."""
        seconds, n_solved, n_tried = tally = self._tallies[getattr(item, "candidates", None)]
        if self._may_give_up and seconds > _PATIENCE_SECONDS and n_solved < _LEAST_SOLVED * n_tried:
            return self.skip(item)
        started, result = time.thread_time(), self.solve(item)
        tally += time.thread_time() - started, result.n_solved, result.size
        return result


class Evaluation(ABC, Generic[Result]):
    """The fits of a plan. A subclass says how they are batched and refitted, and what it keeps.

    Attributes
    ----------
    size : int
        The number of fits or permutations.
    real_seconds : float
        About how long the real estimator takes for one of them.
    advance : callable
        Moves the progress bar on.
    """

    workers: Workers
    size: int
    real_seconds: float
    advance: Callable[[int], None]

    def refit_seconds(self, results: list[Result]) -> float:
        """About how long the fallbacks of these results would take in all."""
        return self.real_seconds * sum(len(result.fallbacks) for result in results)

    @abstractmethod
    def certifiers(self) -> Iterable[Any]:
        """One for each solver that is to run."""

    @abstractmethod
    def for_threads(self, certifier: Any) -> Rounds:
        """Prepare to run the certifier in this process, and return its batches."""

    @abstractmethod
    def for_workers(self, certifier: Any) -> Iterator[Any]:
        """The certifier's batches, in a form that can be sent."""

    @abstractmethod
    def refit(self, certifier: Any, results: list[Result], workers: Workers) -> None:
        """Have the real estimator make the fits that fell back, and add them to `results`."""

    @abstractmethod
    def refit_rest(self) -> Iterator[Result]:
        """Have the real estimator make the fits that no certifier has."""


def execute(evaluation: Evaluation[Result]) -> Iterator[Result]:
    """Yield the result of each batch, once all of its fits are made."""
    workers = evaluation.workers
    for certifier in evaluation.certifiers():
        if workers.take_over(certifier.is_threadable):
            for result in workers.map(certifier.recipe, evaluation.for_workers(certifier)):
                evaluation.advance(result.size)
                yield result
            continue
        for results in _on_threads(certifier, evaluation):
            if n_fallbacks := sum(len(result.fallbacks) for result in results):
                size = max(min(evaluation.size, _TELLING_SIZE), sum(r.size for r in results))
                seconds = evaluation.refit_seconds(results)
                with workers.for_fallbacks(n_fallbacks, size, seconds) as chosen:
                    evaluation.refit(certifier, results, chosen)
                evaluation.advance(n_fallbacks)
            yield from results
    for result in evaluation.refit_rest():
        evaluation.advance(result.size)
        yield result


def _on_threads(certifier: Certifier[Any, Any], evaluation: Evaluation[Any]) -> Iterator[list[Any]]:
    """Yield each round's results."""
    rounds = evaluation.for_threads(certifier)
    n_threads, length = rounds.n_threads if certifier.is_threadable else 1, rounds.first

    def attempt(item: Any) -> Any:
        result = certifier.attempt(item)
        evaluation.advance(result.size - len(result.fallbacks))
        return result

    while (first := next(rounds.items, None)) is not None:
        # A permutation's last bits must not depend on how many batches there are.
        with certifier.blas(None if certifier.schedule.is_permuted else n_threads):
            items = _one_round(chain([first], rounds.items), length, rounds.seconds)
            results = threads.drain(attempt, items, n_threads)
        yield results
        length = min(rounds.most, length + -(-length // 2))


def _on_a_worker(kind: Any, parts: Any, probed: Any, arguments: Any) -> Callable[[Any], Any]:
    certifier = kind(replace(Family.of(*parts), **probed), *arguments)
    certifier.prepare()

    def solve(item: Any) -> Any:
        with certifier.blas():
            result = certifier.attempt(item)
        certifier.refit_here(result)
        return result

    return solve


def _one_round(items: Iterator[Item], most: int, seconds: float) -> Iterator[Item]:
    deadline = time.monotonic() + seconds
    for count, item in enumerate(items, start=1):
        yield item
        if count == most or time.monotonic() > deadline:
            return
