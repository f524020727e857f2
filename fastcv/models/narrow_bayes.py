"""`GaussianNB` in float32, by NumPy's own sums, and so with the real estimator's bits."""

from contextlib import suppress
from copy import copy
from functools import cache

import numpy as np
from sklearn.naive_bayes import GaussianNB

from fastcv._compat.estimators import measure_and_decide
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.responses import ResponseMap
from fastcv.models.solver import FoldFit, one_by_one
from fastcv_kernels import Array


class NarrowBayes(Model):
    """It reads X as it was given, since the order of NumPy's sums follows the layout in memory."""

    input_tags = InputTags(float32="narrows")
    response_map = ResponseMap(("predict",))
    predicts_rows_alone = False
    copies = 0

    def check(self, data: Data) -> None:
        if self.estimator.priors is not None or not _decides_as_expected():
            raise UnsupportedError("fastcv cannot follow this GaussianNB in float32.")

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 2e-5 + 4e-9 * n_rows * n_features

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        trained, tested = data.X[train], data.X[test]

        def fit(codes: Array) -> tuple[Array, float] | None:
            found = measure_and_decide(copy(self.estimator), trained, codes, tested)
            if not np.isfinite(values := found.T.astype(np.float64)).all():
                return None
            return values[1:] - values[0] if len(values) == 2 else values, 0.0

        return one_by_one(fit, (data.targets.n_outputs, len(test)))


@cache
def _decides_as_expected() -> bool:
    X, codes = np.random.default_rng(0).random((50, 9), np.float32), np.arange(50) % 3
    with suppress(AttributeError, TypeError, ValueError):
        expected = GaussianNB(var_smoothing=0.1).fit(X, codes).predict_joint_log_proba(X)
        return np.array_equal(
            measure_and_decide(GaussianNB(var_smoothing=0.1), X, codes, X), expected
        )
    return False
