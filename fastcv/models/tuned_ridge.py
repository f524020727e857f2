"""`RidgeCV` and `RidgeClassifierCV`, which choose a penalty by leaving out each training row.

One eigendecomposition of a fold gives every penalty's leave-one-out errors, for all permutations.
"""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import RidgeClassifierCV, RidgeCV

from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.responses import ResponseMap
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit
from fastcv_kernels import Array

_SHARED = {"alphas": ANY, "fit_intercept": ANY, "store_cv_results": ANY}
_SHARED |= dict.fromkeys(("cv", "scoring"), (None,))


class TunedRidge(Model):
    supported_params: ClassVar = {
        RidgeCV: {**_SHARED, "gcv_mode": ANY, "alpha_per_target": (False,)},
        RidgeClassifierCV: {**_SHARED, "class_weight": ANY},
    }
    equal_rows = "product"
    examples = RidgeCV(), RidgeClassifierCV()
    input_tags = InputTags(sample_weight="any")
    response_map = ResponseMap(bounds_each=False)

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        alphas = np.atleast_1d(estimator.alphas)
        are_numbers = alphas.ndim == 1 and alphas.dtype.kind in "iuf"
        if not (are_numbers and alphas.size and alphas.min() > 0):
            raise UnsupportedError("The solver needs alphas to be positive numbers.")
        self.alphas = np.unique(alphas.astype(np.float64))

    def check(self, data: Data) -> None:
        if data.has_zero_weight:
            raise UnsupportedError("The solver needs the weights of a tuned ridge to be above 0.")

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 4 * super().seconds(n_rows, n_features)

    def seconds_again(self, n_rows: int, n_features: int) -> float:
        if self.class_weight is not None:
            return self.seconds(n_rows, n_features)
        return 1e-10 * n_rows * (20 + min(n_rows, n_features)) * (2 + len(self.alphas))

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        return (n_train + n_test) * (n_features + min(n_train, n_features) + len(self.alphas))

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        targets, weights = data.targets, data.row_weights[train]
        if len(train) < 3:
            return None
        decompose = partial(_Spectrum, self, data, data.table[train], data.table[test])
        if targets.class_weight is None:
            spectrum = decompose(weights)
            return lambda values: spectrum.predict(targets.as_numbers(values))

        def predict_each(codes: Array) -> tuple[Array, Array]:
            spectra = (decompose(weights * targets.class_factors(y)[y]) for y in codes[:, 0])
            signs = targets.as_numbers(codes)[:, np.newaxis]
            values, error_bound = zip(*map(_Spectrum.predict, spectra, signs), strict=True)
            return np.vstack(values), np.vstack(error_bound)

        return predict_each


class _Spectrum:
    """The weighted, centred training rows are A, and y is weighted and centred likewise.

    With `basis` B and a penalty's `inverses` D: for wide data, B holds the eigenvectors of A A' and
    the residuals are a multiple of B D B'y; for tall data, B is A times those of A'A, and they are
    y - B D B'y. Dividing by `divisors` leaves each row out.
    """

    def __init__(
        self, model: TunedRidge, data: Data, train: Array, test: Array, weights: Array
    ) -> None:
        alphas, centres = model.alphas, bool(model.estimator.fit_intercept)
        self._roots, self._shares = np.sqrt(weights), centres * weights / weights.sum()
        origin = self._shares @ train
        A, tested = (train - origin) * self._roots[:, np.newaxis], test - origin
        self._is_wide = len(A) <= A.shape[1]
        values, vectors = np.linalg.eigh(A @ A.T if self._is_wide else A.T @ A)
        self._basis = vectors if self._is_wide else A @ vectors
        self._across = vectors.T @ (A @ tested.T if self._is_wide else tested.T)
        self._inverses = 1 / (values + alphas[:, np.newaxis])
        spans = self._inverses @ (self._basis**2).T
        if self._is_wide:
            self._divisors = spans - self._shares / alphas[:, np.newaxis]
            self._growth = 1 / (alphas * self._divisors.min(axis=1))
        else:
            self._divisors = 1 - spans - self._shares
            self._growth = 1 / self._divisors.min(axis=1)
        # The rounding of the decomposition and of the centring, against the least eigenvalue.
        offset = np.linalg.norm(origin) * np.sqrt(weights.sum())
        least = alphas if self._is_wide else np.maximum(values[0], 0) + alphas
        of_products = data.product_summation_error()
        self._conditions = 1 + 2 * of_products * values[-1] / least + offset / np.sqrt(least)
        self._reach = np.linalg.norm(tested) + np.sqrt(len(test)) * np.linalg.norm(origin)
        self._reach = self._reach / np.sqrt(least)
        self._gains = np.sqrt(self._inverses**2 @ np.einsum("ij,ij->i", self._across, self._across))
        self._gains *= 1.0 if self._is_wide else np.sqrt(values[-1] + alphas)
        # The errors of the real estimator's means grow with the rows, and move every prediction.
        scale = np.sqrt(len(A) * len(test))
        by_feature = scale * data.feature_summation_error(is_scaled=False)
        self._by_level = scale * data.target_summation_error
        self._by_solution = vectors[:, :0] if self._is_wide else vectors.T * (by_feature * origin)

    def predict(self, targets: Array) -> tuple[Array, Array]:
        """As a `FoldFit`, for targets that are numbers."""
        count, outputs, n = targets.shape
        levels = targets.reshape(-1, n) @ self._shares[:, np.newaxis]
        y = (targets.reshape(-1, n) - levels) * self._roots
        projected, losses = y @ self._basis, np.empty((len(self._inverses), count))
        for loss, inverses, divisors in zip(losses, self._inverses, self._divisors, strict=True):
            mapped = (projected * inverses) @ self._basis.T
            left_out = ((mapped if self._is_wide else y - mapped) / divisors).reshape(count, -1)
            loss[:] = np.sqrt(np.einsum("ij,ij->i", left_out, left_out))
        sizes = np.linalg.norm(y, axis=1).reshape(count, outputs)
        raw = np.abs(levels).reshape(count, outputs) * np.linalg.norm(self._roots)
        # The real choice is the same if no other penalty's error could come within reach.
        scales = self._conditions[:, np.newaxis] * (np.linalg.norm(sizes, axis=1) + losses)
        scales += np.linalg.norm(raw, axis=1)
        doubts = ROUNDING * np.abs(self._growth[:, np.newaxis]) * scales
        best, each = losses.argmin(axis=0), np.arange(count)
        rivals = np.sum(~(losses - doubts > (losses + doubts)[best, each]), axis=0)
        solutions = projected * self._inverses[best].repeat(outputs, axis=0)
        values = solutions @ self._across + levels
        drift = np.linalg.norm(solutions @ self._by_solution, axis=1).reshape(count, outputs)
        drift += self._by_level * np.abs(levels).reshape(count, outputs)
        gain = (self._conditions * self._gains + self._reach)[best, np.newaxis]
        rows = np.sqrt(values.shape[1] / (self._roots @ self._roots))
        error_bound = gain * sizes + (self._gains[best, np.newaxis] + rows) * (raw + sizes) + drift
        divides_safely = np.all((self._growth > 0) & (ROUNDING * self._growth < 1))
        error_bound[(rivals != 1) | ~divides_safely] = np.inf
        return values.reshape(count, outputs, -1), ROUNDING * error_bound
