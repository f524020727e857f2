"""Held-out predictions, of the real model or of a dummy, which any scorer can score again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import with_classes
from fastcv.assessment.design import Design
from fastcv.engine.grid import Response
from fastcv.metrics import ByGroup, NoFeatures, Replay, Scoring
from fastcv.muting import muted
from fastcv_kernels import Array


@dataclass(frozen=True)
class HeldOut:
    """Held-out predictions, with an entry for each test row (or test group) of each fold.

    Attributes
    ----------
    rows, folds, y
        The row index, the fold index and the true target of each entry.
    outputs
        The predictions, keyed by the name of the estimator's method that made them.
    classes : array or None
        The class labels, or None unless a classifier made the predictions.
    weights : float64 array or None
        Each entry's weight in every score.
    """

    rows: Array
    folds: Array
    y: Array
    outputs: dict[str, Array]
    classes: Any
    weights: Array | None = None

    @classmethod
    def blank(cls, design: Design) -> "HeldOut":
        y, sizes = design.tested_targets(), design.test_sizes
        y = y[:, 0] if y.shape[1:] == (1,) else y
        classes = np.unique(on_host(design.data.y)) if design.has_classes else None
        rows, given = design.tested, design.data.weights
        weights = None if given is None else given[rows]
        return cls(rows, np.arange(len(sizes)).repeat(sizes), y, {}, classes, weights)

    def filled(self, responses: Sequence[Response]) -> "HeldOut":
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

    def take(self, places: Array) -> "HeldOut":
        outputs = {method: values[places] for method, values in self.outputs.items()}
        rows, folds, y = self.rows[places], self.folds[places], self.y[places]
        weights = None if self.weights is None else self.weights[places]
        return HeldOut(rows, folds, y, outputs, self.classes, weights)

    def counted(self) -> "HeldOut":
        """The entries that have some weight."""
        has_all = self.weights is None or self.weights.all()
        return self if has_all else self.take(np.flatnonzero(self.weights))  # type: ignore[arg-type]

    def by_row(self, method: str, n_rows: int) -> Array:
        """A method's output in row order: averaged or voted on if repeated, and NaN if untested."""
        rows, values = self.rows, self.outputs[method]
        if np.bincount(rows).max() > 1:
            pooled = ByGroup(Replay({method: values}, self.classes), rows)
            rows, values = rows[pooled.firsts], getattr(pooled, method)(NoFeatures(len(rows)))
        if len(rows) == n_rows:
            out = np.empty_like(values)
        else:
            dtype = float if values.dtype.kind in "iuf" else object
            out = np.full((n_rows, *values.shape[1:]), np.nan, dtype)
        out[rows] = values
        return out

    def by_group(self, groups: Array) -> "HeldOut":
        """Average the predictions of each group in each fold, as `permutation_test` does.

        A group's weight is the mean of its rows'.
        """
        cells = self.folds * (int(groups.max()) + 1) + groups[self.rows]
        pooled, X = ByGroup(self.estimator, cells), NoFeatures(len(cells))
        outputs = {method: getattr(pooled, method)(X) for method in self.outputs}
        weights = None if self.weights is None else pooled.mean(self.weights)
        return replace(self.take(pooled.firsts), outputs=outputs, weights=weights)

    @property
    def estimator(self) -> Replay:
        return Replay(self.outputs, self.classes)

    def score(self, scorer: Any) -> float:
        """Score all entries at once. This raises if the scorer needs the real model or X.

        It gives no warning, since the fits have given theirs, or the report says "undefined".
        """
        scorer = with_classes(scorer, self.classes)  # The entries may lack some classes.
        weights = {} if self.weights is None else {"sample_weight": self.weights}
        # With routing on, a scorer would have to request the weights.
        with muted(), config_context(enable_metadata_routing=False if weights else None):
            return float(scorer(self.estimator, NoFeatures(len(self.y)), self.y, **weights))

    def respond(self, scoring: Scoring) -> Any:
        """Return the predictions that the scorer would ask the estimator for."""
        return scoring.respond(self.estimator, NoFeatures(len(self.y)))

    def score_or_nan(self, scorer: Any) -> float:
        try:
            return self.score(scorer)
        except ValueError:
            return np.nan


def dummy_predictions(design: Design, like: HeldOut) -> HeldOut | None:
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
    weights = np.ones(len(y)) if design.data.weights is None else design.data.weights
    if design.has_classes:
        codes, count = like.classes.searchsorted(y), len(like.classes)

        def total(rows: Any) -> Array:
            return np.bincount(codes[rows], weights[rows], count)

    else:
        centred = ((y - (centre := y.mean(axis=0, dtype=np.float64))).T * weights).T

        def total(rows: Any) -> Array:
            return centred[rows].sum(axis=0)  # type: ignore[no-any-return]

    def by_fold(add_up: Any) -> Array:
        whole, folds = add_up(...), design.folds()
        return np.array(
            [whole - add_up(test) if train is None else add_up(train) for train, test in folds]
        )

    means = (by_fold(total).T / by_fold(lambda rows: weights[rows].sum())).T
    if not design.has_classes:
        return replace(like, outputs={"predict": (centre + means)[like.folds]})
    shares, commonest = means[like.folds], like.classes[means.argmax(axis=1)][like.folds]
    return replace(like, outputs={"predict": commonest, "predict_proba": shares})


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array_namespace__") or hasattr(value, "__array__")
