"""Make real fits that share their preprocessing, or the fit that their last step derives from."""

import pickle
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from fastcv._compat.fitting import check_method_params, score_fitted
from fastcv._compat.pipelines import is_pipeline, is_sampler
from fastcv.data.folds import take_rows
from fastcv.engine.grid import RealFit, Record, Task
from fastcv.engine.paths import path_of, size_of_trees
from fastcv.engine.problem import steps_of
from fastcv.engine.refit import Fit, Fitter, print_fit
from fastcv.engine.shared_work import Shares
from fastcv.engine.staleness import sample_outputs
from fastcv.models.pipeline.real import fit_step, size_of, transform
from fastcv.rng import saved_draws, starting_from, stream_position

# Outputs kept for later fits may take this many bytes. A single step's are kept at any size.
_BUDGET_BYTES = 2**30


@dataclass(frozen=True)
class Bundle:
    """Fits to make in this order, with their folds' index pairs and their candidates by number.

    Attributes
    ----------
    counts
        How many folds and candidates the whole search has.
    states
        Where a fit must find NumPy's global generator, if its draws have been made ahead.
    """

    tasks: Sequence[Task]
    pairs: Sequence[Any] | Mapping[int, Any]
    candidates: Mapping[int, tuple[dict[str, Any] | None, Shares]]
    counts: tuple[int, int] | None
    states: Mapping[Task, Any]

    def alone(self, tasks: Sequence[Task]) -> "Bundle":
        """Return a bundle of these tasks, with only the folds and candidates that they need."""
        pairs = {k: self.pairs[k] for k in {task.fold for task in tasks}}
        candidates = {task.candidate: self.candidates[task.candidate] for task in tasks}
        return Bundle(
            tasks, pairs, candidates, self.counts, {task: self.states.get(task) for task in tasks}
        )

    def fit(self, task: Task) -> Fit:
        train, test = self.pairs[task.fold]
        return Fit(train, test, self.candidates[task.candidate][0], places_of(task, self.counts))


def places_of(task: Task, counts: tuple[int, int] | None) -> tuple[Any, Any]:
    """The `places` of a `Fit`. Only a search has `counts`."""
    return ((task.fold, counts[0]), (task.candidate, counts[1])) if counts else (None, None)


class _Progress(NamedTuple):
    """The steps fitted so far, their output of X and of the training labels, and their time."""

    steps: list[Any]
    parts: list[Any]
    labels: Any
    seconds: float = 0.0

    def copied(self) -> "_Progress":
        """A later step may write in place."""
        return self._replace(parts=deepcopy(self.parts), labels=deepcopy(self.labels))


@dataclass
class _Shelf:
    """Work that later fits will use, by fold and number."""

    uses: Counter[tuple[int, int]]
    kept: dict[tuple[int, int], _Progress] = field(default_factory=dict)
    sizes: dict[tuple[int, int], int] = field(default_factory=dict)
    unshared: set[int] = field(default_factory=set)

    def offer(self, key: tuple[int, int], progress: _Progress) -> bool:
        size = size_of(progress.parts) + size_of_trees(progress.steps[-1])
        has_room = not self.kept or sum(self.sizes.values()) + size <= _BUDGET_BYTES
        if is_kept := has_room and self.uses[key] > 1:
            self.kept[key], self.sizes[key] = progress, size
        return is_kept

    def release(self, keys: Sequence[tuple[int, int]]) -> None:
        self.uses.subtract(keys)
        for key in keys:
            if not self.uses[key] and key in self.kept:
                del self.kept[key], self.sizes[key]


@dataclass(frozen=True)
class SharingFitter:
    """Makes real fits, and reuses the work that they have in common.

    `reads_outputs` is whether the scorer needs nothing from an estimator but its predictions.
    """

    plain: Fitter
    reads_outputs: bool

    def __call__(self, item: Any) -> Any:
        """Return a list of results for a `Bundle`. Fit an estimator on all rows, and time it."""
        if isinstance(item, Bundle):
            return list(self.stream(item))
        problem, started = self.plain.problem, time.perf_counter()
        with suppress(Exception):  # The search's own refit will meet it, if the winner does.
            fitted = clone(item).fit(problem.X, problem.y, **problem.fit_params)
            return fitted, time.perf_counter() - started
        return None

    def stream(self, bundle: Bundle) -> Iterator[RealFit]:
        def keys(task: Task) -> list[tuple[int, int]]:
            return [(task.fold, number) for number in bundle.candidates[task.candidate][1].numbers]

        shelf = _Shelf(Counter(key for task in bundle.tasks for key in keys(task)))
        for task in bundle.tasks:
            fit, shares = bundle.fit(task), bundle.candidates[task.candidate][1]
            is_shared = shares.numbers and shares.numbers[0] not in shelf.unshared
            with starting_from(bundle.states.get(task)):
                record = self._shared(fit, shares, task.fold, shelf) if is_shared else None
                shelf.release(keys(task))
                record = record or self.plain(fit)
            yield RealFit(task, record)

    def _shared(self, fit: Fit, shares: Shares, fold: int, shelf: _Shelf) -> Record | None:
        """Fit and score with shared work. Return None on failure, so that scikit-learn refits."""
        problem, grid = self.plain.problem, self.plain.grid
        estimator = problem.with_candidate(fit.candidate)
        sides = {"test": fit.test, "train": fit.train} if grid.on_training else {"test": fit.test}
        restore_draws = saved_draws()
        try:
            steps, parts, _, seconds = self._fit(estimator, fit, shares, fold, shelf)
        except Exception as error:
            if isinstance(error, _UnrepeatableError):
                shelf.unshared.add(shares.numbers[0])
            restore_draws()
            return None
        if self.reads_outputs or not is_pipeline(estimator):
            estimator = steps[-1]
        else:
            steps = [*deepcopy(steps[:-1]), steps[-1]]  # Using a step may change it.
            estimator.steps = list(zip(estimator.named_steps, steps, strict=True))
        record: Record = {"fit_error": None, "fit_time": seconds}
        for place, (side, rows) in enumerate(sides.items(), start=1):
            started, params = time.perf_counter(), self._sliced(problem.score_params, rows)
            X = parts[place] if self.reads_outputs else take_rows(problem.X, rows)
            scored = estimator, X, self._labels(rows), problem.scorer, params
            record[f"{side}_scores"] = score_fitted(*scored, grid.error_score)
            record.setdefault("score_time", time.perf_counter() - started)
        if grid.samples_outputs:
            X = parts[1] if self.reads_outputs else take_rows(problem.X, fit.test)
            record["outputs"] = sample_outputs(estimator, X)
        print_fit(grid.verbose, fit, record)
        return record

    def _fit(self, estimator: Any, fit: Fit, shares: Shares, fold: int, shelf: _Shelf) -> _Progress:
        """Return all the fitted steps, with the input of the last one."""
        problem, has_steps = self.plain.problem, is_pipeline(estimator)
        *preprocessing, last = steps_of(estimator)
        keys = [(fold, number) for number in shares.numbers]
        if found := next((shelf.kept[key] for key in keys[::-1] if key in shelf.kept), None):
            done = found.copied()
        else:
            sides = [fit.test, fit.train][: 1 + self.plain.grid.on_training]
            rows = [fit.train, *sides] if self.reads_outputs else [fit.train]
            done = _Progress(
                [], [take_rows(problem.X, side) for side in rows], self._labels(fit.train)
            )
        position = stream_position()

        def advance(
            step: Any, output: tuple[Any, Any], number: int | None, started: float
        ) -> _Progress:
            seconds = done.seconds + time.perf_counter() - started
            progress = _Progress([*done.steps, step], *output, seconds)
            is_sure = number is not None and position == stream_position()
            if is_sure and shelf.offer((fold, number), progress):  # type: ignore[arg-type]
                return progress.copied()
            return progress

        for index in range(len(done.steps), len(preprocessing)):
            started, step, output = time.perf_counter(), preprocessing[index], done[1:3]
            if not (step is None or isinstance(step, str)):
                output = _repeatably(step, *output)
            number = shares.heads[index] if index < len(shares.heads) else None
            done = advance(step, output, number, started)
        path, wanted = shares.source and path_of(last), last
        if len(done.steps) == len(preprocessing):
            started, params = time.perf_counter(), self._sliced(problem.fit_params, fit.train)
            params = {name.split("__", has_steps)[-1]: param for name, param in params.items()}
            if path and shares.source:
                path.prepare(last := clone(last), shares.source[1])
            last.fit(done.parts[0], done.labels, **params)
            output = [[], *done.parts[1:]], None
            done = advance(last, output, shares.source and shares.source[0], started)
        if path:
            derived, share = path.derive(done.steps[-1], wanted)
            return _Progress([*done.steps[:-1], derived], done.parts, None, done.seconds * share)
        return done

    def _labels(self, rows: Any) -> Any:
        y = self.plain.problem.y
        return None if y is None else take_rows(y, rows)

    def _sliced(self, params: dict[str, Any], rows: Any) -> dict[str, Any]:
        return check_method_params(self.plain.problem.X, params, rows)  # type: ignore[no-any-return]


class _UnrepeatableError(Exception):
    """A step draws while it transforms, so its output depends on how often it is asked."""


def _repeatably(step: Any, parts: list[Any], y: Any) -> tuple[list[Any], Any]:
    if is_sampler(step):
        return fit_step(step, parts, y)
    [train] = transform(step, parts[:1], y)
    before, sides = _generator_states(step), list(map(step.transform, parts[1:]))
    if before != _generator_states(step):
        raise _UnrepeatableError
    return [train, *sides], y


def _generator_states(value: Any) -> list[bytes]:
    """Return the states of the random generators that an estimator or its members hold."""
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return [pickle.dumps(value)]
    members = vars(value).values() if isinstance(value, BaseEstimator) else value
    is_short = isinstance(value, list | tuple) and len(value) < 1000
    is_holder = is_short or isinstance(value, BaseEstimator)
    return [state for item in members for state in _generator_states(item)] if is_holder else []
