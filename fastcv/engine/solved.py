"""The solver route: from a solver's predictions to scores that it can vouch for."""

from dataclasses import dataclass

import numpy as np

import fastcv_kernels as kernels
from fastcv.metrics import ClassMetric, FoldScores, RankingMetric, RegressionMetric, Scoring
from fastcv.rowsets import Block, RowSets, relabelled
from fastcv.solvers import Solver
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
            predicted = solver.predict(block, truth)
            folds = metric.score(truth, predicted.values, test.bounds, predicted.slack)
        else:
            folds = _classified(solver, metric, block, truth)
        scores, margins = np.mean(scoring.sign * folds.values, axis=1), folds.margins.mean(axis=1)
        unit = metric.unit if isinstance(metric, RegressionMetric) else 1.0
        is_close = np.isfinite(scores) & (margins <= TOLERANCE * np.maximum(np.abs(scores), unit))
    notes = np.bitwise_or.reduce(folds.notes, axis=1)
    # A score that is undefined whatever the predictions is NaN for the real estimator too.
    is_undefined = np.isnan(scores) & (notes != 0) & np.isfinite(margins)
    return Solved(scores, np.where(is_close | is_undefined, margins, np.inf), notes)


def _classified(
    solver: Solver, metric: ClassMetric | RankingMetric, block: Block, truth: Array
) -> FoldScores:
    bounds = block.folds.test.bounds
    decided = solver.predict(block, None)
    tie = TIE * decided.slack.max(axis=2)
    known = _classes_in_training(metric, block, truth)
    # With fewer classes than this, scikit-learn treats the problem as one of another kind.
    tie[known.sum(axis=2) < min(3, known.shape[2])] = np.inf
    if isinstance(metric, RankingMetric):
        # The ranking kernel must not meet a NaN, and any fit that has one has no finite slack.
        decided.values[~np.isfinite(tie).all(axis=1)] = 0.0
        scores = decided.values if metric.positive else -decided.values
        return metric.score(truth, scores, bounds, tie)
    codes, gaps = np.empty((len(block), truth.shape[2]), np.int32), np.empty(tie.shape)
    if known.shape[2] == 2:
        kernels.decisions.by_sign(decided.values, bounds, codes, gaps)
    else:
        kernels.decisions.by_largest(decided.values, bounds, known, codes, gaps)
    folds = metric.score(truth, codes[:, np.newaxis], bounds)
    folds.margins[~(gaps > tie)] = np.inf
    return folds


def _classes_in_training(metric: ClassMetric | RankingMetric, block: Block, truth: Array) -> Array:
    """bool[labellings, folds, classes]: which classes each fit has seen."""
    folds, sizes = block.folds, metric.class_sizes
    shape = len(block), folds.n_folds, len(sizes)

    def count(codes: Array, sets: RowSets) -> Array:
        counts = np.zeros(shape, np.int64)
        kernels.gather.count_classes(codes[:, 0], sets.bounds, counts)
        return counts

    if folds.train is not None:
        return count(relabelled(metric.truth, block.orders, folds.train.rows), folds.train) > 0
    if sizes.min() > folds.test.sizes.max():
        return np.ones(shape, bool)
    return count(truth, folds.test) < sizes
