"""The families of metric, by what they read: classes, rankings or numbers.

Each holds `truth` for all rows, as [outputs, n], and scores many folds of many labellings at once.
Truth and predictions lie fold after fold along the last axis, cut by `bounds`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv_kernels import Array


@dataclass(frozen=True)
class FoldScores:
    """Arrays of shape [labellings, folds].

    Attributes
    ----------
    margins
        How far scikit-learn's value may lie from each of `values`: 0 means equal to the last bit.
    notes
        A bit for each warning that scikit-learn would give.
    """

    values: Array
    margins: Array
    notes: Array

    @classmethod
    def blank(cls, predicted: Array, bounds: Array) -> "FoldScores":
        shape = len(predicted), bounds.shape[1] - 1
        return cls(np.empty(shape), np.zeros(shape), np.empty(shape, np.uint8))

    @classmethod
    def stack(cls, parts: Sequence["FoldScores"]) -> "FoldScores":
        """Side by side, along a new second axis."""
        fields = zip(*((own.values, own.margins, own.notes) for own in parts), strict=True)
        return cls(*(np.stack(arrays, axis=1) for arrays in fields))


@dataclass(frozen=True)
class OnClasses:
    truth: Array
    class_sizes: Array
    classes: Array

    def read_truth(self, labels: Any) -> Array | None:
        """Labels as [1, m] codes, or None if they are not all classes of y."""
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
    """Reads predicted classes. `recipe` is that of `kernels.class_scores.score`."""

    recipe: tuple[int, int, int, float]

    def read(self, response: Any) -> Array | None:
        """An estimator's output as [1, m] codes, or None if it is not all classes of y."""
        return self.read_truth(response)

    def score(self, truth: Array, predicted: Array, bounds: Array) -> FoldScores:
        out = FoldScores.blank(predicted, bounds)
        truth, predicted = (np.ascontiguousarray(codes[:, 0]) for codes in (truth, predicted))
        kernels.class_scores.score(self.recipe, truth, predicted, bounds, out.values, out.notes)
        return out

    def score_counts(self, counts: Array) -> tuple[Array, Array]:
        """Values and notes from [sets, 3, classes]: each class's hits, true and predicted rows."""
        values, notes = np.empty(len(counts)), np.empty(len(counts), np.uint8)
        counts = np.ascontiguousarray(counts, np.int64)
        kernels.class_scores.score_counts(self.recipe, counts, values, notes)
        return values, notes


@dataclass(frozen=True)
class RankingMetric(OnClasses):
    """Reads a score for the positive class, whose code is `positive`."""

    kind: int
    positive: int

    def read(self, response: Any) -> Array | None:
        """An estimator's output as [1, m], or None if it is not one finite float a row."""
        is_plain = type(response) is np.ndarray and response.ndim == 1
        if not (is_plain and response.dtype in (np.float32, np.float64)):
            return None
        return response.astype(np.float64)[np.newaxis] if np.isfinite(response).all() else None

    def score(
        self, truth: Array, predicted: Array, bounds: Array, tie: Any = None, errors: Any = None
    ) -> FoldScores:
        """A fold has an infinite margin if two scores are within `tie`, after their `errors`."""
        own = None if errors is None else errors[:, 0]
        out, gaps = rank(self.kind, truth[:, 0] == self.positive, predicted[:, 0], bounds, own)
        if tie is not None:
            out.margins[~(gaps > tie)] = np.inf
        return out


@dataclass(frozen=True)
class RegressionMetric:
    """Reads predicted numbers. `unit` is the score's natural scale, or 0 if it has none."""

    truth: Array
    kind: int
    unit: float

    def read_truth(self, values: Array) -> Array | None:
        """Some rows of y as [1, m], or None if it has several outputs."""
        is_plain = values.dtype.kind in "biuf" and values.size == len(values)
        return values.astype(np.float64).reshape(1, -1) if is_plain else None

    def read(self, response: Any) -> Array | None:
        """An estimator's output as [1, m], or None where the last bit might come out otherwise."""
        is_plain = type(response) is np.ndarray and response.dtype == np.float64
        if not (is_plain and len(self.truth) == 1 and response.shape[1:] in ((), (1,))):
            return None
        return response.reshape(1, -1) if np.isfinite(response).all() else None

    def score(
        self, truth: Array, predicted: Array, bounds: Array, error_bound: Any = None
    ) -> FoldScores:
        """`error_bound` is that of `Predictions`; without it the predictions count as exact."""
        out = FoldScores.blank(predicted, bounds)
        own, is_open = kernels.regression_scores, np.ones(out.values.shape, bool)
        arrays = out.values, out.margins, out.notes, is_open
        if error_bound is None:
            error_bound = np.zeros((*out.values.shape, len(self.truth)))
        elif self.kind in (own.R2, own.MSE, own.RMSE):
            own.estimate(self.kind, truth, predicted, bounds, error_bound, arrays)
        if is_open.any():
            own.score(self.kind, truth, predicted, bounds, error_bound, arrays)
        return out


def rank(
    kind: int, positive: Array, scores: Array, bounds: Array, errors: Any, y_index: Any = None
) -> tuple[FoldScores, Array]:
    """The scores and the least gaps of `kernels.ranking_scores.score`."""
    out, scores = FoldScores.blank(scores, bounds), np.ascontiguousarray(scores)
    errors = np.empty((0, 0)) if errors is None else np.ascontiguousarray(errors)
    y_index = scores.argsort() if y_index is None else np.ascontiguousarray(y_index)
    gaps, given = np.empty_like(out.values), (positive.astype(np.int8), scores, errors, y_index)
    kernels.ranking_scores.score(kind, *given, bounds, out.values, out.notes, gaps)
    return out, gaps


def count_classes(codes: Array, bounds: Array, n_classes: int) -> Array:
    """int64[labellings, folds, classes], from codes [labellings, m]."""
    counts = np.zeros((len(codes), bounds.shape[1] - 1, n_classes), np.int64)
    kernels.gather.count_classes(codes, bounds, counts)
    return counts
