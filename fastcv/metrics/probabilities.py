"""Metrics of predicted probabilities: log loss, the Brier score and multiclass ROC AUC.

With two classes, the predictions are a single array row that holds the probability of the class
`positive`. With more classes, there is one array row per class. Where scikit-learn would raise an
error, as for a fold that lacks a class, the score is NaN and no warning flag is set.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv.metrics.families import PLAIN, FoldScores, OnClasses, Rows, count_classes, rank
from fastcv_kernels import Array


@dataclass(frozen=True)
class ProbabilityMetric(OnClasses):
    positive: int

    def read(self, response: Any) -> Array | None:
        """Return an output as [1 or classes, m], or None unless it holds valid probabilities."""
        n_classes = len(self.classes)
        is_plain = type(response) is np.ndarray and response.dtype == np.float64 and response.size
        if not (is_plain and response.shape[1:] == (() if n_classes == 2 else (n_classes,))):
            return None
        if not (response.min() >= 0 and response.max() <= 1):
            return None
        if n_classes == 2:
            return response[np.newaxis]  # type: ignore[no-any-return]
        is_summed_alike = n_classes < 8 or response.flags.c_contiguous
        is_whole = np.abs(response.sum(axis=1) - 1).max() < 1e-9
        return np.ascontiguousarray(response.T) if is_summed_alike and is_whole else None

    def score(
        self,
        truth: Array,
        predicted: Array,
        bounds: Array,
        rows: Rows = PLAIN,
        errors: Array | None = None,
    ) -> FoldScores:
        """Score each fold.

        `errors` holds an error bound for each probability. If it is None, the probabilities are
        treated as exact.
        """
        raise NotImplementedError

    def _require_every_class(self, out: FoldScores, counts: Array) -> FoldScores:
        is_lacking = np.broadcast_to(~counts.all(axis=2), out.values.shape)
        out.values[is_lacking], out.score_errors[is_lacking], out.notes[:] = np.nan, np.inf, 0
        return out


@dataclass(frozen=True)
class ProperScore(ProbabilityMetric):
    """Log loss or the Brier score. `kernels.probability_scores.terms` describes `kind`."""

    kind: int
    takes_one_class: bool

    def score(
        self,
        truth: Array,
        predicted: Array,
        bounds: Array,
        rows: Rows = PLAIN,
        errors: Array | None = None,
    ) -> FoldScores:
        out, codes = FoldScores.blank(predicted, bounds), np.ascontiguousarray(truth[:, 0])
        codes = 1 - codes if self.positive == 0 else codes
        given = predicted, np.zeros_like(predicted) if errors is None else errors
        shares, errors = map(np.ascontiguousarray, given)
        scores, both = kernels.probability_scores, np.empty((2, *shares.shape[::2]))
        scores.terms(self.kind, codes, shares, errors, both)
        losses = -np.log(both[0]) if self.kind == scores.LOG_LOSS else both[0]
        doubts, sizes = both[1] + 64 * scores.EPS * losses * errors.any(), np.empty_like(out.values)
        weights = rows.weights if rows.weights.size else np.ones((1, 1))
        terms = losses * weights, doubts * weights, np.ones_like(losses) * weights
        for values, sums in zip(terms, (out.values, out.score_errors, sizes), strict=True):
            scores.sums(values, bounds, sums)
        out = FoldScores(out.values / sizes, out.score_errors / sizes, out.notes)
        counts = count_classes(codes, bounds, len(self.classes))
        return self._require_every_class(out, counts + self.takes_one_class)


@dataclass(frozen=True)
class MulticlassAuc(ProbabilityMetric):
    is_one_against_one: bool
    is_weighted: bool

    def score(
        self,
        truth: Array,
        predicted: Array,
        bounds: Array,
        rows: Rows = PLAIN,
        errors: Array | None = None,
    ) -> FoldScores:
        out, codes = FoldScores.blank(predicted, bounds), np.ascontiguousarray(truth[:, 0])
        counts = count_classes(codes, bounds, len(self.classes))

        def area(code: int, positive: Array) -> Array:
            error, tie = (None, -1.0) if errors is None else (errors[:, code], 0.0)
            kind = kernels.ranking_scores.ROC_AUC
            found = rank(kind, positive, predicted[:, code], bounds, rows, tie, error)
            # The mean of the areas moves no further than the one that moves most.
            np.maximum(out.score_errors, found.score_errors, out=out.score_errors)
            return found.values

        def against(one: int, other: int) -> Array:
            return area(one, np.select([codes == one, codes == other], [1, 0], -1))

        if self.is_one_against_one:
            pairs = list(combinations(range(len(self.classes)), 2))
            areas = [(against(a, b) + against(b, a)) / 2 for a, b in pairs]
            weights = counts[..., pairs].sum(axis=3) / counts.sum(axis=2, keepdims=True)
        else:
            areas = [area(code, codes == code) for code in range(len(self.classes))]
            weights = counts.astype(np.float64)
        weights = np.ascontiguousarray(weights) if self.is_weighted else np.ones(len(areas))
        out.values[:] = (np.stack(areas, axis=2) * weights).sum(axis=2) / weights.sum(axis=-1)
        return self._require_every_class(out, counts)
