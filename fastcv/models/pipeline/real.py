"""Preprocessing that is done by fitting the real steps."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from fastcv.data.folds import take_labels, take_rows
from fastcv.models import budget
from fastcv.models.data import Data
from fastcv.models.pipeline.stage import Fit, Stage, Table
from fastcv.models.pipeline.unsupervised import is_unsupervised
from fastcv.rng import stream_position

# The training rows, followed by each set of rows in `Fit.sides`.
Parts = list[Any]


def transform(step: Any, parts: Parts, y: Any) -> Parts:
    """Fit a step as a pipeline would, and transform every part."""
    train, *sides = parts
    has_shortcut = hasattr(step, "fit_transform")
    train = step.fit_transform(train, y) if has_shortcut else step.fit(train, y).transform(train)
    return [train, *map(step.transform, sides)]


def labels_of(data: Data, fit: Fit) -> Any:
    targets = data.targets
    rows = fit.train if targets.keeps_index else None
    return take_labels(targets.given, fit.order[fit.train].astype(np.intp), rows)


def size_of(parts: Parts) -> int:
    """Estimate how many bytes the parts take."""
    shapes = (getattr(part, "shape", None) or (len(part), 8) for part in parts)
    sizes = zip(parts, map(prod, shapes), strict=True)
    return sum(12 * part.nnz if issparse(part) else 8 * size for part, size in sizes)


class RealSteps(Stage):
    """A stage that fits the real preprocessing steps.

    If a later step depends on y, the unsupervised steps before it are fitted only once for each
    fold that several fits share.
    """

    takes_containers = True

    def __init__(self, steps: Sequence[Any], width: int, *, has_gaps: bool) -> None:
        self._has_gaps = has_gaps
        self._shared = list(takewhile(is_unsupervised, steps))
        self._rest = list(steps[len(self._shared) :])
        self.is_unsupervised, self.width = not self._rest, width
        self._kept: dict[int, Parts] = {}
        self._room, self._errors = budget.BYTES, np.geterr()

    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        rest = clone(self._rest)
        for fit in fits:
            rest, position = rest if fit.follows else clone(self._rest), stream_position()
            try:
                with np.errstate(**self._errors):
                    parts = self._after_shared_steps(data, fit)
                    for step in rest:
                        parts = transform(step, parts, labels_of(data, fit))
                table = Table.joined(parts, has_gaps=self._has_gaps)
                is_whole = list(map(len, parts)) == [len(fit.train), *map(len, fit.sides)]
            except Exception:
                # The real pipeline will raise the same error, or will accept this kind of output.
                is_whole = False
            yield table if is_whole and position == stream_position() else None

    def _after_shared_steps(self, data: Data, fit: Fit) -> Parts:
        if fit.fold in self._kept:
            return deepcopy(self._kept[fit.fold])  # The later steps may write in place.
        parts = [take_rows(data.X, rows.astype(np.intp)) for rows in (fit.train, *fit.sides)]
        for step in clone(self._shared):
            parts = transform(step, parts, labels_of(data, fit))
        if fit.fold is not None and self._shared and self._rest:
            self._room -= size_of(parts)
            if self._room >= 0:
                self._kept[fit.fold] = deepcopy(parts)
        return parts
