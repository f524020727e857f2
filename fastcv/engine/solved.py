"""The solver route: from a solver's predictions to scores that it can vouch for."""

from dataclasses import dataclass

import numpy as np

from fastcv.engine.outputs import Outputs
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
from fastcv.rowsets import Block, relabelled
from fastcv.solvers import Model, Solver
from fastcv_kernels import Array


@dataclass(frozen=True)
class Solved:
    """For each labelling: its mean score, its margin and its notes, as in `FoldScores`.

    A labelling that the real estimator must score has an infinite margin. `folds` has the signed
    scores that the means are of.
    """

    scores: Array
    margins: Array
    notes: Array
    folds: FoldScores

    def lone_doubt(self, labelling: int) -> int | None:
        """The one fold to refit, if all the others are exact."""
        doubted = np.flatnonzero(self.folds.margins[labelling] != 0)
        return int(doubted[0]) if len(doubted) == 1 and not self.notes[labelling] else None


def solve(solver: Solver, model: Model, scoring: Scoring, block: Block) -> Solved:
    """Fit and score a block."""
    metric, test = scoring.metric, block.folds.test
    if not test.sizes.size or not test.sizes.all():
        zeros = np.zeros((len(block), 2))  # Two, so that no fold is alone in doubt.
        unknown = FoldScores(zeros, zeros + np.inf, zeros.astype(np.uint8))
        return Solved(unknown.values[:, 0], unknown.margins[:, 0], unknown.notes[:, 0], unknown)
    truth = relabelled(metric.truth, block.orders, test.rows)
    # Overflow and NaN belong to fits that are handed back, and the real estimator speaks for those.
    with np.errstate(all="ignore"):
        if isinstance(metric, RegressionMetric):
            predicted, known = solver.predict(block, truth), None
        else:
            predicted, known = solver.predict(block, None), _known_classes(metric, block, truth)
        folds = score_folds(scoring, truth, Outputs(predicted, model.link, test, known))
        np.multiply(folds.values, scoring.sign, out=folds.values)
        scores, margins = folds.values.mean(axis=1), folds.margins.mean(axis=1)
        notes = np.bitwise_or.reduce(folds.notes, axis=1)
        sure = is_sure(metric, FoldScores(scores, margins, notes), np.abs(scores), model.tolerance)
    return Solved(scores, np.where(sure, margins, np.inf), notes, folds)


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
        self._bits = 0

    def open_firsts(self, notes: Array, is_open: Array) -> None:
        """Mark in `is_open` the first fit to deserve each new warning, so that it is refitted.

        The notes of fits that are open already rest on doubtful predictions, and do not count.
        """
        if int(np.bitwise_or.reduce(notes, axis=None)) & ~self._bits:
            for note, first in zip(*np.unique(notes * ~is_open, return_index=True), strict=True):
                is_open.flat[first] |= bool(int(note) & ~self._bits)
                self._bits |= int(note)


def score_folds(scoring: Scoring, truth: Array, outputs: Outputs) -> FoldScores:
    metric, predicted, bounds = scoring.metric, outputs.predicted, outputs.sets.bounds
    is_clear = np.isfinite(predicted.slack).all(axis=2)
    if isinstance(metric, RegressionMetric):
        folds = metric.score(truth, predicted.values, bounds, predicted.slack)
    elif isinstance(metric, ClassMetric):
        codes, is_clear = outputs.classes
        folds = metric.score(truth, codes[:, np.newaxis], bounds)
    elif scoring.method_among(outputs.link.methods.__contains__) == "decision_function":
        assert isinstance(metric, RankingMetric)
        # The ranking kernel must not meet a NaN, and any fit that has one has no finite slack.
        scores = predicted.values if is_clear.all() else np.nan_to_num(predicted.values)
        folds = metric.score(truth, scores if metric.positive else -scores, bounds, outputs.ties)
    else:
        wanted = (
            slice(metric.positive, metric.positive + 1) if len(metric.classes) == 2 else slice(None)
        )
        is_clear &= np.all(outputs.known, axis=2)  # Otherwise a column is missing.
        shares, errors = (np.ascontiguousarray(own[:, wanted]) for own in outputs.probabilities)
        if isinstance(metric, RankingMetric):
            folds = metric.score(truth, shares, bounds, 0.0, errors)
        else:
            folds = metric.score(truth, shares, bounds, errors)
    folds.margins[~is_clear] = np.inf
    return folds


def _known_classes(metric: OnClasses, block: Block, truth: Array) -> Array:
    folds, sizes = block.folds, metric.class_sizes
    if folds.train is not None:
        trained = relabelled(metric.truth, block.orders, folds.train.rows)
        return count_classes(trained[:, 0], folds.train.bounds, len(sizes)) > 0
    if sizes.min() > folds.test.sizes.max():
        return np.ones((len(block), folds.n_folds, len(sizes)), bool)
    return count_classes(truth[:, 0], folds.test.bounds, len(sizes)) < sizes
