"""The families of metrics, grouped by their input: predicted classes, rankings or numbers.

Each metric holds the true values of all rows in `truth`, of shape [outputs, n], and scores many
folds of many permutations at once. In the arrays passed to `score`, the folds are concatenated
along the last axis, and `bounds` says where each fold starts and ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
    """A metric of predicted classes. `kernels.class_scores.score` describes `recipe`."""

    recipe: tuple[int, int, int, float]

    def read(self, response: Any) -> Array | None:
        """Return predictions as codes of shape [1, m], or None unless all are classes of y."""
        return self.read_truth(response)

    def score(self, truth: Array, predicted: Array, bounds: Array) -> FoldScores:
        out = FoldScores.blank(predicted, bounds)
        truth, predicted = (np.ascontiguousarray(codes[:, 0]) for codes in (truth, predicted))
        kernels.class_scores.score(self.recipe, truth, predicted, bounds, out.values, out.notes)
        return out

    def score_counts(self, counts: Array) -> tuple[Array, Array]:
        """Return the scores and the warning flags for counts of shape [sets, 3, classes].

        The three counts of a class are its true positives, its true rows and its predicted rows.
        """
        values, notes = np.empty(len(counts)), np.empty(len(counts), np.uint8)
        counts = np.ascontiguousarray(counts, np.int64)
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
        self, truth: Array, predicted: Array, bounds: Array, tie: Any = None, errors: Any = None
    ) -> FoldScores:
        """Score each fold.

        A fold gets an infinite score error if two of its predictions are within `tie` of each
        other, after allowing for their error bounds in `errors`.
        """
        error = None if errors is None else errors[:, 0]
        out, gaps = rank(self.kind, truth[:, 0] == self.positive, predicted[:, 0], bounds, error)
        if tie is not None:
            out.score_errors[~(gaps > tie)] = np.inf
        return out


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
        self, truth: Array, predicted: Array, bounds: Array, error_bound: Array | None = None
    ) -> FoldScores:
        """Score each fold.

        `error_bound` has the same meaning as in `Predictions`. If it is None, the predictions are
        treated as exact.
        """
        out = FoldScores.blank(predicted, bounds)
        module, is_open = kernels.regression_scores, np.ones(out.values.shape, bool)
        arrays = out.values, out.score_errors, out.notes, is_open
        if error_bound is None:
            error_bound = np.zeros((*out.values.shape, len(self.truth)))
        elif self.kind in (module.R2, module.MSE, module.RMSE):
            module.estimate(self.kind, truth, predicted, bounds, error_bound, arrays)
        if is_open.any():
            module.score(self.kind, truth, predicted, bounds, error_bound, arrays)
        return out


def rank(
    kind: int, positive: Array, scores: Array, bounds: Array, errors: Any, order: Any = None
) -> tuple[FoldScores, Array]:
    """Call `kernels.ranking_scores.score`, and return each fold's score and its smallest gap.

    `order` holds the indices that sort `scores`. It is computed if it is not given.
    """
    out, scores = FoldScores.blank(scores, bounds), np.ascontiguousarray(scores)
    errors = np.empty((0, 0)) if errors is None else np.ascontiguousarray(errors)
    order = scores.argsort() if order is None else np.ascontiguousarray(order)
    gaps, given = np.empty_like(out.values), (positive.astype(np.int8), scores, errors, order)
    kernels.ranking_scores.score(kind, *given, bounds, out.values, out.notes, gaps)
    return out, gaps


def count_classes(codes: Array, bounds: Array, n_classes: int) -> Array:
    """Count the classes in codes[permutations, m], as int64[permutations, folds, classes]."""
    counts = np.zeros((len(codes), bounds.shape[1] - 1, n_classes), np.int64)
    kernels.gather.count_classes(codes, bounds, counts)
    return counts
