"""Make a grid's fits of the observed labels: recall, solve, refit the rest, and store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from math import inf
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastcv import threads
from fastcv._compat.inputs import is_foreign_array
from fastcv._compat.scorers import reads_only_outputs
from fastcv.config import get_config
from fastcv.data.folds import Folds
from fastcv.engine.certify_fits import FitCertifier, FitScores
from fastcv.engine.checkpoint import Recall
from fastcv.engine.costs import with_metric_kernels
from fastcv.engine.families import Family
from fastcv.engine.grid import FitGrid, Fits, Record, Response, Task
from fastcv.engine.parallel import Workers
from fastcv.engine.paths import derive, free_parameter
from fastcv.engine.plan import ExecutionPlan, plan
from fastcv.engine.prefix_cache import Bundle, SharingFitter, places_of
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit import Fit, Fitter, print_fit, refit_as_split, tabulate
from fastcv.engine.shared_work import Shares, bundles, find_shares, spread
from fastcv.engine.solve import Work
from fastcv.engine.store import Store, opened_store
from fastcv.metrics import ClassColumns
from fastcv.models.solver import Schedule
from fastcv.rng import draw_seeds, draws_undone, may_draw, scorer_may_draw
from fastcv.splitters.splits import Pairs, Splits

# With a checkpoint, a solver's results come about this often, and a worker's after so many fits.
_STORED_SECONDS, _STORED_FITS = 10.0, 8


def execute(
    problem: Problem, splits: Splits, grid: FitGrid, workers: Workers, checkpoint: Any = None
) -> Fits:
    """Make every fit of the grid. `checkpoint` is the path of a file that keeps their scores."""
    with nullcontext() if checkpoint is None else opened_store(checkpoint) as store:
        return Execution(problem, splits, grid, workers, store).run().table()


class Execution:
    """One run of a grid. `will_refit` is whether a search will ask for `refitted`."""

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
        self._will_refit = will_refit
        self._whole_fit: tuple[Any, float] | None = None
        self._records: dict[Task, Record] = {}
        self._solved: list[tuple[int, FitScores]] = []
        self._predictions: list[Response] = []
        self._advance: Callable[[int], None] = lambda count: None
        self._n_folds, self._drawing = 0, set[int]()
        # Several candidates can share work only if all folds are at hand. But the splits must
        # alternate with the fits if both may draw from one generator.
        can_share = len(grid.candidates) > 1 and not (
            splits.may_draw_globally and self._may_draw(self._estimators)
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
            for key, values in result.columns.items():
                columns[key][
                    first + result.folds.start : first + result.folds.stop, result.candidates
                ] = values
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

    def refitted(self, candidate: dict[str, Any]) -> tuple[Any, float] | None:
        """A candidate's fit on all rows and the time for that, if it has been made already."""
        for given, estimator in zip(self._grid.candidates, self._estimators.values(), strict=True):
            if given is candidate and self._whole_fit:
                (fitted, seconds), (_, value) = self._whole_fit, _last_step(estimator)
                last, share = derive(_last_step(fitted)[0], value)
                if type(fitted) is not Pipeline:
                    return last, seconds * share
                fitted.steps[-1] = fitted.steps[-1][0], last
                return fitted, seconds * share
        return None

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
        if (
            self._pairs is None
            and len(chosen.families)
            and sum(len(family.specs) for family in chosen.families) < len(wanted)
        ):
            chosen = replace(
                chosen, families=[]
            )  # The others' fits must alternate with the splits.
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
            return certifier.on_workers(iter(slabs), self._workers)
        with certifier.blas():
            certifier.prepare()
        n_threads, seconds = (
            min(threads.thread_count(), len(slabs)),
            _STORED_SECONDS if self._recall else inf,
        )
        # The end of a round moves the progress bar on, but leaves some threads idle.
        work = Work(iter(slabs), n_threads, 64 * n_threads, 64 * n_threads, seconds)
        return chain.from_iterable(certifier.on_threads(work))

    def _take(self, family: Family, folds: Folds, start: int, result: FitScores) -> list[Task]:
        """Keep a slab's results, and return its fits that are still to be made."""
        grid, is_solved, left = self._grid, ~result.is_open, result.tasks(result.is_open, start)
        if is_solved.any():
            self._solved.append((start, result))
            draw_seeds(
                int(np.sum(is_solved[:, [index in self._drawing for index in result.candidates]]))
            )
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
                        self._keep(task, record)
        if not (grid.is_search or self._recall):
            self._advance(result.counts[0])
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
        """Make real fits, which share preprocessing and ensembles where that changes nothing."""
        if not tasks:
            return
        problem, workers, grid = self._problem, self._workers, replace(self._grid, verbose=verbose)
        if are_fallbacks:
            workers = workers.for_fallbacks(
                len(tasks), len(pairs) * len(self._estimators), len(tasks) * problem.fit_seconds
            )
        estimators = {task.candidate: self._estimators[task.candidate] for task in tasks}
        shares, reads_outputs = (
            dict.fromkeys(estimators, Shares()),
            reads_only_outputs(problem.scorer),
        )
        is_plain = not (problem.inner_folds or is_foreign_array(problem.X))
        if len(estimators) > 1 and is_plain and get_config()["accelerate"] != "never":
            shares = find_shares(problem, estimators)
        problem = with_metric_kernels(problem, len(tasks) * (1 + grid.on_training), workers.count)
        fitter = SharingFitter(Fitter(problem, replace(grid, candidates=())), reads_outputs)
        candidates = {
            position: (grid.candidates[position], shares[position]) for position in estimators
        }
        tasks = [Task(task.candidate, task.fold - first) for task in tasks]
        whole = Bundle(tasks, pairs, candidates, self._counts)
        if not any(share.numbers for share in shares.values()):
            cut: Iterable[list[Task]] = ([task] for task in tasks)
        elif workers.count > 1:
            cut = spread(
                bundles(tasks, shares),
                shares,
                workers.count,
                _STORED_FITS if self._recall else None,
            )
        else:
            # Fits that may draw from the global generator keep scikit-learn's order.
            in_turn = {position for position in estimators if self._may_draw([position])}
            free = bundles([task for task in tasks if task.candidate not in in_turn], shares)
            cut = [*free, [task for task in tasks if task.candidate in in_turn]]
        if workers.count == 1:
            results: Iterator[Any] = (fitter.stream(replace(whole, tasks=some)) for some in cut)
        else:
            items = chain(map(whole.alone, cut), self._spare_work(shares))
            results = workers.map(partial(partial, fitter), items, batch_size="auto")
        for result in results:
            if result is None or isinstance(result, tuple):
                self._whole_fit = result
                continue
            for task, record in result:
                self._keep(Task(task.candidate, first + task.fold), record)

    def _spare_work(self, shares: dict[int, Shares]) -> list[Any]:
        """The candidate that all derive from, for a worker that would be idle to fit on all rows.

        The winner's refit follows from that one, whichever wins.
        """
        is_idle = self._will_refit and self._n_folds % self._workers.count
        sources = {share.source for share in shares.values()}
        is_one = len(shares) == len(self._estimators) and len(sources) == 1 and None not in sources
        if not (is_idle and is_one) or self._may_draw([0]):
            return []
        return [max(self._estimators.values(), key=lambda estimator: _last_step(estimator)[1])]

    def _keep(self, task: Task, record: Record) -> None:
        self._records[task] = record
        self._advance(1)
        if self._recall:
            self._recall.put(task, record)

    def _tasks(self, candidates: Iterable[int], folds: range) -> list[Task]:
        return [Task(candidate, fold) for candidate in candidates for fold in folds]

    def _cut(self, pairs: Sequence[Any]) -> Sequence[Any]:
        """With a pair for each training size of each fold."""
        return _Sized(pairs, self._grid.sizes) if self._grid.sizes else pairs

    def _may_draw(self, candidates: Iterable[int]) -> bool:
        estimators = (self._estimators[position] for position in candidates)
        return scorer_may_draw(self._problem.scorer) or any(map(may_draw, estimators))


class _Sized(Sequence[Any]):
    def __init__(self, pairs: Sequence[Any], sizes: Sequence[int]) -> None:
        self._pairs, self._sizes = pairs, sizes

    def __len__(self) -> int:
        return len(self._pairs) * len(self._sizes)

    def __getitem__(self, place: Any) -> Any:
        train, test = self._pairs[place // len(self._sizes)]
        return train[: self._sizes[place % len(self._sizes)]], test


def _last_step(estimator: Any) -> tuple[Any, Any]:
    """With the value of its free parameter."""
    last = estimator[-1] if type(estimator) is Pipeline else estimator
    return last, getattr(last, free_parameter(last))
