"""`PLSRegression` with one target. Each component is one matrix product for all permutations."""

from typing import Any, ClassVar

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit
from fastcv_kernels import Array

# To estimate rounding error, each fit is repeated with every product perturbed by many roundings.
# The error bound is this many times the difference between the two fits.
_SAFETY = 4
# Below this share of its usual size, a component or a residual is mostly rounding error.
_LEAST_SHARE = 1e-7
# scikit-learn stops, with a warning, at a residual of about 1e-15 in whatever units y has.
_LEAST_RESIDUAL = 1e-12


class PartialLeastSquares(Model):
    """With Z the scaled features, a component is Z Z' times the residual, made orthogonal."""

    supported_params: ClassVar = {
        PLSRegression: {
            **dict.fromkeys(("max_iter", "n_components", "scale", "tol"), ANY),
            "copy": (True,),
        }
    }
    examples = (PLSRegression(),)
    # The real estimator centres the rows that it predicts in their own type.
    input_tags = InputTags(float32="unstable", writes_to_copy=True)
    path_params = ("n_components",)
    copies = 3

    def check(self, data: Data) -> None:
        if data.targets.n_outputs > 1 or self.estimator.max_iter == 1:
            raise UnsupportedError("The solver takes one column of y, and a max_iter above 1.")

    @property
    def probe_params(self) -> dict[str, Any]:
        return {"n_components": 1}

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 2e-4 + 1e-8 * n_rows * n_features

    def seconds_again(self, n_rows: int, n_features: int) -> float:
        return int(self.estimator.n_components) * n_rows * (2e-8 + 2e-10 * min(n_rows, n_features))

    def workspace(self, n_rows: int, n_features: int) -> int:
        return n_rows**2 * (n_rows < 2 * n_features)

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        n_components, n, scales = int(self.estimator.n_components), len(train), self.estimator.scale
        if n_components > min(n - 1, data.X.shape[1]):
            return None
        key = scales, train.tobytes(), test.tobytes()
        factors, size, offset = data.keep_latest(key, lambda: _products(data, train, test, scales))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (n_components, n + len(test)))
        noise = ROUNDING * size * offset * data.worst_summation_error(is_scaled=True) * signs

        def fit(targets: Array) -> tuple[Array, Array]:
            levels = targets.mean(axis=2)
            centred = targets[:, 0] - levels
            plain, is_clear = _predict(factors, size, centred, np.zeros_like(noise))
            norms = np.linalg.norm(targets, axis=2)
            perturbed, _ = _predict(
                factors, size, centred + ROUNDING * norms / n**0.5 * signs[0, :n], noise
            )
            error_bound = _SAFETY * np.linalg.norm(plain - perturbed, axis=1, keepdims=True)
            error_bound += ROUNDING * (
                norms * (len(test) / n) ** 0.5 + np.linalg.norm(plain, axis=1, keepdims=True)
            )
            return (plain + levels)[:, np.newaxis], np.where(is_clear, error_bound, np.inf)

        return fit


def _products(
    data: Data, train: Array, test: Array, scales: bool
) -> tuple[list[Array], float, float]:
    """Factors of the products of the training rows of Z with those and the test rows.

    With them come the size of an entry's rounding error in such a product with a unit vector, and
    how many times the features' means magnify that.
    """
    table, n = data.X[np.concatenate([train, test])], len(train)
    means = table[:n].mean(axis=0)
    table -= means
    spreads = table[:n].std(axis=0, ddof=1)
    if scales:
        table /= np.where(spreads == 0, 1.0, spreads)
        means /= np.where(spreads == 0, 1.0, spreads)
    squares = np.einsum("ij,ij->", table[:n], table[:n])
    offset = 1 + np.sqrt(n * (means @ means) / squares)
    trained = np.ascontiguousarray(table[:n])
    factors = [trained @ table.T] if n < 2 * table.shape[1] else [trained, table.T]
    return factors, float(squares / np.sqrt(n)), float(offset)


def _predict(
    factors: list[Array], size: float, centred: Array, noise: Array
) -> tuple[Array, Array]:
    """The test rows' predictions of centred[permutations, n], and which fits are not degenerate."""
    n, residuals, scores = centred.shape[1], centred.copy(), list[Array]()
    predicted = np.zeros((len(centred), noise.shape[1] - n))
    least = np.maximum(_LEAST_SHARE * np.linalg.norm(centred, axis=1), _LEAST_RESIDUAL * n**0.5)
    is_clear = np.ones(len(centred), bool)
    for errors in noise:
        lengths, score = np.linalg.norm(residuals, axis=1), residuals
        for factor in factors:
            score = score @ factor
        score += lengths[:, np.newaxis] * errors
        for earlier in scores:
            score -= np.vecdot(score[:, :n], earlier[:, :n])[:, np.newaxis] * earlier
        norms = np.linalg.norm(score[:, :n], axis=1)
        is_clear &= (lengths > least) & (norms > _LEAST_SHARE * size * lengths)
        scores.append(score := score / norms[:, np.newaxis])
        explained = np.vecdot(score[:, :n], residuals)[:, np.newaxis] * score
        residuals -= explained[:, :n]
        predicted += explained[:, n:]
    return predicted, is_clear[:, np.newaxis]
