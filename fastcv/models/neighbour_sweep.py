"""Any number of values of `n_neighbors`, and both weightings, from one search a fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastcv.models.base import Piece, Plan, Predictions, Swept
from fastcv.models.data import Data
from fastcv.models.fold_solver import FoldSweep
from fastcv_kernels import Array


class NeighbourSweep:
    """`models` are `Neighbours` with one distance. Any that meets a tie makes its own search."""

    def __init__(self, models: Sequence[Any], data: Data, plan: Plan) -> None:
        self._models, self._data, self._plan = models, data, plan

    def pieces(self) -> list[Piece]:
        return self._plan.fold_by_fold(len(self._models), self._data.targets.n_outputs)

    def prepare(self) -> None:
        """The folds share nothing."""

    def predict(self, piece: Piece) -> list[Swept]:
        models, folds = [self._models[own] for own in piece.models], self._plan.folds
        train, test = folds.training_rows(piece.folds[0]), folds.test[piece.folds[0]]
        sides = [
            self._vote(models, train, rows) for rows in [test, train][: 1 + self._plan.on_training]
        ]
        alone = FoldSweep(self._models, self._data, self._plan)
        for at, own in enumerate(piece.models):
            if not all(np.isfinite(side.error_bound[at]).all() for side in sides):
                found = alone.predict(Piece(piece.folds, range(own, own + 1)))[0]
                for side, part in zip(sides, filter(None, found), strict=True):
                    side.values[at], side.error_bound[at] = part.values[0], part.error_bound[0]
        return [Swept(*sides)]

    def _vote(self, models: Sequence[Any], train: Array, rows: Array) -> Predictions:
        data, targets = self._data, self._data.targets
        shape = len(models), targets.n_outputs, len(rows)
        out = Predictions(np.zeros(shape), np.full((len(models), 1, shape[1]), np.inf))
        usable = [at for at, model in enumerate(models) if model.k < len(train)]
        is_whole = len(np.unique(targets.values[0, train])) >= targets.n_classes
        if not (usable and is_whole and len(rows)):
            return out
        depth = max(models[at].k for at in usable) + 1
        places, squares, errors = models[0].nearest(data, train, rows, depth)
        is_apart = np.all(np.diff(squares) > errors[:, np.newaxis], axis=0)
        for by_distance in (False, True):
            doubt = models[0].doubt(squares, errors) if by_distance else 0.0
            chosen = [at for at in usable if models[at].by_distance == by_distance]
            sums, totals, done = np.zeros(shape[1:]), np.zeros(len(rows)), 0
            for at in sorted(chosen, key=lambda at: models[at].k) if np.isfinite(doubt) else ():
                for j in range(done, done := models[at].k):
                    weights = 1 / np.sqrt(squares[:, j]) if by_distance else 1.0
                    sums += weights * targets.numbers.take(train[places[:, j]], axis=1)
                    totals += weights
                if is_apart[done - 1]:
                    out.values[at] = sums / totals
                    out.error_bound[at] = models[at].error_bound(data, doubt, len(rows))
        return out
