"""`Lasso` and `ElasticNet`: scikit-learn's own coordinate descent or, on wide data, its steps."""

from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import ElasticNet, Lasso, enet_path

from fastcv._compat import as_scikit_learn
from fastcv._compat.estimators import coordinate_descent
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, one_by_one
from fastcv.models.wide_descent import WideTable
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
# The kernel is for at least so many features, and is given up after so many misses in a row.
_MANY_FEATURES, _MOST_MISSES = 64, 4


class CoordinateDescent(Model):
    """The descent stops early, so only the same steps give the same answer."""

    supported_params: ClassVar = {Lasso: _SHARED, ElasticNet: {**_SHARED, "l1_ratio": ANY}}
    equal_rows = "product"
    examples = Lasso(0.1), ElasticNet(0.1, positive=True, random_state=0)
    input_tags = InputTags(float32="unstable")
    path_params = "alpha", "l1_ratio"

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if not estimator.alpha * estimator.l1_ratio > 0:
            raise UnsupportedError("The solver needs alpha and l1_ratio to be above 0.")
        self._n_missed = 0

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

        def centred() -> tuple[Array, Array, Array, WideTable | None]:
            table, tested = np.asfortranarray(data.X[train]), data.X[test]
            means = table.mean(axis=0) * centres
            table -= means
            is_wide = table.shape[1] >= max(len(table), _MANY_FEATURES) and _is_followed()
            return table, means, tested, WideTable(table, tested - means) if is_wide else None

        key = centres, train.tobytes(), test.tobytes()
        table, means, tested, wide = data.keep_latest(key, centred)
        sizes = np.linalg.norm(tested, axis=0) + np.sqrt(len(test)) * np.abs(means)
        rule = (
            *_penalties(model, len(train)),
            float(model.tol),
            int(model.max_iter),
            bool(model.positive),
        )

        unconverged: list[Array] = []

        def fit(y: Array) -> tuple[Array, float] | None:
            level = y.mean() * centres
            found = (
                wide.descend(rule, y - level) if wide and self._n_missed < _MOST_MISSES else None
            )
            if found is None or found[1] > self.tolerance / 8 * y.std() * np.sqrt(len(test)):
                self._n_missed += 1
                found = _descend(table, y - level, model)
            else:
                self._n_missed = 0
            weights, error, has_converged = found
            if not has_converged:
                unconverged[:] = [y - level]
                if self.warnings_may_raise:
                    return None
            # BLAS may add up long sums in another order than it would for the real estimator.
            size = sizes @ np.abs(weights) + np.sqrt(len(test)) * abs(level)
            return tested @ weights + (level - means @ weights), error + 16 * ROUNDING * size

        def fit_and_warn(targets: Array) -> tuple[Array, Array]:
            with muted():
                found = one_by_one(fit, (1, len(test)))(targets)
            if unconverged and not self.warnings_may_raise and self.is_first_to_warn(True):
                _descend(table, unconverged[0], model)  # It gives scikit-learn's warning.
            return found

        return fit_and_warn


def _penalties(model: Any, n_rows: int) -> tuple[float, float]:
    shares = model.l1_ratio, 1.0 - model.l1_ratio
    return float(model.alpha * shares[0] * n_rows), float(model.alpha * shares[1] * n_rows)


def _descend(table: Array, y: Array, model: Any) -> tuple[Array, float, bool]:
    """As `WideTable.descend`, by scikit-learn's own code. The table is stored by column."""
    start, limits = np.zeros(table.shape[1]), (model.max_iter, model.tol)
    weights, gap, allowed_gap, _ = as_scikit_learn(
        coordinate_descent,
        start,
        *_penalties(model, len(y)),
        table,
        y,
        *limits,
        _UNUSED,
        False,
        model.positive,
    )
    return weights, 0.0, gap <= allowed_gap


@cache
def _descends_as_expected() -> bool:
    """Whether the private function still gives the weights that the public one does."""
    table, y = np.asfortranarray(np.sin(np.arange(40.0).reshape(8, 5) ** 2)), np.arange(8.0)
    expected = enet_path(table, y, l1_ratio=0.5, alphas=[0.1], precompute=False, random_state=0)[1]
    with suppress(TypeError, ValueError):
        return np.array_equal(_descend(table, y, ElasticNet(0.1))[0], expected[:, 0])
    return False


@cache
def _is_followed() -> bool:
    """Whether the kernel stops where this scikit-learn does."""
    table, y = np.asfortranarray(np.sin(np.arange(480.0).reshape(12, 40) ** 2)), np.arange(12.0)
    found = WideTable(table, table).descend((0.6, 0.6, 1e-4, 1000, False), y)
    return found is not None and np.allclose(
        found[0], _descend(table, y, ElasticNet(0.1))[0], 0, 1e-12
    )
