"""What is to be evaluated."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Job:
    """An unfitted estimator, its data and its scorer, with keywords for `fit` and the scorer."""

    estimator: Any
    X: Any
    y: Any
    scorer: Any
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
