"""Score a solver's predictions with a metric that has no kernel, by calling the metric itself.

Exact values and certain classes are scored once. Other values are scored twice, moved one way and
then the other by more than their error. The mean of the two is the score, and their distance
gives its error. A value that chance has put near a threshold then shows as a large error. But the
effects of several such values may cancel, so a fit falls back at once if it shows a sign of those.
Values that nearly tie are put in the order of their targets, in the opposite order, and level.
"""

from collections.abc import Iterator
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from fastcv.data.folds import take_labels, take_rows
from fastcv.engine.families import Family
from fastcv.engine.outputs import Outputs
from fastcv.metrics import FoldScores, OnClasses, Scoring
from fastcv.muting import muted
from fastcv_kernels import Array

# The bit in `FoldScores.notes` for a metric that warned. The kernels' own bits are all lower.
_WARNED = 128
# On average, a value is moved by so many times its error bound.
_USUAL_STEP = 5


def score_by_function(
    family: Family, scoring: Scoring, outputs: Outputs, y_index: Array
) -> FoldScores:
    """`y_index` has a row for each permutation, or one for all of the outputs' candidates."""
    problem, sets = family.problem, outputs.sets
    values, errors, is_clear = _responses(scoring, outputs)
    out = FoldScores.blank(values, sets.bounds)
    out.values[:], out.score_errors[:], out.notes[:] = np.nan, np.inf, 0
    weights, is_of_classes = scoring.weights, isinstance(scoring.metric, OnClasses)
    with muted() as warned, np.errstate(all="warn", under="ignore"):
        for fit, fold in np.argwhere(is_clear).tolist():
            span = sets.span(fold, fit)
            rows = sets.rows[fit % len(sets.rows), span].astype(np.intp)
            donors = y_index[fit % len(y_index), rows].astype(np.intp)
            found, scores = (values[fit, ..., span].T, errors[fit, ..., span].T), []
            truth = scoring.metric.truth[0, donors]
            if found[1].any() and _may_lie_on_a_jump(*found, None if is_of_classes else truth):
                continue
            warned.clear()
            for response in _perturbed(*found, truth):
                y = take_labels(problem.y, donors, rows if problem.policy.keeps_index else None)
                given = {} if weights is None else {"sample_weight": take_rows(weights, rows)}
                scores.append(_call(scoring, y, response, given))
            low, high = scores[0], scores[-1]
            out.values[fit, fold] = low if low == high else (low + high) / 2
            error = abs(high - low) / (2 * _USUAL_STEP) if len(scores) < 3 else np.ptp(scores) / 2
            out.score_errors[fit, fold] = error if np.isfinite(scores).all() else np.inf
            out.notes[fit, fold] = _WARNED * bool(warned)
    return out


def _call(scoring: Scoring, y: Any, response: Array, given: dict[str, Any]) -> float:
    try:
        score = scoring.function(y, response, **scoring.keywords, **given)
    except Exception:  # The real fit's scorer will meet it too.
        return np.nan
    return float(score) if isinstance(score, Real) and not isinstance(score, np.float32) else np.nan


def _responses(scoring: Scoring, outputs: Outputs) -> tuple[Array, Array, Array]:
    """What the metric reads and its errors [fits, any columns, m], and which folds are clear."""
    values, error_bound = outputs.predicted.values, outputs.predicted.error_bound.max(axis=2)
    is_clear, metric = np.isfinite(error_bound), scoring.metric
    sizes = np.broadcast_to(outputs.sets.sizes, error_bound.shape).ravel()
    errors = error_bound.ravel().repeat(sizes).reshape(len(values), 1, -1)
    if not isinstance(metric, OnClasses):
        return values[:, 0], errors[:, 0], is_clear
    assert outputs.known is not None
    is_clear &= outputs.known.all(axis=2)
    method = scoring.method_among(outputs.response_map.methods.__contains__)
    if method == "predict":
        codes, is_sure = outputs.classes
        return metric.classes[codes], np.zeros(codes.shape), is_clear & is_sure
    if method == "predict_proba":
        values, errors = outputs.probabilities
    if len(metric.classes) > 2:
        return values, errors, is_clear
    is_first = scoring.pos_label is not None and scoring.pos_label == metric.classes[0]
    if method == "predict_proba":
        return values[:, 1 - int(is_first)], errors[:, 1 - int(is_first)], is_clear
    return -values[:, 0] if is_first else values[:, 0], errors[:, 0], is_clear


def _may_lie_on_a_jump(response: Array, errors: Array, truth: Array | None) -> bool:
    """Whether a value is within its error of a round number, or of its target.

    Among several columns, a near tie with another row's value counts too.
    """
    gaps = [response - response.round(3)] + ([] if truth is None else [response - truth])
    gaps += [np.diff(np.sort(response, axis=0), axis=0)] if response.ndim > 1 else []
    return any((np.abs(gap) <= 2 * errors.max()).any() for gap in gaps)


def _perturbed(response: Array, errors: Array, truth: Array) -> Iterator[Array]:
    if not errors.any():
        yield response.copy()
        return
    steps, signs = errors * np.resize(_steps(), response.shape), [1, -1]
    order = response.argsort() if response.ndim == 1 else np.arange(0)
    is_new = np.diff(response[order].ravel(), prepend=-np.inf) > 2 * errors.max()
    if not is_new.all():
        runs, starts, response = is_new.cumsum() - 1, np.flatnonzero(is_new), response.copy()
        response[order], sizes = response[order[starts[runs]]], np.bincount(runs)[runs]
        by_truth, places = (
            order[np.lexsort((truth[order], runs))],
            np.arange(len(runs)) - starts[runs],
        )
        spread = _USUAL_STEP * errors.max() * (2 * places + 1 - sizes) / sizes
        steps[by_truth[sizes > 1]], signs = spread[sizes > 1], [1, 0, -1]
    yield from (np.ascontiguousarray(response + sign * steps) for sign in signs)


@cache
def _steps() -> Array:
    """Factors of 2 to 8 in size."""
    rng = np.random.default_rng(0)
    return rng.permutation(np.linspace(2, 8, 4099)) * rng.choice([-1, 1], 4099)  # type: ignore[no-any-return]
