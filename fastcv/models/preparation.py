"""An imputer and then a scaler, either of which may be absent, in the form that kernels take."""

from typing import Any, NamedTuple

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.data import Data
from fastcv_kernels import Array


class Preparation(NamedTuple):
    """The part of `kernels.preprocessing`'s `steps` that does not depend on the data."""

    strategy: str = "nothing"
    centres: bool = False
    divides: bool = False

    def then(self, later: "Preparation") -> "Preparation | None":
        """Merge this with a later step. Return None if this one scales or the later one imputes."""
        if self.centres or self.divides or later.strategy != "nothing":
            return None
        return later._replace(strategy=self.strategy)

    def steps(self, data: Data) -> Any:
        ranks = np.empty((0, 0), np.uint32), np.empty(0, np.intp)
        if self.strategy == "median":
            ranks = data.keep(Preparation, lambda: _ranked(data.table))
        strategy = getattr(kernels.preprocessing, self.strategy.upper())
        return strategy, data.by_column, self.centres, self.divides, *ranks

    def table(self, data: Data, train: Array, others: Array) -> Array | None:
        """Return the preprocessed training rows, followed by the rows `others`.

        Returns None if a column has no training value to impute from.
        """
        table = np.empty((len(train) + len(others), data.X.shape[1]))
        is_whole = kernels.preprocessing.prepare(self.steps(data), data.table, train, others, table)
        return table if is_whole else None


def _ranked(table: Array) -> tuple[Array, Array]:
    """Return each column's argsort, with NaN last, and its number of values that are not NaN."""
    ranked = np.ascontiguousarray(table.T.argsort(axis=1), np.uint32)
    return ranked, np.count_nonzero(~np.isnan(table), axis=0)
