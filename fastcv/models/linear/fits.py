"""Choose the algebra by which a linear model fits each batch of permutations."""

from functools import cached_property

import numpy as np

import fastcv_kernels as kernels
from fastcv.data.folds import Batch, Folds, RowSets, relabelled
from fastcv.models.data import Data
from fastcv.models.linear.design import Design, ProductSummationError, Rule
from fastcv.models.linear.fixed import FactoredFolds
from fastcv.models.linear.from_scratch import FromScratch
from fastcv.models.linear.per_permutation import PerPermutationGram, PerPermutationHat
from fastcv.models.linear.weights import Weights
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import Predictions
from fastcv.models.times import Times
from fastcv_kernels import Array

_SECONDS_PER_MULTIPLY = 2e-10
_SECONDS_PER_FACTORING = 2e-4
# Sharing sums does not repay if more classes than this have weights, as each needs its own sums.
_MANY_CLASSES = 8
# Other times may widen an error bound this much before each fit is made with its own test rows.
_MOST_GROWTH = 100


class LinearFits:
    """A linear model on one data set."""

    def __init__(self, data: Data, rule: Rule) -> None:
        self._data, self._rule = data, rule
        self._targets = data.targets.numbers
        self._norms = data.targets.norms * data.target_summation_error
        self._weights = Weights.given(data)
        self._has_class_weights = data.targets.class_weight is not None
        self.has_many_weights = self._has_class_weights and data.targets.n_classes > _MANY_CLASSES
        self._shared: FactoredFolds | None = None

    @cached_property
    def _design(self) -> Design:
        return self.new_design(is_shuffled=True)

    @cached_property
    def _ways(self) -> list[PerPermutationGram | PerPermutationHat]:
        return [PerPermutationGram(self._design), PerPermutationHat(self._design)]

    def cost(self, folds: Folds) -> float:
        n, p = self._design.n, self._design.p
        products = len(self._targets) * folds.n_folds * n * min(n, p) * _SECONDS_PER_MULTIPLY
        if folds.shared and not self._has_class_weights:
            return products / (folds.n_folds if folds.train is None and p < n / 2 else 1)
        way = self._way(folds)
        if way is None:
            each = _SECONDS_PER_FACTORING + n * p * min(n, p) * _SECONDS_PER_MULTIPLY
        else:
            each = (way.cost(folds) + self._has_class_weights * n * p * p) * _SECONDS_PER_MULTIPLY
        return products / folds.n_folds + folds.n_folds * each

    def predict(self, batch: Batch) -> Predictions:
        folds, is_fixed = batch.folds, batch.folds.shared and not self._has_class_weights
        is_alone = not is_fixed and self._way(folds) is None
        if is_alone and (found := self._as_complements(batch)):
            return found
        if is_alone and (fresh := FromScratch(self._rule).fit_batch(self._data, batch)):
            return fresh
        if is_fixed:
            if self._shared is None:
                self._shared = FactoredFolds(self._design, folds)
            out = self._shared.predict(self._targets, self._norms, batch.y_index, batch.tested)
        else:
            if (tested := batch.tested) is None:
                tested = relabelled(self._targets, batch.y_index, folds.test.rows)
            out = self._predict_per_permutation(batch, tested)
        np.multiply(out.error_bound, ROUNDING, out=out.error_bound)
        return out

    def predict_times(self, batch: Batch, times: Times) -> Predictions | None:
        """As `Model.fit_for_times`."""
        folds, way = batch.folds, self._way(batch.folds)
        is_changing = folds.is_partition and len(folds.test.rows) == len(batch) and not folds.shared
        if not (is_changing and self._rule.is_ridge and isinstance(way, PerPermutationGram)):
            return None
        # The error bounds are for rows whose squares are among those of the features.
        features, test = self._data.features, folds.test
        norms, sizes = times.norms_about(features.shift), np.sqrt(features.gram.diagonal()[:-1])
        growths = np.fmax(1, np.where(norms, norms / sizes, 0).max(axis=1))
        if not growths.max() < _MOST_GROWTH:
            return None
        count, n_outputs = len(batch), len(self._targets)
        coefficients = np.empty((count, folds.n_folds, n_outputs, features.p + 1))
        predict = way.bound_to(self._targets, self._norms, batch.y_index, coefficients)
        found = predict(folds, relabelled(self._targets, batch.y_index, test.rows))
        coefficients[..., -1] += coefficients[..., :-1] @ (times.shift - features.shift)
        values = np.empty((count, n_outputs, features.n * len(growths)))
        kernels.other_times.predict(times.Z, coefficients, (test.rows, test.bounds), values)
        error_bound = found.error_bound[:, :, np.newaxis] * np.c_[ROUNDING * growths]
        return Predictions(values, error_bound.reshape(count, -1, n_outputs))

    def fallback_reason(self) -> str | None:
        batch = Batch.usual(self._design.n)
        rows = batch.folds.test.rows
        found = self._fit_alone(batch, 0, relabelled(self._targets, batch.y_index, rows))
        allowed = 1e-6 if self._data.targets.n_classes else 1e-9 * np.sqrt(rows.size) / 2
        if np.all(ROUNDING * found.error_bound <= allowed * self._targets.std(axis=1)):
            return None
        return (
            "These data are ill-conditioned or far from zero for their spread, so many fits will "
            "fall back to the real estimator. Centring, scaling or a larger penalty may help."
        )

    def new_design(self, *, is_shuffled: bool) -> Design:
        data, rule = self._data, self._rule
        of_means = data.feature_summation_error(is_scaled=rule.with_std)
        by_target = data.shuffled_summation_error if is_shuffled else data.product_summation_error()
        of_products = ProductSummationError(data.product_summation_error(), by_target)
        design = Design(data.features, rule, self._weights, of_means, of_products, data.rounding)
        return design.penalised(rule.alpha)

    def _way(self, folds: Folds) -> PerPermutationGram | PerPermutationHat | None:
        if folds.train is not None or not self._data.is_reused or self.has_many_weights:
            return None
        best = min(self._ways, key=lambda way: way.cost(folds))
        return best if np.isfinite(best.cost(folds)) else None

    def _as_complements(self, batch: Batch) -> Predictions | None:
        """Fit folds that leave rows unused, as a search's inner ones do, by testing those too."""
        folds, n_rows = batch.folds, batch.folds.n_rows
        if folds.train is None or len(folds.train.rows) < len(batch) or len(batch) == 1:
            return None
        if 2 * folds.training_sizes.min() < n_rows or not self._data.is_reused:
            return None
        bounds = n_rows * np.arange(folds.n_folds + 1) - folds.train.bounds
        test = RowSets(np.empty((len(batch), max(0, bounds[0, -1])), np.uint32), bounds)
        wider = Folds(n_rows, test, None, is_partition=False)
        places = np.empty(folds.test.rows.shape, np.int64)
        if not (
            self._way(wider) and kernels.gather.all_but_training(folds.arrays, test.rows, places)
        ):
            return None
        found = self.predict(Batch(batch.y_index, wider))
        return Predictions(
            np.take_along_axis(found.values, places[:, np.newaxis], 2), found.error_bound
        )

    def _predict_per_permutation(self, batch: Batch, tested: Array) -> Predictions:
        if way := self._way(batch.folds):
            out = way.bound_to(self._targets, self._norms, batch.y_index)(batch.folds, tested)
        else:
            out = Predictions.unsolved(len(batch), len(self._targets), batch.folds)
        # What no batch could solve is factored on its own, with more care.
        for b in np.flatnonzero(~np.isfinite(out.error_bound).all(axis=(1, 2))).tolist():
            fit = self._fit_alone(batch, b, tested)
            out.values[b], out.error_bound[b] = fit.values[0], fit.error_bound[0]
        return out

    def _fit_alone(self, batch: Batch, b: int, tested: Array) -> Predictions:
        """Fit permutation `b` by factoring each of its folds."""
        folds = FactoredFolds(self._design.relabelled(batch.y_index[b]), batch.folds.pick(b))
        one = slice(b, b + 1)
        return folds.predict(self._targets, self._norms, batch.y_index[one], tested[one])
