"""The base class for fast implementations of preprocessing steps."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from fastcv._compat.patches import replaced_method
from fastcv.models.data import Data, Targets
from fastcv.models.parameters import has_known_parameters
from fastcv.models.pipeline.real import labels_of, transform
from fastcv.models.pipeline.stage import Fit, Stage, Table


class FastForm(Stage):
    """A fast implementation of one preprocessing step, for a numeric table.

    A fit that is unusual, or that should warn, falls back to the real step.
    """

    supported_params: ClassVar[dict[str, Any]]

    def __init__(self, step: Any, width: int) -> None:
        self.step, self.width = step, width
        self._errors = np.geterr()

    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        """Return whether this class can replace the step, for input of this dtype."""
        return has_known_parameters(step, cls.supported_params) and not replaced_method(type(step))

    def for_real(self, data: Data, fit: Fit) -> Table | None:
        order: Any = "F" if data.by_column else "C"
        parts = [
            np.array(data.X[rows], data.dtype, order=order) for rows in (fit.train, *fit.sides)
        ]
        try:
            with np.errstate(**self._errors):
                parts = transform(clone(self.step), parts, labels_of(data, fit))
            return Table.joined(parts)
        except Exception:  # The real pipeline will raise the same error.
            return None
