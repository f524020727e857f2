"""The solver route: from a solver's predictions to scores that it can vouch for."""

from dataclasses import dataclass

import numpy as np

from fastcv.data.folds import Batch, relabelled
from fastcv.engine import float32
from fastcv.engine.families import Route
from fastcv.engine.outputs import Outputs
from fastcv.engine.pooled import Pool, Pooled
from fastcv.metrics import (
    ClassMetric,
    FoldScores,
    Metric,
    OnClasses,
    RankingMetric,
    RegressionMetric,
    Scoring,
    count_classes,
)
from fastcv.muting import warnings_may_raise
from fastcv_kernels import Array


@dataclass(frozen=True)
class Solved:
    """Mean scores, their margins and notes as in `FoldScores`, all [labellings, metrics].

    What the real estimator must score has an infinite margin. `folds` has the signed scores that
    the means are of, as [labellings, metrics, folds].
    """

    scores: Array
    margins: Array
    notes: Array
    folds: FoldScores

    def lone_doubt(self, permutation: int) -> int | None:
        """The one fold to refit, if all the others are exact."""
        doubted = np.flatnonzero((self.folds.margins[permutation] != 0).any(axis=0))
        return int(doubted[0]) if len(doubted) == 1 and not self.notes[permutation].any() else None


def solve(route: Route, batch: Batch) -> Solved:
    """Fit and score a block."""
    scorings, tolerance = [*(route.scorings or {}).values()], route.families[0].tolerance
    # Overflow and NaN belong to fits that are handed back, and the real estimator speaks for those.
    with np.errstate(all="ignore"):
        folds = _fold_scores(route, scorings, batch)
        notes = np.bitwise_or.reduce(folds.notes, axis=2)
        scores, margins = folds.values.mean(axis=2), folds.margins.mean(axis=2)
        for at, scoring in enumerate(scorings):
            own = FoldScores(scores[:, at], margins[:, at], notes[:, at])
            own.margins[~is_sure(scoring.metric, own, np.abs(own.values), tolerance)] = np.inf
    return Solved(scores, margins, notes, folds)


def _fold_scores(route: Route, scorings: list[Scoring], batch: Batch) -> FoldScores:
    test, groups, pool = batch.folds.test, route.problem.scored_groups, None
    if not test.sizes.size or not test.sizes.all():
        if len(test.rows) > 1:
            return _one_by_one(route, scorings, batch)
        # Two folds at least, so that none is alone in doubt.
        zeros = np.zeros((len(batch), len(scorings), max(2, batch.folds.n_folds)))
        return FoldScores(zeros, zeros + np.inf, zeros.astype(np.uint8))
    if groups is not None and (pool := Pool.of(groups, test)) is None:
        return _one_by_one(route, scorings, batch)
    metric = scorings[0].metric  # They all hold the same truth.
    truth = relabelled(metric.truth, batch.y_index, test.rows)
    outputs = _predict(route, metric, batch, truth)
    if pool is not None:
        outputs = Pooled.of(outputs, pool)
        truth = relabelled(metric.truth, batch.y_index, pool.firsts.rows)
    parts = [score_folds(scoring, truth, outputs) for scoring in scorings]
    for own, scoring in zip(parts, scorings, strict=True):
        np.multiply(own.values, scoring.sign, out=own.values)
    return FoldScores.stack(parts)


def _one_by_one(route: Route, scorings: list[Scoring], batch: Batch) -> FoldScores:
    parts = [_fold_scores(route, scorings, batch.pick(b)) for b in range(len(batch))]
    both = FoldScores.stack(parts)
    return FoldScores(both.values[0], both.margins[0], both.notes[0])


def _predict(route: Route, metric: Metric, batch: Batch, truth: Array) -> Outputs:
    family, keeps_counts = route.families[0], route.problem.policy.keeps_counts
    if isinstance(metric, RegressionMetric):
        predicted, known = family.solver.predict(batch, truth), None
        if not keeps_counts:  # A slack may rest on the norm of the real targets.
            norms = np.linalg.norm(relabelled(metric.truth, batch.y_index), axis=2)
            growth = np.fmax(1, norms / family.data.targets.norms)
            np.multiply(predicted.error_bound, growth[:, np.newaxis], out=predicted.error_bound)
    else:
        predicted = family.solver.predict(batch, None)
        known = _known_classes(metric, batch, truth, keeps_counts)
    return Outputs.by(family, predicted, batch.folds.test, known)


def is_sure(metric: Metric, scores: FoldScores, scale: Array, tolerance: float) -> Array:
    """Which scores are the real estimator's, to the promised share of `scale`."""
    unit = metric.unit if isinstance(metric, RegressionMetric) else 1.0
    is_close = np.isfinite(scores.values) & (scores.margins <= tolerance * np.fmax(scale, unit))
    # A score that is undefined whatever the predictions is NaN for the real estimator too.
    is_undefined = np.isnan(scores.values) & (scores.notes != 0) & np.isfinite(scores.margins)
    return is_close | is_undefined  # type: ignore[no-any-return]


class Warned:
    """The warnings that scikit-learn has been left to give, as the bits of `FoldScores.notes`."""

    def __init__(self) -> None:
        self._bits, self._may_raise = 0, warnings_may_raise()

    def open_firsts(self, notes: Array, is_open: Array) -> None:
        """Mark in `is_open` the first fit to deserve each new warning, so that it is refitted.

        The notes of fits that are open already rest on doubtful predictions, and do not count.
        Where a warning may be an error, and so change a score, all that deserve one are marked.
        """
        if self._may_raise:
            is_open |= notes != 0
        elif int(np.bitwise_or.reduce(notes, axis=None)) & ~self._bits:
            for note, first in zip(*np.unique(notes * ~is_open, return_index=True), strict=True):
                is_open.flat[first] |= bool(int(note) & ~self._bits)
                self._bits |= int(note)


def score_folds(scoring: Scoring, truth: Array, outputs: Outputs) -> FoldScores:
    metric, predicted, bounds = scoring.metric, outputs.predicted, outputs.sets.bounds
    is_clear = np.isfinite(predicted.error_bound).all(axis=2)
    if isinstance(metric, RegressionMetric):
        folds = metric.score(truth, predicted.values, bounds, predicted.error_bound)
        if outputs.narrowing != 1 and metric.unit:
            is_clear &= float32.can_measure_spread(metric, truth, bounds)
    elif isinstance(metric, ClassMetric):
        codes, is_clear = outputs.classes
        folds = metric.score(truth, codes[:, np.newaxis], bounds)
    elif scoring.method_among(outputs.response_map.methods.__contains__) == "decision_function":
        assert isinstance(metric, RankingMetric)
        # The ranking kernel must not meet a NaN, and any fit that has one has no finite slack.
        scores = predicted.values if is_clear.all() else np.nan_to_num(predicted.values)
        folds = metric.score(truth, scores if metric.positive else -scores, bounds, outputs.ties)
    else:
        wanted = (
            slice(metric.positive, metric.positive + 1) if len(metric.classes) == 2 else slice(None)
        )
        assert outputs.known is not None
        is_clear &= outputs.known.all(axis=2)  # Otherwise a column is missing.
        shares, errors = (np.ascontiguousarray(own[:, wanted]) for own in outputs.probabilities)
        if isinstance(metric, RankingMetric):
            folds = metric.score(truth, shares, bounds, 0.0, errors)
        else:
            folds = metric.score(truth, shares, bounds, errors)
    folds.margins[~is_clear] = np.inf
    return folds


def _known_classes(metric: OnClasses, batch: Batch, truth: Array, keeps_counts: bool) -> Array:
    folds, sizes, n_classes = batch.folds, metric.class_sizes, len(metric.class_sizes)
    if folds.train is not None:
        trained = relabelled(metric.truth, batch.y_index, folds.train.rows)
        return count_classes(trained[:, 0], folds.train.bounds, n_classes) > 0
    if keeps_counts and sizes.min() > folds.test.sizes.max():
        return np.ones((len(batch), folds.n_folds, n_classes), bool)
    tested = count_classes(truth[:, 0], folds.test.bounds, n_classes)
    if folds.is_partition:
        sizes = tested.sum(axis=1, keepdims=True)
    elif not keeps_counts:
        codes = relabelled(metric.truth, batch.y_index)[:, 0]
        sizes = count_classes(codes, np.array([[0, folds.n_rows]]), n_classes)
    return tested < sizes
