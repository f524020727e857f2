"""`SelectKBest` and `SelectPercentile` with an F test, for many fits in one matrix product.

Both F statistics increase with the share of a column's variance that y explains, so the columns are
ranked by that share.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression

import fastcv_kernels as kernels
from fastcv.models.data import Data, Targets
from fastcv.models.parameters import ANY
from fastcv.models.pipeline.fast import FastForm
from fastcv.models.pipeline.stage import Fit, Table
from fastcv.models.rounding import NARROWING, ROUNDING
from fastcv.muting import warnings_may_raise
from fastcv_kernels import Array

# A batch of fits holds about this many numbers in each of its arrays.
_LARGEST_BATCH, _MOST_KEPT_FOLDS = 2**18, 64
_F_TESTS = f_classif, f_regression


class Selecting(FastForm):
    supported_params: ClassVar = {"score_func": _F_TESTS, "k": ANY, "percentile": ANY}
    is_unsupervised = _has_met_zeros = False

    @classmethod
    def takes(cls, step: Any, targets: Targets, dtype: Any) -> bool:
        if not super().takes(step, targets, dtype) or np.ndim(targets.given) != 1:
            return False
        # These tests compute in float32 on narrow integers too, and on a narrow y.
        if step.score_func is f_classif:
            return bool(targets.n_classes) and bool(dtype.itemsize == 8 or dtype.kind == "f")
        return not targets.n_classes and not targets.is_narrow

    def tables(self, data: Data, fits: Sequence[Fit]) -> Iterator[Table | None]:
        table, cuts = data.X, self._cuts(data.X.shape[1])
        by_column = data.keep(Selecting, lambda: np.array(table.T, order="C"))
        size = max(16, _LARGEST_BATCH // (max(table.shape) * data.targets.n_outputs))
        size = max(1, min(size, 16 * _LARGEST_BATCH // len(table)))
        for start in range(0, len(fits), size):
            batch = fits[start : start + size]
            chosen = self._choose(data, batch, *cuts) if cuts else [None] * len(batch)
            for fit, columns in zip(batch, chosen, strict=True):
                if columns is None:
                    yield self.for_real(data, fit)
                else:
                    values = np.empty((len(rows := fit.rows), len(columns)))
                    kernels.gather.submatrix(by_column, rows, columns, values)
                    yield Table(values, data.dtype, by_column=True)

    def _cuts(self, width: int) -> tuple[list[int], float] | None:
        """Return the column counts at which the ranking is cut, and a factor for the errors.

        The first count is the number of columns to keep. The other counts must not cut through a
        tie either. The factor says how much wider than the errors the gap at a cut must be. Returns
        None if the real step must decide.
        """
        if type(self.step) is SelectKBest:
            count = width if self.step.k == "all" else int(self.step.k)
            return ([count], 1.0) if 0 < count <= width else None
        place = (width - 1) * ((100 - self.step.percentile) / 100)
        above, share = width - 1 - int(place), place % 1
        most = int(width * self.step.percentile / 100)
        # Where the threshold may round to a score, that column is kept only if there is room.
        is_low, is_high = share < 1e-6, share > 1 - 1e-6
        if (share and is_low and most > above) or (is_high and most < above):
            return None
        count = above + (share == 0 and most > above)
        width_needed = 1.0 if is_low or is_high else 1 / min(share, 1 - share)
        return ([count, count - 1, count + 1], width_needed) if count else None

    def _choose(
        self, data: Data, fits: Sequence[Fit], counts: list[int], factor: float
    ) -> list[Array | None]:
        shares, errors, is_zero = _explained(data, fits)
        errors *= factor
        is_sure, kept = np.all(shares + errors < 1, axis=1), []
        for count in counts:
            place = min(max(shares.shape[1] - count, 0), shares.shape[1] - 1)
            kept.append(shares >= np.partition(shares, place, axis=1)[:, place, np.newaxis])
            lowest = np.min(shares - errors, axis=1, where=kept[-1], initial=np.inf)
            highest = np.max(shares + errors, axis=1, where=~kept[-1], initial=-np.inf)
            is_sure &= (lowest > highest) & (kept[-1].sum(axis=1) == shares.shape[1] - place)
        # A column of zeros makes the real step warn in any sure fit, but not in a fit on one class.
        warning_fits = np.flatnonzero(is_sure & is_zero.any(axis=1))
        if warnings_may_raise():
            is_sure[warning_fits] = False
        elif warning_fits.size and not self._has_met_zeros:
            is_sure[warning_fits[0]], self._has_met_zeros = False, True
        chosen = zip(kept[0], is_sure, strict=True)
        return [np.flatnonzero(is_kept) if sure else None for is_kept, sure in chosen]


class _Training(NamedTuple):
    """Column statistics of some fits' training rows that do not depend on y, each [fits, ...].

    Attributes
    ----------
    uses : float64[fits, n]
        How many times each row occurs in the training set.
    errors
        A bound on the error of the explained share of `scatter`, here and in the real F test.
    """

    uses: Array
    sums: Array
    scatter: Array
    errors: Array
    is_zero: Array

    @classmethod
    def of(cls, data: Data, fits: Sequence[Fit]) -> "_Training":
        """Compute the statistics. Shared folds are summed once, if there are few enough to keep."""
        if not all(fit.fold is not None and fit.fold < _MOST_KEPT_FOLDS for fit in fits):
            return cls._summed(data, fits)
        kept = (data.keep((cls, fit.fold), partial(cls._summed, data, [fit])) for fit in fits)
        return cls(*map(np.vstack, zip(*kept, strict=True)))

    @classmethod
    def _summed(cls, data: Data, fits: Sequence[Fit]) -> "_Training":
        Z, shift = data.features.Z, data.features.shift
        uses = np.array([np.bincount(fit.train, minlength=len(Z)) for fit in fits], float)
        sums, squares = uses @ Z, uses @ data.keep(cls, lambda: Z[:, :-1] ** 2)
        n = sums[:, -1:]
        scatter, is_zero = squares - sums[:, :-1] ** 2 / n, (squares == 0) & (shift == 0)
        sizes = (3 * squares + 2 * n * shift**2) * data.feature_summation_error(is_scaled=True)
        errors = np.where(scatter > 0, ROUNDING * (2 + np.sqrt(n) / 2) * sizes / scatter, np.inf)
        errors[is_zero], scatter[is_zero] = 0.0, np.inf
        return cls(uses, sums, scatter, errors, is_zero)


def _explained(data: Data, fits: Sequence[Fit]) -> tuple[Array, Array, Array]:
    """Return three arrays with an entry for each fit and column.

    They are the share of variance that y explains, a bound on its error, and whether the column is
    all zero.
    """
    Z, targets = data.features.Z, data.targets
    uses, sums, scatter, errors, is_zero = _Training.of(data, fits)
    y, n = targets.values[0][np.array([fit.order for fit in fits])], sums[:, -1:]
    if targets.n_classes:
        between = _between_classes(Z, uses, y, sums, targets.n_classes)
    else:
        level = np.sum(y * uses, axis=1, keepdims=True) / n
        centred = (y - level) * uses
        spread = np.sum(centred * (y - level), axis=1, keepdims=True)
        between = (centred @ Z) ** 2 / spread
        errors *= 1 + np.abs(level) * np.sqrt(n / spread)
    shares = between[:, :-1] / scatter
    if targets.n_classes and data.is_narrow:
        # A class's sum is squared, so its rounding counts in proportion to that sum's size.
        offset = (sums[:, :-1] + n * data.features.shift) ** 2 / n / scatter
        errors *= NARROWING * (np.sqrt(abs(shares + offset) / (1 + offset)) + shares + 1e-3)
    return shares, errors, is_zero


def _between_classes(Z: Array, uses: Array, codes: Array, sums: Array, n_classes: int) -> Array:
    """The scatter of the class means, [fits, p + 1]. NaN for a fit that lacks a class."""
    between, rest = -(sums**2) / sums[:, -1:], sums
    for code in range(n_classes):
        class_sums = rest if code == n_classes - 1 else (uses * (codes == code)) @ Z
        between += class_sums**2 / np.where(class_sums[:, -1:] > 0, class_sums[:, -1:], np.nan)
        rest = rest - class_sums
    return between  # type: ignore[no-any-return]
