"""Which discriminants the solver accepts, and how it fits each."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import fastcv_kernels as kernels
from fastcv.data.folds import Batch, Folds
from fastcv.models.base import Model
from fastcv.models.data import Data, UnsupportedError, read_priors
from fastcv.models.discriminant.shrunk import fit_shrunk
from fastcv.models.discriminant.whitened import LEAST_SEPARATION, fit_whitened
from fastcv.models.features import Features
from fastcv.models.parameters import ANY
from fastcv.models.responses import Logits
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, Predictions, one_by_one
from fastcv_kernels import Array

_LARGEST_IN_LANES, _MOST_KEPT_FOLDS = 160, 64


class Discriminant(Model):
    supported_params: ClassVar = {
        LinearDiscriminantAnalysis: {
            **dict.fromkeys(("priors", "shrinkage", "store_covariance", "tol"), ANY),
            "covariance_estimator": (None,),
            "n_components": (None,),
            "solver": ("svd", "lsqr"),
        }
    }
    equal_rows = "product"
    examples = LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis("lsqr", "auto")
    kernels = ("discriminant",)
    response_map = Logits()

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if estimator.solver == "svd" and estimator.shrinkage is not None:
            raise UnsupportedError("LinearDiscriminantAnalysis takes shrinkage with solver='lsqr'.")
        if estimator.solver == "svd" and estimator.store_covariance:
            raise UnsupportedError("store_covariance=False has a solver, and gives the same model.")

    @staticmethod
    def absorbs_scaler(estimator: Any) -> bool:
        """The default solver scales each column for itself."""
        return bool(estimator.solver == "svd")

    def check(self, data: Data) -> None:
        read_priors(self.estimator.priors, data.targets.n_classes)

    def seconds(self, n_rows: int, n_features: int) -> float:
        is_batched = self.estimator.solver == "svd" and n_features < min(n_rows, _LARGEST_IN_LANES)
        return super().seconds(n_rows, n_features) / (8 if is_batched else 1)

    def fit_batch(self, data: Data, batch: Batch) -> Predictions | None:
        folds, targets, (n, p) = batch.folds, data.targets, data.X.shape
        is_tall = p <= _LARGEST_IN_LANES and p + targets.n_classes < n - folds.test.sizes.max()
        if self.estimator.solver != "svd" or folds.train is not None or not is_tall:
            return None
        features, tol, count = data.features, float(self.estimator.tol), targets.n_classes
        if (whole := data.keep(Discriminant, lambda: _whole_scatter(features))) is None:
            return None
        grams = np.empty((0, p + 1, p + 1))
        if folds.shared and folds.n_folds <= _MOST_KEPT_FOLDS:
            grams = data.keep((Discriminant, Folds), lambda: _test_grams(features, folds))
        out = Predictions.unsolved(len(batch), targets.n_outputs, folds)
        between = np.empty((len(batch), folds.n_folds, count, count))
        kernels.discriminant.predict(
            tol,
            (features.Z, features.gram, features.shift, *whole, grams),
            (targets.values[0], batch.y_index, read_priors(self.estimator.priors, count)),
            folds.arrays,
            (out.values, out.error_bound, between),
        )
        out.error_bound[np.einsum("pfcc->pf", between) < LEAST_SEPARATION**2] = np.inf
        if count > 2:  # The real fit drops any direction in which the classes barely differ.
            spreads = np.linalg.eigvalsh(np.nan_to_num(between))
            keeps_all = spreads[..., -min(count - 1, p)] > 4 * tol**2 * spreads[..., -1]
            out.error_bound[~keeps_all] = np.inf
        return Predictions(out.values, self._rounding(data) * out.error_bound)

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        model, targets = self.estimator, data.targets
        if len(train) <= targets.n_classes:
            return None
        rows, given = (data.X[train], data.X[test]), read_priors(model.priors, targets.n_classes)
        if model.solver == "svd":
            fit = partial(fit_whitened, *rows, model.tol, data.rounding)
        else:
            fit = partial(fit_shrunk, *rows, model.shrinkage)

        def decide(codes: Array) -> tuple[Array, float] | None:
            priors = np.where(np.isnan(given), np.bincount(codes) / len(codes), given)
            if (found := fit(codes, priors)) is None:
                return None
            values = found[0] + np.log(priors)[:, np.newaxis]
            error_bound = self._rounding(data) * (found[1] + 64)
            return values[1:] - values[0] if len(values) == 2 else values, error_bound

        return one_by_one(decide, (targets.n_outputs, len(test)))

    def _rounding(self, data: Data) -> float:
        """lsqr's variances are added up row by row, as X'y is."""
        of_products = data.product_summation_error(with_targets=self.estimator.solver == "lsqr")
        of_means = data.worst_summation_error(is_scaled=self.scaler is not None)
        return ROUNDING * max(of_means, of_products)


def _whole_scatter(features: Features) -> tuple[Array, float] | None:
    """The diagonal of the inverse scatter of all rows, and their largest leverage."""
    try:
        whitening = np.linalg.inv(np.linalg.cholesky(features.gram)).T
    except np.linalg.LinAlgError:
        return None
    leverages = ((features.Z @ whitening) ** 2).sum(axis=1)
    return (whitening[:-1] ** 2).sum(axis=1), float(leverages.max())


def _test_grams(features: Features, folds: Folds) -> Array:
    tests = (features.take(folds.test[k]) for k in range(folds.n_folds))
    return np.array([Z.T @ Z for Z in tests])
