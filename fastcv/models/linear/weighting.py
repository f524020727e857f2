"""The weighted sums that `kernels.moving_folds` needs, for a batch of permutations."""

from typing import Any

import numpy as np

from fastcv.data.folds import RowSets
from fastcv.metrics import count_classes
from fastcv.models.linear.design import Design
from fastcv.models.linear.weights import Weights
from fastcv_kernels import Array


class Weighting:
    """Each class's Z'Z and y'Z over all rows. `targets` is [permutations, outputs, n]."""

    def __init__(self, design: Design, weights: Weights, y_index: Array, targets: Array) -> None:
        Z, self._weights, self._codes = design.features.Z, weights, weights.codes[y_index]
        self._class_sizes = np.array(
            [np.bincount(labels, None, weights.n_classes) for labels in self._codes]
        )
        roots, q = np.sqrt(weights.rows), design.p + 1
        self._grams = np.empty(
            (len(y_index) if weights.n_classes > 1 else 1, weights.n_classes, q, q)
        )
        weighted = Z * roots[:, np.newaxis]
        for grams, codes in zip(self._grams, self._codes, strict=False):
            for code, gram in enumerate(grams):
                class_rows = weighted.compress(codes == code, axis=0)
                np.matmul(class_rows.T, class_rows, out=gram)
        self._sums = np.stack(
            [
                (targets * (roots * (self._codes == code))[:, np.newaxis]).reshape(-1, len(Z))
                @ weighted
                for code in range(weights.n_classes)
            ],
            axis=1,
        ).reshape(len(y_index), -1, weights.n_classes, q)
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
