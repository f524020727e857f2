"""All that a new model writes: a subclass of `Model`."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from fastcv.data.folds import Batch, Folds
from fastcv.models.data import Data
from fastcv.models.params_key import params_key
from fastcv.models.preparation import Preparation
from fastcv.models.responses import ResponseMap
from fastcv.models.solver import FoldFit, FoldSolver, Predictions, Schedule, Solver
from fastcv.models.times import Times
from fastcv.muting import warnings_may_raise
from fastcv.rng import SEED_LIMIT
from fastcv_kernels import Array

PROBE_FELL_BACK = (
    "A probe fit fell back to the real estimator, and many more may: it fails or warns on these "
    "data, or rounding decides it. For the last, a StandardScaler or a stronger penalty may help, "
    "though each changes the model."
)


class InputTags(NamedTuple):
    """What input a model takes. Anything else goes to the real estimator.

    Attributes
    ----------
    float32
        What the real estimator does with float32 features. It "widens" them to float64, or it
        computes in float32 and gets a "close" result, or rounding makes its result "unstable". Or
        it "narrows" all features to float32, and so `Data.X` keeps the type that it was given.
    sparse, nan
        Whether `Data.X` may be a CSR matrix, and whether it may hold NaN.
    sample_weight
        The types of `sample_weight` that the model follows.
    writes_to_copy
        Whether the real estimator changes the copy of X that `check_array` gives it.
    """

    float32: Literal["widens", "close", "unstable", "narrows"] = "close"
    sparse: bool = False
    nan: bool = False
    sample_weight: Literal["none", "float64", "any"] = "none"
    writes_to_copy: bool = False


class Model:
    """A family of estimators. An instance stands for one estimator, with any scaler it absorbs.

    A subclass gives `supported_params` and `examples`, and writes `fit_fold`, `fit_batch` or both.

    Attributes
    ----------
    supported_params
        For each exact class of estimator, each parameter's accepted values, or `ANY`.
    examples
        Unfitted estimators that `precompile` and the tests common to all models run.
    path_params
        The parameters along which candidates share work. Candidates that differ only in these are
        fitted one after another, so that `Data.keep_latest` serves them all.
    kernels
        The modules of `fastcv_kernels` of which a fit needs at least one.
    tolerance
        The parity contract's bound on a continuous result's error, as a share of its scale.
    predicts_rows_alone
        Whether a row's prediction is the same whichever rows are predicted with it.
    equal_rows
        Whether the real estimator treats equal test rows "alike", or predicts them in one matrix
        "product" with its coefficients, where some may be rounded otherwise.
    copies
        How many float64 copies of X the solver holds.
    is_exact
        Whether all predictions equal the real estimator's, which `check` has made sure of.
    uses_draws
        Whether what a fit `draws` affects its result. If so, the function from `fit_fold` also gets
        each permutation's entry in `Batch.states`.
    n_fits
        How many fits of other estimators a real fit makes, or 1 if it makes none.
    fits_feature_sets
        Whether the model has written `fit_feature_sets`.
    """

    supported_params: ClassVar[dict[type, dict[str, Any]]]
    examples: ClassVar[Sequence[Any]]
    path_params: ClassVar[tuple[str, ...]] = ()
    input_tags = InputTags()
    kernels: tuple[str, ...] = ()
    tolerance = 1e-9
    predicts_rows_alone = True
    equal_rows: Literal["alike", "product", "unknown"] = "unknown"
    copies = 1
    is_exact = False
    uses_draws = False
    n_fits = 1
    fits_feature_sets = False

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        """A subclass raises `UnsupportedError` for whatever `supported_params` cannot rule out."""
        self.estimator, self.scaler = estimator, scaler
        self.warnings_may_raise, self._warned = warnings_may_raise(), set[int]()

    @classmethod
    def family_for(cls, estimator: Any) -> type["Model"]:
        """This class, unless another one takes the estimator's class with such parameters."""
        return cls

    # Fitting

    def check(self, data: Data) -> None:
        """Raise `UnsupportedError` for targets or weights that the model does not take."""

    def check_sparse(self, data: Data) -> None:
        """Make any further checks for a model that will get a sparse matrix."""

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        """False if it must run where a real fit would: in joblib's workers, with BLAS as it is."""
        return True

    def with_same_bits(self, *, tries_first: bool, keeps_threads: bool) -> "Model | None":
        """A model that takes the real estimator's slower steps where this one would fall back.

        It `tries_first` the way of this model, or does not. If it `keeps_threads`, it leaves alone
        any fit that must run where a real fit would.
        """
        return None

    def in_float32(self) -> "Model | None":
        """A model with the real estimator's bits on a float32 array, if there is one.

        It takes jobs that are too small to repay the real fit by which this one would be checked.
        """
        return None

    def prepare(self, data: Data) -> None:
        """Do any work on all rows that needs BLAS to be as the real estimator has it."""

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        """Do the work on X that a fold's fits share, and return a function of their labels.

        Each fit will see every class. None makes the fold fall back to the real estimator.
        """
        return None

    def fit_batch(self, data: Data, batch: Batch) -> Predictions | None:
        """Fit every fold of every permutation at once, if there is a way."""
        return None

    def fit_prepared(
        self, preparation: Preparation, data: Data, batch: Batch
    ) -> Predictions | None:
        """As `fit_batch`, in a kernel that also imputes and scales, if the model has one."""
        return None

    def fit_feature_sets(
        self, data: Data, batch: Batch, columns: Array, bounds: Array
    ) -> Predictions:
        """As `fit_batch` on shared folds, for each set of columns. See `places.FeatureSets`."""
        raise NotImplementedError

    def fit_for_times(self, data: Data, batch: Batch, times: Times) -> Predictions | None:
        """As `fit_batch`, but test on each of the `times`, if there is a way.

        See `places.TestTimes`.
        """
        return None

    def solver(self, models: Sequence[Any], data: Data, schedule: Schedule) -> Solver:
        """The solver for `models`, which have this one's `batch_key`."""
        return FoldSolver(models, data, schedule)

    def is_first_to_warn(self, *deserves: bool) -> bool:
        """Whether a fit must fall back, so that the real one gives any of these kinds of warning.

        That is each fit that deserves one, if a warning may be an error.
        """
        kinds = {kind for kind, is_due in enumerate(deserves) if is_due} - self._warned
        if not self.warnings_may_raise:
            self._warned |= kinds
        return bool(kinds)

    def fit_whole(self, estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> bool:
        """Fit a clone as its own `fit` would, but sooner. Return False if there is no way."""
        return False

    # What the real estimator does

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
        """Whether each real fit draws from NumPy's global generator."""
        return False

    def draw(self, rng: Any, targets: Array) -> None:
        """Make the draws of a real fit whose training rows have these targets."""
        rng.randint(SEED_LIMIT, size=self.n_fits if self.n_fits > 1 else None)

    @property
    def probe_params(self) -> dict[str, Any]:
        """Parameters that make a probe fit quick, and leave its errors and warnings as they are."""
        return {}

    @property
    def class_weight(self) -> Any:
        return getattr(self.estimator, "class_weight", None)

    @property
    def batch_key(self) -> Hashable:
        """Equal for models that one solver can fit together, given the same preprocessing."""
        return (
            id(type(self)),
            id(type(self.estimator)),
            self.response_map,
            params_key(self.class_weight),
        )

    @property
    def sort_key(self) -> Any:
        """A solver takes its models in the order of this."""
        params = vars(self.estimator) if self.path_params else {}
        return repr([value for name, value in params.items() if name not in self.path_params])

    # Costs

    def is_quicker(self, n_rows: int, n_features: int, n_outputs: int, is_reused: bool) -> bool:
        """Whether the solver beats the real estimator. `is_reused` is whether X has many fits."""
        return True

    def seconds(self, n_rows: int, n_features: int) -> float:
        """About how long one fit takes."""
        return 1e-4 + 2e-10 * n_rows * n_features * min(n_rows, n_features)

    def real_seconds(self, n_rows: int, n_features: int) -> float:
        """A low guess at the time of a real fit, if that is far longer than reading X."""
        return 0.0

    def seconds_again(self, n_rows: int, n_features: int) -> float:
        """About how long one fit takes, once `fit_fold` has done its fold's work."""
        return self.seconds(n_rows, n_features)

    def cost(self, data: Data, folds: Folds) -> float:
        """About how many seconds one permutation with such folds takes."""
        each = self.seconds_again if folds.shared else self.seconds
        return folds.n_folds * each(*data.dense_shape)

    def workspace(self, n_rows: int, n_features: int) -> int:
        """About how many numbers the matrices of one fit hold at once, besides copies of X."""
        return 6 * min(n_rows, n_features) ** 2

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        """How many numbers the result of `fit_fold` holds."""
        return (n_train + n_test) * n_features

    def fallback_reason(self, data: Data) -> str | None:
        """Why most fits on these data are likely to fall back, if they are."""
        batch = Batch.usual(data.X.shape[0])
        [found] = FoldSolver([self], data, Schedule(batch.folds, is_permuted=True)).predict(batch)
        return None if np.isfinite(found.error_bound).all() else PROBE_FELL_BACK
