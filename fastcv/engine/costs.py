"""Estimate whether kernels would make a job quicker, within about the memory of real fits."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.inputs import is_foreign_array
from fastcv._compat.scorers import named_scorers, scorer_parts
from fastcv.config import get_config, least_repaying, use_kernels
from fastcv.data.folds import count_rows, take_rows
from fastcv.engine.families import Family
from fastcv.engine.grid import FitGrid
from fastcv.engine.nested.choices import last_search
from fastcv.engine.problem import Problem
from fastcv.metrics import on_kernels
from fastcv.metrics.purity import is_pure
from fastcv.models.base import Model
from fastcv.models.data import UnsupportedError
from fastcv.models.pipeline.probe import probe_rows
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.muting import unseen
from fastcv.rng import scorer_may_draw
from fastcv.splitters.splits import Splits

# scikit-learn's time for computing a metric on a small fold.
_METRIC_SECONDS = 6e-4
_METRIC_KERNELS = "class_scores", "regression_scores", "ranking_scores"
# The time that joblib's workers have spent on metrics, and when. Idle workers exit after a while.
_scored, _WORKER_IDLE_SECONDS = {"seconds": 0.0, "at": 0.0}, 300
# A real fit is timed, on at most so many rows, only in a job of so many fits.
_TIMED_ROWS, _FITS_PER_TIMING = 500, 20
# Checking real preprocessing steps costs about one fit, which this many fits can bear.
_FITS_PER_CHECK = 15
# Checking a solver in float32 costs one fit too, but the solver then does all the work.
_FITS_PER_CALIBRATION = 5
# A low guess at the number of fits that a search makes.
_FITS_IN_A_SEARCH = 10
# A solver may take twice the memory of a real fit, and this many bytes more.
_SPARE_BYTES = 10**8
# A table of fewer numbers than this is too small for its unused rows to matter.
_LARGE_TABLE = 10**6
TOO_SMALL = (
    "The job is too small to repay loading the kernels, or compiling any that are not in the "
    "cache, which `python -m fastcv --precompile` fills."
)


def real_seconds(problem: Problem, model: Model) -> float:
    """A low guess at scikit-learn's time for one fit and score."""
    n_rows = count_rows(problem.X)
    return problem.fit_seconds + model.real_seconds(n_rows, problem.size // max(1, n_rows) or 1)


def repays_kernels(problem: Problem, n_fits: int, spec: PipelineSpec | None = None) -> bool:
    """Whether so many fits repay starting the kernels of the metrics, and of any solver."""
    if spec is None and (search := last_search(problem.estimator)) is not None:
        problem, n_fits = replace(problem, estimator=search.estimator), _FITS_IN_A_SEARCH * n_fits
    if spec is None:
        with suppress(UnsupportedError):
            spec = PipelineSpec.of(problem.estimator)
    if spec is None or not _may_take_a_solver(problem.scorer):
        return use_kernels(n_fits * _METRIC_SECONDS)
    seconds = n_fits * (real_seconds(problem, spec.model) + _METRIC_SECONDS)
    scoring = "decisions" if is_classifier(spec.model.estimator) else "regression_scores"
    needs = ((scoring,), spec.model.kernels)[: 1 + bool(spec.model.kernels)]
    is_undecided = get_config()["accelerate"] == "auto" and seconds < least_repaying(needs)
    if is_undecided and n_fits >= _FITS_PER_TIMING:
        measured = n_fits * _timed_fit(problem, spec)
        # A first call may have imported something, so a time that would decide is taken again.
        if measured >= least_repaying(needs):
            measured = min(measured, n_fits * _timed_fit(problem, spec))
        seconds = max(seconds, measured)
    return use_kernels(seconds, needs)


def _may_take_a_solver(scorer: Any) -> bool:
    if scorer is None or not scorer_may_draw(scorer):
        return True
    members = named_scorers(scorer).values()
    parts = [scorer_parts(member) for member in members if scorer_may_draw(member)]
    return all(part and is_pure(part[0], part[2]) for part in parts)


def check_metrics(family: Family) -> None:
    """Raise `UnsupportedError` if calling a metric twice costs more than a real fit saves."""
    problem, model = family.problem, family.spec.model
    scorings = family.scorings.values()
    reads_classes = is_classifier(model.estimator) and all(
        s.has_kernel or s.methods == "predict" for s in scorings
    )
    if (
        family.has_kernels
        or model.is_exact
        or reads_classes
        or get_config()["accelerate"] == "always"
    ):
        return
    rows = probe_rows(family.data.targets.values[0], family.data.targets.n_classes, _TIMED_ROWS)
    tested = rows[np.arange(len(rows)) % 5 < 1 + (len(rows) < 50)]
    with unseen(may_draw=family.spec.may_draw), suppress(Exception):
        started, fitted = time.perf_counter(), problem.fitted_on(family.spec.estimator, rows)
        X = problem.features(fitted, tested, rows)
        responses = [scoring.respond(fitted, X) for scoring in scorings]
        fit_seconds, y = time.perf_counter() - started, take_rows(problem.y, tested)
        calls = [
            partial(s.function, y, found, **s.keywords)
            for s, found in zip(scorings, responses, strict=True)
            if not s.has_kernel
        ]
        if sum(min(repeat(call, number=1, repeat=2)) for call in calls) < fit_seconds:
            return
    raise UnsupportedError("The metric takes longer than a fit, and a solver would call it twice.")


def check_size(problem: Problem, spec: PipelineSpec, n_fits: int) -> None:
    """Raise `UnsupportedError` if the job is too small for a solver."""
    if get_config()["accelerate"] == "always":
        return
    is_slow = real_seconds(problem, spec.model) > _FITS_PER_CHECK * problem.fit_seconds
    if spec.has_real_steps and n_fits < _FITS_PER_CHECK and not is_slow:
        raise UnsupportedError("These few fits would each run the same real preprocessing steps.")
    is_narrow = getattr(problem.X, "dtype", None) == np.float32
    if is_narrow and spec.model.input_tags.float32 != "narrows" and n_fits < _FITS_PER_CALIBRATION:
        raise UnsupportedError("These few fits do not repay the real one that checks float32.")
    if not repays_kernels(problem, n_fits, spec):
        raise UnsupportedError(TOO_SMALL)


def in_float32(
    problem: Problem, grid: FitGrid, specs: dict[int, PipelineSpec], splits: Splits
) -> dict[int, PipelineSpec] | None:
    """The candidates with each model's `in_float32`, if they have that and the job is small."""
    is_narrow = type(problem.X) is np.ndarray and problem.X.dtype == np.float32
    if not is_narrow or grid.is_permuted or problem.confounds or problem.places:
        return None
    if (
        problem.size >= _LARGE_TABLE
        or splits.expected * grid.n_sizes * len(specs) >= _FITS_PER_CHECK
    ):
        return None
    models = {at: spec.model.in_float32() for at, spec in specs.items() if not spec.preprocessing}
    narrow = {at: PipelineSpec([], model) for at, model in models.items() if model}
    return narrow if len(narrow) == len(specs) else None


def check_shape(
    problem: Problem, model: Model, is_reused: bool, width: int, n_outputs: int = 1
) -> None:
    """Raise `UnsupportedError` if real fits are quicker on a table that is `width` wide."""
    n_rows, is_forced = count_rows(problem.X), get_config()["accelerate"] == "always"
    if not (is_forced or model.is_quicker(n_rows, width, n_outputs, is_reused)):
        name = type(model.estimator).__name__
        raise UnsupportedError(f"On {n_rows:,} x {width:,} data, {name} is as quick as its solver.")


def check_table(problem: Problem, model: Model, splits: Splits | None, repeats: int) -> None:
    """Raise `UnsupportedError` if reading all of X would cost more than real fits on its folds.

    Each fold is fitted `repeats` times.
    """
    size, share = problem.size, 1.0
    if size < _LARGE_TABLE or get_config()["accelerate"] == "always":
        return
    if splits and (shares := splits.shares_used()).size:
        share = shares.max()
        readings = repeats * real_seconds(problem, model) / problem.fit_seconds
        if readings * shares.sum() < 2:
            raise UnsupportedError("The folds use few of the rows, and a solver reads them all.")
    dtype = np.dtype(problem.X.dtype if isinstance(problem.X, np.ndarray) else np.float64)
    real_bytes = share * size * (dtype.itemsize + (3.2 if dtype == np.float32 else 6.4))
    is_widened = dtype != np.float64 and model.input_tags.float32 != "narrows"
    if 8 * size * (model.copies + is_widened) > 2 * real_bytes + _SPARE_BYTES:
        raise UnsupportedError("The solver would take over twice the memory of real fits.")


def with_metric_kernels(problem: Problem, n_scores: int, n_workers: int) -> Problem:
    """The problem with kernels for its real fits' metrics, if so many scores repay them."""
    if problem.scorer is None or problem.score_params or is_foreign_array(problem.X):
        return problem
    seconds = _METRIC_SECONDS * n_scores * len(named_scorers(problem.scorer))
    is_short = n_workers > 1 and not _repays_workers(seconds, n_workers)
    if is_short or not use_kernels(seconds, (_METRIC_KERNELS,)):
        return problem
    return replace(problem, scorer=on_kernels(problem.scorer, problem.estimator, problem.y))


def _repays_workers(seconds: float, n_workers: int) -> bool:
    """Each worker must load the kernels for itself, but then serves later calls too."""
    now = time.monotonic()
    earlier = _scored["seconds"] * (now - _scored["at"] < _WORKER_IDLE_SECONDS)
    _scored.update(seconds=earlier + seconds, at=now)
    return earlier + seconds >= n_workers * 0.4 or get_config()["accelerate"] != "auto"


def _timed_fit(problem: Problem, spec: PipelineSpec) -> float:
    """The seconds of a real fit and prediction on some of the rows, or 0 if that fails."""
    n_rows = count_rows(problem.X)
    rows = np.linspace(0, n_rows - 1, min(n_rows * 4 // 5, _TIMED_ROWS)).astype(np.intp)
    with unseen(may_draw=spec.may_draw), suppress(Exception):
        started = time.perf_counter()
        fitted = problem.fitted_on(spec.estimator, rows)
        fitted.predict(problem.features(fitted, rows[::4], rows))
        return time.perf_counter() - started + _METRIC_SECONDS
    return 0.0
