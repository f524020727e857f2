"""What is to be evaluated."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

from fastcv.splitters.dropin import count_rows


@dataclass(frozen=True)
class Job:
    """An unfitted estimator, its data and its scorer, with keywords for `fit` and the scorer."""

    estimator: Any
    X: Any
    y: Any
    scorer: Any
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)

    @property
    def fit_seconds(self) -> float:
        """A low guess at scikit-learn's time for one fit and score, from the size of X alone."""
        return 6e-4 + 1e-8 * float(prod(getattr(self.X, "shape", None) or [count_rows(self.X)]))
