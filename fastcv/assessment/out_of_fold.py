"""Held-out predictions, of the real model or of a dummy, which any scorer can score again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import with_classes
from fastcv.assessment.design import Design
from fastcv.engine.grid import Response
from fastcv.metrics import ByGroup, NoFeatures, Replay, Scoring
from fastcv.muting import muted
from fastcv_kernels import Array


@dataclass(frozen=True)
class OutOfFold:
    """Held-out predictions, with an entry for each test row (or test group) of each fold.

    Attributes
    ----------
    rows, folds, y
        The row index, the fold index and the true target of each entry.
    outputs
        The predictions, keyed by the name of the estimator's method that made them.
    classes : array or None
        The class labels, or None unless a classifier made the predictions.
    """

    rows: Array
    folds: Array
    y: Array
    outputs: dict[str, Array]
    classes: Any

    @classmethod
    def blank(cls, design: Design) -> "OutOfFold":
        y, sizes = design.tested_targets(), design.test_sizes
        y = y[:, 0] if y.shape[1:] == (1,) else y
        classes = np.unique(on_host(design.data.y)) if design.has_classes else None
        return cls(design.tested, np.arange(len(sizes)).repeat(sizes), y, {}, classes)

    def filled(self, responses: Sequence[Response]) -> "OutOfFold":
        """Return a copy with the outputs of each method that returned an array on every fold."""
        starts, outputs = self.folds.searchsorted([batch.first_fold for batch in responses]), {}
        for method in responses[0].outputs:
            parts = [batch.outputs[method] for batch in responses]
            if all(map(_is_array, parts)):
                parts = list(map(on_host, parts))
                shape = self.y.shape[1:] if method == "predict" else parts[0].shape[1:]
                kind = np.result_type(*{part.dtype for part in parts})
                out = outputs[method] = np.empty((len(self.rows), *shape), kind)
                for start, part in zip(starts, parts, strict=True):
                    out[start : start + len(part)] = part.reshape(len(part), *shape)
        return replace(self, outputs=outputs)

    def take(self, places: Array) -> "OutOfFold":
        outputs = {method: values[places] for method, values in self.outputs.items()}
        rows, folds, y = self.rows[places], self.folds[places], self.y[places]
        return OutOfFold(rows, folds, y, outputs, self.classes)

    def by_group(self, groups: Array) -> "OutOfFold":
        """Average the predictions of each group in each fold, as `permutation_test` does."""
        cells = self.folds * (int(groups.max()) + 1) + groups[self.rows]
        pooled, X = ByGroup(self.estimator, cells), NoFeatures(len(cells))
        outputs = {method: getattr(pooled, method)(X) for method in self.outputs}
        return replace(self.take(pooled.firsts), outputs=outputs)

    @property
    def estimator(self) -> Replay:
        return Replay(self.outputs, self.classes)

    def score(self, scorer: Any) -> float:
        """Score all entries at once. This raises if the scorer needs the real model or X."""
        scorer = with_classes(scorer, self.classes)  # The entries may lack some classes.
        with muted():  # The fits have already warned, or the report says "undefined".
            return float(scorer(self.estimator, NoFeatures(len(self.y)), self.y))

    def respond(self, scoring: Scoring) -> Any:
        """Return the predictions that the scorer would ask the estimator for."""
        return scoring.respond(self.estimator, NoFeatures(len(self.y)))

    def score_or_nan(self, scorer: Any) -> float:
        try:
            return self.score(scorer)
        except ValueError:
            return np.nan


def dummy_predictions(design: Design, like: OutOfFold) -> OutOfFold | None:
    """Return the held-out predictions of `DummyClassifier()` or `DummyRegressor()`.

    The result is None for a target that is neither one column of classes nor numeric. A fold's
    training sum is computed as the sum over all rows minus the sum over its test rows, so many
    folds cost little.
    """
    y = on_host(design.data.y).reshape(design.data.n_rows, *like.y.shape[1:])
    if y.ndim > 1 if design.has_classes else y.dtype.kind not in "biuf":
        return None
    if design.confounds and not design.has_classes:  # Residuals have a training mean of zero.
        return replace(like, outputs={"predict": np.zeros(like.y.shape)})
    if design.has_classes:
        codes, count = like.classes.searchsorted(y), len(like.classes)

        def total(rows: Any) -> Array:
            return np.bincount(codes[rows], minlength=count)

    else:
        centred = y - (centre := y.mean(axis=0, dtype=np.float64))

        def total(rows: Any) -> Array:
            return centred[rows].sum(axis=0)  # type: ignore[no-any-return]

    whole = total(...)
    folds = design.folds()
    sums = [whole - total(test) if train is None else total(train) for train, test in folds]
    means = (np.transpose(sums) / design.training_sizes).T
    if not design.has_classes:
        return replace(like, outputs={"predict": (centre + means)[like.folds]})
    shares, commonest = means[like.folds], like.classes[means.argmax(axis=1)][like.folds]
    return replace(like, outputs={"predict": commonest, "predict_proba": shares})


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array_namespace__") or hasattr(value, "__array__")
