"""Each permutation's mean score over its folds, from a solver, with a bound on its error."""

from dataclasses import dataclass, replace

import numpy as np

from fastcv.data.folds import Batch, RowSets, relabelled
from fastcv.engine.certify import is_sure, known_classes, score_folds
from fastcv.engine.families import Family
from fastcv.engine.outputs import Outputs
from fastcv.engine.pooled import AllFolds, GroupMeans, Pool
from fastcv.metrics import FoldScores, Metric, RegressionMetric
from fastcv.models.solver import Solver
from fastcv_kernels import Array


@dataclass(frozen=True)
class Solved:
    """Mean scores, with their score errors and notes as in `FoldScores`.

    All three are [permutations, columns], with a column for each metric of each place in turn. A
    score that the real estimator must compute has an infinite score error. `folds` has the signed
    scores that were averaged, as [permutations, columns, folds]. Pooled folds count as one.
    """

    scores: Array
    score_errors: Array
    notes: Array
    folds: FoldScores

    def lone_fallback(self, permutation: int) -> int | None:
        """The one fold to refit, if there are others and they are exact."""
        doubted = np.flatnonzero((self.folds.score_errors[permutation] != 0).any(axis=0))
        is_lone = len(doubted) == 1 < self.folds.values.shape[2]
        return int(doubted[0]) if is_lone and not self.notes[permutation].any() else None


def solve(family: Family, solver: Solver, batch: Batch) -> Solved:
    """Fit and score a batch of permutations."""
    scorings, tolerance = family.scorings.values(), family.tolerance
    # Overflow and NaN occur only in fits that fall back, which the real estimator then makes.
    with np.errstate(all="ignore"):
        folds = _by_column(_fold_scores(family, solver, batch), family.problem.n_places)
        notes = np.bitwise_or.reduce(folds.notes, axis=2)
        scores, score_errors = folds.values.mean(axis=2), folds.score_errors.mean(axis=2)
        for index, scoring in enumerate(scorings):
            columns = np.s_[:, index :: len(scorings)]
            means = FoldScores(scores[columns], score_errors[columns], notes[columns])
            # The folds' scores of an unknown metric may cancel, as correlations do.
            scale = (
                np.abs(folds.values[columns]).mean(axis=2)
                if not scoring.has_kernel
                else np.abs(means.values)
            )
            is_close = is_sure(scoring, means, scale, tolerance)
            means.score_errors[~is_close] = np.inf
    return Solved(scores, score_errors, notes, folds)


def _by_column(scores: FoldScores, n_places: int) -> FoldScores:
    """From [permutations, metrics, folds * places] to [permutations, places * metrics, folds]."""

    def moved(values: Array) -> Array:
        by_place = values.reshape(*values.shape[:2], -1, n_places).transpose(0, 3, 1, 2)
        return np.ascontiguousarray(by_place).reshape(len(values), -1, by_place.shape[3])

    return FoldScores(moved(scores.values), moved(scores.score_errors), moved(scores.notes))


def _fold_scores(family: Family, solver: Solver, batch: Batch) -> FoldScores:
    problem, scorings, test = family.problem, [*family.scorings.values()], batch.folds.test
    if not test.sizes.size or not test.sizes.all() or not batch.folds.training_sizes.all():
        if len(test.rows) > 1:
            return _one_by_one(family, solver, batch)
        n_sets = (1 if problem.is_pooled else max(1, batch.folds.n_folds)) * problem.n_places
        zeros = np.zeros((len(batch), len(scorings), n_sets))
        return FoldScores(zeros, zeros + np.inf, zeros.astype(np.uint8))
    sets, pool = test.repeated(problem.n_places) if problem.places else test, None
    if problem.scored_groups is not None and not (pool := Pool.of(problem.scored_groups, sets)):
        return _one_by_one(family, solver, batch)
    metric = scorings[0].metric  # They all hold the same truth.
    truth = problem.tested_targets(metric.truth, batch, sets)
    outputs = _predict(family, solver, metric, batch, sets, truth)
    if pool is not None:
        outputs = GroupMeans.of(outputs, pool)
        truth = problem.tested_targets(metric.truth, batch, pool.firsts)
    if problem.is_pooled:
        outputs = pooled = AllFolds.of(outputs, test)
        truth = pooled.arranged(truth)
    parts = [score_folds(family, scoring, truth, outputs, batch.y_index) for scoring in scorings]
    for part, scoring in zip(parts, scorings, strict=True):
        np.multiply(part.values, scoring.sign, out=part.values)
    return FoldScores.stack(parts)


def _one_by_one(family: Family, solver: Solver, batch: Batch) -> FoldScores:
    parts = [_fold_scores(family, solver, batch.pick(b)) for b in range(len(batch))]
    both = FoldScores.stack(parts)
    return FoldScores(both.values[0], both.score_errors[0], both.notes[0])


def _predict(
    family: Family, solver: Solver, metric: Metric, batch: Batch, sets: RowSets, truth: Array
) -> Outputs:
    problem, targets = family.problem, family.data.targets
    if problem.places:
        truth = relabelled(metric.truth, batch.y_index, batch.folds.test.rows)
    if isinstance(metric, RegressionMetric):
        [predicted], known = solver.predict(replace(batch, tested=truth)), None
        if not problem.policy.keeps_counts:  # An error bound may rest on the real targets' norm.
            norms = np.linalg.norm(relabelled(metric.truth, batch.y_index), axis=2)
            growth = np.fmax(1, norms / targets.norms)
            np.multiply(predicted.error_bound, growth[:, np.newaxis], out=predicted.error_bound)
    else:
        [predicted] = solver.predict(batch)
        sizes = metric.class_sizes if problem.policy.keeps_counts else None
        known = known_classes(targets, batch, truth, sizes).repeat(problem.n_places, axis=1)
    return Outputs.by(family, predicted, sets, known)
