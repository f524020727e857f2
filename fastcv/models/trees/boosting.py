"""`GradientBoostingClassifier` and `GradientBoostingRegressor`, on scikit-learn's own losses."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

import fastcv_kernels as kernels
from fastcv import threads
from fastcv._compat import trees as real
from fastcv.models.base import InputTags
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY, check_unpatched
from fastcv.models.responses import ExactLogits, ResponseMap
from fastcv.models.trees.grower import Grower, Sample
from fastcv.models.trees.model import GROWTH_PARAMS, TreeModel
from fastcv.rng import SEED_LIMIT
from fastcv_kernels import Array

_SHARED = {
    **GROWTH_PARAMS,
    **dict.fromkeys(("learning_rate", "loss", "n_estimators", "subsample"), ANY),
    **dict.fromkeys(("alpha", "tol", "validation_fraction"), ANY),
    "criterion": ("deprecated",),
    "init": (None, "zero"),
    "n_iter_no_change": (None,),
    "verbose": (0,),
    "warm_start": (False,),
}


class Boosting(TreeModel):
    """Models with fewer stages are read off on the way to the one with the most."""

    supported_params: ClassVar = dict.fromkeys(
        (GradientBoostingClassifier, GradientBoostingRegressor), _SHARED
    )
    examples = (
        GradientBoostingClassifier(n_estimators=3, subsample=0.8, random_state=0),
        GradientBoostingRegressor(n_estimators=3, random_state=0),
    )
    input_tags = InputTags(float32="narrows", sample_weight="float64")
    path_params = ("n_estimators",)
    probed_params = "loss", "init"

    def check_members(self) -> None:
        check_unpatched(DecisionTreeRegressor(), inside=True)

    def check(self, data: Data) -> None:
        if data.has_zero_weight:
            raise UnsupportedError("The solver for boosting needs each weight to be above 0.")
        if self.estimator.loss == "exponential" and data.targets.n_classes > 2:
            raise UnsupportedError("The exponential loss takes two classes.")
        super().check(data)

    @property
    def response_map(self) -> ResponseMap:
        return ExactLogits(factor=2 if self.estimator.loss == "exponential" else 1)

    def draw(self, rng: Any, targets: Array) -> None:
        n_classes = len(np.unique(targets)) if is_classifier(self.estimator) else 1
        for _ in range(self.n_rounds):
            rng.uniform(size=len(targets) * (self.estimator.subsample < 1))
            rng.randint(SEED_LIMIT, size=n_classes if n_classes > 2 else 1)

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        return 3e-5 + 4 * super().tree_seconds(n_rows, n_features)

    def predict_path(self, models: Sequence[Any], sample: Sample, rng: Any) -> Array | None:
        if len(sample.rows) < 2:
            return None
        stages = _Stages(self.estimator, sample, rng)
        found: dict[int, Any] = dict.fromkeys(model.n_rounds for model in models)
        for count in range(1, max(found) + 1):
            for _ in stages.advance():
                threads.raise_if_stopped()
            if count in found:
                found[count] = stages.predictions[len(sample.rows) :].T.copy()
        is_finite = np.isfinite(stages.predictions**2).all()
        return np.array([found[model.n_rounds] for model in models]) if is_finite else None

    def add_trees(self, fitted: Any, sample: Sample, rng: Any) -> bool:
        stages, first = _Stages(fitted, sample, rng), fitted.estimators_[0, 0]
        first.set_params(min_samples_split=fitted.min_samples_split, random_state=rng)
        members = np.empty((self.n_rounds, fitted.n_trees_per_iteration_), object)
        # Huber's loss changes with each stage.
        losses, first_loss, start = (
            np.empty((2, self.n_rounds)),
            deepcopy(stages.loss),
            stages.predictions.copy(),
        )
        for stage, row in enumerate(members):
            for output, values in enumerate(stages.advance()):
                row[output] = copy(first)
                row[output].tree_ = stages.grower.real_tree(values)
            losses[0, stage] = stages.loss_on(stages.in_bag, stages.predictions, stages.loss)
            if fitted.subsample < 1:
                losses[1, stage] = stages.loss_on(~stages.in_bag, stages.predictions, stages.loss)
                start = start if stage else stages.loss_on(~stages.in_bag, start, first_loss)
        fitted.estimators_, fitted.train_score_, fitted.n_estimators_ = (
            members,
            losses[0],
            self.n_rounds,
        )
        if fitted.subsample < 1:
            fitted.oob_scores_, fitted.oob_score_ = losses[1], losses[1, -1]
            fitted.oob_improvement_ = np.append(start, losses[1, :-1]) - losses[1]
        real.set_generator(fitted, rng)
        return True


class _Stages:
    """One fit, stage by stage. `predictions` has the training rows, and then the asked ones."""

    def __init__(self, estimator: Any, sample: Sample, rng: Any) -> None:
        self._estimator, self._rng, self._y = estimator, rng, sample.targets
        given, n_classes = sample.weights, sample.data.targets.n_classes
        self.loss, start = real.start_boosting(estimator, self._y, given, n_classes)
        self._weights = np.ones(len(self._y)) if given is None else given
        sample = replace(sample, asked=np.concatenate([sample.rows, sample.asked]))
        self.grower = Grower(estimator, sample, "squared_error", has_counts=False)
        self.predictions = np.repeat(start, len(sample.asked), axis=0)
        self.in_bag = np.ones(len(self._y), bool)
        self._truths = (
            [self._y] if n_classes <= 2 else np.eye(n_classes)[:, self._y.astype(np.intp)].copy()
        )

    def advance(self) -> Iterator[Array]:
        """Add a tree for each output. Yield the values of its nodes while `grower` has it."""
        estimator, y, weights = self._estimator, self._y, self._weights
        trained = self.predictions[: len(y)]
        if estimator.subsample < 1:
            n_in_bag = max(1, int(estimator.subsample * len(y)))
            self.in_bag = real.random_sample_mask(len(y), n_in_bag, self._rng)
            weights = weights * self.in_bag
        if estimator.loss == "huber":
            real.set_huber_delta(self.loss, y, trained, self._weights)
        gradient = self.loss.gradient(y, trained).reshape(len(y), -1)
        for output, residuals in enumerate(np.negative(gradient.T, order="C")):
            seed = np.array([self._rng.randint(SEED_LIMIT)], np.int64)
            self.grower.grow(seed, weights[np.newaxis], residuals)
            values = self._node_values(output, residuals, weights)
            self.predictions[:, output] += estimator.learning_rate * values.take(self.grower.leaves)
            yield values

    def loss_on(self, rows: Array, predictions: Array, loss: Any) -> Any:
        is_halved = self._estimator.loss in ("squared_error", "log_loss") and len(self._truths) == 1
        return (1 + is_halved) * loss(self._y[rows], predictions[rows], self._weights[rows])

    def _node_values(self, output: int, residuals: Array, weights: Array) -> Array:
        """The tree's mean residuals, with each leaf's replaced by the best step for the loss."""
        values, leaves, truth = self.grower.node_values, self.grower.leaves, self._truths[output]
        if self._estimator.loss == "log_loss":
            factor = (len(self._truths) - 1) / len(self._truths) or 1.0
            space = np.zeros(len(values) + 1, np.int64), np.empty((3, len(truth)))
            kernels.leaves.newton_steps(
                leaves, truth, residuals, weights, factor, space, values.ravel()
            )
        elif self._estimator.loss != "squared_error":
            # scikit-learn's function needs no more of a tree than this.
            tree = SimpleNamespace(
                apply=lambda _: leaves[: len(truth)],
                children_left=-np.minimum(1, np.bincount(leaves)),
                value=values[..., np.newaxis],
            )
            given = truth, residuals, self.predictions[: len(truth)].copy(), weights, self.in_bag
            real.update_leaves(self.loss, tree, None, *given)
        return values
