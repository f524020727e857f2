"""Fit the observed labels one split at a time, for every penalty and training size."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from fastcv import threads
from fastcv.models.linear.design import Design
from fastcv.models.linear.direct import fit_direct
from fastcv.models.linear.penalties import solve_penalties
from fastcv.models.linear.sums import Sums, Training
from fastcv.models.solver import Predictions, Schedule
from fastcv_kernels import Array

# The sums over each test set are kept if they fit in this many bytes, or else computed twice.
_KEPT_BYTES = 2**28
# Sums over all rows are added up from pieces of a fixed size, whatever the number of threads.
_ROWS_PER_PIECE = 2**16
_LARGEST_DIRECT = 2**18


class SplitFits:
    """The fits of each split. They read X in pieces, once to sum and once to predict.

    X is never copied.
    """

    def __init__(self, design: Design, targets: Array, norms: Array, schedule: Schedule) -> None:
        self._design, self._targets, self._norms, self._schedule = design, targets, norms, schedule
        self._tested: list[Sums] = []
        self.whole: Sums | None = None

    def prepare(self, *, keeps_tests: bool) -> None:
        """Sum over all rows, if the folds' training sums can then be found by subtraction."""
        design, folds = self._design, self._schedule.folds
        if folds.train is not None or self._schedule.sizes is not None or design.n <= design.p:
            return
        layers = 1 + (design.weights.n_classes if design.weights else 0)
        size = 8 * layers * (design.p + 1) * (design.p + 1 + len(self._targets))
        if keeps_tests and size * folds.n_folds <= _KEPT_BYTES:
            tests = (folds.test[k] for k in range(folds.n_folds))
            self._tested = threads.drain(self._sums, tests, threads.thread_count())
        parts = self._tested
        if not (parts and folds.is_partition):
            count = min(-(-design.n // _ROWS_PER_PIECE), max(1, _KEPT_BYTES // size))
            pieces = np.array_split(np.arange(design.n, dtype=np.uint32), count)
            parts = threads.drain(self._sums, pieces, min(count, threads.thread_count()))
        self.whole = reduce(add, parts)

    def fit(self, k: int, designs: Sequence[Design]) -> list[Predictions]:
        """Return fold k's predictions for each training size, with error bounds in roundings."""
        schedule, features = self._schedule, self._design.features
        sides, sizes = [schedule.folds.test[k]], schedule.training_sizes(k)
        if schedule.on_training:
            sides.append(schedule.folds.training_rows(k)[: max(sizes)])
        weights = np.zeros((len(sizes), len(designs), len(self._norms), features.p + 1))
        error_bound = np.full((len(sizes), len(sides), *weights.shape[1:3]), np.inf)
        if max(sizes) > features.p:
            tested = self._tested[k] if self._tested else self._sums(sides[0])
            for step, training in self._trainings(k, tested, sizes):
                grams = [tested.gram, training.plain][: len(sides)]
                solved = solve_penalties(designs, training, grams, self._norms)
                weights[step], error_bound[step] = solved
            values = [features.apply(weights, rows) for rows in sides]
        else:
            values = [np.zeros((*weights.shape[:3], len(rows))) for rows in sides]
        swept = []
        for step, size in enumerate(sizes):
            bounds = error_bound[step, :, :, np.newaxis]
            parts = [Predictions(values[0][step], bounds[0])]
            if schedule.on_training:
                trained = np.ascontiguousarray(values[1][step, ..., :size])
                parts.append(Predictions(trained, bounds[1]))
            # On a large collinear table, the real estimator is as quick as a direct fit.
            is_small = size * features.p <= _LARGEST_DIRECT
            is_open = size <= features.p or (is_small and not self._design.rule.is_ridge)
            if size and is_open and not np.isfinite(error_bound[step]).all():
                self._fit_directly(designs, schedule.folds.training_rows(k)[:size], sides[0], parts)
            swept += parts
        return swept

    def _sums(self, rows: Array) -> Sums:
        return Sums.over(self._design, self._targets, rows)

    def _trainings(self, k: int, tested: Sums, sizes: list[int]) -> list[tuple[int, Training]]:
        """Return (position in `sizes`, `Training`) for each size with more rows than features.

        Each size's rows include those of the size before.
        """
        if self.whole and (training := Training.by_subtraction(self._design, self.whole, tested)):
            return [(0, training)]
        rows, found = self._schedule.folds.training_rows(k), []
        sums, done = self._sums(rows[:0]), 0
        for step, size in enumerate(sizes):
            if size > self._design.p:
                sums, done = sums + self._sums(rows[done:size]), size
                found.append((step, Training.of(self._design, sums, rows[:size])))
        return found

    def _fit_directly(
        self, designs: Sequence[Design], train: Array, test: Array, parts: list[Predictions]
    ) -> None:
        predicted = np.concatenate([test, train][: len(parts)])
        trained = self._targets[:, train]
        for at, fit in enumerate(fit_direct(designs, train, predicted)):
            if fit is not None:
                sides = np.split(fit.predict(trained), [len(test)], axis=1)
                error_bound = fit.error_bound(trained, self._norms)
                for part, values in zip(parts, sides, strict=False):
                    part.values[at], part.error_bound[at] = values, error_bound
