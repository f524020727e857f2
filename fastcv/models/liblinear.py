"""`LinearSVC`, `LinearSVR` and liblinear's `LogisticRegression`, without the Python around them."""

from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC, LinearSVR

from fastcv._compat.estimators import chosen_dual, liblinear, liblinear_solver
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.decisions import TestedRows
from fastcv.models.dual_svm import follow_dual, row_products
from fastcv.models.parameters import ANY
from fastcv.models.responses import Logits, ResponseMap
from fastcv.models.solver import FoldFit, one_by_one
from fastcv.rng import SEED_LIMIT, private_generator
from fastcv_kernels import Array

_SHARED = {
    **dict.fromkeys(("C", "dual", "fit_intercept", "intercept_scaling", "max_iter", "tol"), ANY),
    "random_state": ANY,
    "verbose": (0,),
}
_CLASSES = {**_SHARED, "class_weight": ANY, "penalty": ("l1", "l2")}
# `LogisticRegression` refuses larger features.
_LARGEST = 1e30
# liblinear's numbers for the dual solvers of `LinearSVC`, and the most rows to follow them on.
_DUAL_SVC, _MOST_ROWS = (1, 3), 2048


class Liblinear(Model):
    """The solvers stop early, so only the same steps on the same bits give the same answer."""

    supported_params: ClassVar = {
        LinearSVC: {**_CLASSES, "loss": ANY, "multi_class": ("ovr",)},
        LinearSVR: {**_SHARED, "epsilon": ANY, "loss": ANY},
        LogisticRegression: {
            **_CLASSES,
            **dict.fromkeys(("n_jobs", "warm_start"), ANY),
            "l1_ratio": (0, 1),
            "penalty": ("deprecated", "l1", "l2"),
            "solver": ("liblinear",),
        },
    }
    equal_rows = "product"
    examples = LinearSVC(random_state=0), LinearSVR(C=9, random_state=0)
    input_tags = InputTags(float32="widens", sparse=True, sample_weight="float64")
    tolerance = 1e-6
    uses_draws = True
    copies = 2

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        self._is_logistic = type(estimator) is LogisticRegression
        self._loss = getattr(estimator, "loss", "logistic_regression")
        by_ratio = "l1" if getattr(estimator, "l1_ratio", 0) else "l2"
        self._penalty = getattr(estimator, "penalty", "l2").replace("deprecated", by_ratio)
        # scikit-learn warns if the two parameters disagree.
        self._always_warns = self._is_logistic and self._penalty != by_ratio
        if isinstance(estimator.random_state, np.random.RandomState) or np.inf == estimator.C:
            raise UnsupportedError("The solver needs a finite C, and no RandomState.")

    @property
    def response_map(self) -> ResponseMap:
        return Logits() if self._is_logistic else ResponseMap()

    @property
    def draws(self) -> bool:
        return self.estimator.random_state is None

    def check(self, data: Data) -> None:
        if not (liblinear and liblinear_solver and chosen_dual and _trains_as_expected()):
            raise UnsupportedError("This scikit-learn does not let fastcv call liblinear.")
        takes_one = self._is_logistic or not data.targets.n_classes
        if (takes_one and data.targets.n_outputs > 1) or data.has_zero_weight:
            raise UnsupportedError(
                "The solver needs weights above 0, and one output unless in LinearSVC."
            )

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        """liblinear has one generator for the whole process, so its calls cannot overlap."""
        return False

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + 5e-8 * n_rows * n_features

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        trained, tested, targets = data.table[train], data.table[test], data.targets
        weights, rows = (
            data.row_weights[train],
            TestedRows(tested, classifies=targets.n_classes > 0),
        )
        if (trained.data if data.is_sparse else trained).max(initial=0) > _LARGEST:
            return None
        follow = partial(follow_dual, self.estimator)
        dots = cache(lambda: row_products(self.estimator, trained, tested))

        def fit(y: Array, state: Any) -> tuple[Array, float] | None:
            factors = targets.class_factors(y, weights)
            seed = private_generator(state or self.estimator.random_state or 0).randint(SEED_LIMIT)
            try:
                if self._is_dual(trained) and (found := follow(dots(), y, weights, factors, seed)):
                    return None if self._must_warn(found[2]) else found[:2]
                slopes, levels, n_iter = self.train(trained, y, weights, factors, seed)
            except ValueError:  # The parameters do not go together.
                return None
            return None if self._must_warn(n_iter) else rows.predict(slopes, levels)

        return one_by_one(fit, (targets.n_outputs, len(test)))

    def _must_warn(self, n_iter: int) -> bool:
        return self.is_first_to_warn(self._always_warns, n_iter >= self.estimator.max_iter)

    def _is_dual(self, X: Array) -> bool:
        """Whether liblinear would use the descent that `follow_dual` follows more quickly."""
        is_wide = not issparse(X) and len(X) <= min(_MOST_ROWS, 2 * X.shape[1])
        return is_wide and self._solver(X) in _DUAL_SVC

    def _solver(self, X: Array) -> Any:
        is_dual = chosen_dual(self.estimator.dual, self._loss, self._penalty, "ovr", X)
        return liblinear_solver("ovr", self._penalty, self._loss, is_dual)

    def train(self, X: Array, y: Array, weights: Array, factors: Array, seed: int) -> Any:
        """The coefficients [outputs, features], the intercepts and the number of iterations."""
        model, solver = self.estimator, self._solver(X)
        bias = model.intercept_scaling if model.fit_intercept else -1.0
        rule = solver, model.tol, bias, model.C, factors, model.max_iter
        liblinear.set_verbosity_wrap(0)
        found, n_iter = liblinear.train_wrap(
            X,
            y.astype(np.float64),
            issparse(X),
            *rule,
            seed,
            getattr(model, "epsilon", 0.1),
            weights,
        )
        levels = bias * found[:, -1] if model.fit_intercept else np.zeros(len(found))
        return found[:, : X.shape[1]], levels, n_iter.max()


@cache
def _trains_as_expected() -> bool:
    """Whether the private functions still give the coefficients that the public `fit` does."""
    X, y, weights = (
        np.sin(np.arange(720.0).reshape(24, 30) ** 2),
        np.arange(24) % 3,
        np.arange(1.0, 25),
    )
    model = LinearSVC(C=0.1, intercept_scaling=2, class_weight={0: 2}, random_state=0)
    seed, factors = np.random.RandomState(0).randint(SEED_LIMIT), np.array([2.0, 1, 1])
    with suppress(TypeError, ValueError):
        slopes, levels, _ = Liblinear(model).train(X, y, weights, factors, seed)
        model.fit(X, y, weights)
        found = follow_dual(model, row_products(model, X, X), y, weights, factors, seed)
        is_followed = (
            found is not None and abs(found[0].T - model.decision_function(X)).max() < found[1]
        )
        return is_followed and np.array_equal(
            [*slopes.T, levels], [*model.coef_.T, model.intercept_]
        )
    return False
