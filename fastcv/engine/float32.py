"""How far a real fit in float32 lies from the solver's, which computes in float64.

A solver's error bound follows the conditioning of each fit, but is too cautious by a factor that
depends on the model and the data. A real fit of each kind in the job measures that factor, and
the largest then scales the error bound of every fit.
"""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

import fastcv_kernels as kernels
from fastcv._compat.inputs import num_samples
from fastcv.data.folds import Batch, Folds
from fastcv.engine.families import FLOAT32_TOLERANCE, Family
from fastcv.metrics import RegressionMetric
from fastcv.models.data import UnsupportedError
from fastcv.models.rounding import NARROWING
from fastcv.models.solver import Predictions, Schedule
from fastcv.muting import unseen
from fastcv_kernels import Array

# Other fits may err this many times more than the measured one.
_SAFETY = 2
# How many standard deviations from zero the mean of a fold's targets may lie.
_LARGEST_OFFSET = 1000
_LEAST_NARROWING = NARROWING / 2**8
# A fold with fewer test rows may show only a small part of its fit's error.
_ENOUGH_ROWS = 10
# The gap between 1 and the next number in float32.
STEP = 2.0**-23


def calibrated(family: Family) -> Family:
    """The family with its `narrowing`. Raises `UnsupportedError` if the two fits may disagree."""
    narrowing, is_close = measured_narrowing(family, Batch.usual(num_samples(family.problem.X)))
    if not is_close:
        raise UnsupportedError(
            f"A real fit in float32 does not agree with the solver's to {FLOAT32_TOLERANCE}, or "
            "cannot be shown to. X in float64 is fast, though it may give a slightly different "
            "model."
        )
    # One candidate's fit says little of how cautious the error bound is for the others.
    is_alone = len(family.grid.candidates) == 1
    return replace(family, narrowing=narrowing if is_alone else max(narrowing, NARROWING))


def for_permutations(family: Family, folds: Folds) -> Family:
    """The family with a `narrowing` that also holds for shuffled labels on these folds.

    The folds decide a solver's algebra, and so how cautious its error bound is. So do the offsets
    of the features, which may differ among the places of a map.
    """
    if not family.is_narrow or family.narrowing >= NARROWING:
        return family
    if len(folds.test[0]) < _ENOUGH_ROWS:
        folds = replace(Batch.usual(folds.n_rows).folds, shared=folds.shared)
    order = np.random.default_rng(0).permutation(folds.n_rows).astype(np.uint32)
    batch, places = Batch(order[np.newaxis], folds), family.problem.places
    # Work on shared folds is kept with the data, and these may not be the job's folds.
    factors = [measured_narrowing(replace(family, data=replace(family.data)), batch)[0]]
    if places and (X := places.furthest_from_zero()) is not None:
        try:
            other = Family.of(replace(family.problem, X=X), family.grid, family.specs, family)
            factors.append(measured_narrowing(other, batch)[0])
        except UnsupportedError:
            factors.append(np.inf)
    factors = [NARROWING if factor == np.inf else factor for factor in factors]
    return replace(family, narrowing=max(family.narrowing, *factors))


def measured_narrowing(family: Family, batch: Batch) -> tuple[float, bool]:
    """Compare the solver with a real fit on the batch's first fold.

    Returns the factor by which the error bound must grow, which is infinite if it is unknown, and
    whether the two fits agree to the tolerance.
    """
    problem, response_map = family.problem, family.spec.model.response_map
    estimator = problem.with_candidate(family.grid.candidates[next(iter(family.specs))])
    (train, test), classifies = batch.folds.pair(0), is_classifier(estimator)
    try:
        with unseen(may_draw=family.spec.may_draw), np.errstate(all="ignore"):
            solved = _solved(family, batch)
            values = solved.values[:1, :, : len(test)]
            spread = response_map.spread(len(test), classifies=classifies)
            error_bound = solved.error_bound[0, 0] / spread
            allowed = allowed_error(values, classifies)[0, 0]
            # If this fit would fall back even with the least factor, the real one is not needed.
            is_typical = len(family.grid.candidates) == 1 and not family.grid.is_permuted
            if is_typical and not np.all(_LEAST_NARROWING * error_bound <= allowed):
                return np.inf, False
            if family.grid.is_permuted:
                problem = replace(problem, y=problem.permuted_y(batch.y_index[0]))
            fitted = problem.fitted_on(estimator, train)
            tested = problem.features(estimator, test, train)
            for method in family.grid.methods:
                if getattr(fitted, method)(tested).dtype != family.examples[method].dtype:
                    return np.inf, False
            errors = _SAFETY * np.abs(_differences(fitted, tested, values[0])).max(axis=1)
            factor = np.fmax.reduce(errors / error_bound, initial=_LEAST_NARROWING)
    except Exception:  # The real fits will meet it too.
        return np.inf, False
    if not np.isfinite([*error_bound, *errors, factor]).all():
        return np.inf, False
    return float(factor), bool(np.all(errors <= allowed))


def _solved(family: Family, batch: Batch) -> Predictions:
    """The batch's predictions from the kind of solver that the job itself will use."""
    # A stage notes that it has given a warning, and these warnings are held back.
    family = replace(family, stages=[copy(stage) for stage in family.stages])
    family = replace(family, problem=replace(family.problem, places=None))
    solver = family.solver(Schedule(batch.folds, is_permuted=family.grid.is_permuted))
    solver.prepare()
    return solver.predict(batch)[0]


def allowed_error(values: Array, classifies: bool) -> Array:
    """Return the error allowed in each of values[permutations, outputs, m].

    The result has the shape [permutations, 1, outputs].
    """
    scale = np.sqrt(np.mean(np.where(np.isfinite(values), values, 0) ** 2, axis=2))
    return FLOAT32_TOLERANCE * np.maximum(scale, float(classifies))[:, np.newaxis]  # type: ignore[no-any-return]


def can_measure_spread(metric: RegressionMetric, truth: Array, bounds: Array) -> Array:
    """For each fold, whether its targets vary enough, beside their size, for R2 in float32."""
    r2 = replace(metric, kind=kernels.regression_scores.R2, truth=metric.truth[:1])
    # The R2 of predicting zero is minus the squared mean over the variance, or 0 with no variance.
    outputs = (truth[:, [output]] for output in range(truth.shape[1]))
    scores = [r2.score(y, np.zeros_like(y), bounds).values for y in outputs]
    return np.all([(score < 0) & (score > -(_LARGEST_OFFSET**2)) for score in scores], axis=0)  # type: ignore[no-any-return]


def _differences(fitted: Any, X: Any, values: Array) -> Array:
    """Return the real estimator's outputs minus the solver's values[outputs, m]."""
    if hasattr(fitted, "decision_function") or not is_classifier(fitted):
        real = getattr(fitted, "decision_function", fitted.predict)(X)
        return np.reshape(np.asarray(real).T, values.shape) - values
    logs = fitted.predict_log_proba(X).T.astype(np.float64)
    differences = logs[1:] - logs[:1] - values if len(values) == 1 else logs - values
    return differences - (len(values) > 1) * differences.mean(axis=0)  # type: ignore[no-any-return]
