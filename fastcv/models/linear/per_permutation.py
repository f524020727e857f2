"""Two ways to fit many permutations at once, on folds that change with each permutation.

Both need every fold to train on all the rows that it does not test. Error bounds are in roundings.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv.data.folds import Folds, RowSets, relabelled
from fastcv.metrics import count_classes
from fastcv.models.linear.design import Design
from fastcv.models.linear.weights import Weights
from fastcv.models.solver import Predictions
from fastcv_kernels import Array

# A function that takes folds and the targets at their test rows, and returns predictions.
FoldPredictor = Callable[[Folds, Array], Predictions]

# Above this size, matrices in SIMD lanes no longer fit the cache, and LAPACK is as fast on one fit
# at a time.
_LARGEST_IN_LANES = 160
_MOST_EXPECTED_FOLDS = 64
_MOST_HAT_ROWS = 8192
_UNWANTED = np.empty((0, 0, 0, 0))


class PerPermutationGram:
    """For few features: correct the Gram matrix for each test set, and factor it."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self._outside: dict[int, Array] = {}

    def cost(self, folds: Folds) -> float:
        """Return the multiply-adds for each fit, or infinity if this method does not apply."""
        p, size = self.design.p, int(folds.test.sizes.max())
        applies = p <= _LARGEST_IN_LANES and p < self.design.n - size
        return p * p * (p / 6 + size / 2) + 20 * size if applies else np.inf

    def bound_to(
        self, targets: Array, norms: Array, y_index: Array, coefficients: Array = _UNWANTED
    ) -> FoldPredictor:
        """Sum over all rows for these permutations, and return a predictor for any folds.

        It fills `coefficients` too, as `kernels.moving_folds.predict` describes.
        """
        design, features = self.design, self.design.features
        everything = relabelled(targets, y_index)
        weighting = design.weights and _Weighting(design, design.weights, y_index, everything)
        totals = None if weighting else everything.reshape(-1, design.n) @ features.Z

        def predict(folds: Folds, tested: Array) -> Predictions:
            count, test, weights, sizes = len(y_index), folds.test, None, norms
            if len(test.rows) < count:
                test = RowSets(test.rows.repeat(count, axis=0), test.bounds.repeat(count, axis=0))
            if weighting:
                weights, tested, sums, heaviest = weighting.of(test, tested)
                sizes = norms * heaviest
            else:
                sums = np.reshape(totals, (count, 1, len(targets), -1))  # type: ignore[arg-type]
            is_expected = folds.is_partition and folds.n_folds <= _MOST_EXPECTED_FOLDS
            out = Predictions(np.empty_like(tested), np.empty((count, folds.n_folds, len(norms))))
            kernels.moving_folds.predict(
                (*design.rule,),
                (features.Z, features.shift, features.gram, self._non_zeros),
                self._expected(folds.n_folds if is_expected and not weighting else 0),
                weights,
                (test.rows, test.bounds),
                (tested, sums, sizes, *design.product_summation_error),
                (out.values, out.error_bound, coefficients),
            )
            if not design.rule.with_mean:
                np.multiply(out.error_bound, design.summation_error.max(), out=out.error_bound)
            return out

        return predict

    @cached_property
    def _non_zeros(self) -> Array:
        return np.count_nonzero(self.design.features.Z, axis=0)  # type: ignore[no-any-return]

    def _expected(self, n_folds: int) -> Array:
        """The training Gram matrices if the folds were consecutive runs of rows."""
        if n_folds not in self._outside:
            Z, gram = self.design.features.Z, self.design.features.gram
            ends = pairwise(k * len(Z) // max(n_folds, 1) for k in range(n_folds + 1))
            grams = [gram - Z[start:stop].T @ Z[start:stop] for start, stop in ends]
            self._outside[n_folds] = np.reshape(grams, (n_folds, *gram.shape))
        return self._outside[n_folds]


class PerPermutationHat:
    """For a ridge with no scaler: get each test set's residuals from the fit on all rows.

    With Q = I - H for that fit's hat matrix H, the held-out residuals of a test set T are
    inv(Q[T, T]) (Q y)[T]; see Treder, arXiv:1803.10016. Any multiple of Q serves as well.
    """

    def __init__(self, design: Design) -> None:
        self.design = design

    def cost(self, folds: Folds) -> float:
        """Return the multiply-adds for each fit, or infinity if this method does not apply."""
        design, rule, size = self.design, self.design.rule, int(folds.test.sizes.max())
        is_plain = rule.ignores_scaler and design.weights is None
        # With many more rows than features, the kernel is far worse conditioned than the Gram.
        is_wide = design.p > _LARGEST_IN_LANES or design.p >= design.n - size
        applies = is_plain and is_wide and rule.alpha > 0 and size < design.n <= _MOST_HAT_ROWS
        if not (applies and size <= 2 * design.p):
            return np.inf
        return size**3 / 6 + design.n**2 / folds.n_folds

    def bound_to(self, targets: Array, norms: Array, y_index: Array) -> FoldPredictor:
        """Fit on all rows for these permutations, and return a predictor for any folds."""
        Q = self._whole_fit[0]
        everything = relabelled(targets, y_index).reshape(-1, len(Q))
        fitted = (everything @ Q).reshape(len(y_index), len(targets), -1)
        return partial(self._predict, fitted, norms)

    def _predict(self, fitted: Array, norms: Array, folds: Folds, tested: Array) -> Predictions:
        (Q, gain), test = self._whole_fit, folds.test
        residuals = np.take_along_axis(fitted, test.rows[:, np.newaxis], axis=2)
        size = int(test.sizes.max())
        if size <= _LARGEST_IN_LANES:
            kernels.held_out.residuals(Q, test.rows, test.bounds, size, residuals)
        elif np.isfinite(gain):
            for rows, bounds, held_out in zip(test.rows, test.bounds, residuals, strict=True):
                for start, stop in pairwise(bounds):
                    part = Q[np.ix_(rows[start:stop], rows[start:stop])]
                    held_out[:, start:stop] = np.linalg.solve(part, held_out[:, start:stop].T).T
        sizes = norms + np.sqrt(np.einsum("bti,bti->bt", residuals, residuals))
        error_bound = np.repeat(gain * sizes[:, np.newaxis], folds.n_folds, axis=1)
        return Predictions(np.subtract(tested, residuals, out=residuals), error_bound)

    @cached_property
    def _whole_fit(self) -> tuple[Array, float]:
        """Q / alpha, and the error in roundings per unit of the norms of y and of the residuals."""
        design, rule, n = self.design, self.design.rule, self.design.n
        Z = design.features.Z[:, :-1]
        origin = Z.mean(axis=0) if rule.fit_intercept else -design.features.shift
        features = Z - origin
        kernel = features @ features.T
        trace = kernel.trace()
        if not rule.alpha > design.least_penalty(trace, n):
            return np.eye(n), np.inf
        # The intercept fits the constant direction exactly. Raise that direction's eigenvalue for
        # now, and project it out below.
        lift = trace / n if rule.fit_intercept else 0.0
        values, vectors = np.linalg.eigh(kernel + lift / n)
        values += rule.alpha
        Q = (vectors / values) @ vectors.T
        if rule.fit_intercept:
            Q -= Q.mean(axis=0)
            Q -= Q.mean(axis=1, keepdims=True)
        offset = np.linalg.norm(origin + design.features.shift)
        least = values[0] if design.p >= n else rule.alpha  # scikit-learn's own system is p x p.
        return Q, float(8 * values[-1] / least + n * (1 + offset / np.sqrt(least)))


class _Weighting:
    """Each class's Z'Z and y'Z over all rows, from which `PerPermutationGram` weights its fits.

    `targets` is [permutations, outputs, n].
    """

    def __init__(self, design: Design, weights: Weights, y_index: Array, targets: Array) -> None:
        Z, self._weights, self._codes = design.features.Z, weights, weights.codes[y_index]
        count, n_classes, q = len(y_index), weights.n_classes, design.p + 1
        self._class_sizes = np.array([np.bincount(row, minlength=n_classes) for row in self._codes])
        roots = np.sqrt(weights.rows)
        weighted = Z * roots[:, np.newaxis]
        self._grams = np.empty((count if n_classes > 1 else 1, n_classes, q, q))
        for grams, codes in zip(self._grams, self._codes, strict=False):
            for code, gram in enumerate(grams):
                class_rows = weighted.compress(codes == code, axis=0)
                np.matmul(class_rows.T, class_rows, out=gram)
        class_roots = (roots * (self._codes == code) for code in range(n_classes))
        sums = [(targets * by[:, np.newaxis]).reshape(-1, len(Z)) @ weighted for by in class_roots]
        self._sums = np.stack(sums, axis=1).reshape(count, -1, n_classes, q)
        loads = weights.scaler_unit * weights.rows if weights.scaler_unit else np.ones(len(Z))
        self._scaler = loads, np.array([loads @ Z, np.einsum("i,ij,ij->j", loads, Z, Z)])

    def of(self, test: RowSets, tested: Array) -> tuple[Any, Array, Array, float]:
        """The kernel's `weights`, its weighted targets and sums, and `Weights.heaviest`."""
        count, n_folds = test.sizes.shape
        codes = np.take_along_axis(self._codes, test.rows, axis=1)
        counts = count_classes(codes, test.bounds, self._weights.n_classes)
        factors = self._weights.factors(self._class_sizes[:, np.newaxis] - counts)
        fits = np.repeat(np.arange(count * n_folds), test.sizes.ravel()).reshape(codes.shape)
        loads = self._weights.rows[test.rows] * factors.reshape(count * n_folds, -1)[fits, codes]
        sums = np.ascontiguousarray(np.einsum("bkc,btcq->bktq", factors, self._sums))
        weights = loads, self._grams, factors, *self._scaler
        return weights, tested * loads[:, np.newaxis], sums, self._weights.heaviest(factors)
