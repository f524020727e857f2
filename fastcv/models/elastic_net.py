"""`Lasso` and `ElasticNet`: scikit-learn's own coordinate descent, without the Python around it."""

from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import ElasticNet, Lasso, enet_path

from fastcv._compat.estimators import coordinate_descent
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, one_by_one
from fastcv.muting import muted
from fastcv_kernels import Array

_SHARED = {
    **dict.fromkeys(("alpha", "fit_intercept", "max_iter", "positive", "random_state", "tol"), ANY),
    "copy_X": (True,),
    "precompute": (False,),
    "selection": ("cyclic",),
    "warm_start": (False,),
}
# The descent draws a seed, which the cyclic order never uses.
_UNUSED = np.random.RandomState(0)


class CoordinateDescent(Model):
    """The descent stops early, so only the same steps on the same bits give the same answer."""

    supported_params: ClassVar = {Lasso: _SHARED, ElasticNet: {**_SHARED, "l1_ratio": ANY}}
    examples = Lasso(0.1), ElasticNet(0.1, positive=True, random_state=0)
    input_tags = InputTags(float32="unstable")
    path_params = "alpha", "l1_ratio"

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if not estimator.alpha * estimator.l1_ratio > 0:
            raise UnsupportedError("The solver needs alpha and l1_ratio to be above 0.")

    @property
    def draws(self) -> bool:
        return self.estimator.random_state is None

    def check(self, data: Data) -> None:
        if not (coordinate_descent and _descends_as_expected()):
            raise UnsupportedError("This scikit-learn does not let fastcv call its descent.")
        has_generator = isinstance(self.estimator.random_state, np.random.RandomState)
        if data.targets.n_outputs > 1 or has_generator:
            raise UnsupportedError("The solver takes one column of y, and no RandomState.")

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 3e-5 + 2e-8 * n_rows * n_features

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit:
        model, centres = self.estimator, bool(self.estimator.fit_intercept)

        def centred() -> tuple[Array, Array, Array]:
            table = np.asfortranarray(data.X[train])
            means = table.mean(axis=0) * centres
            table -= means
            return table, means, data.X[test]

        table, means, tested = data.keep_latest((centres, train.tobytes(), test.tobytes()), centred)
        sizes = np.linalg.norm(tested, axis=0) + np.sqrt(len(test)) * np.abs(means)

        def fit(y: Array) -> tuple[Array, float] | None:
            level = y.mean() * centres
            weights = _descend(table, y - level, model)
            if weights is None:
                return None
            # BLAS may add up long sums in another order than it would for the real estimator.
            size = sizes @ np.abs(weights) + np.sqrt(len(test)) * abs(level)
            return tested @ weights + (level - means @ weights), 16 * ROUNDING * size

        # A fit that does not converge falls back, and it is the real one that warns.
        return muted()(one_by_one(fit, (1, len(test))))


def _descend(table: Array, y: Array, model: Any) -> Array | None:
    """The weights for a centred table that is stored by column, or None if they do not converge."""
    l1_penalty = model.alpha * model.l1_ratio * len(y)
    l2_penalty = model.alpha * (1.0 - model.l1_ratio) * len(y)
    start, limits = np.zeros(table.shape[1]), (model.max_iter, model.tol)
    weights, gap, allowed_gap, _ = coordinate_descent(
        start, l1_penalty, l2_penalty, table, y, *limits, _UNUSED, False, model.positive
    )
    return weights if gap <= allowed_gap else None


@cache
def _descends_as_expected() -> bool:
    """Whether the private function still gives the weights that the public one does."""
    table, y = np.asfortranarray(np.sin(np.arange(40.0).reshape(8, 5) ** 2)), np.arange(8.0)
    expected = enet_path(table, y, l1_ratio=0.5, alphas=[0.1], precompute=False, random_state=0)[1]
    with suppress(TypeError, ValueError):
        return np.array_equal(_descend(table, y, ElasticNet(0.1)), expected[:, 0])  # type: ignore[arg-type]
    return False
