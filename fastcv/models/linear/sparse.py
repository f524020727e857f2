"""A ridge on sparse X, by the conjugate gradients that scikit-learn uses there.

They stop early, so each sum is made in scikit-learn's order. All right-hand sides of a batch take
their steps together, in one sparse product.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastcv import threads
from fastcv.models.base import Model
from fastcv.models.data import Data, Targets, UnsupportedError
from fastcv.models.decisions import TestedRows
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, spans
from fastcv_kernels import Array

# The vectors that take their steps together hold about this many numbers.
_LARGEST_BATCH = 2**19


class SparseRidge(Model):
    def check(self, data: Data) -> None:
        model, targets = self.estimator, data.targets
        is_plain = (
            data.weight is None and data.scaler_weight is None and targets.class_weight is None
        )
        has_one_column = targets.n_classes or np.ndim(targets.given) == 1
        if not (getattr(model, "solver", None) == "auto" and is_plain and has_one_column):
            raise UnsupportedError(
                'On sparse X, the solver takes a ridge with solver="auto", no weights and a flat y.'
            )
        if data.is_narrow or targets.is_narrow or not _solves_as_expected():
            raise UnsupportedError("On sparse X, the solver needs float64 and SciPy's usual steps.")

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        """The last bits of a long product depend on BLAS's threads."""
        return False

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        trained, tested, targets = data.X[train], data.X[test], data.targets
        if self.scaler is not None:
            if self.scaler.with_mean:
                return None
            scaler = clone(self.scaler)
            trained, tested = scaler.fit_transform(trained), scaler.transform(tested)
        rows, step = TestedRows(tested, classifies=False), _LARGEST_BATCH // max(trained.shape)
        trained, means = self.prepared(trained)

        def fit(labels: Array) -> tuple[Array, Array]:
            found, numbers = [], targets.as_numbers(labels)
            for some in spans(len(labels), step // targets.n_outputs):
                for slopes, levels in zip(*self.train(trained, means, numbers[some]), strict=True):
                    values, error_bound = rows.predict(slopes, levels)
                    size = 0.0 if means is None else np.max(np.abs(slopes) @ np.abs(means))
                    found.append((values, [error_bound + ROUNDING * size * len(test) ** 0.5]))
            every, bounds = zip(*found, strict=True)
            return np.array(every), np.array(bounds)

        return fit

    def prepared(self, X: Any) -> tuple[Any, Array | None]:
        """The training rows as the real solver gets them, and their means if it needs those.

        A classifier multiplies the rows by weights of 1, which changes the order of their entries.
        """
        ones = np.ones(X.shape[0]) if is_classifier(self.estimator) else None
        means = mean_variance_axis(X, 0, ones)[0] if self.estimator.fit_intercept else None
        return X if ones is None else diags_array(ones) @ X, means

    def train(self, X: Any, means: Array | None, targets: Array) -> tuple[Array, Array]:
        """The slopes and intercepts for targets[permutations, outputs, rows]."""
        model, (n, p), transposed = self.estimator, X.shape, X.T
        levels, ones = targets.mean(axis=2) * (means is not None), np.ones(n)

        def forward(vectors: Array) -> Array:
            out = np.ascontiguousarray((X @ vectors.T).T)
            return out if means is None else out - np.vecdot(vectors, means)[:, np.newaxis]

        def backward(vectors: Array, sums: Array | None = None) -> Array:
            out = np.ascontiguousarray((transposed @ vectors.T).T)
            sums = np.vecdot(vectors, ones) if sums is None else sums
            return out if means is None else out - sums.reshape(-1, 1) * means

        centred = targets - levels[..., np.newaxis]
        sides = centred.reshape(-1, n)
        if p > n:
            slopes = backward(self._solve(lambda v: forward(backward(v)), sides, 10 * n))
        else:
            # scikit-learn holds each row's outputs side by side, and BLAS then adds in another way.
            strided = np.ascontiguousarray(centred.transpose(0, 2, 1)).transpose(0, 2, 1)
            sides = backward(sides, np.vecdot(strided, ones))
            slopes = self._solve(lambda v: backward(forward(v)), sides, model.max_iter or 10 * p)
        slopes = slopes.reshape(*targets.shape[:2], p)
        return slopes, levels if means is None else levels - slopes @ means

    def _solve(self, multiply: Callable[[Array], Array], sides: Array, limit: int) -> Array:
        """Solve multiply(x) + alpha x = each row of `sides`."""
        out, residuals, directions = np.zeros_like(sides), sides.copy(), np.zeros_like(sides)
        squares, going = np.vecdot(sides, sides), np.arange(len(sides))
        enough, before, is_set = (
            self.estimator.tol * np.sqrt(squares),
            np.ones(len(sides)),
            squares > 0,
        )
        for _ in range(limit):
            threads.raise_if_stopped()
            if not (is_open := ~(np.sqrt(squares) < enough[going]) & is_set[going]).all():
                going, squares, before = going[is_open], squares[is_open], before[is_open]
                residuals, directions = residuals[is_open], directions[is_open]
            if not len(going):
                break
            directions = directions * (squares / before)[:, np.newaxis] + residuals
            images = multiply(directions) + self.estimator.alpha * directions
            steps = (squares / np.vecdot(directions, images))[:, np.newaxis]
            out[going] += steps * directions
            residuals -= steps * images
            before, squares = squares, np.vecdot(residuals, residuals)
        return out


@cache
def _solves_as_expected() -> bool:
    """Whether this gives the coefficients that the public `fit` does."""
    table = np.sin(np.arange(600.0).reshape(20, 30) ** 2).clip(0.2) - 0.2
    cases = (
        (Ridge(), table, np.cos(np.arange(20.0))),
        (RidgeClassifier(), table.T, np.arange(30) % 3),
    )
    with suppress(TypeError, ValueError):
        for model, dense, y in cases:
            X = csr_array(dense)
            targets = Targets.of_numbers(y) if type(model) is Ridge else Targets.of_classes(y, None)
            solver = SparseRidge(model)
            slopes = solver.train(*solver.prepared(X), targets.numbers[np.newaxis])[0]
            if not np.array_equal(slopes.ravel(), model.fit(X, y).coef_.ravel()):
                return False
        return True
    return False
