"""Order a grid's real fits, and spread them over the workers, so that they share what they can."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from fastcv._compat.inputs import is_foreign_array
from fastcv._compat.pipelines import is_pipeline
from fastcv._compat.scorers import reads_only_outputs
from fastcv.config import get_config
from fastcv.engine.costs import with_metric_kernels
from fastcv.engine.grid import FitGrid, RealFit, Task
from fastcv.engine.parallel import Workers
from fastcv.engine.paths import path_of
from fastcv.engine.prefix_cache import Bundle, SharingFitter
from fastcv.engine.problem import Problem, steps_of
from fastcv.engine.refit import Fitter
from fastcv.engine.shared_work import Shares, bundles, find_shares, spread
from fastcv.rng import may_draw, scorer_may_draw

# With a checkpoint, a worker returns its results after at most this many fits.
_STORED_FITS = 8


class RealFits:
    """The real fits of one grid, whose candidates' `estimators` are given by position."""

    def __init__(self, problem: Problem, grid: FitGrid, estimators: dict[int, Any]) -> None:
        self._problem, self._grid, self._estimators = problem, grid, estimators
        self._whole_fit: tuple[Any, float] | None = None
        self.states: dict[Task, Any] = {}  # As in `Bundle`.

    def make(
        self, tasks: list[Task], pairs: Any, grid: FitGrid, workers: Workers, *, is_stored: bool
    ) -> Iterator[RealFit]:
        """Yield each fit's record. `grid` is ours, with the options that these fits need."""
        problem = self._problem
        counts = (len(pairs), len(grid.candidates)) if grid.is_search else None
        estimators = {
            place: self._with_candidate(place)
            for place in dict.fromkeys(task.candidate for task in tasks)
        }
        shares = dict.fromkeys(estimators, Shares())
        is_plain = not (problem.inner_folds or is_foreign_array(problem.X))
        if len(estimators) > 1 and is_plain and get_config()["accelerate"] != "never":
            shares = find_shares(problem, estimators)
        problem = with_metric_kernels(problem, len(tasks) * (1 + grid.on_training), workers.count)
        plain = Fitter(problem, replace(grid, candidates=()))
        fitter = SharingFitter(plain, reads_only_outputs(self._problem.scorer))
        candidates = {place: (grid.candidates[place], shares[place]) for place in estimators}
        whole = Bundle(tasks, pairs, candidates, counts, self.states)
        if not any(share.numbers for share in shares.values()):
            cut: Iterable[list[Task]] = ([task] for task in tasks)
        elif workers.count > 1:
            most = _STORED_FITS if is_stored else None
            cut = spread(bundles(tasks, shares), shares, workers.count, most)
        else:
            # Fits that may draw from the global generator keep scikit-learn's order.
            in_turn = {position for position in estimators if self.may_draw([position])}
            free = bundles([task for task in tasks if task.candidate not in in_turn], shares)
            cut = [*free, [task for task in tasks if task.candidate in in_turn]]
        if workers.count == 1:
            results: Iterator[Any] = (fitter.stream(replace(whole, tasks=some)) for some in cut)
        else:
            items = chain(map(whole.alone, cut), self._spare_work(shares, len(pairs), workers))
            results = workers.map(partial(partial, fitter), items, batch_size="auto")
        for result in results:
            if result is None or isinstance(result, tuple):
                self._whole_fit = result
            else:
                yield from result

    def refitted(self, candidate: dict[str, Any]) -> tuple[Any, float] | None:
        """A candidate's fit on all rows and the time for that, if it has been made already."""
        for given, estimator in zip(self._grid.candidates, self._estimators.values(), strict=True):
            if given is candidate and self._whole_fit:
                (fitted, seconds), wanted = self._whole_fit, steps_of(estimator)[-1]
                last, share = _path(estimator).derive(steps_of(fitted)[-1], wanted)
                if not is_pipeline(fitted):
                    return last, seconds * share
                fitted.steps[-1] = fitted.steps[-1][0], last
                return fitted, seconds * share
        return None

    def may_draw(self, candidates: Iterable[int]) -> bool:
        estimators = (self._estimators[position] for position in candidates)
        return scorer_may_draw(self._problem.scorer) or any(map(may_draw, estimators))

    def _spare_work(self, shares: dict[int, Shares], n_folds: int, workers: Workers) -> list[Any]:
        """The candidate that all derive from, for a worker that would be idle to fit on all rows.

        The winner's refit follows from that one, whichever wins.
        """
        is_idle = self._grid.will_refit and n_folds % workers.count
        sources = {share.source for share in shares.values()}
        is_one = len(shares) == len(self._estimators) and len(sources) == 1 and None not in sources
        if (
            not (is_idle and is_one)
            or self.may_draw([0])
            or not _path(self._estimators[0]).is_complete
        ):
            return []
        return [max(self._estimators.values(), key=lambda one: _path(one).value(steps_of(one)[-1]))]

    def _with_candidate(self, position: int) -> Any:
        """As `Problem.varied`, but also for the boosting models of other libraries."""
        if self._estimators[position] is None and path_of(self._problem.estimator):
            with suppress(Exception):  # The real fit will meet it too.
                return self._problem.with_candidate(self._grid.candidates[position])
        return self._estimators[position]


def _path(estimator: Any) -> Any:
    return path_of(steps_of(estimator)[-1])
