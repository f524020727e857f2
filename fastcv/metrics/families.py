"""The families of metrics, grouped by their input: predicted classes, rankings or numbers.

Each metric holds the true values of all rows in `truth`, of shape [outputs, n], and scores many
folds of many permutations at once. In the arrays passed to `score`, the folds are concatenated
along the last axis, and `bounds` says where each fold starts and ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import fastcv_kernels as kernels
from fastcv_kernels import Array


@dataclass(frozen=True)
class FoldScores:
    """The scores of many folds. Each attribute is an array of shape [permutations, folds].

    Attributes
    ----------
    score_errors
        How far scikit-learn's score may be from each of `values`. Zero means that
        the two are equal to the last bit.
    notes
        Bit flags, with one bit set for each warning that scikit-learn would give.
    """

    values: Array
    score_errors: Array
    notes: Array

    @classmethod
    def blank(cls, predicted: Array, bounds: Array) -> "FoldScores":
        shape = len(predicted), bounds.shape[1] - 1
        return cls(np.empty(shape), np.zeros(shape), np.empty(shape, np.uint8))

    @classmethod
    def stack(cls, parts: Sequence["FoldScores"]) -> "FoldScores":
        """Stack several results along a new second axis."""
        fields = zip(*((part.values, part.score_errors, part.notes) for part in parts), strict=True)
        return cls(*(np.stack(arrays, axis=1) for arrays in fields))


class Rows(NamedTuple):
    """What else is known of the rows to score. An array is [permutations or 1, m], or is empty.

    Attributes
    ----------
    weights : float64, above 0
    twins : int64
        Equal for rows of a fold whose real predictions are sure to be equal.
    is_narrow
        Whether the real predictions are in float32, which often makes close ones equal.
    """

    weights: Array = np.empty((1, 0))
    twins: Array = np.empty((1, 0), np.int64)
    is_narrow: bool = False


PLAIN = Rows()


@dataclass(frozen=True)
class OnClasses:
    truth: Array
    class_sizes: Array
    classes: Array

    def read_truth(self, labels: Any) -> Array | None:
        """Return the labels as codes of shape [1, m], or None unless all are classes of y."""
        if type(labels) is not np.ndarray or labels.ndim != 1:
            return None
        kinds = {labels.dtype.kind, self.classes.dtype.kind}
        if len(kinds) > 1 and kinds != {"O", "U"}:
            return None
        try:
            codes = self.classes.searchsorted(labels)
        except TypeError:
            return None
        known = (self.classes.take(codes, mode="clip") == labels).all()
        return codes.astype(np.int32)[np.newaxis] if known else None


@dataclass(frozen=True)
class ClassMetric(OnClasses):
    """A metric of predicted classes. `kernels.class_scores` describes `recipe`."""

    recipe: tuple[int, int, int, float, float]

    def read(self, response: Any) -> Array | None:
        """Return predictions as codes of shape [1, m], or None unless all are classes of y."""
        return self.read_truth(response)

    def score(
        self, truth: Array, predicted: Array, bounds: Array, rows: Rows = PLAIN
    ) -> FoldScores:
        out = FoldScores.blank(predicted, bounds)
        truth, predicted = (np.ascontiguousarray(codes[:, 0]) for codes in (truth, predicted))
        module = kernels.class_scores
        if self.recipe[0] == module.ACCURACY and not rows.weights.size:
            module.accuracies(truth, predicted, bounds, out.values)
            out.notes[:] = 0
        else:
            module.score(self.recipe, truth, predicted, rows.weights, bounds, out.values, out.notes)
        return out

    def score_counts(self, counts: Array) -> tuple[Array, Array]:
        """Return the scores and the warning flags for counts of shape [sets, 3, classes].

        The three counts of a class are its true positives, its true rows and its predicted rows.
        """
        values, notes = np.empty(len(counts)), np.empty(len(counts), np.uint8)
        counts = np.ascontiguousarray(counts, np.float64)
        kernels.class_scores.score_counts(self.recipe, counts, values, notes)
        return values, notes


@dataclass(frozen=True)
class RankingMetric(OnClasses):
    """A metric that ranks rows by their score for the positive class, whose code is `positive`."""

    kind: int
    positive: int

    def read(self, response: Any) -> Array | None:
        """Return an estimator's output as [1, m], or None unless it is a finite float per row."""
        is_plain = type(response) is np.ndarray and response.ndim == 1
        if not (is_plain and response.dtype in (np.float32, np.float64)):
            return None
        return response.astype(np.float64)[np.newaxis] if np.isfinite(response).all() else None

    def score(
        self,
        truth: Array,
        predicted: Array,
        bounds: Array,
        rows: Rows = PLAIN,
        ties: Any = -1.0,
        errors: Any = None,
    ) -> FoldScores:
        """Score each fold.

        The order of two predictions is in doubt if they are within `ties` of each other, after
        allowing for their error bounds in `errors`.
        """
        error, positive = None if errors is None else errors[:, 0], truth[:, 0] == self.positive
        return rank(self.kind, positive, predicted[:, 0], bounds, rows, ties, error)


@dataclass(frozen=True)
class RegressionMetric:
    """A metric of predicted numbers. `unit` is the score's natural scale, or 0 if it has none."""

    truth: Array
    kind: int
    unit: float

    def read_truth(self, values: Array) -> Array | None:
        """Return some rows of y with shape [1, m], or None if y has several outputs."""
        is_plain = values.dtype.kind in "biuf" and values.size == len(values)
        return values.astype(np.float64).reshape(1, -1) if is_plain else None

    def read(self, response: Any) -> Array | None:
        """Return predictions as [1, m], or None if the score might not match to the last bit."""
        is_plain = type(response) is np.ndarray and response.dtype == np.float64
        if not (is_plain and len(self.truth) == 1 and response.shape[1:] in ((), (1,))):
            return None
        return response.reshape(1, -1) if np.isfinite(response).all() else None

    def score(
        self,
        truth: Array,
        predicted: Array,
        bounds: Array,
        rows: Rows = PLAIN,
        error_bound: Array | None = None,
    ) -> FoldScores:
        """Score each fold.

        `error_bound` has the same meaning as in `Predictions`. If it is None, the predictions are
        treated as exact.
        """
        out = FoldScores.blank(predicted, bounds)
        module, is_open = kernels.regression_scores, np.ones(out.values.shape, bool)
        arrays = out.values, out.score_errors, out.notes, is_open
        is_quick = error_bound is not None and not rows.weights.size
        if error_bound is None:
            error_bound = np.zeros((*out.values.shape, len(self.truth)))
        if not self.is_of_sums and self.kind != module.MAPE:
            sides = (
                np.ascontiguousarray(array)
                for array in (truth[:, 0], predicted[:, 0], error_bound[..., 0])
            )
            return _by_order(self.kind, bounds, rows.twins, *sides)
        if is_quick and self.kind in (module.R2, module.MSE, module.RMSE):
            module.estimate(self.kind, truth, predicted, bounds, error_bound, arrays)
        if is_open.any():
            module.score(self.kind, truth, predicted, rows.weights, bounds, error_bound, arrays)
        return out

    @property
    def is_of_sums(self) -> bool:
        """Whether the score follows from sums of the targets, the errors and their squares."""
        return self.kind <= kernels.regression_scores.MAE


def _by_order(
    kind: int, bounds: Array, twins: Array, truth: Array, predicted: Array, error_bound: Array
) -> FoldScores:
    out, kinds, module = (
        FoldScores.blank(predicted, bounds),
        kernels.regression_scores,
        kernels.order_scores,
    )
    if kind == kinds.MEDIAN_AE:
        misses = np.abs(predicted - truth)
        module.medians(misses, misses.argsort(), bounds, out.values)
        errors = error_bound + 2 * module.EPS * out.values * (error_bound > 0)
        return FoldScores(out.values, errors, np.zeros_like(out.notes))
    if kind == kinds.SPEARMAN:
        ranked, gaps = np.empty((2, *predicted.shape)), np.empty_like(out.values)
        for values, ranks in zip((truth, np.nan_to_num(predicted)), ranked, strict=True):
            module.ranks(values, values.argsort(), twins, bounds, ranks, gaps)
        is_sure = (gaps > 2 * error_bound) | (error_bound == 0)
        (truth, predicted), error_bound = ranked, np.where(is_sure, 0.0, np.inf)
    module.correlations(
        truth, predicted, bounds, error_bound, (out.values, out.score_errors, out.notes)
    )
    return out


def rank(
    kind: int, positive: Array, scores: Array, bounds: Array, rows: Rows, ties: Any, errors: Any
) -> FoldScores:
    """Call `kernels.ranking_scores.score`."""
    out, scores = FoldScores.blank(scores, bounds), np.ascontiguousarray(scores)
    errors = np.empty((0, 0)) if errors is None else np.ascontiguousarray(errors)
    # Weights are added up from the highest score down, and equal ones in the order of the rows.
    order = (
        (-scores).argsort(stable=True)[:, ::-1].copy() if rows.weights.size else scores.argsort()
    )
    ranking = scores, order, errors, np.full(out.values.shape, ties, np.float64)
    arrays = out.values, out.score_errors, out.notes
    kernels.ranking_scores.score(kind, (positive.astype(np.int8), *rows), ranking, bounds, arrays)
    return out


def count_classes(codes: Array, bounds: Array, n_classes: int) -> Array:
    """Count the classes in codes[permutations, m], as int64[permutations, folds, classes]."""
    counts = np.zeros((len(codes), bounds.shape[1] - 1, n_classes), np.int64)
    kernels.gather.count_classes(codes, bounds, counts)
    return counts
