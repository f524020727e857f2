"""A sweep's solver route: pieces on threads or a cluster, then the fits that were handed back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np

from fastcv import threads
from fastcv.data.folds import Folds
from fastcv.engine.certify_fits import Part, Pieces
from fastcv.engine.families import Needs, Route, choose_route
from fastcv.engine.grid import FitGrid, Fits, Response
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.engine.progress import say
from fastcv.engine.refit import Fit, Fitter, print_fit, records_of, refit, tabulate
from fastcv.models.base import Piece
from fastcv.rng import draw_seeds, draws_undone
from fastcv_kernels import Array

# Hand-backs of more rows than this in all repay starting workers.
_REPAYS_WORKERS = 2**21
_ROWS_PER_FIT = 2000


@dataclass(frozen=True)
class SolvedSweep:
    """`like` is that of `Trials`, and `advance` is told of each count of finished fits."""

    route: Route
    grid: FitGrid
    workers: Workers
    like: dict[str, Array]
    advance: Callable[[int], None]

    def run(self, folds: Folds) -> Fits:
        pieces = Pieces(self.route, self.grid, folds)
        with draws_undone() if self.route.n_drawing else nullcontext():
            parts = self._solve(pieces, folds)
            self._hand_back(pieces, [part for part in parts if not part.records], folds.n_rows)
        grid, n_sizes = self.grid, parts[0].is_open.shape[2]
        places = np.arange(folds.n_folds * grid.fits_per_fold).reshape(folds.n_folds, -1, n_sizes)
        sides = ["test", "train"][: 1 + grid.on_training]
        keys = [f"{side}_{name}" for name in self.route.scorings or () for side in sides]
        columns = {key: np.zeros(places.size) for key in ("fit_time", "score_time", *keys)}
        margins = {name: np.zeros(places.size) for name in self.route.scorings or ()}
        fits = Fits(columns, {}, [], margins)
        for part in parts:
            own = places[part.folds.start : part.folds.stop, part.candidates]
            for key, values in part.columns.items():
                columns[key][own] = values
            for name, values in part.margins.items():
                margins[name][own] = np.where(part.is_open, 0.0, values)
            if part.predictions and not part.is_open.all():
                rows = folds.test.part(part.folds).rows[0]
                fits.predictions.append(
                    Response(part.folds.start, rows, self._shaped(part.predictions))
                )
            if part.records:
                self._patch(fits, own[part.is_open], tabulate(part.records, grid.error_score))
            if grid.verbose > 1:
                self._print(part)
        draw_seeds(max(0, self.route.n_drawing * folds.n_folds * n_sizes - len(fits.errors)))
        count = sum(len(part.records) for part in parts)
        say(
            grid.verbose,
            f"{count:,} of {places.size:,} fits were handed back to the real estimator.",
        )
        return fits

    def _solve(self, pieces: Pieces, folds: Folds) -> list[Part]:
        if self.workers.take_over(pieces.is_threadable):
            recipe = partial(_on_a_worker, self.route.problem, self.grid, folds)
            return list(map(self._counted, self.workers.map(recipe, iter(pieces.all))))
        count = min(threads.thread_count(), len(pieces.all))
        # A few large fits on many cores do better with BLAS's threads than with ours.
        is_alone = 2 * count <= threads.thread_count() or not pieces.is_threadable
        with _blas_for(pieces):
            pieces.prepare()
        with nullcontext() if is_alone else threads.serial_blas():
            return threads.drain(
                lambda task: self._counted(pieces.solve(task)), pieces.all, 1 if is_alone else count
            )

    def _counted(self, part: Part) -> Part:
        self.advance(int(np.count_nonzero(~part.is_open)) + len(part.records))
        return part

    def _hand_back(self, pieces: Pieces, parts: list[Part], n_rows: int) -> None:
        counts = [int(np.count_nonzero(part.is_open)) for part in parts]
        is_long = sum(counts) * (n_rows + _ROWS_PER_FIT) > _REPAYS_WORKERS
        fits = chain.from_iterable(map(pieces.open_fits, parts))
        records = refit(
            self.route.problem, self.grid, fits, self.workers if is_long else Workers(1)
        )
        for part, count in zip(parts, counts, strict=True):
            for record in islice(records, count):
                part.records.append(record)
                self.advance(1)
        next(records, None)  # joblib keeps its workers only if its generator runs to the end.

    def _patch(self, fits: Fits, places: Array, refitted: Fits) -> None:
        for key, values in refitted.columns.items():
            fits.columns[key][places] = values
        fits.errors.update((int(places[at]), error) for at, error in refitted.errors.items())
        for at, rows, outputs in refitted.predictions:
            fits.predictions.append(Response(int(places[at]), rows, outputs))

    def _shaped(self, outputs: dict[str, Array]) -> dict[str, Array]:
        return {
            method: outputs[method].reshape(-1, *like.shape[1:]).astype(like.dtype, copy=False)
            for method, like in self.like.items()
        }

    def _print(self, part: Part) -> None:
        """A line for each solved fit. scikit-learn has printed one for each of the others."""
        columns = {key: values[~part.is_open] for key, values in part.columns.items()}
        records = records_of(Fits(columns, {}, []), self.route.problem.scorer)
        for at, record in zip(np.nonzero(~part.is_open)[1].tolist(), records, strict=True):
            candidate = self.grid.candidates[part.candidates[at]]
            print_fit(self.grid.verbose, Fit(None, None, candidate), record)


def _blas_for(pieces: Pieces) -> AbstractContextManager[None]:
    return threads.serial_blas() if pieces.is_threadable else nullcontext()


def _on_a_worker(
    problem: Problem, grid: FitGrid, folds: Folds
) -> Callable[[tuple[int, Piece]], Part]:
    """The data are there already, so a worker makes its own hand-backs."""
    route = choose_route(problem, Needs(grid.candidates, grid.methods, is_on_a_worker=True))
    pieces, fitter = Pieces(route, grid, folds), Fitter(problem, grid)
    pieces.prepare()

    def solve(task: tuple[int, Piece]) -> Part:
        with _blas_for(pieces):
            part = pieces.solve(task)
        part.records += map(fitter, pieces.open_fits(part))
        return part

    return solve
