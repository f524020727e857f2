"""Held-out predictions, which any scorer can score again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import with_classes
from fastcv.assessment.design import Design
from fastcv.engine.grid import Response
from fastcv.metrics import ByGroup, Scoring
from fastcv.muting import muted
from fastcv_kernels import Array


@dataclass(frozen=True)
class OutOfFold:
    """One entry for each test row of each fold, or for each group among them.

    Attributes
    ----------
    outputs
        By method.
    classes : array or None
        None unless a classifier made them.
    """

    rows: Array
    folds: Array
    y: Array
    outputs: dict[str, Array]
    classes: Any

    @classmethod
    def blank(cls, design: Design) -> "OutOfFold":
        y, rows, sizes = on_host(design.data.y), design.tested, design.test_sizes
        y = y[:, 0] if y.shape[1:] == (1,) else y
        classes = np.unique(y) if design.has_classes else None
        return cls(rows, np.arange(len(sizes)).repeat(sizes), y[rows], {}, classes)

    def filled(self, responses: Sequence[Response]) -> "OutOfFold":
        """With each method that gave every fold an array."""
        starts, outputs = self.folds.searchsorted([own.first_fold for own in responses]), {}
        for method in responses[0].outputs:
            parts = [own.outputs[method] for own in responses]
            if all(
                hasattr(own, "__array_namespace__") or hasattr(own, "__array__") for own in parts
            ):
                parts = list(map(on_host, parts))
                shape = self.y.shape[1:] if method == "predict" else parts[0].shape[1:]
                kind = np.result_type(*{own.dtype for own in parts})
                out = outputs[method] = np.empty((len(self.rows), *shape), kind)
                for start, own in zip(starts, parts, strict=True):
                    out[start : start + len(own)] = own.reshape(len(own), *shape)
        return replace(self, outputs=outputs)

    def take(self, places: Any) -> "OutOfFold":
        outputs = {method: values[places] for method, values in self.outputs.items()}
        return OutOfFold(
            self.rows[places], self.folds[places], self.y[places], outputs, self.classes
        )

    def by_group(self, groups: Array) -> "OutOfFold":
        """The mean of each group in each fold, as `permutation_test` scores it."""
        cells = self.folds * (int(groups.max()) + 1) + groups[self.rows]
        pooled, X = ByGroup(self.estimator, cells), _Unseen(len(cells))
        outputs = {method: getattr(pooled, method)(X) for method in self.outputs}
        return replace(self.take(pooled.firsts), outputs=outputs)

    @property
    def estimator(self) -> "_Replay":
        return _Replay(self.outputs, self.classes)

    def score(self, scorer: Any) -> float:
        """The scorer's value over all entries. It raises if it needs a real model, or X."""
        scorer = with_classes(scorer, self.classes)  # The entries may lack some.
        with muted():  # Fits have given the warnings, or a report says "undefined".
            return float(scorer(self.estimator, _Unseen(len(self.y)), self.y))

    def respond(self, scoring: Scoring) -> Any:
        """What a scorer would take from the estimator."""
        return scoring.respond(self.estimator, _Unseen(len(self.y)))

    def score_or_nan(self, scorer: Any) -> float:
        try:
            return self.score(scorer)
        except ValueError:
            return np.nan


class _Unseen:
    """Stands for X, so that a scorer which reads the features fails, and gives no wrong answer."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count


class _Replay(BaseEstimator):
    """An estimator whose methods give stored outputs."""

    def __init__(self, outputs: dict[str, Array], classes: Any) -> None:
        self.outputs, self.classes, self.classes_ = outputs, classes, classes
        for method in outputs:
            setattr(self, method, self._method(method))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def _method(self, name: str) -> Callable[[Any], Array]:
        outputs = self.outputs

        def method(X: Any) -> Array:
            if not isinstance(X, _Unseen):
                raise TypeError("Only the held-out rows have stored predictions.")
            return outputs[name]

        method.__name__ = name
        return method
