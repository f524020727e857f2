"""`GaussianNB`."""

from typing import Any, ClassVar

from sklearn.naive_bayes import GaussianNB

import fastcv_kernels as kernels
from fastcv.data.folds import Batch
from fastcv.models.base import Model
from fastcv.models.data import Data, read_priors
from fastcv.models.parameters import ANY
from fastcv.models.responses import Logits
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions


class NaiveBayes(Model):
    supported_params: ClassVar = {GaussianNB: {"priors": ANY, "var_smoothing": ANY}}
    examples = (GaussianNB(),)
    kernels = ("bayes",)
    equal_rows = "alike"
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
            (float(self.estimator.var_smoothing), bool(getattr(self.scaler, "with_std", False))),
            (features.Z, features.shift),
            (targets.values[0], batch.y_index, priors),
            batch.folds.arrays,
            batch.folds.is_partition,
            (out.values, out.error_bound),
        )
        # A variance's terms are always rounded, as if the features were scaled.
        summation_error = data.worst_summation_error(is_scaled=True)
        return Predictions(out.values, ROUNDING * summation_error * out.error_bound)
