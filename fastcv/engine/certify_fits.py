"""Decide which of a solver's fits of the observed labels can be trusted, and score those."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from fastcv._compat.scorers import unwrapped
from fastcv.data.folds import Batch, Folds, RowSets
from fastcv.data.targets import Classes, read_classes
from fastcv.engine.certify import Warned, is_sure, score_folds
from fastcv.engine.execute import Certifier
from fastcv.engine.families import Family
from fastcv.engine.grid import RealFit, Record, Response, Task
from fastcv.engine.outputs import Outputs
from fastcv.engine.refit import Fit, Fitter
from fastcv.metrics import count_classes
from fastcv.models.solver import Schedule, Slab
from fastcv.rng import starting_from
from fastcv.splitters.splits import Pairs
from fastcv_kernels import Array

# Above this many rows, scikit-learn warns if there are more classes than half the rows.
_FEW_ROWS = 20
# The typical size of a prediction is the median of at most this many.
_SAMPLED_ROWS = 512


@dataclass
class FitScores:
    """A slab's results. Every array is [folds, candidates, sizes].

    Attributes
    ----------
    folds, candidates
        Their positions in the grid.
    is_open
        Which fits the real estimator must make. `refitted` has those, if a worker has made them.
    score_errors
        By metric, how far each test score may lie from the real estimator's.
    """

    folds: range
    candidates: list[int]
    is_open: Array
    columns: dict[str, Array] = field(default_factory=dict)
    score_errors: dict[str, Array] = field(default_factory=dict)
    response: Response | None = None
    refitted: list[RealFit] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.is_open.size

    @property
    def n_solved(self) -> int:
        return self.size - int(np.count_nonzero(self.is_open))

    @property
    def fallbacks(self) -> list[Task]:
        return self._tasks(self.is_open)

    def records(self, scorer: object) -> Iterator[tuple[Task, Record]]:
        """Yield a record for each solved fit. Inexact scores have their errors under "margins"."""
        columns = {key: values[~self.is_open].tolist() for key, values in self.columns.items()}
        errors = {key: values[~self.is_open].tolist() for key, values in self.score_errors.items()}
        sides = [
            side for side in ("test", "train") if any(f"{side}_{n}" in columns for n in errors)
        ]
        is_single = unwrapped(scorer) is scorer
        for index, task in enumerate(self._tasks(~self.is_open)):
            record = {key: columns[key][index] for key in ("fit_time", "score_time")}
            for side in sides:
                scores = {name: columns[f"{side}_{name}"][index] for name in errors}
                record[f"{side}_scores"] = scores["score"] if is_single else scores
            if inexact := {name: values[index] for name, values in errors.items() if values[index]}:
                record["margins"] = inexact
            yield task, record | {"fit_error": None}

    def _tasks(self, chosen: Array) -> list[Task]:
        return [
            Task(self.candidates[index], self.folds[fold] * chosen.shape[2] + step)
            for fold, index, step in np.argwhere(chosen).tolist()
        ]


class FitCertifier(Certifier[Slab, FitScores]):
    """A fit falls back if its score or its predictions are in doubt, or if it should warn.

    The schedule's folds are the grid's from number `first_fold` on.
    """

    def __init__(self, family: Family, schedule: Schedule, first_fold: int) -> None:
        super().__init__(family, schedule, first_fold)
        self._first_fold = first_fold
        self.pairs = family.grid.cut(Pairs([schedule.folds]), first_fold)
        self._positions, self._shared_seconds = list(family.specs), 0.0
        self._warned = {name: Warned() for name in family.scorings}
        self._codes = family.data.targets.values[0]
        self._class_sizes = np.bincount(self._codes) if family.data.targets.n_classes else None

    def prepare(self) -> None:
        started = time.perf_counter()
        super().prepare()
        n_fits = self.schedule.folds.n_folds * len(self._positions) * self.family.grid.n_sizes
        self._shared_seconds = (time.perf_counter() - started) / n_fits

    def skip(self, item: Slab) -> FitScores:
        candidates = [self._positions[index] for index in item.candidates]
        folds = range(self._first_fold + item.folds.start, self._first_fold + item.folds.stop)
        shape = len(folds), len(candidates), self.family.grid.n_sizes
        return FitScores(folds, candidates, np.ones(shape, bool))

    def solve(self, item: Slab) -> FitScores:
        result, batch, schedule = self.skip(item), self.schedule.batch(item), self.schedule
        folds, started = batch.folds, time.perf_counter()
        if not (folds.test.sizes.all() and folds.training_sizes.all()):
            return result  # The metric kernels need rows.
        result.is_open[:] = False
        names = product(self.family.scorings, ("test", "train")[: 1 + schedule.on_training])
        keys = "fit_time", "score_time", *(f"{side}_{name}" for name, side in names)
        result.columns = {key: np.empty(result.is_open.shape) for key in keys}
        # Overflow and NaN belong to fits that fall back.
        with np.errstate(all="ignore"):
            sides, fitted = iter(self.solver.predict(batch)), time.perf_counter()
            for step, size in enumerate(schedule.training_sizes(item.folds[0])):
                train = None if schedule.is_plain else RowSets.of([folds.training_rows(0)[:size]])
                known = self._known(result, step, folds, train)
                outputs = Outputs.by(self.family, predicted := next(sides), folds.test, known)
                if self.family.grid.lists_choices:
                    self._list_choices(result, predicted.winners)
                self._score(result, step, "test", outputs, batch)
                if methods := self.family.grid.methods:
                    found = {method: self._respond(result, outputs, method) for method in methods}
                    result.response = Response(result.folds.start, folds.test.rows[0], found)
                if train and schedule.on_training:
                    outputs = Outputs.by(self.family, next(sides), train, known)
                    self._score(result, step, "train", outputs, batch)
        result.columns["fit_time"][:] = (fitted - started) / result.size + self._shared_seconds
        result.columns["score_time"][:] = (time.perf_counter() - fitted) / result.size
        return result

    def refit_here(self, result: FitScores) -> None:
        fitter = Fitter(self.family.problem, self.family.grid)
        for task in result.fallbacks:
            [(train, test)] = self.family.problem.watched([self.pairs[task.fold]])
            fit = Fit(train, test, self.family.grid.candidates[task.candidate])
            with starting_from(self._state_of(task)):
                result.refitted.append(RealFit(task, fitter(fit)))

    @cached_property
    def _classes(self) -> Classes | None:
        return read_classes(self.family.problem.y)

    def _list_choices(self, result: FitScores, winners: Array | None) -> None:
        """Add what a search chose in each fold. It falls back where that is in doubt."""
        search: Any = self.family.spec.model
        result.columns["choice"] = choices = np.empty(result.is_open.shape, object)
        for fold, winner in enumerate([-1] * len(choices) if winners is None else winners[0]):
            result.is_open[fold] |= winner < 0
            choices[fold, 0, 0] = search.choice(winner)

    def _state_of(self, task: Task) -> Any:
        states, (fold, step) = self.schedule.states, divmod(task.fold, self.family.grid.n_sizes)
        place = self._positions.index(task.candidate), fold - self._first_fold, step
        return None if states is None else states[place]

    def _known(
        self, result: FitScores, step: int, folds: Folds, train: RowSets | None
    ) -> Array | None:
        """bool[candidates, folds, classes]: the classes that each of a classifier's fits saw."""
        if (sizes := self._class_sizes) is None:
            return None
        trained = train or folds.train
        sets = trained or folds.test
        counts = count_classes(self._codes.take(sets.rows), sets.bounds, len(sizes))
        counts = counts if trained else sizes - counts
        known, n_rows = counts > 0, counts[0].sum(axis=1)
        result.is_open[(n_rows > _FEW_ROWS) & (2 * known[0].sum(axis=1) > n_rows), :, step] = True
        return known.repeat(len(result.candidates), axis=0)

    def _score(
        self, result: FitScores, step: int, side: str, outputs: Outputs, batch: Batch
    ) -> None:
        for name, scoring in self.family.scorings.items():
            truth = self.family.problem.tested_targets(scoring.metric.truth, batch, outputs.sets)
            scores = score_folds(self.family, scoring, truth, outputs, self.schedule.y_index)
            scale = np.abs(scores.values)
            if scale.shape[1] > 1:  # A lone row's loss may be near zero; its scale is the rest's.
                scale = np.maximum(scale, np.sort(scale)[:, [(scale.shape[1] - 1) // 2]])
            is_open = ~is_sure(scoring, scores, scale, self.family.tolerance)
            is_open |= result.is_open[:, :, step].T
            self._warned[name].open_firsts(scores.notes, is_open)
            result.columns[f"{side}_{name}"][:, :, step] = scoring.sign * scores.values.T
            result.is_open[:, :, step] = is_open.T
            if side == "test":
                errors = result.score_errors.setdefault(name, np.empty(result.is_open.shape))
                errors[:, :, step] = scores.score_errors.T

    def _respond(self, result: FitScores, outputs: Outputs, method: str) -> Array:
        """Return the output of `method` in its real form, and mark the fits that fall back."""
        example, values = self.family.examples[method], self._values(result, outputs, method)
        return values.reshape(-1, *example.shape[1:]).astype(example.dtype, copy=False)

    def _values(self, result: FitScores, outputs: Outputs, method: str) -> Array:
        test, known = outputs.sets, outputs.known
        if method == "predict" and known is not None and self._classes:
            codes, is_clear = outputs.classes
            result.is_open[~is_clear[0]] = True
            return self._classes.values.take(codes.T)
        values, error_bound = outputs.predicted.values[0], outputs.predicted.error_bound[0]
        if method in ("predict_proba", "predict_log_proba"):
            values, errors = (array[0] for array in outputs.probabilities)
            if method == "predict_log_proba":
                errors, values = errors / values, np.log(values)
            errors = np.maximum.reduceat(errors, test.bounds[0, :-1], axis=1).T
            error_bound = np.where(np.isfinite(error_bound), errors, np.inf)
        # A mean would let one outlier loosen the tolerance of all the other rows.
        sample = values[:, :: 1 + values.shape[1] // _SAMPLED_ROWS]
        sizes = np.sort(np.abs(np.where(np.isfinite(sample), sample, 0)))
        scale = sizes[:, (sizes.shape[1] - 1) // 2]
        allowed = self.family.tolerance * np.maximum(scale, 0.0 if known is None else 1.0)
        allowed = allowed * outputs.response_map.spread(test.sizes.T, classifies=known is not None)
        result.is_open[~np.all(error_bound <= allowed, axis=1)] = True
        if known is not None:  # A class that training lacks brings a warning or an error.
            result.is_open[~known[0].all(axis=1)] = True
        return values.T  # type: ignore[no-any-return]
