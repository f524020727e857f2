"""`OneVsRestClassifier` around a model that has a solver.

The labels of all the two-class problems are laid end to end. Each class's problem is then one more
permutation for the inner solver, and they all share its work on X.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.multiclass import OneVsRestClassifier

from fastcv.data.folds import Batch, Folds
from fastcv.models.base import Model
from fastcv.models.data import Data, Targets, UnsupportedError
from fastcv.models.parameters import ANY, check_parameters
from fastcv.models.responses import Probabilities, ResponseMap
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions, Schedule, Slab, Solver
from fastcv.rng import private_generator
from fastcv_kernels import Array

# The probabilities of a row with a smaller total may all underflow in float32.
_LEAST_TOTAL = 1e-30


def around(last: Any, inner: Model) -> Model:
    """The model for a last step, given that of the step itself or of the estimator inside it."""
    return inner if last is inner.estimator else OneVsRest(last, inner)


@dataclass(frozen=True)
class AgainstTheRest(ResponseMap):
    """Each class's decision value or, if the `inner` model has none, its probability."""

    inner: ResponseMap = field(default_factory=ResponseMap)
    is_exact: bool = False

    @property
    def holds_shares(self) -> bool:
        return "decision_function" not in self.methods

    def deciding(self, values: Array, error_bound: Array) -> tuple[Array, Array]:
        return values - 0.5 if self.holds_shares and values.shape[1] == 1 else values, error_bound

    def probabilities(self, values: Array, errors: Array) -> Probabilities:
        shares, errors = values, np.broadcast_to(errors, values.shape)
        if not self.holds_shares:
            flat = (array.reshape(-1, 1, values.shape[2]) for array in (values, errors))
            shares, errors = (
                a[:, 1].reshape(values.shape) for a in self.inner.probabilities(*flat)
            )
        errors = errors + (not self.is_exact) * ROUNDING * (
            shares + self.holds_shares * (shares > 0)
        )
        if values.shape[1] == 1:
            shares, errors = np.hstack([1 - shares, shares]), np.hstack([errors, errors])
        totals = shares.sum(axis=1, keepdims=True)
        shares = shares / np.where(totals, totals, 1)
        errors = errors + shares * errors.sum(axis=1, keepdims=True)
        # A row that no class claims stays at zero, and scikit-learn's metrics object to that.
        return Probabilities(shares, np.where(totals > _LEAST_TOTAL, errors / totals, np.inf))


class OneVsRest(Model):
    supported_params: ClassVar = {
        OneVsRestClassifier: {"estimator": ANY, "n_jobs": ANY, "verbose": (0,)}
    }

    def __init__(self, estimator: Any, inner: Model) -> None:
        super().__init__(estimator, inner.scaler)
        check_parameters(estimator, self.supported_params[OneVsRestClassifier])
        if not is_classifier(inner.estimator) or (
            inner.draws and estimator.n_jobs not in (None, 1)
        ):
            raise UnsupportedError("The solver needs a classifier inside, and a seed with n_jobs.")
        self.inner, self.uses_draws = inner, inner.draws
        self.input_tags = inner.input_tags._replace(sample_weight="none")
        for name in ("kernels", "tolerance", "predicts_rows_alone", "equal_rows", "copies"):
            setattr(self, name, getattr(inner, name))
        for name in ("is_threadable", "is_quicker", "seconds", "real_seconds", "workspace"):
            setattr(self, name, getattr(inner, name))

    def check(self, data: Data) -> None:
        self.inner.check(self.two_class(data))

    def check_sparse(self, data: Data) -> None:
        targets = self.two_class(data).targets.take(np.arange(data.n_targets))
        self.inner.check_sparse(replace(data, targets=targets))

    def with_same_bits(self, *, tries_first: bool, keeps_threads: bool) -> Model | None:
        inner = self.inner.with_same_bits(tries_first=tries_first, keeps_threads=keeps_threads)
        return inner and OneVsRest(self.estimator, inner)

    def two_class(self, data: Data) -> Data:
        def make() -> Data:
            labels = (data.targets.numbers > 0).astype(np.int32).reshape(1, -1)
            both = Targets.of_classes(np.arange(2), self.inner.class_weight)
            targets = replace(both, given=labels[0], values=labels)
            return replace(data, targets=targets, repeats_folds=True)

        return data.keep((OneVsRest, self.inner.batch_key), make)

    def solver(self, models: Sequence[Any], data: Data, schedule: Schedule) -> Solver:
        return _EachClass(models, data, schedule)

    @property
    def response_map(self) -> AgainstTheRest:
        inner = self.inner.response_map
        methods = tuple(name for name in inner.methods if name != "predict_log_proba")
        return AgainstTheRest(methods, inner.bounds_each, inner, self.inner.is_exact)

    @property
    def draws(self) -> bool:
        return self.inner.draws

    def draw(self, rng: Any, targets: Array) -> None:
        codes = np.unique(targets)
        for code in codes if len(codes) > 2 else codes[1:]:
            self.inner.draw(rng, (targets == code).astype(np.int32))

    @property
    def probe_params(self) -> dict[str, Any]:
        params = {f"estimator__{name}": value for name, value in self.inner.probe_params.items()}
        return params | {"n_jobs": None}

    @property
    def batch_key(self) -> Hashable:
        return super().batch_key, self.inner.batch_key

    @property
    def sort_key(self) -> Any:
        return self.inner.sort_key


class _EachClass(Solver):
    models: Sequence[OneVsRest]

    def __init__(self, models: Sequence[OneVsRest], data: Data, schedule: Schedule) -> None:
        super().__init__(models, data, schedule)
        inner, schedule = [model.inner for model in models], replace(schedule, is_permuted=True)
        self._solver = inner[0].solver(inner, models[0].two_class(data), schedule)
        self._map = models[0].response_map

    def prepare(self) -> None:
        self._solver.prepare()

    def slabs(self) -> list[Slab]:
        return self._solver.slabs()

    def cost(self, folds: Folds) -> float:
        return self.data.targets.n_outputs * self._solver.cost(folds)

    def is_threadable(self, folds: Folds) -> bool:
        return self._solver.is_threadable(folds)

    def fallback_reason(self) -> str | None:
        return self._solver.fallback_reason()

    def predict(self, batch: Batch) -> list[Predictions]:
        by_class, batch = [], replace(batch, tested=None)
        for _ in range(self.data.targets.n_outputs):
            by_class.append([self._read(side) for side in self._solver.predict(batch)])
            y_index = batch.y_index + np.uint32(self.data.n_targets)
            batch = replace(batch, y_index=y_index, states=self._states_after(batch))
        return [
            Predictions(
                np.hstack([part.values for part in side]),
                np.dstack([part.error_bound for part in side]),
            )
            for side in zip(*by_class, strict=True)
        ]

    def _read(self, found: Predictions) -> Predictions:
        """One class's values, in the form of `AgainstTheRest`."""
        if not self._map.holds_shares:
            return found
        bounds = found.error_bound.max(axis=2, keepdims=True)
        values = np.nan_to_num(found.values)
        shares = self._map.inner.probabilities(values, np.zeros_like(values[:, :1])).values[:, 1:]
        # A probability changes more slowly than a logit or a vote does.
        return Predictions(shares, bounds + ROUNDING * (bounds > 0))

    def _states_after(self, batch: Batch) -> Array | None:
        """Where each fit of this class leaves the global generator for that of the next."""
        if batch.states is None:
            return None
        states, codes = batch.states.copy(), self._solver.data.targets.values[0]
        for (fit, fold, step), state in np.ndenumerate(batch.states):
            model = self.models[batch.candidates[fit // len(batch)]].inner
            if model.draws and model.uses_draws and state is not None:
                train = batch.folds.pick(fit % len(batch)).training_rows(fold)
                train = train[: None if self.schedule.sizes is None else self.schedule.sizes[step]]
                model.draw(
                    rng := private_generator(state), codes[batch.y_index[fit % len(batch), train]]
                )
                states[fit, fold, step] = rng._bit_generator.state
        return states
