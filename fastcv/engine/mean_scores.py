"""Each permutation's mean score over its folds, from a solver, with a bound on its error."""

from dataclasses import dataclass, replace

import numpy as np

from fastcv.data.folds import Batch, relabelled
from fastcv.engine.certify import is_sure, score_folds
from fastcv.engine.families import Family
from fastcv.engine.outputs import Outputs
from fastcv.engine.pooled import Pool, Pooled
from fastcv.metrics import FoldScores, Metric, OnClasses, RegressionMetric, count_classes
from fastcv.models.solver import Solver
from fastcv_kernels import Array


@dataclass(frozen=True)
class Solved:
    """Mean scores, with their score errors and notes as in `FoldScores`.

    All three are [permutations, metrics]. A score that the real estimator must compute has an
    infinite score error. `folds` has the signed scores that were averaged, as [permutations,
    metrics, folds].
    """

    scores: Array
    score_errors: Array
    notes: Array
    folds: FoldScores

    def lone_fallback(self, permutation: int) -> int | None:
        """The one fold to refit, if all the others are exact."""
        doubted = np.flatnonzero((self.folds.score_errors[permutation] != 0).any(axis=0))
        return int(doubted[0]) if len(doubted) == 1 and not self.notes[permutation].any() else None


def solve(family: Family, solver: Solver, batch: Batch) -> Solved:
    """Fit and score a batch of permutations."""
    scorings, tolerance = family.scorings.values(), family.tolerance
    # Overflow and NaN occur only in fits that fall back, which the real estimator then makes.
    with np.errstate(all="ignore"):
        folds = _fold_scores(family, solver, batch)
        notes = np.bitwise_or.reduce(folds.notes, axis=2)
        scores, score_errors = folds.values.mean(axis=2), folds.score_errors.mean(axis=2)
        for index, scoring in enumerate(scorings):
            means = FoldScores(scores[:, index], score_errors[:, index], notes[:, index])
            # The folds' scores of an unknown metric may cancel, as correlations do.
            scale = (
                np.abs(folds.values[:, index]).mean(axis=1)
                if not scoring.has_kernel
                else np.abs(means.values)
            )
            is_close = is_sure(scoring, means, scale, tolerance)
            means.score_errors[~is_close] = np.inf
    return Solved(scores, score_errors, notes, folds)


def _fold_scores(family: Family, solver: Solver, batch: Batch) -> FoldScores:
    scorings = [*family.scorings.values()]
    test, groups, pool = batch.folds.test, family.problem.scored_groups, None
    if not test.sizes.size or not test.sizes.all():
        if len(test.rows) > 1:
            return _one_by_one(family, solver, batch)
        # Two folds at least, so that none is alone in doubt.
        zeros = np.zeros((len(batch), len(scorings), max(2, batch.folds.n_folds)))
        return FoldScores(zeros, zeros + np.inf, zeros.astype(np.uint8))
    if groups is not None and (pool := Pool.of(groups, test)) is None:
        return _one_by_one(family, solver, batch)
    metric = scorings[0].metric  # They all hold the same truth.
    truth = relabelled(metric.truth, batch.y_index, test.rows)
    outputs = _predict(family, solver, metric, batch, truth)
    if pool is not None:
        outputs = Pooled.of(outputs, pool)
        truth = relabelled(metric.truth, batch.y_index, pool.firsts.rows)
    parts = [score_folds(family, scoring, truth, outputs, batch.y_index) for scoring in scorings]
    for part, scoring in zip(parts, scorings, strict=True):
        np.multiply(part.values, scoring.sign, out=part.values)
    return FoldScores.stack(parts)


def _one_by_one(family: Family, solver: Solver, batch: Batch) -> FoldScores:
    parts = [_fold_scores(family, solver, batch.pick(b)) for b in range(len(batch))]
    both = FoldScores.stack(parts)
    return FoldScores(both.values[0], both.score_errors[0], both.notes[0])


def _predict(family: Family, solver: Solver, metric: Metric, batch: Batch, truth: Array) -> Outputs:
    keeps_counts = family.problem.policy.keeps_counts
    if isinstance(metric, RegressionMetric):
        [predicted], known = solver.predict(replace(batch, tested=truth)), None
        if not keeps_counts:  # An error bound may rest on the norm of the real targets.
            norms = np.linalg.norm(relabelled(metric.truth, batch.y_index), axis=2)
            growth = np.fmax(1, norms / family.data.targets.norms)
            np.multiply(predicted.error_bound, growth[:, np.newaxis], out=predicted.error_bound)
    else:
        [predicted] = solver.predict(batch)
        known = _known_classes(metric, batch, truth, keeps_counts)
    return Outputs.by(family, predicted, batch.folds.test, known)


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
