"""The interface through which the engine calls every solver, and the default solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastcv import threads
from fastcv.data.folds import Batch, Folds, RowSets, relabelled
from fastcv.models import budget
from fastcv.models.data import Data
from fastcv_kernels import Array

if TYPE_CHECKING:
    from fastcv.models.base import Model

# Takes the `Targets.values` of a fold's training rows, as [permutations, outputs, rows]. Gives the
# predictions [permutations, outputs, test rows] and their error bounds [permutations, outputs], or
# anything that broadcasts to those shapes.
FoldFit = Callable[..., tuple[Array, Array]]

# A slab holds at most about this many predictions. Small folds share a slab that lasts this long.
_LARGEST_SLAB, _SLAB_SECONDS = 2**24, 0.02
# Fits that take less than this in all would gain nothing from threads.
BRIEF_SECONDS = 1e-3


def spans(count: int, step: int) -> list[range]:
    """`range(count)`, cut after every `step` numbers, or after each if that is under 1."""
    step = max(1, step)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


@dataclass(frozen=True)
class Predictions:
    """A batch's held-out predictions, or a classifier's decision values.

    Attributes
    ----------
    values : float64[candidates * permutations, outputs, m]
        In the order of the folds' rows. Two classes have one output, and more have one each.
    error_bound : float64[candidates * permutations, folds, outputs]
        A bound on the Euclidean distance of a fold's values from the real estimator's. It is 0 for
        exact values, and infinite or NaN for a fit that falls back to the real estimator. See also
        `ResponseMap.bounds_each`.
    winners : int[candidates * permutations, folds] or None
        For a search, the number of the candidate that each fit chose, or -1 if that is in doubt.
    """

    values: Array
    error_bound: Array
    winners: Array | None = None

    @classmethod
    def unsolved(cls, count: int, n_outputs: int, folds: Folds, each: int = 1) -> "Predictions":
        """Blank predictions, with room for `each` sets of them in every fold."""
        values = np.zeros((count, n_outputs, each * folds.test.rows.shape[1]))
        return cls(values, np.full((count, each * folds.n_folds, n_outputs), np.inf))

    @classmethod
    def stack(cls, parts: Sequence["Predictions"]) -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        values = np.vstack([part.values for part in parts])
        return cls(values, np.vstack([part.error_bound for part in parts]))

    def put(self, fits: Any, folds: slice, span: slice, part: "Predictions") -> "Predictions":
        """Copy in the `part` for some fits and folds, whose rows are `span`. Return the whole."""
        self.values[fits, :, span], self.error_bound[fits, folds] = part.values, part.error_bound
        if part.winners is None:
            return self
        winners = np.full(self.error_bound.shape[:2], -1) if self.winners is None else self.winners
        winners[fits, folds] = part.winners
        return replace(self, winners=winners)


class Slab(NamedTuple):
    """Some consecutive folds and candidates, by number, which is cheap to send to a worker."""

    folds: range
    candidates: range


@dataclass(frozen=True)
class Schedule:
    """The fits that a solver is prepared for.

    Attributes
    ----------
    folds
        Those of the observed labels.
    sizes : rising integers or None
        If given, each fold is fitted on its first so many training rows, for each size.
    on_training : bool
        Whether each fit also predicts the rows that it was trained on.
    is_permuted : bool
        Whether batches may bring permuted labels, and folds of their own.
    states : object[candidates, folds, sizes] or None
        As in `Batch`.
    """

    folds: Folds
    sizes: Sequence[int] | None = None
    on_training: bool = False
    is_permuted: bool = False
    states: Array | None = None

    @property
    def is_plain(self) -> bool:
        """Whether each fold has one fit and one set of predictions. If not, a batch is one fold."""
        return self.sizes is None and not self.on_training

    def training_sizes(self, fold: int) -> list[int]:
        most = int(self.folds.training_sizes[0, fold])
        return [most] if self.sizes is None else [min(size, most) for size in self.sizes]

    def batch(self, slab: Slab) -> Batch:
        """The slab's fits of the observed labels."""
        batch = Batch(self.y_index, self.folds.part(slab.folds), slab.candidates, slab.folds.start)
        return batch.with_states(self.states, np.ix_(slab.candidates, slab.folds))

    @cached_property
    def y_index(self) -> Array:
        """That of the observed labels."""
        return Batch.real(self.folds).y_index


class Solver(ABC):
    """Fits models that have the same `batch_key` on one data set. Making one must be quick."""

    def __init__(self, models: Sequence["Model"], data: Data, schedule: Schedule) -> None:
        self.models, self.data, self.schedule = models, data, schedule

    def prepare(self) -> None:  # noqa: B027
        """Do the work that all batches share. Threads have not started yet."""

    @abstractmethod
    def predict(self, batch: Batch) -> list[Predictions]:
        """For each training size, the test rows' predictions, then any for the training rows.

        Several threads may call this at once.
        """

    def slabs(self) -> list[Slab]:
        """How to cut up the fits of the observed labels. This is the same in every process."""
        schedule, folds = self.schedule, self.schedule.folds
        n_rows = folds.n_rows if schedule.on_training else max(1, int(folds.test.sizes.max()))
        held = n_rows * self.data.targets.n_outputs * len(schedule.training_sizes(0))
        candidates = spans(len(self.models), max(1, _LARGEST_SLAB // held))
        return [Slab(fold, some) for fold in spans(folds.n_folds, 1) for some in candidates]

    def cost(self, folds: Folds) -> float:
        """About how many seconds one candidate takes for one permutation with such folds."""
        return self.models[0].cost(self.data, folds)

    def is_threadable(self, folds: Folds) -> bool:
        """As `Model.is_threadable`."""
        return self.models[0].is_threadable(self.data.X.shape[1], self.data.is_sparse)

    def fallback_reason(self) -> str | None:
        """Why most fits on these data are likely to fall back, if they are."""
        return self.models[0].fallback_reason(self.data)


MakeSolver = Callable[[Data, Schedule], Solver]


def predict_observed(solver: Solver) -> Predictions:
    """Make all the fits of a plain schedule of the observed labels, in this thread."""
    folds, models = solver.schedule.folds, solver.models
    n_outputs, bounds = models[0].response_map.n_outputs(solver.data.targets), folds.test.bounds[0]
    out = Predictions.unsolved(len(models), n_outputs, folds)
    solver.prepare()
    for slab in solver.slabs():
        threads.raise_if_stopped()
        [found], (start, stop) = solver.predict(solver.schedule.batch(slab)), _ends(slab.folds)
        fits = slice(*_ends(slab.candidates))
        out = out.put(fits, slice(start, stop), slice(bounds[start], bounds[stop]), found)
    return out


def _ends(span: range) -> tuple[int, int]:
    return span.start, span.stop


def fold_spans(solver: Solver) -> list[range]:
    """The folds of each slab: one, or several if each is quick."""
    n_folds, step = solver.schedule.folds.n_folds, 1
    seconds = solver.models[0].seconds(*solver.data.dense_shape)
    # Several candidates take a fold in turn, so that they can share the work on it.
    is_brief = len(solver.models) == 1 and n_folds * seconds < BRIEF_SECONDS
    if solver.schedule.is_plain and (n_folds > 16 or is_brief):
        step = max(1, int(_SLAB_SECONDS / seconds))
    return spans(n_folds, step)


class FoldSolver(Solver):
    """Calls each model's `fit_batch`, and then its `fit_fold` for whatever that leaves unsolved."""

    def __init__(self, models: Sequence["Model"], data: Data, schedule: Schedule) -> None:
        if not schedule.is_permuted:
            sizes = schedule.folds.training_sizes.astype(float)
            sizes = sizes if schedule.sizes is None else np.minimum(sizes.T, schedule.sizes)
            if 2 * len(models) * np.sum(sizes**2) < data.X.shape[0] ** 2:
                data = replace(data, pairs_repay=False)
        data = replace(data, repeats_folds=True) if len(models) > 1 else data
        super().__init__(models, data, schedule)
        self._kept: dict[tuple[Model, int], tuple[Array, FoldFit | None]] = {}

    def prepare(self) -> None:
        for model in self.models:
            model.prepare(self.data)

    def slabs(self) -> list[Slab]:
        candidates = spans(len(self.models), 1)
        return [Slab(folds, one) for folds in fold_spans(self) for one in candidates]

    def predict(self, batch: Batch) -> list[Predictions]:
        by_model = [
            self._sides(
                self.models[index], batch.with_states(batch.states, np.s_[place * len(batch) :])
            )
            for place, index in enumerate(batch.candidates)
        ]
        return [Predictions.stack(side) for side in zip(*by_model, strict=True)]

    def _sides(self, model: "Model", batch: Batch) -> list[Predictions]:
        if self.schedule.is_plain:
            return [self._fit(model, batch)]
        found: list[Predictions] = []
        test, everything = batch.folds.test[0], batch.folds.training_rows(0)
        for step, size in enumerate(self.schedule.training_sizes(batch.first_fold)):
            sides = [test, train := everything[:size]][: 1 + self.schedule.on_training]
            for rows in [np.concatenate(sides)] if model.predicts_rows_alone else sides:
                folds = Folds(batch.folds.n_rows, RowSets.of([rows]), RowSets.of([train]), False)
                found.append(
                    self._fit(
                        model, Batch(batch.y_index, folds).with_states(batch.states, (..., [step]))
                    )
                )
            if model.predicts_rows_alone and self.schedule.on_training:
                both = found.pop()
                values = map(np.ascontiguousarray, np.split(both.values, [len(test)], axis=2))
                found += (Predictions(side, both.error_bound) for side in values)
        return found

    def _fit(self, model: "Model", batch: Batch) -> Predictions:
        folds, out = batch.folds, model.fit_batch(self.data, batch)
        out = out or Predictions.unsolved(len(batch), self.data.targets.n_outputs, folds)
        is_open: Any = ~np.isfinite(out.error_bound).all(axis=2)
        if len(folds.test.rows) == 1:
            for fold in np.flatnonzero(is_open.any(axis=0)).tolist():
                self._fill(out, model, batch, np.flatnonzero(is_open[:, fold]), fold)
        else:
            for permutation, fold in np.argwhere(is_open).tolist():
                self._fill(out, model, batch, np.array([permutation]), fold)
        return out

    def _fill(
        self, out: Predictions, model: "Model", batch: Batch, chosen: Array, fold: int
    ) -> None:
        """Fit one fold of the chosen permutations, which have the same folds."""
        folds, targets = batch.folds.pick(chosen[0]), self.data.targets
        kept = folds.shared and self._kept.get((model, fold))
        train, fit = kept or self._start(model, folds, fold)
        if fit is None:
            return
        trained = relabelled(targets.values, batch.y_index[chosen], train[np.newaxis])
        if targets.n_classes:
            whole = [np.bincount(codes[0], minlength=targets.n_classes).all() for codes in trained]
            chosen, trained = chosen[whole], trained[whole]
        if len(chosen):
            states = [None] * len(chosen) if batch.states is None else batch.states[chosen, fold, 0]
            with suppress(np.linalg.LinAlgError):
                found = fit(trained, states) if model.uses_draws else fit(trained)
                out.values[chosen, :, folds.test.span(fold)], out.error_bound[chosen, fold] = found

    def _start(self, model: "Model", folds: Folds, fold: int) -> tuple[Array, FoldFit | None]:
        train, test, fit = folds.training_rows(fold), folds.test[fold], None
        with suppress(np.linalg.LinAlgError):
            fit = model.fit_fold(self.data, train, test) if len(train) else None
        held = model.held(len(train), len(test), self.data.X.shape[1]) + len(train)
        if folds.shared and 8 * len(self.models) * folds.n_folds * held <= budget.BYTES:
            self._kept[model, fold] = train, fit
        return train, fit


def one_by_one(fit: Callable[..., tuple[Array, float] | None], shape: tuple[int, int]) -> FoldFit:
    """A `FoldFit` from a `fit` of one permutation's first output, whose values have this shape."""

    def fit_each(targets: Array, *extras: Any) -> tuple[Array, Array]:
        values, error_bound = np.zeros((len(targets), *shape)), np.full((len(targets), 1), np.inf)
        for permutation, outputs in enumerate(targets):
            if found := fit(outputs[0], *(extra[permutation] for extra in extras)):
                values[permutation], error_bound[permutation] = found
        return values, error_bound

    return fit_each
