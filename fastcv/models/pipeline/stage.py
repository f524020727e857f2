"""The interface between a solver and a pipeline's preprocessing."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastcv.models.data import Data
from fastcv.models.preparation import Preparation
from fastcv.models.tables import is_by_column, read_table
from fastcv_kernels import Array


class Fit(NamedTuple):
    """One fit of a stage. All three arrays are uint32.

    Attributes
    ----------
    order
        The permutation of the labels: one row of a `Batch`'s `y_index`.
    sides
        The sets of rows to transform afterwards.
    fold : int or None
        Fits with the same number have the same rows.
    follows : bool
        Whether scikit-learn would use the same clone as for the fit before.
    """

    order: Array
    train: Array
    sides: Sequence[Array]
    fold: int | None = None
    follows: bool = False

    @property
    def rows(self) -> Array:
        return np.concatenate([self.train, *self.sides])


class Table(NamedTuple):
    """A stage's output for a fit's `rows`, as float64. The next two fields are as in `Data`.

    If the training rows have been resampled, then `resampled` has the new ones' class codes.
    """

    values: Any
    dtype: Any
    by_column: bool
    resampled: Array | None = None

    @classmethod
    def joined(cls, parts: Sequence[Any], **accepted: bool) -> "Table":
        """Stack the outputs of real steps into one table. The keywords are for `read_table`."""
        values, (dtype, *_) = zip(*(read_table(part, **accepted) for part in parts), strict=True)
        if sparse.issparse(values[0]):
            return cls(sparse.vstack(values, "csr"), dtype, by_column=False)
        return cls(np.concatenate(values), dtype, is_by_column(values[0]))


class Stage(ABC):
    """One or more preprocessing steps, whose output equals the real steps' to the last bit.

    Attributes
    ----------
    is_unsupervised : bool
        Whether the output is known to depend only on the rows, and not on y, randomness or earlier
        fits.
    takes_containers : bool
        Whether it reads X as the user gave it. Only the first stage can.
    runs_real_steps : bool
        Whether it fits steps that must run where a real fit would.
    is_sparse : bool
        Whether the output is a CSR matrix.
    fills_gaps : bool
        Whether it accepts NaN.
    width : int
        The approximate number of output columns.
    dtype
        The dtype of the real steps' output. Only the last stage knows it.
    """

    is_unsupervised = True
    takes_containers = runs_real_steps = fills_gaps = is_sparse = False
    width: int
    dtype: Any = None

    @property
    def row_size(self) -> int:
        """About how many numbers a row of the output takes to hold."""
        return self.width

    @property
    def preparation(self) -> Preparation | None:
        """The stage in a form that a model's kernel can run for itself, if it has one."""
        return None

    @abstractmethod
    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        """Yield each fit's table, or None for a fit that falls back to the real estimator."""
