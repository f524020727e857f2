"""A grid's fits of the observed labels, of which each keeps its own scores and predictions."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from itertools import count, groupby, product
from math import inf
from typing import Any

import numpy as np

from fastcv import threads
from fastcv.engine.certify_fits import FitCertifier, FitScores
from fastcv.engine.checkpoint import Recall
from fastcv.engine.costs import with_metric_kernels
from fastcv.engine.draws import Draws
from fastcv.engine.execute import Evaluation, Rounds, execute
from fastcv.engine.families import Family
from fastcv.engine.final_fit import fit_on_all_rows
from fastcv.engine.grid import FitGrid, Fits, RealFit, Record, Response, Task
from fastcv.engine.parallel import Workers
from fastcv.engine.plan import ExecutionPlan, plan
from fastcv.engine.prefix_cache import places_of
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.real_fits import RealFits
from fastcv.engine.refit import Fit, print_fit, refit_as_split, tabulate
from fastcv.engine.store import Store, opened_store
from fastcv.models.solver import Schedule, Slab, spans
from fastcv.rng import saved_draws
from fastcv.splitters.splits import Splits
from fastcv_kernels import Array

# With a checkpoint, a solver's results come about this often.
_STORED_SECONDS = 10.0


def fit_grid(
    problem: Problem, splits: Splits, grid: FitGrid, workers: Workers, checkpoint: Any = None
) -> Fits:
    """Make every fit of the grid. `checkpoint` is the path of a file that keeps their scores."""
    if checkpoint is not None and splits.is_unseeded:
        warnings.warn(
            "A later call will draw other folds, and find nothing in the checkpoint. Give the "
            "splitter an integer random_state.",
            stacklevel=4,
        )
    with nullcontext() if checkpoint is None else opened_store(checkpoint) as store:
        return ObservedFits(problem, splits, grid, workers, store).run().table()


class ObservedFits(Evaluation[FitScores | RealFit]):
    """Recalls the fits that a checkpoint holds, has the others made, and stores those."""

    def __init__(
        self, problem: Problem, splits: Splits, grid: FitGrid, workers: Workers, store: Store | None
    ) -> None:
        self._problem, self._splits, self._grid = problem, splits, grid
        self.workers = replace(workers.beside(problem.estimator), in_order=store is None)
        self._estimators = dict(enumerate(map(problem.varied, grid.candidates)))
        self.real_fits = RealFits(problem, grid, self._estimators)
        self._records: dict[Task, Record] = {}
        self._solved: list[FitScores] = []
        # Several candidates can share work only if all folds are at hand. But the splits must
        # alternate with the fits if both may draw from one generator.
        can_share = len(grid.candidates) > 1 and not (
            splits.may_draw_globally and self.real_fits.may_draw(self._estimators)
        )
        self._pairs = grid.cut(splits.listed()) if grid.is_search or store or can_share else None
        self._n_folds = len(self._pairs or ())
        estimators = [*self._estimators.values()]
        self._recall = store and Recall(store, problem, grid, self._pairs or (), estimators)
        if self._recall:
            self._grid = replace(grid, samples_outputs=self._recall.has_user_code)
        self.size = splits.expected * grid.n_sizes * len(estimators)
        self.real_seconds = problem.fit_seconds

    def run(self) -> "ObservedFits":
        try:
            with progress_bar(self.size if self._splits.is_counted else None, "fit") as advance:
                self.advance = advance
                self._run()
        finally:
            self.finish()
        return self

    def finish(self) -> None:
        """Call this again after any later fit, which may change the arguments of the search."""
        if self._recall:
            self._recall.finish()

    @property
    def records(self) -> list[Record]:
        """A search's records: one for each candidate and fold, in that order."""
        return [self._records[task] for task in self._tasks(self._estimators)]

    def table(self) -> Fits:
        n_candidates, n_sizes = len(self._estimators), self._grid.n_sizes
        tasks = sorted(self._records, key=lambda task: task[::-1])
        real = tabulate([self._records[task] for task in tasks], self._grid.error_score)
        if not self._solved:
            return real
        shape = self._n_folds // n_sizes, n_candidates, n_sizes
        columns = {
            key: np.zeros(shape, part.dtype) for key, part in self._solved[0].columns.items()
        }
        for result in self._solved:
            for key, values in result.columns.items():
                columns[key][result.folds.start : result.folds.stop, result.candidates] = values
        flat = {key: values.ravel() for key, values in columns.items()}
        places = [task.fold * n_candidates + task.candidate for task in tasks]
        for key, values in real.columns.items():
            flat[key][places] = np.fromiter(values, object) if key == "choice" else values
        responses = [result.response for result in self._solved if result.response]
        responses += (Response(places[index], *rest) for index, *rest in real.predictions)  # type: ignore[arg-type]
        return Fits(flat, {places[index]: text for index, text in real.errors.items()}, responses)

    def confirm(self, candidates: Iterable[int]) -> None:
        """Have the real estimator make those of these candidates' fits that are not exact."""
        tasks = [task for task in self._tasks(candidates) if "margins" in self._records[task]]
        with self.workers.for_fallbacks(
            len(tasks), self.size, len(tasks) * self.real_seconds
        ) as workers:
            for fit in self._make(tasks, self._pairs, workers, verbose=0):
                self._keep(*fit)

    def refitted(self, candidate: dict[str, Any]) -> tuple[Any, float]:
        """A search's winner fitted on all rows, and the time that this took."""
        if made := self.real_fits.refitted(candidate):
            return made
        specs = self._plan.solved.items()
        models = (spec.model for place, spec in specs if self._grid.candidates[place] is candidate)
        started = time.perf_counter()
        return fit_on_all_rows(
            self._problem, candidate, next(models, None)
        ), time.perf_counter() - started

    def certifiers(self) -> Iterator[FitCertifier]:
        grid, first = self._grid, 0
        if self._plan.families:
            for folds in self._splits.portions(has_kernels=True):
                schedule = Schedule(folds, grid.sizes, grid.on_training)
                for family in self._plan.families:
                    states = self._states(family, range(first, first + folds.n_folds))
                    yield FitCertifier(family, replace(schedule, states=states), first)
                first += folds.n_folds
            self._n_folds = first * grid.n_sizes

    def for_threads(self, certifier: FitCertifier) -> Rounds:
        slabs = certifier.solver.slabs()
        with certifier.blas():
            certifier.prepare()
        n_threads = min(threads.thread_count(), len(slabs))
        seconds = _STORED_SECONDS if self._recall else inf
        return Rounds(iter(slabs), n_threads, len(slabs), len(slabs), seconds)

    def for_workers(self, certifier: FitCertifier) -> Iterator[Slab]:
        """The last slabs are cut by their candidates, so that no worker is idle."""
        slabs, count = certifier.solver.slabs(), self.workers.count
        n_last = len(slabs) % count
        yield from slabs[: len(slabs) - n_last]
        for folds, candidates in slabs[len(slabs) - n_last :]:
            for some in spans(len(candidates), -(-len(candidates) // (count // n_last))):
                yield Slab(folds, candidates[some.start : some.stop])

    def refit(self, certifier: FitCertifier, results: list[Any], workers: Workers) -> None:
        tasks = [task for result in results for task in result.fallbacks]
        for fit in self._make(self._to_do(tasks), self._pairs or certifier.pairs, workers):
            self._keep(*fit)

    def refit_rest(self) -> Iterator[RealFit]:
        if self._pairs is not None:
            tasks = self._to_do(self._tasks(self._estimators.keys() - self._plan.solved))
            yield from self._make(tasks, self._pairs, self.workers)
        elif not self._plan.families:
            n_scores = self.size * (1 + self._grid.on_training)
            problem = with_metric_kernels(self._problem, n_scores, self.workers.count)
            records = refit_as_split(problem, self._grid, self._splits, self.workers)
            for place, record in enumerate(records):
                fold, candidate = divmod(place, len(self._estimators))
                yield RealFit(Task(candidate, fold), record)

    def _run(self) -> None:
        self._problem.class_columns.warn_of_any(self._pairs or ())
        if self._recall:
            self._records = self._recall.records(self._tasks(self._estimators))
        self.advance(n_recalled := len(self._records))
        self._plan = self._choose()
        say(self._grid.verbose and n_recalled != self.size, f"Taking the {self._plan.explanation}")
        recalled, unread = self._records.copy(), copy(self._splits)
        restore = saved_draws() if self._plan.drawing else None
        if not self._execute() and restore:
            restore()
            self._splits = unread if unread.may_draw_globally else self._splits
            self._plan, self._records, self._solved = replace(self._plan, families=[]), recalled, []
            self.real_fits.states.clear()
            self._execute()
        n_solved = sum(result.n_solved for result in self._solved)
        self._plan.note_routes(n_solved, self.size - n_recalled)
        if self._plan.families or self._recall or self._grid.is_search:
            stored = f", and {n_recalled:,} were in the checkpoint" if self._recall else ""
            say(self._grid.verbose, f"{n_solved:,} of those fits took the solver route{stored}.")

    def _execute(self) -> bool:
        """Return False if a fit has failed. scikit-learn would not have made its draws."""
        if self._plan.drawing:
            self._draw()
        for result in execute(self):
            if isinstance(result, RealFit):
                self._keep(*result)
            else:
                self._take(result)
        return not any(
            self._records.get(task, {}).get("fit_error") for task in self.real_fits.states
        )

    def _draw(self) -> None:
        draws, states, numbers = Draws(self._plan), self.real_fits.states, count()

        def draw_for_split(train: Any) -> None:
            for (rows, _), fold in zip(self._grid.cut([(train, None)]), numbers, strict=False):
                for candidate in self._plan.drawing:
                    states[Task(candidate, fold)] = draws.for_fit(candidate, rows)

        if self._pairs is None:
            self._splits.store(draw_for_split)
            return
        # On one worker, any other candidate that may draw is fitted when its turn comes.
        others = self._estimators.keys() - self._plan.solved if self.workers.count == 1 else ()
        in_turn = {position for position in others if self.real_fits.may_draw([position])}
        tasks = self._to_do(self._tasks([*in_turn, *self._plan.drawing]))
        for is_real, some in groupby(tasks, key=lambda task: task.candidate in in_turn):
            if is_real:
                for fit in self._make(list(some), self._pairs, self.workers):
                    self._keep(*fit)
                    self.advance(1)
            else:
                for task in some:
                    states[task] = draws.for_fit(task.candidate, self._pairs[task.fold][0])

    def _states(self, family: Family, folds: range) -> Array | None:
        """As in `Schedule`."""
        if not family.draws:
            return None
        n_sizes = self._grid.n_sizes
        tasks = product(family.specs, range(folds.start * n_sizes, folds.stop * n_sizes))
        states = np.array([self.real_fits.states.get(Task(*task)) for task in tasks], object)
        return states.reshape(len(family.specs), len(folds), n_sizes)

    def _choose(self) -> ExecutionPlan:
        wanted = self._estimators
        if self._records:
            to_do = self._to_do(self._tasks(wanted))
            wanted = {task.candidate: wanted[task.candidate] for task in to_do}
        chosen = plan(self._problem, self._grid, wanted, splits=self._splits)
        if self._pairs is None and 0 < len(chosen.solved) < len(wanted):
            reason = "Some candidates are refitted, and must alternate with the splitter's draws."
            return replace(chosen, families=[], obstacle=reason)
        return chosen

    def _take(self, result: FitScores) -> None:
        """Keep a solver's results, and any real fits that came with them."""
        grid = self._grid
        if result.n_solved:
            self._solved.append(result)
        if grid.is_search or self._recall or grid.verbose > 1:
            counts = (self._n_folds, len(grid.candidates)) if grid.is_search else None
            for task, record in result.records(self._problem.scorer):
                if task not in self._records:
                    fit = Fit(None, None, grid.candidates[task.candidate], places_of(task, counts))
                    print_fit(grid.verbose, fit, record)
                    if grid.is_search or self._recall:
                        self._keep(task, record)
        for task, record in result.refitted:
            self._keep(task, record)

    def _make(
        self, tasks: list[Task], pairs: Any, workers: Workers, verbose: int | None = None
    ) -> Iterator[RealFit]:
        if self._pairs is None:
            self._problem.class_columns.warn_of_any(pairs[task.fold] for task in tasks)
        grid = self._grid if verbose is None else replace(self._grid, verbose=verbose)
        made = self.real_fits.make(tasks, pairs, grid, workers, is_stored=bool(self._recall))
        return made if tasks else iter(())

    def _keep(self, task: Task, record: Record) -> None:
        self._records[task] = record
        if self._recall:
            self._recall.put(task, record)

    def _tasks(self, candidates: Iterable[int]) -> list[Task]:
        return [Task(candidate, fold) for candidate in candidates for fold in range(self._n_folds)]

    def _to_do(self, tasks: Sequence[Task]) -> list[Task]:
        """Those that have no record yet, in scikit-learn's order."""
        missing = (task for task in tasks if task not in self._records)
        return sorted(missing, key=None if self._grid.is_search else lambda task: task[::-1])
