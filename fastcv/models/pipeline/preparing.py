"""Fast forms of `SimpleImputer` (mean or median) and of `StandardScaler`.

The scaler here is for models that do not include the scaling in their own algebra.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from fastcv.models.data import Data, Targets
from fastcv.models.parameters import ANY
from fastcv.models.pipeline.fast import FastForm
from fastcv.models.pipeline.stage import Fit, Table
from fastcv.models.preparation import Preparation


class _Preparing(FastForm):
    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        return dtype != np.float32 and super().takes(step, targets, dtype)

    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        assert self.preparation is not None
        for fit in fits:
            values = self.preparation.table(data, fit.train, np.concatenate(fit.sides))
            # The real imputer drops an empty column, and warns.
            yield (
                self.for_real(data, fit)
                if values is None
                else Table(values, np.float64, data.by_column)
            )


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
