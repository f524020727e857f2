"""What a sweep is asked for, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastcv_kernels import Array


@dataclass(frozen=True)
class FitGrid:
    """One fit for each fold, candidate and training size, in that order.

    Attributes
    ----------
    candidates : dicts for `set_params`, or None for the estimator as it is
    sizes : rising integers or None
        Fit on each fold's first so many training rows, and not on all of them.
    on_training : bool
        Whether to score the training rows too.
    methods
        Those whose output on the test rows is wanted. That takes one candidate and size.
    skips_lacking : bool
        Whether a method that a fit lacks has no output, and is no failure.
    inspect : callable or None
        Gets each real fit, and gives its entry of the column "inspected".
    samples_outputs : bool
        Whether each real fit's record has some of its "outputs", by which a checkpoint is checked.
    """

    candidates: Sequence[dict[str, Any] | None] = (None,)
    sizes: Sequence[int] | None = None
    on_training: bool = False
    keeps_estimators: bool = False
    methods: Sequence[str] = ()
    skips_lacking: bool = False
    inspect: Callable[[Any], Any] | None = None
    error_score: Any = np.nan
    verbose: int = 0
    samples_outputs: bool = False

    @property
    def needs_real_fits(self) -> bool:
        return self.keeps_estimators or self.inspect is not None

    @property
    def fits_per_fold(self) -> int:
        return len(self.candidates) * (1 if self.sizes is None else len(self.sizes))


class Response(NamedTuple):
    """Each method's output for the test rows of consecutive folds, or None where it failed."""

    first_fold: int
    rows: Array
    outputs: dict[str, Any]


@dataclass(frozen=True)
class Fits:
    """A sweep's results.

    Attributes
    ----------
    columns : dict
        With an entry for each fit, under the keys that `cross_validate` gives them.
    errors : dict
        The traceback of each fit that failed, by its position.
    predictions : list of Response
        A fold's last entry counts.
    margins : dict
        By metric, how far each test score may lie from the real estimator's.
    """

    columns: dict[str, Any]
    errors: dict[int, str]
    predictions: list[Response]
    margins: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Fits"]) -> "Fits":
        errors: dict[int, str] = {}
        predictions: list[Response] = []
        done = 0
        for part in parts:
            errors |= {done + position: error for position, error in part.errors.items()}
            predictions += (
                own._replace(first_fold=done + own.first_fold) for own in part.predictions
            )
            done += len(part)
        columns, margins = (
            {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
            for tables in ([own.columns for own in parts], [own.margins for own in parts])
        )
        return cls(columns, errors, predictions, margins)

    def __len__(self) -> int:
        return len(self.columns.get("fit_time", ()))
