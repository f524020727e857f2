"""What a solver asks of some leading steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcv.solvers.data import Data
from fastcv.solvers.preparation import Preparation
from fastcv.solvers.tables import read_table
from fastcv_kernels import Array


class Fit(NamedTuple):
    """One fit of a stage. All three arrays are uint32.

    Attributes
    ----------
    order
        The labelling, as in `Block`.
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
    """A stage's output for a fit's `rows`, as float64, with the type that the real steps give."""

    values: Array
    dtype: np.dtype = np.dtype(np.float64)


class Layout(NamedTuple):
    """A table's number of columns, and whether it is stored column by column.

    The order of NumPy's sums, and so the last bits of a later step, depend on the second.
    """

    width: int
    by_column: bool

    @classmethod
    def of(cls, table: Array) -> "Layout":
        return cls(table.shape[1], table.strides[0] < table.strides[1])


class Stage(ABC):
    """Its output is that of the real steps, to the last bit.

    Attributes
    ----------
    is_blind : bool
        Whether the output is known to depend on the rows alone: not on y, chance or earlier fits.
    takes_containers : bool
        Whether it runs real steps on X as the user gave it. Only the first stage can.
    fills_gaps : bool
        Whether it takes NaN.
    gives : Layout
        That of the real steps' output in a trial. The width may differ from fit to fit.
    """

    is_blind = True
    takes_containers = fills_gaps = False
    gives: Layout

    @property
    def preparation(self) -> Preparation | None:
        """The stage in a form that a model's kernel can run for itself, if it has one."""
        return None

    def table_of(self, parts: Sequence[Any]) -> Table | None:
        """Join real steps' outputs, unless they are not laid out as later stages expect."""
        values, (dtype, *_) = zip(*map(read_table, parts), strict=True)
        is_expected = Layout.of(values[0]).by_column == self.gives.by_column
        return Table(np.concatenate(values), dtype) if is_expected else None

    @abstractmethod
    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        """Yield each fit's table, or None for one that is handed back."""
