"""Score a solver's predictions, and tell which scores are surely the real estimator's."""

import numpy as np

from fastcv.data.folds import Batch, relabelled
from fastcv.engine import float32
from fastcv.engine.any_metric import score_by_function
from fastcv.engine.families import Family
from fastcv.engine.outputs import Outputs
from fastcv.engine.twins import with_twins
from fastcv.metrics import (
    ClassMetric,
    FoldScores,
    MulticlassAuc,
    RankingMetric,
    RegressionMetric,
    Rows,
    Scoring,
    count_classes,
)
from fastcv.models.data import Targets
from fastcv.muting import warnings_may_raise
from fastcv_kernels import Array

# A score within this many score errors of another value could lie on either side of it.
NEAR = 4
# Multiclass ROC AUC raises an error if a row's probabilities add up to this much off 1.
_LARGEST_SUM_ERROR = 1e-5


def is_sure(scoring: Scoring, scores: FoldScores, scale: Array, tolerance: float) -> Array:
    """Return which scores match the real estimator's, within `tolerance` times `scale`."""
    allowed = tolerance * np.fmax(scale, scoring.unit)
    is_close = np.isfinite(scores.values) & (scores.score_errors <= allowed)
    # A score that is undefined whatever the predictions is NaN for the real estimator too.
    is_undefined = np.isnan(scores.values) & (scores.notes != 0) & np.isfinite(scores.score_errors)
    return is_close | is_undefined  # type: ignore[no-any-return]


class Warned:
    """Tracks the warnings already left for scikit-learn to give, as `FoldScores.notes` bits."""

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


def known_classes(
    targets: Targets, batch: Batch, truth: Array, sizes: Array | None = None
) -> Array:
    """Which classes each fit sees, as bool[permutations, folds, classes].

    `truth` has the test rows' classes, and `sizes` those of all rows, unless a permutation may
    change them.
    """
    folds, n_classes = batch.folds, targets.n_classes
    if folds.train is not None:
        trained = relabelled(targets.values, batch.y_index, folds.train.rows)
        return count_classes(trained[:, 0], folds.train.bounds, n_classes) > 0
    if sizes is not None and sizes.min() > folds.test.sizes.max():
        return np.ones((len(batch), folds.n_folds, n_classes), bool)
    tested = count_classes(truth[:, 0], folds.test.bounds, n_classes)
    if folds.is_partition:
        sizes = tested.sum(axis=1, keepdims=True)
    elif sizes is None:
        codes = relabelled(targets.values, batch.y_index)[:, 0]
        sizes = count_classes(codes, np.array([[0, folds.n_rows]]), n_classes)
    return tested < sizes


def score_folds(
    family: Family, scoring: Scoring, truth: Array, outputs: Outputs, y_index: Array
) -> FoldScores:
    if not scoring.has_kernel:
        return score_by_function(family, scoring, outputs, y_index)
    rows = Rows(is_narrow=family.is_narrow)
    if scoring.weights is not None:
        rows = rows._replace(weights=np.asarray(scoring.weights, np.float64)[outputs.sets.rows])
    folds = _score_on_kernel(scoring, truth, outputs, rows)
    is_in_doubt = (folds.score_errors != 0) & np.isfinite(outputs.predicted.error_bound).all(axis=2)
    if scoring.ranks and is_in_doubt.any() and (found := with_twins(family, outputs)):
        folds = _score_on_kernel(scoring, truth, found[0], rows._replace(twins=found[1]))
    return folds


def _score_on_kernel(scoring: Scoring, truth: Array, outputs: Outputs, rows: Rows) -> FoldScores:
    metric, predicted, bounds = scoring.metric, outputs.predicted, outputs.sets.bounds
    is_clear = np.isfinite(predicted.error_bound).all(axis=2)
    if isinstance(metric, RegressionMetric):
        is_exact = not predicted.error_bound[is_clear].any()
        folds = metric.score(
            truth, predicted.values, bounds, rows, None if is_exact else predicted.error_bound
        )
        if outputs.narrowing != 1:
            # The real score may itself be computed in float32.
            folds.score_errors[:] += float32.STEP * np.abs(np.nan_to_num(folds.values))
            if metric.unit:
                is_clear &= float32.can_measure_spread(metric, truth, bounds)
    elif isinstance(metric, ClassMetric):
        codes, is_clear = outputs.classes
        folds = metric.score(truth, codes[:, np.newaxis], bounds, rows)
    elif scoring.method_among(outputs.response_map.methods.__contains__) == "decision_function":
        assert isinstance(metric, RankingMetric)
        # The ranking kernel must not meet a NaN. A fit that has one has no finite error bound.
        scores = predicted.values if is_clear.all() else np.nan_to_num(predicted.values)
        ties = np.where(outputs.ties == 0, -1.0, outputs.ties)  # Exact values may tie.
        folds = metric.score(truth, scores if metric.positive else -scores, bounds, rows, ties)
    else:
        wanted = [metric.positive] if len(metric.classes) == 2 else slice(None)
        assert outputs.known is not None
        is_clear &= outputs.known.all(axis=2)  # Otherwise a column is missing.
        shares, errors = (np.ascontiguousarray(array[:, wanted]) for array in outputs.probabilities)
        may_raise = isinstance(metric, MulticlassAuc) and outputs.response_map.normalises_logs
        is_bounded = errors.sum(axis=1) < (_LARGEST_SUM_ERROR if may_raise else np.inf)
        if not is_bounded.all():
            is_clear &= count_classes(is_bounded.astype(np.int32), bounds, 2)[..., 0] == 0
        if isinstance(metric, RankingMetric):
            folds = metric.score(truth, shares, bounds, rows, 0.0, errors)
        else:
            folds = metric.score(truth, shares, bounds, rows, errors)
    folds.score_errors[~is_clear] = np.inf
    return folds
