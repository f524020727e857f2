"""`GaussianNB`."""

from typing import Any, ClassVar

import numpy as np
from sklearn.naive_bayes import GaussianNB

import fastcv_kernels as kernels
from fastcv.data.folds import Batch, Folds
from fastcv.models.base import Model
from fastcv.models.data import Data, read_priors
from fastcv.models.features import Features
from fastcv.models.narrow_bayes import NarrowBayes
from fastcv.models.parameters import ANY
from fastcv.models.responses import NAIVE_BAYES
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions
from fastcv_kernels import Array


class NaiveBayes(Model):
    supported_params: ClassVar = {GaussianNB: {"priors": ANY, "var_smoothing": ANY}}
    examples = (GaussianNB(),)
    kernels = ("bayes",)
    equal_rows = "alike"
    fits_feature_sets = True
    response_map = NAIVE_BAYES

    @staticmethod
    def absorbs_scaler(estimator: Any) -> bool:
        """Scaling the features changes only the effect of `var_smoothing`."""
        return True

    def check(self, data: Data) -> None:
        read_priors(self.estimator.priors, data.targets.n_classes)

    def in_float32(self) -> Model | None:
        return NarrowBayes(self.estimator) if self.scaler is None else None

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 2e-6 + 1e-9 * n_rows * (n_features + 8)

    def fit_batch(self, data: Data, batch: Batch) -> Predictions:
        features, targets = data.features, data.targets
        priors = read_priors(self.estimator.priors, targets.n_classes)
        out = Predictions.unsolved(len(batch), targets.n_outputs, batch.folds)
        kernels.bayes.predict(
            self._rule,
            (features.Z, features.shift),
            (targets.values[0], batch.y_index, priors),
            batch.folds.arrays,
            batch.folds.is_partition,
            (out.values, out.error_bound),
        )
        # A variance's terms are always rounded, as if the features were scaled.
        summation_error = data.worst_summation_error(is_scaled=True)
        return Predictions(out.values, ROUNDING * summation_error * out.error_bound)

    def fit_feature_sets(
        self, data: Data, batch: Batch, columns: Array, bounds: Array
    ) -> Predictions:
        targets, folds = data.targets, batch.folds
        priors = read_priors(self.estimator.priors, targets.n_classes)
        out = Predictions.unsolved(len(batch), targets.n_outputs, folds, len(bounds) - 1)
        Z, facts = data.keep(NaiveBayes, lambda: _described(data.features, folds))
        kernels.bayes_sets.predict(
            self._rule,
            (Z, facts, columns, bounds),
            (targets.values[0], batch.y_index, priors),
            folds.arrays,
            (out.values, out.error_bound),
        )
        factor = ROUNDING * data.worst_summation_error(is_scaled=True)
        return Predictions(out.values, factor * out.error_bound)

    @property
    def _rule(self) -> tuple[float, bool]:
        return float(self.estimator.var_smoothing), bool(getattr(self.scaler, "with_std", False))


def _described(features: Features, folds: Folds) -> tuple[Array, Array]:
    """Z by column, and each fold's `facts`, as `kernels.bayes_sets` takes them."""
    Z, offsets, facts = features.Z[:, :-1], features.shift**2, []
    for train, test in folds.pairs():
        spreads, summed = Z[train].var(axis=0), Z if folds.train is None else Z[train]
        sizes = np.einsum("ij,ij->j", summed, summed) / len(train)
        # A scaler treats a column with very little variance as constant.
        is_safe = spreads > 4 * (len(train) * 2.0**-52) ** 2 * offsets
        errors = np.where(sizes, np.where(is_safe, sizes / spreads, np.inf), 1.0)
        facts.append([spreads, errors, sizes, np.max(Z[test] ** 2, axis=0), offsets])
    return np.ascontiguousarray(features.Z.T), np.array(facts)
