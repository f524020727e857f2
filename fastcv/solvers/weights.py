"""`sample_weight` and `class_weight`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from fastcv.targets import Classes
from fastcv_kernels import Array


@dataclass(frozen=True)
class Weights:
    """A fit weighs row i by unit * rows[i] * factors[codes[i]]. The last two average about 1.

    Attributes
    ----------
    codes : int32[n]
        Each row's class; all zero where classes have no weights.
    fixed : float64[classes] or None
        The factors, unless they balance each fit's own training rows.
    scaler_unit : float
        A scaler weighs row i by scaler_unit * rows[i]; 0 stands for one that is given no weights.
    """

    rows: Array
    codes: Array
    n_classes: int
    fixed: Array | None
    unit: float
    scaler_unit: float

    def factors(self, counts: Array) -> Array:
        """From the training rows of each class, [..., classes]. NaN for a fit that lacks one."""
        present = np.where(counts > 0, counts, np.nan)
        total = present.sum(axis=-1, keepdims=True)
        return total / (self.n_classes * present) if self.fixed is None else self.fixed + 0 * total  # type: ignore[no-any-return]

    def of(self, rows: Array) -> Array:
        """The weights of a fit on these rows."""
        codes = self.codes[rows]
        return self.rows[rows] * self.factors(np.bincount(codes, minlength=self.n_classes))[codes]

    def heaviest(self, factors: Array) -> float:
        """A bound on the square root of a row's weight under these factors, and at least 1."""
        return float(np.sqrt(np.nanmax(self._largest * factors, initial=1)))

    @cached_property
    def _largest(self) -> float:
        return float(self.rows.max())

    def relabelled(self, order: Array) -> "Weights":
        return replace(self, codes=self.codes[order])


def read_weights(
    n_rows: int, sample_weight: Any, scaler_weight: Any, class_weight: Any, classes: Classes | None
) -> Weights | str | None:
    """The weights if there are any, or the reason why the solvers do not take them."""
    if sample_weight is None and scaler_weight is None and not class_weight:
        return None
    rows = np.ones(n_rows) if sample_weight is None else _row_weights(sample_weight, n_rows)
    if rows is None:
        return "The solvers need sample_weight to be a number of at least 0 for each row."
    unit = float(rows.mean())
    if scaler_weight is not None:
        is_same = np.array_equal(_row_weights(scaler_weight, n_rows), rows)  # type: ignore[arg-type]
        # The scaler's test for a constant column depends on the weights' sum.
        if not (is_same and unit * n_rows >= 1e-3 and unit <= 1e3):
            return "The solvers need a scaler's sample_weight to be the model's, and near 1."
    weights = Weights(
        rows / unit,
        np.zeros(n_rows, np.int32),
        1,
        np.ones(1),
        unit,
        unit * (scaler_weight is not None),
    )
    return _with_classes(weights, class_weight, classes) if class_weight and classes else weights


def _row_weights(given: Any, n_rows: int) -> Array | None:
    try:
        rows: Array = check_array(given, ensure_2d=False, ensure_non_negative=True)
    except (TypeError, ValueError):
        return None
    is_usable = rows.shape == (n_rows,) and rows.dtype.kind in "biuf" and 1e-50 < rows.max() < 1e50
    return rows.astype(np.float64) if is_usable else None


def _with_classes(weights: Weights, class_weight: Any, classes: Classes) -> Weights | str:
    counts = classes.labels.counts
    weights = replace(weights, codes=classes.labels.codes(), n_classes=len(counts), fixed=None)
    if isinstance(class_weight, str):
        return weights
    try:
        fixed = compute_class_weight(class_weight, classes=classes.values, y=classes.values)
    except (TypeError, ValueError) as error:
        return f"class_weight does not suit y: {error}"
    mean = float(fixed @ counts / counts.sum())
    if not (fixed.min() >= 0 and 1e-50 < mean < 1e50):
        return "The solvers need each class_weight to be at least 0."
    return replace(weights, fixed=fixed / mean, unit=weights.unit * mean)
