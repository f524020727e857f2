"""Any number of values of `n_neighbors`, and both weightings, from one search a fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastcv.data.folds import Batch
from fastcv.models.solver import FoldSolver, Predictions, Solver
from fastcv.models.tied_neighbours import tied_votes
from fastcv_kernels import Array

# So few models with ties each do as well with a real search of their own.
_FEW_TIED = 2


class NeighbourSweep(Solver):
    """Fits `Neighbours` that have one distance. Those that meet a tie share a second search."""

    def predict(self, batch: Batch) -> list[Predictions]:
        models = [self.models[index] for index in batch.candidates]
        train, test = batch.folds.training_rows(0), batch.folds.test[0]
        row_sets = [test, train] if self.schedule.on_training else [test]
        sides = [self._vote(models, train, rows) for rows in row_sets]
        for place, model in enumerate(models):
            if not all(np.isfinite(side.error_bound[place]).all() for side in sides):
                solver = FoldSolver([model], self.data, self.schedule)
                alone = solver.predict(replace(batch, candidates=range(1)))
                for side, found in zip(sides, alone, strict=True):
                    side.values[place] = found.values[0]
                    side.error_bound[place] = found.error_bound[0]
        return sides

    def _vote(self, models: Sequence[Any], train: Array, rows: Array) -> Predictions:
        data, targets = self.data, self.data.targets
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
            doubt = models[0].weight_error(data, squares, errors) if by_distance else 0.0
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
        tied = defaultdict(list)
        for at in sorted(usable, key=lambda at: -models[at].k):
            if data.dtype == np.float64 and not np.isfinite(out.error_bound[at]).all():
                tied[models[at].search_key(len(train))].append(at)
        for chosen in (places for key, places in tied.items() if key and len(places) > _FEW_TIED):
            if (values := tied_votes([models[at] for at in chosen], data, train, rows)) is not None:
                out.values[chosen] = values
                out.error_bound[chosen, 0] = [
                    models[at].error_bound(data, 0.0, len(rows)) for at in chosen
                ]
        return out
