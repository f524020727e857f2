"""Send a sweep down its route."""

from collections.abc import Callable
from dataclasses import replace

from fastcv._compat.inputs import is_foreign_array
from fastcv._compat.scorers import named_scorers
from fastcv.config import use_kernels
from fastcv.engine.families import Needs, choose_route
from fastcv.engine.grid import FitGrid, Fits
from fastcv.engine.parallel import Workers
from fastcv.engine.probe import probe_candidates
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.refit import fits_of, refit, tabulate
from fastcv.engine.solve import SolvedSweep
from fastcv.metrics import on_kernels
from fastcv.splitters.splits import Splits

# scikit-learn's time for computing a metric on a small fold.
_METRIC_SECONDS = 1e-3


def sweep(problem: Problem, splits: Splits, grid: FitGrid, workers: Workers) -> Fits:
    """Make every fit that `grid` asks for."""
    n_fits = splits.expected * grid.fits_per_fold
    route = like = None
    if not grid.needs_real_fits and len(grid.candidates):
        worthwhile = use_kernels(n_fits * problem.fit_seconds, identical=False)
        needs = Needs(grid.candidates, grid.methods, splits.may_draw_globally)
        route = choose_route(problem, needs, worthwhile=worthwhile)
        if route.solver and not (trials := probe_candidates(route, grid)).failed:
            like = trials.like
    with progress_bar(n_fits if splits.is_counted else None, "fit") as advance:
        if route is None or like is None:
            if route is not None and route.solver is None:
                say(grid.verbose, f"Taking the {route.explanation}")
            return _refit_all(problem, splits, grid, workers, advance)
        say(grid.verbose, f"Taking the {route.explanation}")
        parts = list(map(SolvedSweep(route, grid, workers, like, advance).run, splits.portions()))
    return Fits.joined(parts) if parts else Fits({}, {}, [])


def with_stand_ins(problem: Problem, n_scores: int, workers: Workers) -> Problem:
    """The job with kernels for its metrics, if scoring so many times repays them."""
    if problem.scorer is None or problem.score_params or is_foreign_array(problem.X):
        return problem
    seconds = _METRIC_SECONDS * n_scores * len(named_scorers(problem.scorer))
    # A worker must load the kernels for itself, whether or not this process has.
    if not use_kernels(seconds, identical=workers.count == 1):
        return problem
    return replace(problem, scorer=on_kernels(problem.scorer, problem.estimator, problem.y))


def _refit_all(
    problem: Problem,
    splits: Splits,
    grid: FitGrid,
    workers: Workers,
    advance: Callable[[int], None],
) -> Fits:
    problem = with_stand_ins(
        problem, splits.expected * grid.fits_per_fold * (1 + grid.on_training), workers
    )
    records = []
    for record in refit(problem, grid, fits_of(splits, grid), workers):
        records.append(record)
        advance(1)
    return tabulate(records, grid.error_score)
