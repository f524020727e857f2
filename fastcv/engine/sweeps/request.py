"""What a sweep is asked for, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastcv_kernels import Array


@dataclass(frozen=True)
class Request:
    """One fit for each fold, candidate and training size, in that order.

    Attributes
    ----------
    candidates : dicts for `set_params`, or None for the estimator as it is
    sizes : rising integers or None
        Fit on each fold's first so many training rows, and not on all of them.
    on_training : bool
        Whether to score the training rows too.
    method : str or None
        The method whose output on the test rows is wanted. That takes one candidate and size.
    """

    candidates: Sequence[dict[str, Any] | None] = (None,)
    sizes: Sequence[int] | None = None
    on_training: bool = False
    keeps_estimators: bool = False
    method: str | None = None
    error_score: Any = np.nan
    verbose: int = 0

    @property
    def fits_per_fold(self) -> int:
        return len(self.candidates) * (1 if self.sizes is None else len(self.sizes))


@dataclass(frozen=True)
class Fits:
    """A sweep's results.

    Attributes
    ----------
    columns : dict
        With an entry for each fit, under the keys that `cross_validate` gives them.
    errors : dict
        The traceback of each fit that failed, by its position.
    predictions : list of (rows, values)
        A row's last entry counts. The values are None where the fit failed.
    margins : dict
        By metric, how far each test score may lie from the real estimator's.
    """

    columns: dict[str, Any]
    errors: dict[int, str]
    predictions: list[tuple[Array, Any]]
    margins: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Fits"]) -> "Fits":
        errors: dict[int, str] = {}
        done = 0
        for part in parts:
            errors |= {done + position: error for position, error in part.errors.items()}
            done += len(part)
        columns, margins = (
            {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
            for tables in ([own.columns for own in parts], [own.margins for own in parts])
        )
        return cls(columns, errors, [each for part in parts for each in part.predictions], margins)

    def __len__(self) -> int:
        return len(self.columns.get("fit_time", ()))
