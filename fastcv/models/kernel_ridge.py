"""`KernelRidge`: each fold is one linear map from its training targets to its predictions."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpotrf
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels

from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit
from fastcv_kernels import Array

_MOST_KEPT_ROWS = 4096


class KernelRegression(Model):
    supported_params: ClassVar = {
        KernelRidge: {
            **dict.fromkeys(("alpha", "coef0", "degree", "gamma", "kernel_params"), ANY),
            "kernel": ("linear", "poly", "polynomial", "rbf", "laplacian", "cosine", "precomputed"),
        }
    }
    examples = KernelRidge(), KernelRidge(kernel="rbf")
    input_tags = InputTags(sample_weight="float64")

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if not (isinstance(estimator.alpha, Real) and float(estimator.alpha) > 0):
            raise UnsupportedError("The solver takes one positive number for KernelRidge's alpha.")
        self._form = {name: getattr(estimator, name) for name in ("gamma", "degree", "coef0")}
        is_definite = estimator.coef0 >= 0 and estimator.degree >= 1 and estimator.degree % 1 == 0
        if estimator.kernel.startswith("poly") and not is_definite:
            raise UnsupportedError("The solver needs a whole degree, and a coef0 of at least 0.")

    def check(self, data: Data) -> None:
        is_square = type(data.X) is np.ndarray and data.X.shape == data.X.shape[:1] * 2
        if self.estimator.kernel == "precomputed" and not (is_square and _is_a_kernel(data)):
            raise UnsupportedError(
                "The solver needs a precomputed kernel to be symmetric and positive semidefinite."
            )

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 3 * n_rows**2

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + 5e-11 * n_rows**3

    def seconds_again(self, n_rows: int, n_features: int) -> float:
        return 1e-6 + 2e-11 * n_rows**2

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        return n_train * n_test

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        alpha, roots = float(self.estimator.alpha), np.sqrt(data.row_weights[train])
        both = self._kernel(data, np.concatenate([train, test]), train) * roots
        matrix, across = both[: len(train)] * roots[:, np.newaxis], both[len(train) :]
        size, cancellation = np.linalg.norm(matrix), self._cancellation(data)
        if not (roots.any() and alpha > 1e-12 * size * cancellation):
            return None
        matrix.flat[:: len(train) + 1] += alpha
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        mapping = cho_solve(factor, across.T, check_finite=False)
        # An entry's error, in the matrix or across, meets dual weights of at most |y| / alpha.
        errors = (size + alpha) * np.linalg.norm(mapping) + np.linalg.norm(across)
        gain = ROUNDING * cancellation * errors / alpha * roots.max()
        mapping *= roots[:, np.newaxis]

        def predict(targets: Array) -> tuple[Array, Array]:
            values = targets.reshape(-1, len(train)) @ mapping
            return values.reshape(*targets.shape[:2], -1), gain * np.linalg.norm(targets, axis=2)

        return predict

    def _kernel(self, data: Data, rows: Array, columns: Array) -> Array:
        def between(*tables: Array) -> Array:
            return pairwise_kernels(  # type: ignore[no-any-return]
                *tables, metric=self.estimator.kernel, filter_params=True, **self._form
            )

        if self.estimator.kernel == "precomputed":
            return data.table[np.ix_(rows, columns)]  # type: ignore[no-any-return]
        if len(data.X) > _MOST_KEPT_ROWS or not data.pairs_repay:
            return between(data.table[rows], data.table[columns])
        key = KernelRegression, self.estimator.kernel, *self._form.values()
        return data.keep(key, lambda: between(data.table))[rows].take(columns, axis=1)

    def _cancellation(self, data: Data) -> float:
        """An entry's relative error in roundings. Distances come from squares about the origin."""
        if self.estimator.kernel != "rbf":
            return float(self.estimator.degree) if self.estimator.kernel.startswith("poly") else 1.0
        gamma = 1 / data.X.shape[1] if self.estimator.gamma is None else self.estimator.gamma
        return float(1 + gamma * np.einsum("ij,ij->i", data.table, data.table).max())


def _is_a_kernel(data: Data) -> bool:
    """Whether that holds to within rounding, as the error bound supposes."""

    def decide() -> bool:
        matrix, size = data.table, np.linalg.norm(data.table)
        raised = matrix + 1e-13 * size * np.eye(len(matrix))
        return bool(
            np.linalg.norm(matrix - matrix.T) <= ROUNDING * size / 4 and not dpotrf(raised)[1]
        )

    return data.keep(_is_a_kernel, decide)
