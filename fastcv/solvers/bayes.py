"""`GaussianNB`."""

from typing import Any, ClassVar

from sklearn.naive_bayes import GaussianNB

import fastcv_kernels as kernels
from fastcv.rowsets import Block
from fastcv.solvers.by_fold import FoldModel
from fastcv.solvers.data import Data
from fastcv.solvers.links import Logits
from fastcv.solvers.priors import read_priors
from fastcv.solvers.protocol import Predictions
from fastcv.solvers.rounding import ROUNDING
from fastcv.solvers.steps import ANY


class NaiveBayes(FoldModel):
    KNOWN: ClassVar = {GaussianNB: {"priors": ANY, "var_smoothing": ANY}}
    link = Logits(("predict", "predict_proba", "predict_log_proba"))

    @staticmethod
    def absorbs_scaler(estimator: Any) -> bool:
        """It changes only the smoothing."""
        return True

    def check(self, data: Data) -> None:
        read_priors(self.estimator.priors, data.targets.n_classes)

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 2e-6 + 1e-9 * n_rows * (n_features + 8)

    def in_batch(self, data: Data, block: Block) -> Predictions:
        features, targets = data.features, data.targets
        priors = read_priors(self.estimator.priors, targets.n_classes)
        out = Predictions.unsolved(len(block), targets.n_outputs, block.folds)
        kernels.bayes.predict(
            (float(self.estimator.var_smoothing), bool(getattr(self.scaler, "with_std", False))),
            (features.Z, features.shift),
            (targets.values[0], block.orders, priors),
            block.folds.arrays,
            block.folds.is_partition,
            (out.values, out.slack),
        )
        pile_up = data.worst_pile_up(is_scaled=True)  # A variance's terms are always rounded.
        return Predictions(out.values, ROUNDING * pile_up * out.slack)
