"""What the engine asks of a model family."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from fastcv.data.folds import Batch, Folds
from fastcv.models.data import Data
from fastcv.models.params_key import params_key
from fastcv.models.preparation import Preparation
from fastcv.models.responses import ResponseMap
from fastcv_kernels import Array

# A piece of a sweep holds about this many predictions at most.
_LARGEST_PIECE = 2**24


def spans(count: int, step: int) -> list[range]:
    """`range(count)`, cut after every `step` numbers."""
    return [range(at, min(at + step, count)) for at in range(0, count, step)]


@dataclass(frozen=True)
class Predictions:
    """A block's held-out predictions, or a classifier's decision values.

    Attributes
    ----------
    values : float64[labellings, outputs, m]
        In the order of the folds' rows. In a sweep, the first axis is the models instead.
        Two classes have one output; more have one each.
    error_bound : float64[labellings, folds, outputs]
        A bound on the Euclidean distance of a fold's values from the real estimator's. A fit that
        is handed back has an infinite or NaN slack. See also `ResponseMap.bounds_each`.
    """

    values: Array
    error_bound: Array

    @classmethod
    def unsolved(cls, count: int, n_outputs: int, folds: Folds) -> "Predictions":
        values = np.zeros((count, n_outputs, folds.test.rows.shape[1]))
        return cls(values, np.full((count, folds.n_folds, n_outputs), np.inf))

    @classmethod
    def stack(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(
            np.vstack([own.values for own in parts]), np.vstack([own.error_bound for own in parts])
        )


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

    def fold_by_fold(self, n_models: int, n_outputs: int) -> list["Piece"]:
        """Pieces of one fold each, under as many models as have room for their predictions."""
        rows = self.folds.n_rows if self.on_training else max(1, int(self.folds.test.sizes.max()))
        step = max(1, _LARGEST_PIECE // (rows * n_outputs * len(self.training_sizes(0))))
        models = spans(n_models, step)
        return [Piece(fold, own) for fold in spans(self.folds.n_folds, 1) for own in models]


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

    def is_threadable(self, folds: Folds) -> bool:
        """False if it must run where a real fit would: in joblib's workers, with BLAS as it is."""

    def prepare(self, folds: Folds) -> None:
        """Do what all labellings with such folds share. Threads have not started yet."""

    def cost(self, folds: Folds) -> float:
        """About how many seconds one labelling with such folds takes."""

    def predict(self, batch: Batch, tested: Array | None) -> Predictions:
        """Fit every fold of every labelling. `tested` is y at the test rows, if that is at hand."""

    def sweep(self, models: Sequence["Model"], plan: Plan) -> Sweep:
        """Fit the real labelling, under models that share work with this solver's own."""

    def doubt(self) -> str | None:
        """Why most fits on these data are likely to be handed back, if they are."""


class Model(ABC):
    """A family of estimators. An instance stands for one, with any scaler that it absorbs.

    Attributes
    ----------
    supported_params
        For each exact class, each parameter's accepted values, or `ANY`.
    tolerance
        The parity contract's bound on a continuous result's error, as a share of its scale.
    takes_weights
        Whether it follows `sample_weight`.
    widens_weights
        Whether the real estimator casts float32 weights to float64.
    widens_features
        Whether the real estimator casts float32 features to float64.
    follows_blas_from
        From this many features on, the real answer depends on the number of BLAS threads.
    """

    supported_params: ClassVar[dict[type, dict[str, Any]]]
    tolerance: ClassVar[float] = 1e-9
    takes_weights: ClassVar[bool] = False
    widens_weights: ClassVar[bool] = True
    widens_features: ClassVar[bool] = False
    follows_blas_from: ClassVar[float] = inf

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        """Raises `UnsupportedError` for parameters that `supported_params` cannot rule out."""
        self.estimator, self.scaler = estimator, scaler

    @staticmethod
    def absorbs_scaler(estimator: Any) -> bool:
        """Whether the model does the work of a `StandardScaler` that comes just before it."""
        return False

    @property
    def response_map(self) -> ResponseMap:
        """What a classifier's values mean."""
        return ResponseMap()

    @property
    def draws(self) -> bool:
        """Whether a real fit moves NumPy's global generator on."""
        return False

    def check_float32(self) -> None:  # noqa: B027
        """Raise `UnsupportedError` if no slack can cover a real fit in float32."""

    def check(self, data: Data) -> None:  # noqa: B027
        """Raise `UnsupportedError` for targets or weights that the solver does not take."""

    @property
    def batch_key(self) -> Hashable:
        """Equal for models that one solver can sweep, given the same leading steps."""
        return id(type(self.estimator)), self.response_map, params_key(self.class_weight)

    @property
    def sort_key(self) -> str:
        """A sweep takes its models in the order of this."""
        return ""

    @property
    def class_weight(self) -> Any:
        return getattr(self.estimator, "class_weight", None)

    def seconds(self, n_rows: int, n_features: int) -> float:
        """About how long one fit takes."""
        return 1e-4 + 2e-10 * n_rows * n_features * min(n_rows, n_features)

    def workspace(self, n_rows: int, n_features: int) -> int:
        """About how many numbers the matrices of one fit hold at once, besides copies of X."""
        return 6 * min(n_rows, n_features) ** 2

    def after(self, preparation: Preparation, data: Data, batch: Batch) -> Predictions | None:
        """Prepare each fit's table and fit it in one kernel, if the model has such a kernel."""
        return None

    @abstractmethod
    def on(self, data: Data) -> Solver:
        """The solver for checked data. This is quick: it may be called for each fit."""
