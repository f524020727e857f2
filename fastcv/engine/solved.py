"""The solver route: from a solver's predictions to scores that it can vouch for."""

from dataclasses import dataclass

import numpy as np

import fastcv_kernels as kernels
from fastcv.metrics import ClassMetric, FoldScores, Metric, RankingMetric, RegressionMetric, Scoring
from fastcv.rowsets import Block, RowSets, relabelled
from fastcv.solvers import Predictions, Solver
from fastcv_kernels import Array

# The parity contract's bound on a continuous score's error, as a share of its scale.
TOLERANCE = 1e-9
# A decision counts as tied within this many times the bound on its error.
TIE = 8


@dataclass(frozen=True)
class Solved:
    """For each labelling: its mean score, its margin and its notes, as in `FoldScores`.

    A labelling that the real estimator must score has an infinite margin.
    """

    scores: Array
    margins: Array
    notes: Array


def solve(solver: Solver, scoring: Scoring, block: Block) -> Solved:
    """Fit and score a block."""
    metric, test = scoring.metric, block.folds.test
    if not test.sizes.size or not test.sizes.all():
        return Solved(np.zeros(len(block)), np.full(len(block), np.inf), np.zeros(len(block), int))
    truth = relabelled(metric.truth, block.orders, test.rows)
    # Overflow and NaN belong to fits that are handed back, and the real estimator speaks for those.
    with np.errstate(all="ignore"):
        if isinstance(metric, RegressionMetric):
            predicted, known = solver.predict(block, truth), None
        else:
            predicted, known = solver.predict(block, None), _known_classes(metric, block, truth)
        folds = score_folds(metric, truth, predicted, test.bounds, known)
        scores, margins = np.mean(scoring.sign * folds.values, axis=1), folds.margins.mean(axis=1)
        notes = np.bitwise_or.reduce(folds.notes, axis=1)
        sure = is_sure(metric, scores, margins, notes, np.abs(scores))
    return Solved(scores, np.where(sure, margins, np.inf), notes)


def is_sure(metric: Metric, scores: Array, margins: Array, notes: Array, scale: Array) -> Array:
    """Which scores are the real estimator's, to the promised share of `scale`."""
    unit = metric.unit if isinstance(metric, RegressionMetric) else 1.0
    is_close = np.isfinite(scores) & (margins <= TOLERANCE * np.fmax(scale, unit))
    # A score that is undefined whatever the predictions is NaN for the real estimator too.
    return is_close | (np.isnan(scores) & (notes != 0) & np.isfinite(margins))  # type: ignore[no-any-return]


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


def score_folds(
    metric: Metric, truth: Array, predicted: Predictions, bounds: Array, known: Array | None
) -> FoldScores:
    """`known` (bool[labellings, folds, classes]) is the classes that each fit has seen."""
    if isinstance(metric, RegressionMetric):
        folds = metric.score(truth, predicted.values, bounds, predicted.slack)
        folds.margins[~np.isfinite(predicted.slack).all(axis=2)] = np.inf
        return folds
    assert known is not None
    if isinstance(metric, RankingMetric):
        # The ranking kernel must not meet a NaN, and any fit that has one has no finite slack.
        ties, scores = _ties(predicted, known), predicted.values
        scores = scores if np.isfinite(ties).all() else np.nan_to_num(scores)
        return metric.score(truth, scores if metric.positive else -scores, bounds, ties)
    codes, is_clear = classify(predicted, bounds, known)
    folds = metric.score(truth, codes[:, np.newaxis], bounds)
    folds.margins[~is_clear] = np.inf
    return folds


def classify(decided: Predictions, bounds: Array, known: Array) -> tuple[Array, Array]:
    """The predicted classes [labellings, m], and which folds have no decision near a tie."""
    codes, gaps = np.empty(decided.values.shape[::2], np.int32), np.empty(known.shape[:2])
    if known.shape[2] == 2:
        kernels.decisions.by_sign(decided.values, bounds, codes, gaps)
    else:
        kernels.decisions.by_largest(decided.values, bounds, known, codes, gaps)
    return codes, gaps > _ties(decided, known)


def count_classes(codes: Array, sets: RowSets, n_classes: int) -> Array:
    """int64[labellings, sets, classes], from the codes at the sets' rows, [labellings, m]."""
    counts = np.zeros((len(codes), sets.bounds.shape[1] - 1, n_classes), np.int64)
    kernels.gather.count_classes(codes, sets.bounds, counts)
    return counts


def _ties(decided: Predictions, known: Array) -> Array:
    ties: Array = TIE * decided.slack.max(axis=2)
    # With fewer classes than this, scikit-learn treats the problem as one of another kind.
    ties[known.sum(axis=2) < min(3, known.shape[2])] = np.inf
    return ties


def _known_classes(metric: ClassMetric | RankingMetric, block: Block, truth: Array) -> Array:
    folds, sizes = block.folds, metric.class_sizes
    if folds.train is not None:
        trained = relabelled(metric.truth, block.orders, folds.train.rows)
        return count_classes(trained[:, 0], folds.train, len(sizes)) > 0
    if sizes.min() > folds.test.sizes.max():
        return np.ones((len(block), folds.n_folds, len(sizes)), bool)
    return count_classes(truth[:, 0], folds.test, len(sizes)) < sizes
