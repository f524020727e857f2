"""`GaussianNB`."""

from typing import Any, ClassVar

import numpy as np
from sklearn.naive_bayes import GaussianNB

import fastcv_kernels as kernels
from fastcv.data.folds import Batch
from fastcv.models.base import Model
from fastcv.models.data import Data, read_priors
from fastcv.models.parameters import ANY
from fastcv.models.responses import Logits
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions
from fastcv_kernels import Array


class NaiveBayes(Model):
    supported_params: ClassVar = {GaussianNB: {"priors": ANY, "var_smoothing": ANY}}
    examples = (GaussianNB(),)
    kernels = ("bayes",)
    equal_rows = "alike"
    fits_feature_sets = True
    response_map = Logits(("predict", "predict_proba", "predict_log_proba"))

    @staticmethod
    def absorbs_scaler(estimator: Any) -> bool:
        """Scaling the features changes only the effect of `var_smoothing`."""
        return True

    def check(self, data: Data) -> None:
        read_priors(self.estimator.priors, data.targets.n_classes)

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
        features, targets, folds = data.features, data.targets, batch.folds
        count, n_classes = len(bounds) - 1, targets.n_classes
        out = Predictions.unsolved(len(batch), targets.n_outputs, folds, count)
        powers = data.keep(NaiveBayes, lambda: np.hstack([features.Z, features.Z**2]))
        codes = targets.values[0].take(batch.y_index.T)[:, np.newaxis]
        members = 1.0 * (codes == np.c_[:n_classes]).reshape(len(codes), -1)

        def sums_over(rows: Any) -> Array:
            sums: Array = powers[rows].T @ members[rows]
            return sums.reshape(2, -1, n_classes, len(batch))

        whole = sums_over(...) if folds.train is None else None
        for fold in range(folds.n_folds):
            test, start = folds.test[fold], count * folds.test.span(fold).start
            sums = sums_over(folds.training_rows(fold) if whole is None else test)
            kernels.bayes_sets.predict(
                (*self._rule, whole is not None),
                (features.Z[test].T.copy(), features.shift, columns, bounds),
                (
                    sums,
                    sums if whole is None else whole,
                    read_priors(self.estimator.priors, n_classes),
                ),
                (out.values, start, out.error_bound, count * fold),
            )
        factor = ROUNDING * data.worst_summation_error(is_scaled=True)
        return Predictions(out.values, factor * out.error_bound)

    @property
    def _rule(self) -> tuple[float, bool]:
        return float(self.estimator.var_smoothing), bool(getattr(self.scaler, "with_std", False))
