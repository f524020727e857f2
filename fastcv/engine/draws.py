"""Make the draws of fits that have no seed, in scikit-learn's order and ahead of the fits.

Each fit keeps the state in which it would have found NumPy's global generator. A solver or a real
fit can then start from that state at any time, on any thread or worker.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastcv.data.folds import Batch, Folds, take_rows
from fastcv.engine.plan import ExecutionPlan
from fastcv.rng import global_state
from fastcv_kernels import Array


class Draws:
    """Draws for the candidates of a plan that are `drawing`."""

    def __init__(self, chosen: ExecutionPlan) -> None:
        self._models, self._last = chosen.drawing, None
        self._targets = chosen.families[0].data.targets.values[0]

    def for_fit(self, candidate: int, rows: Any) -> Any:
        """Draw for a fit on the targets of these rows, and return the state before."""
        self._last = global_state(self._last)
        self._models[candidate].draw(check_random_state(None), take_rows(self._targets, rows))
        return self._last

    def for_batch(self, batch: Batch) -> Batch:
        """The batch with its `states`, where the folds have been made already."""
        states = np.empty((len(batch), batch.folds.n_folds, 1), object)
        for permutation, fold, _ in np.ndindex(states.shape):
            train = batch.folds.pick(permutation).training_rows(fold)
            states[permutation, fold, 0] = self.for_fit(0, batch.y_index[permutation, train])
        return replace(batch, states=states)

    def between(self, pairs: Iterable[Any], y_index: Array) -> Batch:
        """One permutation's batch, drawing for each fold before the splitter makes the next."""
        states = []

        def in_turn() -> Iterator[Any]:
            for pair in pairs:
                states.append([self.for_fit(0, take_rows(y_index[0], pair[0]))])
                yield pair

        folds = Folds.from_pairs(in_turn(), y_index.shape[1])
        return Batch(y_index, folds, states=np.array([states], object))
