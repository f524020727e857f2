"""Solve and score one piece of a sweep, and mark the fits that the real estimator must make."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fastcv.data.folds import Folds, RowSets
from fastcv.data.targets import read_classes
from fastcv.engine.certify import Warned, is_sure, score_folds
from fastcv.engine.families import Route
from fastcv.engine.grid import FitGrid
from fastcv.engine.outputs import Outputs
from fastcv.engine.refit import Fit, Record
from fastcv.metrics import count_classes
from fastcv.models.base import Piece, Plan
from fastcv_kernels import Array

# scikit-learn warns of classes that number over half the rows, past this many rows.
_FEW_ROWS = 20


@dataclass
class Part:
    """A piece's results. `columns` and `is_open` are [folds, candidates, sizes].

    Attributes
    ----------
    is_open
        Which fits the real estimator must make. `records` has those, if they are already made.
    """

    folds: range
    candidates: Sequence[int]
    columns: dict[str, Array]
    is_open: Array
    predictions: dict[str, Array] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    margins: dict[str, Array] = field(default_factory=dict)


class Pieces:
    """Some folds on the solver route. Several threads may call `solve` at once."""

    def __init__(self, route: Route, grid: FitGrid, folds: Folds) -> None:
        self._route, self._grid, self._folds = route, grid, folds
        plan = self._plan = Plan(folds, grid.sizes, grid.on_training)
        self._sweeps = [family.solver.sweep(family.models, plan) for family in route.families]
        self.all = [
            (own, piece) for own, sweep in enumerate(self._sweeps) for piece in sweep.pieces()
        ]
        self._warned = {name: Warned() for name in route.scorings or ()}
        self._shared_seconds = 0.0

    @property
    def is_threadable(self) -> bool:
        return all(family.solver.is_threadable(self._folds) for family in self._route.families)

    def prepare(self) -> None:
        started = time.perf_counter()
        with np.errstate(all="ignore"):
            for sweep in self._sweeps:
                sweep.prepare()
        classes = read_classes(self._route.problem.y) if self._route.is_classifier else None
        self._classes, self._codes = classes, classes.labels.codes() if classes else None
        n_fits = self._folds.n_folds * self._grid.fits_per_fold
        self._shared_seconds = (time.perf_counter() - started) / n_fits

    def solve(self, task: tuple[int, Piece]) -> Part:
        own, piece = task
        family = self._route.families[own]
        positions = [family.positions[at] for at in piece.models]
        folds = self._folds.part(piece.folds)
        shape = len(piece.folds), len(positions), len(self._plan.training_sizes(0))
        part = Part(piece.folds, positions, {}, np.zeros(shape, bool))
        part.is_open[(folds.test.sizes[0] == 0) | (folds.training_sizes[0] == 0)] = True
        if part.is_open.any():  # The metric kernels need rows.
            part.is_open[:] = True
            return part
        started = time.perf_counter()
        # Overflow and NaN belong to fits that are handed back.
        with np.errstate(all="ignore"):
            swept = self._sweeps[own].predict(piece)
            fitted = time.perf_counter()
            for step, (size, (tested, trained)) in enumerate(
                zip(self._plan.training_sizes(piece.folds[0]), swept, strict=True)
            ):
                train = None
                if trained is not None or self._grid.sizes is not None:
                    train = RowSets.of([folds.training_rows(0)[:size]])
                known = self._known(part, step, folds, train)
                outputs = Outputs.by(family, tested, folds.test, known)
                self._score(part, step, "test", outputs, family.tolerance)
                for method in self._grid.methods:
                    part.predictions[method] = self._respond(
                        part, outputs, method, family.tolerance
                    )
                if trained is not None and train is not None:
                    outputs = Outputs.by(family, trained, train, known)
                    self._score(part, step, "train", outputs, family.tolerance)
        seconds = (fitted - started, time.perf_counter() - fitted)
        fit_time, score_time = np.divide(seconds, part.is_open.size)
        part.columns["fit_time"] = np.full(shape, fit_time + self._shared_seconds)
        part.columns["score_time"] = np.full(shape, score_time)
        return part

    def open_fits(self, part: Part) -> Iterator[Fit]:
        """The fits of `is_open`, in its order."""
        sizes = self._grid.sizes
        for fold, candidate, step in np.argwhere(part.is_open).tolist():
            train, test = self._folds.pair(part.folds[fold])
            train = train if sizes is None else train[: sizes[step]]
            yield Fit(train, test, self._grid.candidates[part.candidates[candidate]])

    def _known(self, part: Part, step: int, folds: Folds, train: RowSets | None) -> Array | None:
        """bool[candidates, folds, classes]: the classes that each of a classifier's fits saw."""
        if self._classes is None or self._codes is None:
            return None
        sizes, trained = self._classes.labels.counts, train or folds.train
        sets = trained or folds.test
        counts = count_classes(self._codes.take(sets.rows), sets.bounds, len(sizes))
        counts = counts if trained else sizes - counts
        known, n_rows = counts > 0, counts[0].sum(axis=1)
        part.is_open[(n_rows > _FEW_ROWS) & (2 * known[0].sum(axis=1) > n_rows), :, step] = True
        return known.repeat(len(part.candidates), axis=0)

    def _score(self, part: Part, step: int, side: str, outputs: Outputs, tolerance: float) -> None:
        for name, scoring in (self._route.scorings or {}).items():
            truth = scoring.metric.truth.take(outputs.sets.rows[0], axis=1)[np.newaxis]
            scores = score_folds(scoring, truth, outputs)
            scale = np.abs(scores.values)
            if scale.shape[1] > 1:  # A lone row's loss may be near zero; its scale is the rest's.
                scale = np.maximum(scale, np.median(scale, axis=1, keepdims=True))
            is_open = (
                ~is_sure(scoring.metric, scores, scale, tolerance) | part.is_open[:, :, step].T
            )
            self._warned[name].open_firsts(scores.notes, is_open)
            column = part.columns.setdefault(f"{side}_{name}", np.empty(part.is_open.shape))
            column[:, :, step], part.is_open[:, :, step] = scoring.sign * scores.values.T, is_open.T
            if side == "test":
                margins = part.margins.setdefault(name, np.empty(part.is_open.shape))
                margins[:, :, step] = scores.margins.T

    def _respond(self, part: Part, outputs: Outputs, method: str, tolerance: float) -> Array:
        """A method's output, [rows, outputs]."""
        test, known = outputs.sets, outputs.known
        if self._classes is not None and method == "predict":
            codes, is_clear = outputs.classes
            part.is_open[~is_clear[0]] = True
            return self._classes.values.take(codes.T)
        values, error_bound = outputs.predicted.values[0], outputs.predicted.error_bound[0]
        if method in ("predict_proba", "predict_log_proba"):
            values, errors = (own[0] for own in outputs.probabilities)
            if method == "predict_log_proba":
                errors, values = errors / values, np.log(values)
            errors = np.maximum.reduceat(errors, test.bounds[0, :-1], axis=1).T
            error_bound = np.where(np.isfinite(error_bound), errors, np.inf)
        scale = np.abs(np.where(np.isfinite(values), values, 0)).mean(axis=1)
        allowed = tolerance * np.maximum(scale, 0.0 if known is None else 1.0)
        allowed = allowed * outputs.response_map.spread(test.sizes.T, classifies=known is not None)
        part.is_open[~np.all(error_bound <= allowed, axis=1)] = True
        if known is not None:  # A class that training lacks brings a warning or an error.
            part.is_open[~known[0].all(axis=1)] = True
        return values.T  # type: ignore[no-any-return]
