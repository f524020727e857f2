"""Make a grid's fits of the observed labels: recall, solve, refit the rest, and store."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from math import inf
from typing import Any

import numpy as np

from fastcv import threads
from fastcv.data.folds import Folds
from fastcv.engine.certify_fits import FitCertifier, FitScores
from fastcv.engine.checkpoint import Recall
from fastcv.engine.costs import with_metric_kernels
from fastcv.engine.families import Family
from fastcv.engine.grid import FitGrid, Fits, Record, Response, Task
from fastcv.engine.parallel import Workers
from fastcv.engine.plan import ExecutionPlan, plan
from fastcv.engine.prefix_cache import places_of
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.real_fits import RealFits
from fastcv.engine.refit import Fit, print_fit, refit_as_split, tabulate
from fastcv.engine.solve import Work
from fastcv.engine.store import Store, opened_store
from fastcv.metrics import ClassColumns
from fastcv.models.solver import Schedule
from fastcv.rng import draw_seeds, draws_undone
from fastcv.splitters.splits import Pairs, Splits

# With a checkpoint, a solver's results come about this often.
_STORED_SECONDS = 10.0


def execute(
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
        return Execution(problem, splits, grid, workers, store).run().table()


class Execution:
    """One run of a grid. `will_refit` is whether a search will ask for `real_fits.refitted`."""

    def __init__(
        self,
        problem: Problem,
        splits: Splits,
        grid: FitGrid,
        workers: Workers,
        store: Store | None,
        *,
        will_refit: bool = False,
    ) -> None:
        self._problem, self._splits, self._grid, self._workers = problem, splits, grid, workers
        self._estimators = dict(enumerate(map(problem.varied, grid.candidates)))
        self.real_fits = RealFits(problem, grid, self._estimators, will_refit)
        self._records: dict[Task, Record] = {}
        self._solved: list[tuple[int, FitScores]] = []
        self._predictions: list[Response] = []
        self._advance: Callable[[int], None] = lambda count: None
        self._n_folds, self._drawing = 0, set[int]()
        # Several candidates can share work only if all folds are at hand. But the splits must
        # alternate with the fits if both may draw from one generator.
        can_share = len(grid.candidates) > 1 and not (
            splits.may_draw_globally and self.real_fits.may_draw(self._estimators)
        )
        self._pairs = self._cut(splits.listed()) if grid.is_search or store or can_share else None
        self._counts = (len(self._pairs or ()), len(grid.candidates)) if grid.is_search else None
        self._recall = store and Recall(
            store, problem, grid, self._pairs or (), [*self._estimators.values()]
        )
        if self._recall:
            self._grid = replace(grid, samples_outputs=self._recall.has_user_code)

    def run(self) -> "Execution":
        n_fits = self._splits.expected * self._grid.n_sizes * len(self._estimators)
        try:
            with progress_bar(n_fits if self._splits.is_counted else None, "fit") as self._advance:
                self._run(n_fits)
        finally:
            self._advance = lambda count: None
            self.finish()
        return self

    def finish(self) -> None:
        """Call this again after any later fit, which may change the arguments of the search."""
        if self._recall:
            self._recall.finish()

    @property
    def records(self) -> list[Record]:
        """A search's records: one for each candidate and fold, in that order."""
        return [self._records[task] for task in self._tasks(self._estimators, range(self._n_folds))]

    def table(self) -> Fits:
        n_candidates, n_sizes = len(self._estimators), self._grid.n_sizes
        tasks = sorted(self._records, key=lambda task: task[::-1])
        real = tabulate([self._records[task] for task in tasks], self._grid.error_score)
        if not self._solved:
            return real
        places = np.array([task.fold * n_candidates + task.candidate for task in tasks], np.intp)
        sides = ["test", "train"][: 1 + self._grid.on_training]
        keys = ["fit_time", "score_time"] + [
            f"{side}_{name}" for name in self._solved[0][1].score_errors for side in sides
        ]
        columns = {key: np.zeros((self._n_folds // n_sizes, n_candidates, n_sizes)) for key in keys}
        for first, result in self._solved:
            folds = slice(first + result.folds.start, first + result.folds.stop)
            for key, values in result.columns.items():
                columns[key][folds, result.candidates] = values
        flat = {key: values.ravel() for key, values in columns.items()}
        for key, values in real.columns.items():
            flat[key][places] = values
        errors = {int(places[index]): error for index, error in real.errors.items()}
        refitted = [
            response._replace(first_fold=int(places[response.first_fold]))
            for response in real.predictions
        ]
        return Fits(flat, errors, self._predictions + refitted)

    def confirm(self, candidates: Iterable[int]) -> None:
        """Have the real estimator make those of these candidates' fits that are not exact."""
        tasks = [
            task
            for task in self._tasks(candidates, range(self._n_folds))
            if "margins" in self._records[task]
        ]
        # The solver has drawn these fits' seeds already.
        with draws_undone() if self._drawing else nullcontext():
            self._refit(tasks, self._pairs or (), verbose=0)

    def _run(self, n_fits: int) -> None:
        problem, grid, splits, wanted = self._problem, self._grid, self._splits, self._estimators
        columns = ClassColumns(problem.scorer, problem.estimator, problem.y)
        if self._pairs is not None:
            self._n_folds = len(self._pairs)
            columns.warn_of_any(self._pairs)
        if self._recall:
            tasks = self._tasks(wanted, range(self._n_folds))
            self._records = self._recall.records(tasks)
            wanted = {
                task.candidate: wanted[task.candidate]
                for task in tasks
                if task not in self._records
            }
            self._advance(len(self._records))
        n_recalled, chosen = len(self._records), plan(problem, grid, wanted, splits=splits)
        n_planned = sum(len(family.specs) for family in chosen.families)
        if self._pairs is None and 0 < n_planned < len(wanted):
            reason = "Some candidates are refitted, and must alternate with the splitter's draws."
            chosen = replace(chosen, families=[], reason=reason)
        say(grid.verbose, f"Taking the {chosen.explanation}")
        if self._pairs is not None:
            self._complete(chosen, wanted, splits.store() if chosen.families else [], self._pairs)
        elif chosen.families:
            for folds in splits.portions():
                first, self._n_folds = self._n_folds, self._n_folds + folds.n_folds * grid.n_sizes
                self._complete(chosen, wanted, [folds], self._cut(Pairs([folds])), first, columns)
        else:
            problem = with_metric_kernels(
                problem, n_fits * (1 + grid.on_training), self._workers.count
            )
            for place, record in enumerate(refit_as_split(problem, grid, splits, self._workers)):
                self._keep(Task(*divmod(place, len(wanted))[::-1]), record)
        if chosen.families or self._recall or grid.is_search:
            n_solved = sum(result.counts[0] for _, result in self._solved)
            recalled = f", and {n_recalled:,} were in the checkpoint" if self._recall else ""
            say(grid.verbose, f"{n_solved:,} of those fits took the solver route{recalled}.")

    def _complete(
        self,
        chosen: ExecutionPlan,
        wanted: Iterable[int],
        portions: list[Folds],
        pairs: Sequence[Any],
        first: int = 0,
        columns: ClassColumns | None = None,
    ) -> None:
        """Make the fits of some consecutive folds, of which the first has the number `first`."""
        left, tasks = set(wanted), list[Task]()
        for family in chosen.families:
            left -= family.specs.keys()
            self._drawing |= {
                position for position, spec in family.specs.items() if spec.model.draws
            }
            start = first // self._grid.n_sizes
            for folds in portions:
                for result in self._solve(family, folds):
                    tasks += self._take(family, folds, start, result)
                start += folds.n_folds
        tasks += self._tasks(left, range(first, first + len(pairs)))
        tasks = [task for task in tasks if task not in self._records]
        tasks.sort(key=None if self._grid.is_search else lambda task: task[::-1])
        if columns:
            columns.warn_of_any(pairs[task.fold - first] for task in tasks)
        self._refit(tasks, pairs, self._grid.verbose, first, are_fallbacks=not left)

    def _solve(self, family: Family, folds: Folds) -> Iterable[FitScores]:
        certifier = FitCertifier(family, Schedule(folds, self._grid.sizes, self._grid.on_training))
        slabs = certifier.solver.slabs()
        if self._workers.take_over(certifier.is_threadable):
            return map(self._counted, certifier.on_workers(iter(slabs), self._workers))
        with certifier.blas():
            certifier.prepare()
        n_threads = min(threads.thread_count(), len(slabs))
        seconds = _STORED_SECONDS if self._recall else inf
        work = Work(iter(slabs), n_threads, len(slabs), len(slabs), seconds)
        return chain.from_iterable(certifier.on_threads(work, self._counted))

    def _counted(self, result: FitScores) -> FitScores:
        self._advance(result.counts[0])
        return result

    def _take(self, family: Family, folds: Folds, start: int, result: FitScores) -> list[Task]:
        """Keep a slab's results, and return its fits that are still to be made."""
        grid, is_solved, left = self._grid, ~result.is_open, result.tasks(result.is_open, start)
        if is_solved.any():
            self._solved.append((start, result))
            draws = [position in self._drawing for position in result.candidates]
            draw_seeds(int(is_solved[:, draws].sum()))
        if result.predictions and is_solved.any():
            outputs = {
                method: result.predictions[method]
                .reshape(-1, *example.shape[1:])
                .astype(example.dtype, copy=False)
                for method, example in family.examples.items()
                if method in grid.methods
            }
            self._predictions.append(
                Response(start + result.folds.start, folds.test.part(result.folds).rows[0], outputs)
            )
        if grid.is_search or self._recall or grid.verbose > 1:
            for task, record in zip(
                result.tasks(is_solved, start), result.records(self._problem.scorer), strict=True
            ):
                if task not in self._records:
                    fit = Fit(
                        None, None, grid.candidates[task.candidate], places_of(task, self._counts)
                    )
                    print_fit(grid.verbose, fit, record)
                    if grid.is_search or self._recall:
                        self._keep(task, record, is_counted=True)
        for task, record in zip(left, result.refitted, strict=False):
            self._keep(task, record)
        return left

    def _refit(
        self,
        tasks: list[Task],
        pairs: Sequence[Any],
        verbose: int,
        first: int = 0,
        *,
        are_fallbacks: bool = True,
    ) -> None:
        """`pairs` start at fold number `first`."""
        workers, grid = self._workers, replace(self._grid, verbose=verbose)
        if are_fallbacks:
            n_fits, seconds = (
                len(pairs) * len(self._estimators),
                len(tasks) * self._problem.fit_seconds,
            )
            workers = workers.for_fallbacks(len(tasks), n_fits, seconds)
        tasks = [Task(candidate, fold - first) for candidate, fold in tasks]
        made = (
            self.real_fits.make(tasks, pairs, grid, workers, is_stored=bool(self._recall))
            if tasks
            else ()
        )
        for (candidate, fold), record in made:
            self._keep(Task(candidate, first + fold), record)

    def _keep(self, task: Task, record: Record, *, is_counted: bool = False) -> None:
        self._records[task] = record
        self._advance(0 if is_counted else 1)
        if self._recall:
            self._recall.put(task, record)

    def _tasks(self, candidates: Iterable[int], folds: range) -> list[Task]:
        return [Task(candidate, fold) for candidate in candidates for fold in folds]

    def _cut(self, pairs: Sequence[Any]) -> Sequence[Any]:
        """With a pair for each training size of each fold."""
        return _Sized(pairs, self._grid.sizes) if self._grid.sizes else pairs


class _Sized(Sequence[Any]):
    def __init__(self, pairs: Sequence[Any], sizes: Sequence[int]) -> None:
        self._pairs, self._sizes = pairs, sizes

    def __len__(self) -> int:
        return len(self._pairs) * len(self._sizes)

    def __getitem__(self, place: Any) -> Any:
        train, test = self._pairs[place // len(self._sizes)]
        return train[: self._sizes[place % len(self._sizes)]], test
