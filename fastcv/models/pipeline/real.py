"""Preprocessing that is done by fitting the real steps."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from math import prod
from typing import Any, Protocol

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer

from fastcv._compat.pipelines import is_sampler
from fastcv.data.folds import count_rows, take_labels, take_rows
from fastcv.models import budget
from fastcv.models.data import Data
from fastcv.models.pipeline.stage import Fit, Stage, Table
from fastcv.models.pipeline.unsupervised import is_unsupervised
from fastcv.rng import stream_position

# The training rows, followed by each set of rows in `Fit.sides`.
Parts = list[Any]


def transform(step: Any, parts: Parts, y: Any, **params: Any) -> Parts:
    """Fit a step as a pipeline would, and transform every part."""
    train, *sides = parts
    if hasattr(step, "fit_transform"):
        train = step.fit_transform(train, y, **params)
    else:
        train = step.fit(train, y, **params).transform(train)
    return [train, *map(step.transform, sides)]


def fit_step(step: Any, parts: Parts, y: Any, **params: Any) -> tuple[Parts, Any]:
    """As `transform`, for any step. Also return the training labels, which a sampler changes."""
    if is_sampler(step):
        train, y = step.fit_resample(parts[0], y, **params)
        return [train, *parts[1:]], y
    return transform(step, parts, y, **params), y


def labels_of(data: Data, fit: Fit) -> Any:
    targets = data.targets
    rows = fit.train if targets.keeps_index else None
    return take_labels(targets.given, fit.order[fit.train].astype(np.intp), rows)


def size_of(parts: Parts) -> int:
    """Estimate how many bytes the parts take."""
    shapes = (getattr(part, "shape", None) or (len(part), 8) for part in parts)
    sizes = zip(parts, map(prod, shapes), strict=True)
    return sum(12 * part.nnz if issparse(part) else 8 * size for part, size in sizes)


class Source(Protocol):
    """A quick way to the output of a pipeline's first step, which has read all of X beforehand."""

    def parts(self, fit: Fit) -> Parts | None:
        """The step's output, or None if the real step would fail or warn."""


class RealSteps(Stage):
    """A stage that fits the real preprocessing steps, but for the first if it has a `source`.

    If a later step depends on y, the unsupervised steps before it are fitted only once for each
    fold that several fits share.
    `output` is that of a probe, and `has_gaps` is whether it may hold NaN.
    """

    takes_containers = True

    def __init__(
        self, steps: Sequence[Any], source: Source | None, output: Any, *, has_gaps: bool
    ) -> None:
        self._source, self._has_gaps = source, has_gaps
        self._sourced, steps = list(steps[: bool(source)]), steps[bool(source) :]
        self._shared = list(takewhile(is_unsupervised, steps))
        self._rest = list(steps[len(self._shared) :])
        self.is_unsupervised, self.is_sparse, self.width = (
            not self._rest,
            issparse(output),
            np.shape(output)[-1],
        )
        self._row_size = 1 + 2 * output.nnz // output.shape[0] if self.is_sparse else self.width
        self.runs_real_steps = any(type(step) is not TfidfTransformer for step in steps)
        self._room, self._errors = budget.BYTES, np.geterr()

    @property
    def row_size(self) -> int:
        return int(self._row_size)

    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        rest = clone(self._rest)
        for fit in fits:
            rest = rest if fit.follows else clone(self._rest)
            position = self.runs_real_steps and stream_position()
            try:
                with np.errstate(**self._errors):
                    table = self._table(data, fit, rest)
            except Exception:
                # The real pipeline will raise the same error, or will accept this kind of output.
                table = None
            yield table if not position or position == stream_position() else None

    def _table(self, data: Data, fit: Fit, rest: Sequence[Any]) -> Table | None:
        if (parts := self._after_shared_steps(data, fit)) is None:
            return None
        y, codes = labels_of(data, fit) if rest else None, None
        for step in rest:
            parts, y = fit_step(step, parts, y)
        if any(map(is_sampler, rest)):
            found, codes = np.unique(np.asarray(y), return_inverse=True)
            if not np.array_equal(found, data.targets.classes):
                return None
        if issparse(parts[0]) != self.is_sparse:
            return None
        sizes = [len(fit.train if codes is None else codes), *map(len, fit.sides)]
        table = Table.joined(parts, has_gaps=self._has_gaps, takes_sparse=self.is_sparse)
        return table._replace(resampled=codes) if list(map(count_rows, parts)) == sizes else None

    def _after_shared_steps(self, data: Data, fit: Fit) -> Parts | None:
        kept: dict[int, Parts] = data.keep((RealSteps, id(self._shared)), dict)
        if fit.fold in kept:
            return deepcopy(kept[fit.fold])  # The later steps may write in place.
        steps = self._shared
        if self._source is None or data.origins is not None:  # A source knows only the user's X.
            parts = [take_rows(data.X, rows.astype(np.intp)) for rows in (fit.train, *fit.sides)]
            steps = self._sourced + steps
        elif (parts := self._source.parts(fit)) is None:  # type: ignore[assignment]
            return None
        for step in clone(steps):
            parts = transform(step, parts, labels_of(data, fit))
        if fit.fold is not None and (self._source or self._shared) and self._rest:
            self._room -= size_of(parts)
            if self._room >= 0:
                kept[fit.fold] = deepcopy(parts)
        return parts
