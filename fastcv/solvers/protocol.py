"""What the engine asks of a model family."""

from dataclasses import dataclass
from typing import Any, Protocol

from fastcv.rowsets import Block, Folds
from fastcv_kernels import Array


@dataclass(frozen=True)
class Predictions:
    """A block's held-out predictions, or a classifier's decision values.

    Attributes
    ----------
    values : float64[labellings, outputs, m]
        In the order of the folds' test rows. Two classes have one output; more have one each.
    slack : float64[labellings, folds, outputs]
        A bound on the Euclidean distance of a fold's values from the real estimator's. A fit that
        is handed back has an infinite or NaN slack.
    """

    values: Array
    slack: Array


class Solver(Protocol):
    """A model on one data set. Several threads call it at once."""

    @property
    def n_outputs(self) -> int:
        """How many values it predicts for each row."""

    def cost(self, folds: Folds) -> float:
        """About how many seconds one labelling with such folds takes."""

    def predict(self, block: Block, tested: Array | None) -> Predictions:
        """Fit every fold of every labelling. `tested` is y at the test rows, if that is at hand."""

    def doubt(self) -> str | None:
        """Why most fits on these data are likely to be handed back, if they are."""


class Model(Protocol):
    """An estimator that a family has recognised."""

    @property
    def name(self) -> str:
        """How to call it in an explanation."""

    def on(self, X: Array, y: Any) -> Solver | str:
        """The solver for finite float64 features and this `y`, or the reason why there is none."""
