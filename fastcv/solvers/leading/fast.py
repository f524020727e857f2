"""What the fast forms of leading steps share."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from fastcv.patches import replaced_method
from fastcv.solvers.data import Data, Targets
from fastcv.solvers.leading.real import labels_of, transform
from fastcv.solvers.leading.stage import Fit, Stage, Table
from fastcv.solvers.steps import has_known_parameters


class FastForm(Stage):
    """One step on a table of numbers. The real step takes any fit that is odd or should warn."""

    KNOWN: ClassVar[dict[str, Any]]

    def __init__(self, step: Any, width: int) -> None:
        self.step, self.width = step, width
        self._errors = np.geterr()

    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        """Whether it stands in for this step, on input of this type."""
        return has_known_parameters(step, cls.KNOWN) and not replaced_method(type(step))

    def for_real(self, data: Data, fit: Fit) -> Table | None:
        order: Any = "F" if data.by_column else "C"
        parts = [
            np.array(data.X[rows], data.dtype, order=order) for rows in (fit.train, *fit.sides)
        ]
        try:
            with np.errstate(**self._errors):
                parts = transform(clone(self.step), parts, labels_of(data, fit))
            return Table.joined(parts)
        except Exception:  # The real pipeline will meet it too.
            return None
