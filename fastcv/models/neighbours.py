"""`KNeighborsClassifier` and `KNeighborsRegressor`: find the neighbours once, and then only vote.

Where distances tie, the choice among them is the real estimator's, so its own search is used.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

import fastcv_kernels as kernels
from fastcv._compat.estimators import searches_by_brute_force
from fastcv.data.folds import Batch, relabelled
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.neighbour_sweep import NeighbourSweep
from fastcv.models.parameters import ANY
from fastcv.models.responses import Shares
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, Predictions, Schedule, Solver
from fastcv_kernels import Array

_EUCLIDEAN = "euclidean", "l2"
_KNOWN = {
    **dict.fromkeys(("algorithm", "leaf_size", "n_jobs", "n_neighbors", "p"), ANY),
    "metric": ("minkowski", *_EUCLIDEAN, "manhattan", "cityblock", "l1", "chebyshev", "cosine"),
    "metric_params": (None,),
    "weights": ("uniform", "distance", None),
}
# Up to this many distances, one product finds neighbours sooner than scikit-learn can start to.
_FEW_DISTANCES = 2**19
# Weights by distance that are less precise than this come from the real search.
_MOST_DOUBT = 1e-11
_MANY_FOLDS = 16
# Each test row's neighbours, their distances, and the relative error of weights by distance.
_Found = tuple[Array, Array, float]


class Neighbours(Model):
    supported_params: ClassVar = dict.fromkeys((KNeighborsClassifier, KNeighborsRegressor), _KNOWN)
    response_map = Shares()
    predicts_rows_alone = False
    examples = KNeighborsClassifier(), KNeighborsRegressor(weights="distance")
    # Any distance but the Euclidean comes from scikit-learn's own search.
    input_tags = InputTags(float32="widens")
    kernels = ("neighbours",)

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if estimator.n_neighbors is None or not (estimator.p or 0) >= 1:
            raise UnsupportedError(
                "The solver needs a number for n_neighbors, and a p of at least 1."
            )
        self.k, self.by_distance = int(estimator.n_neighbors), estimator.weights == "distance"
        # The length of a row's list of candidates. Models with about as many neighbours share it.
        self._depth = 3 * 2 ** (self.k - 1).bit_length() + 32
        is_default = estimator.metric == "minkowski" and estimator.p == 2
        self._is_euclidean = is_default or estimator.metric in _EUCLIDEAN

    def check(self, data: Data) -> None:
        if not data.targets.n_classes and data.targets.is_narrow:
            raise UnsupportedError(
                "KNeighborsRegressor averages in y's type; the solver needs float64."
            )

    @property
    def batch_key(self) -> Hashable:
        model = self.estimator
        return super().batch_key, self._is_euclidean or (model.metric, model.p)

    def solver(self, models: Sequence[Any], data: Data, schedule: Schedule) -> Solver:
        folds = schedule.folds
        if 2 * folds.test.rows.shape[1] < folds.n_rows and not schedule.is_permuted:
            data = replace(data, pairs_repay=False)
        is_shared = len(models) > 1 and schedule.sizes is None and not schedule.is_permuted
        if is_shared and (folds.n_folds < _MANY_FOLDS or not self._is_euclidean):
            return NeighbourSweep(models, data, schedule)
        return super().solver(models, data, schedule)

    @property
    def search_options(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.estimator.get_params().items() if name != "weights"
        }

    def search_key(self, n_train: int) -> Hashable:
        """Equal for Euclidean models whose real searches visit the rows in one order, else None."""
        model = self.estimator
        is_many = self.k >= n_train // 2  # scikit-learn then uses no tree.
        return (model.algorithm, model.leaf_size, is_many) if self._is_euclidean else None

    def nearest(self, data: Data, train: Array, test: Array, depth: int) -> tuple[Array, ...]:
        """As `_candidates`, by this model's distance."""
        if self._is_euclidean:
            return _candidates(data, train, test, depth)
        search = NearestNeighbors(metric=self.estimator.metric, p=self.estimator.p)
        distances, rows = search.fit(data.X[train]).kneighbors(data.X[test], depth)
        reach = distances[:, -1] + (self.estimator.metric == "cosine")
        rounding = data.rounding * (2 + data.X.shape[1])
        return rows, distances**2, rounding * distances[:, -1] * reach

    @staticmethod
    def weight_error(data: Data, squares: Array, errors: Array) -> float:
        """The relative error of weights by distance, or infinity if that is too large.

        It is too large for float32 features, since the real search may round distances to that.
        """
        doubt = float(np.max(errors / squares[:, 0]))
        return doubt if doubt <= _MOST_DOUBT and not data.is_narrow else np.inf

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 4 * n_rows * min(n_rows, self._depth)

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 2e-6 + 4e-9 * n_rows * self.k

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        return 2 * n_test * self.k

    def fit_batch(self, data: Data, batch: Batch) -> Predictions | None:
        folds, n = batch.folds, len(data.X)
        repays = len(batch) > 1 or folds.n_folds >= _MANY_FOLDS or n * n <= _FEW_DISTANCES
        shares_search = self._can_search_here(data) and repays and data.pairs_repay
        if not shares_search or folds.shared or folds.train is not None:
            return None
        rows, depth = np.arange(n, dtype=np.uint32), min(n, self._depth)
        lists = data.keep((Neighbours, depth), lambda: _candidates(data, rows, rows, depth))
        out = Predictions.unsolved(len(batch), data.targets.n_outputs, folds)
        doubts = np.empty(out.error_bound.shape[:2])
        targets = relabelled(data.targets.numbers, batch.y_index)
        arrays = lists, targets, folds.arrays, (out.values, doubts)
        kernels.neighbours.vote(self.k, self.by_distance, *arrays)
        doubts[~(doubts <= _MOST_DOUBT)] = np.inf
        error_bound = self.error_bound(data, doubts[..., None], folds.test.sizes[..., None])
        return Predictions(out.values, error_bound)

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        if len(train) < self.k:
            return None
        found = self._search_here(data, train, test) or self._search_for_real(data, train, test)
        if found is None:
            return None
        rows, distances, doubt = found
        weights = 1 / distances if self.by_distance else np.ones_like(distances)
        is_on_a_row = np.isinf(weights).any(axis=1, keepdims=True)
        weights = np.where(is_on_a_row, np.isinf(weights), weights)
        rows = np.ascontiguousarray(rows, np.uint32)
        error_bound = self.error_bound(data, doubt, len(test))

        def vote(targets: Array) -> tuple[Array, Array]:
            values = np.empty((len(targets), data.targets.n_outputs, len(test)))
            kernels.neighbours.average(rows, weights, data.targets.as_numbers(targets), values)
            return values, error_bound

        return vote

    def error_bound(self, data: Data, doubt: Any, n_rows: Any) -> Array:
        """Return the error bound, given the weights' relative error `doubt`.

        Unweighted votes for classes are counted exactly.
        """
        is_exact = data.targets.n_classes and not self.by_distance
        each = 2 * doubt + (0.0 if is_exact else ROUNDING * np.sqrt(self.k))
        if data.targets.n_classes:
            return each * np.ones(data.targets.n_outputs)  # type: ignore[no-any-return]
        return each * np.sqrt(n_rows) * np.abs(data.targets.values).max(axis=1)  # type: ignore[no-any-return]

    def _can_search_here(self, data: Data) -> bool:
        """Weights by distance in float32 need the real search; see `weight_error`."""
        return self._is_euclidean and not (self.by_distance and data.is_narrow)

    def _search_here(self, data: Data, train: Array, test: Array) -> _Found | None:
        """Search by one product. Return None if that is slow, or rounding could decide."""
        k = self.k
        is_small = len(train) * len(test) <= _FEW_DISTANCES
        if not (self._can_search_here(data) and k < len(train) and is_small):
            return None
        rows, squares, errors = _candidates(data, train, test, k + 1)
        doubt = self.weight_error(data, squares, errors) if self.by_distance else 0.0
        is_sure = np.isfinite(doubt) and np.all(squares[:, k] - squares[:, k - 1] > errors)
        return (rows[:, :k], np.sqrt(squares[:, :k]), doubt) if is_sure else None

    def _search_for_real(self, data: Data, train: Array, test: Array) -> _Found | None:
        k, tested, options = (
            self.k,
            data.X[test].astype(data.dtype, copy=False),
            self.search_options,
        )
        try:
            fitted = NearestNeighbors(**options).fit(data.X[train].astype(data.dtype, copy=False))
            distances, rows = fitted.kneighbors(tested)
        except ValueError:  # The real fit will raise it too.
            return None
        # Such a classifier votes in a search of its own, which may break a tie another way.
        is_apart = data.targets.n_classes and searches_by_brute_force(fitted)
        if is_apart and not (self._is_euclidean or self.by_distance) and k < len(train):
            last, beyond = fitted.kneighbors(tested, k + 1)[0][:, -2:].T
            if np.any(beyond - last <= ROUNDING * beyond):
                return None
        return rows, distances, 0.0


def _candidates(data: Data, train: Array, test: Array, depth: int) -> tuple[Array, Array, Array]:
    """The `lists` of `kernels.neighbours`: each test row's nearest, by place among `train`."""
    Z = data.features.Z[:, :-1]
    trained, tested = Z[train], Z[test]
    lengths = np.einsum("ij,ij->i", tested, tested)
    if len(train) * len(test) <= _FEW_DISTANCES:
        squares = np.einsum("ij,ij->i", trained, trained) - 2 * tested @ trained.T
        rows = squares.argpartition(depth - 1, axis=1)[:, :depth]
        rows = np.take_along_axis(rows, np.take_along_axis(squares, rows, 1).argsort(axis=1), 1)
        squares = np.maximum(np.take_along_axis(squares, rows, 1) + lengths[:, np.newaxis], 0)
    else:
        distances, rows = NearestNeighbors(n_neighbors=depth).fit(trained).kneighbors(tested)
        squares = distances**2
    # The real search may expand the squares about the origin of X, and this one about that of Z.
    reach = np.sqrt(lengths) + np.linalg.norm(data.features.shift) + np.sqrt(squares[:, -1])
    errors = ROUNDING * (2 + np.sqrt(Z.shape[1]) / 8) * reach**2
    return np.ascontiguousarray(rows, np.uint32), np.ascontiguousarray(squares), errors
