"""A search's fits: recall what is stored, solve what can be, and refit the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastcv._compat.inputs import is_foreign_array
from fastcv._compat.scorers import reads_only_outputs
from fastcv.config import get_config, use_kernels
from fastcv.engine.checkpoint import Recall
from fastcv.engine.families import Needs, choose_route, varied
from fastcv.engine.grid import FitGrid, Fits
from fastcv.engine.parallel import Workers
from fastcv.engine.paths import derive, free_parameter
from fastcv.engine.plan import with_stand_ins
from fastcv.engine.prefix_cache import Bundle, SharingFitter
from fastcv.engine.probe import probe_candidates
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit import Fit, Fitter, Record, print_fit, records_of
from fastcv.engine.shared_work import Shares, Task, bundles, find_shares, spread
from fastcv.engine.solve import SolvedSweep
from fastcv.engine.store import Store
from fastcv.metrics import ClassColumns
from fastcv.models.data import UnsupportedError
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.rng import draws_undone, may_draw, saved_draws, scorer_may_draw
from fastcv.splitters.splits import Splits

Finished = Iterable[tuple[Task, Record]]

# A solver's trials repay in a family that would take this long, by `Problem.fit_seconds`.
_REPAYS_TRIALS = 0.01
# With a checkpoint, a solver's results come about this often, and a worker's after so many fits.
_STORED_SECONDS, _STORED_FITS = 10.0, 8


class Contest:
    """Every candidate on every fold of `splits`, which are `listed`."""

    def __init__(self, problem: Problem, splits: Splits, grid: FitGrid, workers: Workers) -> None:
        self._problem, self._splits, self._grid, self._workers = problem, splits, grid, workers
        self._pairs = splits.listed()
        self._counts = len(self._pairs), len(grid.candidates)
        self._estimators = [varied(problem.estimator, own) for own in grid.candidates]
        self._records: dict[Task, Record] = {}
        self._recall: Recall | None = None
        self._will_refit = self._has_drawn = False
        self._whole_fit: tuple[Any, float] | None = None

    @property
    def records(self) -> list[Record]:
        """One for each candidate and fold, in that order."""
        return [self._records[own] for own in self._tasks(range(len(self._estimators)))]

    def refitted(self, candidate: dict[str, Any]) -> tuple[Any, float] | None:
        """A candidate's fit on all rows and the time for that, if it has been made already."""
        for own, estimator in zip(self._grid.candidates, self._estimators, strict=True):
            if own is candidate and self._whole_fit:
                (fitted, seconds), (_, value) = self._whole_fit, _last_step(estimator)
                last, share = derive(_last_step(fitted)[0], value)
                if type(fitted) is not Pipeline:
                    return last, seconds * share
                fitted.steps[-1] = fitted.steps[-1][0], last
                return fitted, seconds * share
        return None

    def run(self, store: Store | None, *, shares_global_stream: bool, will_refit: bool) -> None:
        """See `Needs` for the first flag. The second is whether `refitted` will be asked for."""
        self._will_refit = will_refit
        if store is not None:
            self._recall = Recall(store, self._problem, self._grid, self._pairs, self._estimators)
            self._grid = replace(self._grid, samples_outputs=self._recall.has_user_code)
        try:
            self._run(shares_global_stream)
        finally:
            self.finish()

    def finish(self) -> None:
        """Call this again after any later fit, which may change the arguments of the search."""
        if self._recall:
            self._recall.finish()

    def _run(self, shares_global_stream: bool) -> None:
        tasks = self._tasks(range(len(self._estimators)))
        self._records = self._recall.records(tasks) if self._recall else {}
        n_recalled = len(self._records)
        ClassColumns(self._problem.scorer, self._problem.estimator, self._problem.y).warn_of_any(
            self._pairs
        )
        with progress_bar(len(tasks), "fit") as advance:
            advance(n_recalled)
            self._solve_all(self._open(tasks), shares_global_stream, advance)
            n_solved = len(self._records) - n_recalled
            self._keep(self._refit(self._open(tasks), self._grid), advance)
        recalled = f", and {n_recalled:,} were in the checkpoint" if self._recall else ""
        say(self._grid.verbose, f"{n_solved:,} of those fits took the solver route{recalled}.")

    def confirm(self, candidates: Iterable[int]) -> None:
        """Have the real estimator make those of these candidates' fits that are not exact."""
        if tasks := [own for own in self._tasks(candidates) if "margins" in self._records[own]]:
            # The solver has drawn these fits' seeds already.
            with draws_undone() if self._has_drawn else nullcontext():
                self._keep(self._refit(tasks, replace(self._grid, verbose=0)))

    def _tasks(self, candidates: Iterable[int]) -> list[Task]:
        return [Task(at, k) for at in candidates for k in range(len(self._pairs))]

    def _open(self, tasks: list[Task]) -> list[Task]:
        return [own for own in tasks if own not in self._records]

    def _keep(self, finished: Finished, advance: Callable[[int], None] | None = None) -> None:
        for task, record in finished:
            self._records[task] = record
            if self._recall:
                self._recall.put(task, record)
            if advance:
                advance(1)

    def _solve_all(
        self, tasks: list[Task], shares_global_stream: bool, advance: Callable[[int], None]
    ) -> None:
        """If a fit that is left may draw, those that drew a seed must be made in turn with it."""
        restore, drawing = saved_draws(), set()
        for family in self._families(tasks, shares_global_stream):
            self._keep(self._solve(family, advance))
            drawing |= {at for at, spec in family.items() if spec.model.draws}
        self._has_drawn = bool(drawing)
        left = {task.candidate for task in self._open(tasks)}
        if drawing - left and any(may_draw(self._estimators[at]) for at in left):
            restore()
            for task in tasks:
                if task.candidate in drawing:
                    self._records.pop(task, None)

    def _families(
        self, tasks: list[Task], shares_global_stream: bool
    ) -> Iterator[dict[int, PipelineSpec]]:
        """Candidates that one solver may sweep together, by number."""
        problem, mode = self._problem, get_config()["accelerate"]
        each = len(self._pairs) * problem.fit_seconds
        is_forced = mode == "always"
        if not (is_forced or use_kernels(len(self._estimators) * each, identical=False)):
            return
        specs = _recipes({own.candidate: self._estimators[own.candidate] for own in tasks})
        families: dict[Any, dict[int, PipelineSpec]] = defaultdict(dict)
        shares_global_stream |= not all(specs.values())
        for at, spec in sorted(specs.items()):
            if spec and not (shares_global_stream and spec.model.draws):
                families[spec.batch_key][at] = spec
        for family in families.values():
            members, size = list(family.items()), len(family)
            if not is_forced and size * each < _REPAYS_TRIALS:
                continue
            if self._recall:
                shape = (
                    self._splits.n_rows,
                    max(1, int(np.prod(getattr(problem.X, "shape", ())[1:]))),
                )
                seconds = len(self._pairs) * members[0][1].model.seconds(*shape)
                size = max(_STORED_FITS // 2, int(_STORED_SECONDS / seconds))
            yield from (dict(members[at : at + size]) for at in range(0, len(members), size))

    def _solve(self, family: dict[int, PipelineSpec], advance: Callable[[int], None]) -> Finished:
        """Nothing, if the solver declines these data."""
        candidates = [self._grid.candidates[at] for at in family]
        grid = replace(self._grid, candidates=candidates, verbose=0)
        route = choose_route(self._problem, Needs(candidates, specs=list(family.values())))
        if not route.solver:
            return
        like, failed = probe_candidates(route, grid)
        if failed:
            members = list(family.items())
            if sound := dict(members[at] for at in range(len(members)) if at not in failed):
                yield from self._solve(sound, advance)
            return
        run = SolvedSweep(route, grid, self._workers, like, advance).run
        fits = Fits.joined([run(folds) for folds in self._splits.store()])
        tasks = (Task(at, k) for k in range(len(self._pairs)) for at in family)
        for task, record in zip(tasks, records_of(fits, self._problem.scorer), strict=True):
            places = (task.fold, self._counts[0]), (task.candidate, self._counts[1])
            candidate = self._grid.candidates[task.candidate]
            print_fit(self._grid.verbose, Fit(None, None, candidate, places), record)
            yield task, record

    def _refit(self, tasks: list[Task], grid: FitGrid) -> Finished:
        problem = self._problem
        estimators = {own.candidate: self._estimators[own.candidate] for own in tasks}
        shares, workers = dict.fromkeys(estimators, Shares()), self._workers
        is_plain = not (problem.inner_folds or is_foreign_array(problem.X))
        if is_plain and get_config()["accelerate"] != "never":
            shares = find_shares(problem, estimators)
        reads_outputs = reads_only_outputs(problem.scorer)
        if tasks:
            problem = with_stand_ins(problem, len(tasks) * (1 + grid.on_training), workers)
        fitter = SharingFitter(Fitter(problem, replace(grid, candidates=())), reads_outputs)
        candidates = {at: (grid.candidates[at], shares[at]) for at in estimators}
        whole = Bundle(tasks, self._pairs, candidates, self._counts)
        if not any(own.numbers for own in shares.values()):
            cut: Iterable[list[Task]] = ([own] for own in tasks)
        elif workers.count > 1:
            most = _STORED_FITS if self._recall else None
            cut = spread(bundles(tasks, shares), shares, workers.count, most)
        else:
            # Fits that may draw from the global generator keep scikit-learn's order.
            in_turn = {
                at
                for at, own in estimators.items()
                if may_draw(own) or scorer_may_draw(self._problem.scorer)
            }
            free = bundles([own for own in tasks if own.candidate not in in_turn], shares)
            cut = [*free, [own for own in tasks if own.candidate in in_turn]]
        if workers.count == 1 or not tasks:
            for own in cut:
                yield from fitter.stream(replace(whole, tasks=own))
            return
        items = chain(map(whole.alone, cut), self._spare_work(shares))
        for result in workers.map(partial(partial, fitter), items, batch_size="auto"):
            if isinstance(result, list):
                yield from result
            else:
                self._whole_fit = result

    def _spare_work(self, shares: dict[int, Shares]) -> list[Any]:
        """The candidate that all derive from, for a worker that would be idle to fit on all rows.

        The winner's refit follows from that one, whichever wins.
        """
        is_idle = self._will_refit and len(self._pairs) % self._workers.count
        kinds = {own.source for own in shares.values()}
        is_one = len(shares) == len(self._estimators) and len(kinds) == 1 and None not in kinds
        if not (is_idle and is_one) or may_draw(self._estimators[0]):
            return []
        return [max(self._estimators, key=lambda own: _last_step(own)[1])]


def _last_step(estimator: Any) -> tuple[Any, Any]:
    """With the value of its free parameter."""
    last = estimator[-1] if type(estimator) is Pipeline else estimator
    return last, getattr(last, free_parameter(last))


def _recipes(estimators: dict[int, Any]) -> dict[int, PipelineSpec | None]:
    specs: dict[int, PipelineSpec | None] = dict.fromkeys(estimators)
    firsts: dict[Any, PipelineSpec] = {}
    for at, estimator in estimators.items():
        steps = [own for _, own in estimator.steps] if type(estimator) is Pipeline else [estimator]
        key = *map(id, steps[:-1]), *map(type, steps[-1:])
        with suppress(UnsupportedError):
            if key in firsts:
                specs[at] = firsts[key].with_last(steps[-1])
            elif estimator is not None:
                specs[at] = spec = PipelineSpec.of(estimator)
                firsts |= {key: spec} if spec.model.estimator is steps[-1] else {}
    return specs
