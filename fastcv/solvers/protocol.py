"""What the engine asks of a model family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from fastcv.rowsets import Block, Folds
from fastcv_kernels import Array


@dataclass(frozen=True)
class Predictions:
    """A block's held-out predictions, or a classifier's decision values.

    Attributes
    ----------
    values : float64[labellings, outputs, m]
        In the order of the folds' rows. In a sweep, the first axis is the models instead.
        Two classes have one output; more have one each.
    slack : float64[labellings, folds, outputs]
        A bound on the Euclidean distance of a fold's values from the real estimator's. A fit that
        is handed back has an infinite or NaN slack.
    """

    values: Array
    slack: Array


@dataclass(frozen=True)
class Plan:
    """The fits to make on the real labelling.

    Attributes
    ----------
    sizes : rising integers or None
        Fit on each fold's first so many training rows, and not on all of them.
    on_training : bool
        Whether each fit also predicts the rows that it was trained on.
    """

    folds: Folds
    sizes: Sequence[int] | None = None
    on_training: bool = False

    def training_sizes(self, k: int) -> list[int]:
        most = int(self.folds.training_sizes[0, k])
        return [most] if self.sizes is None else [min(size, most) for size in self.sizes]


class Piece(NamedTuple):
    """Some folds under some models. A plan with sizes or training rows has one fold a piece."""

    folds: range
    models: range


class Swept(NamedTuple):
    """A piece's predictions at one training size."""

    test: Predictions
    train: Predictions | None = None


class Sweep(Protocol):
    """A plan's fits, under models that share work."""

    def pieces(self) -> list[Piece]:
        """The work, cut to bound memory. This is quick, and the same in every process."""

    def prepare(self) -> None:
        """Do the work that all pieces share, once, before any is predicted."""

    def predict(self, piece: Piece) -> list[Swept]:
        """For each training size. Several threads call this at once."""


class Solver(Protocol):
    """A model on one data set. Several threads call it at once."""

    @property
    def n_outputs(self) -> int:
        """How many values it predicts for each row."""

    def cost(self, folds: Folds) -> float:
        """About how many seconds one labelling with such folds takes."""

    def predict(self, block: Block, tested: Array | None) -> Predictions:
        """Fit every fold of every labelling. `tested` is y at the test rows, if that is at hand."""

    def sweep(self, models: Sequence["Model"], plan: Plan) -> Sweep:
        """Fit the real labelling, under models that share work with this solver's own."""

    def doubt(self) -> str | None:
        """Why most fits on these data are likely to be handed back, if they are."""


class Model(Protocol):
    """An estimator that a family has recognised."""

    @property
    def name(self) -> str:
        """How to call it in an explanation."""

    def shares_work_with(self, other: "Model") -> bool:
        """Whether one solver can sweep both."""

    def on(self, X: Array, y: Any, params: Sequence[dict[str, Any]]) -> Solver | str:
        """The solver for float64 features, `y` and each step's keywords for `fit`, or why not."""
