"""The base class for fast preprocessing steps, and the fast imputer and scalers.

The standard scaler here is for models that do not include the scaling in their own algebra.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fastcv._compat.patches import replaced_method
from fastcv.models.data import Data, Targets
from fastcv.models.parameters import ANY, has_known_parameters
from fastcv.models.pipeline.real import labels_of, transform
from fastcv.models.pipeline.stage import Fit, Stage, Table
from fastcv.models.preparation import Preparation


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
        row_sets = fit.train, *fit.sides
        parts = [np.array(data.X[rows], data.dtype, order=order) for rows in row_sets]
        try:
            with np.errstate(**self._errors):
                parts = transform(clone(self.step), parts, labels_of(data, fit))
            return Table.joined(parts)
        except Exception:  # The real pipeline will raise the same error.
            return None


class _Preparing(FastForm):
    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        return dtype != np.float32 and super().takes(step, targets, dtype)

    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        assert self.preparation is not None
        for fit in fits:
            values = self.preparation.table(data, fit.train, np.concatenate(fit.sides))
            if values is None:  # The real imputer drops an empty column, and warns.
                yield self.for_real(data, fit)
            else:
                yield Table(values, np.float64, data.by_column)


class Scaling(_Preparing):
    supported_params: ClassVar = {"copy": (True,), "with_mean": ANY, "with_std": ANY}

    @property
    def preparation(self) -> Preparation:
        centres, divides = bool(self.step.with_mean), bool(self.step.with_std)
        return Preparation(centres=centres, divides=divides)


class Imputing(_Preparing):
    supported_params: ClassVar = {
        **dict.fromkeys(("fill_value", "keep_empty_features", "missing_values"), ANY),
        "add_indicator": (False,),
        "copy": (True,),
        "strategy": ("mean", "median"),
    }
    fills_gaps = True

    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        is_nan = isinstance(step.missing_values, float) and np.isnan(step.missing_values)
        return bool(is_nan) and super().takes(step, targets, dtype)

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.step.strategy)


class Ranging(FastForm):
    """`MinMaxScaler`."""

    supported_params: ClassVar = {"clip": ANY, "copy": (True,), "feature_range": ANY}

    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        return dtype != np.float32 and super().takes(step, targets, dtype)

    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        low, high = self.step.feature_range
        for fit in fits:
            values = data.table[fit.rows]
            least = values[: len(fit.train)].min(axis=0, initial=np.inf)
            spread = values[: len(fit.train)].max(axis=0, initial=-np.inf) - least
            factors = (high - low) / np.where(spread < 10 * 2.0**-52, 1.0, spread)
            values *= factors
            values += low - least * factors
            if self.step.clip:
                values.clip(low, high, out=values)
            yield Table(values, np.float64, data.by_column) if len(fit.train) else None


# The fast forms that treat each column by itself, and ignore y.
BY_COLUMN: dict[type, type[FastForm]] = {
    StandardScaler: Scaling,
    MinMaxScaler: Ranging,
    SimpleImputer: Imputing,
}
