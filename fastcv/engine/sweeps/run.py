"""Send a sweep down its route."""

from collections.abc import Callable
from dataclasses import replace

from fastcv import _sklearn
from fastcv.config import use_kernels
from fastcv.engine.job import Job
from fastcv.engine.progress import progress_bar, say
from fastcv.engine.routes import Needs, choose_route
from fastcv.engine.sweeps.refitted import fits_of, refit, tabulate
from fastcv.engine.sweeps.request import Fits, Request
from fastcv.engine.sweeps.solved import SolvedSweep
from fastcv.engine.sweeps.trial import try_candidates
from fastcv.engine.workers import Workers
from fastcv.metrics import on_kernels
from fastcv.splitters.splits import Splits

# scikit-learn's time for computing a metric on a small fold.
_METRIC_SECONDS = 1e-3


def sweep(job: Job, splits: Splits, request: Request, workers: Workers) -> Fits:
    """Make every fit that `request` asks for."""
    n_fits = splits.expected * request.fits_per_fold
    route = like = None
    if not request.needs_real_fits and len(request.candidates):
        worthwhile = use_kernels(n_fits * job.fit_seconds, identical=False)
        needs = Needs(request.candidates, request.methods, splits.may_draw_globally)
        route = choose_route(job, needs, worthwhile=worthwhile)
        if route.solver and not (trials := try_candidates(route, request)).failed:
            like = trials.like
    with progress_bar(n_fits if splits.is_counted else None, "fit") as advance:
        if route is None or like is None:
            if route is not None and route.solver is None:
                say(request.verbose, f"Taking the {route.explanation}")
            return _refit_all(job, splits, request, workers, advance)
        say(request.verbose, f"Taking the {route.explanation}")
        parts = list(
            map(SolvedSweep(route, request, workers, like, advance).run, splits.portions())
        )
    return Fits.joined(parts) if parts else Fits({}, {}, [])


def with_stand_ins(job: Job, n_scores: int, workers: Workers) -> Job:
    """The job with kernels for its metrics, if scoring so many times repays them."""
    if job.scorer is None or job.score_params or _sklearn.is_foreign_array(job.X):
        return job
    seconds = _METRIC_SECONDS * n_scores * len(_sklearn.named_scorers(job.scorer))
    # A worker must load the kernels for itself, whether or not this process has.
    if not use_kernels(seconds, identical=workers.count == 1):
        return job
    return replace(job, scorer=on_kernels(job.scorer, job.estimator, job.y))


def _refit_all(
    job: Job, splits: Splits, request: Request, workers: Workers, advance: Callable[[int], None]
) -> Fits:
    job = with_stand_ins(
        job, splits.expected * request.fits_per_fold * (1 + request.on_training), workers
    )
    records = []
    for record in refit(job, request, fits_of(splits, request), workers):
        records.append(record)
        advance(1)
    return tabulate(records, request.error_score)
