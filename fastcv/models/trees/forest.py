"""Decision trees, random forests and extra trees. A lone tree counts as a forest of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import ensemble, tree

from fastcv import threads
from fastcv.models.base import InputTags
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import ANY, check_unpatched
from fastcv.models.responses import ExactShares, ResponseMap
from fastcv.models.solver import spans
from fastcv.models.trees.bootstrap import Bootstrap
from fastcv.models.trees.grower import Grower, Grown, Sample, sizes_of
from fastcv.models.trees.model import GROWTH_PARAMS, TreeModel
from fastcv.rng import SEED_LIMIT
from fastcv_kernels import Array

_TREE = {**GROWTH_PARAMS, "monotonic_cst": (None,), "splitter": ANY}
_FOREST = {
    **_TREE,
    **dict.fromkeys(("bootstrap", "max_samples", "n_estimators", "n_jobs"), ANY),
    "oob_score": (False, True),
    "verbose": (0,),
    "warm_start": (False,),
}
_CLASSES = {"class_weight": ANY, "criterion": ("gini", "entropy", "log_loss")}
_NUMBERS = {"criterion": ("squared_error",)}
# One call of the kernel grows trees for about this long.
_CALL_SECONDS = 0.01
# Among fewer samples, a tree may have none out of its bag.
_FEWEST_FOR_OOB = 50


class Forest(TreeModel):
    """Forests of different sizes share their first trees, and any tree that a limit left alone."""

    supported_params: ClassVar = {
        tree.DecisionTreeClassifier: _TREE | _CLASSES,
        tree.DecisionTreeRegressor: _TREE | _NUMBERS,
        tree.ExtraTreeClassifier: _TREE | _CLASSES | {"splitter": ("random",)},
        tree.ExtraTreeRegressor: _TREE | _NUMBERS | {"splitter": ("random",)},
        ensemble.RandomForestClassifier: _FOREST | _CLASSES,
        ensemble.RandomForestRegressor: _FOREST | _NUMBERS,
        ensemble.ExtraTreesClassifier: _FOREST | _CLASSES,
        ensemble.ExtraTreesRegressor: _FOREST | _NUMBERS,
    }
    examples = (
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(3, criterion="entropy", random_state=0),
        ensemble.ExtraTreesRegressor(3, random_state=0),
    )
    input_tags = InputTags(float32="narrows", nan=True, sample_weight="float64")
    path_params = "n_estimators", "max_depth", "min_samples_split"
    probed_params = "criterion", "splitter"

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if isinstance(self.class_weight, list):
            raise UnsupportedError("The solver needs class_weight to be a dict or a name.")
        if not getattr(estimator, "bootstrap", True) and (
            estimator.oob_score or estimator.max_samples
        ):
            raise UnsupportedError("oob_score and max_samples need bootstrap=True.")

    def check_members(self) -> None:
        if hasattr(self.estimator, "estimator"):
            check_unpatched(self.estimator.estimator)

    @property
    def response_map(self) -> ResponseMap:
        return ExactShares()

    def draw(self, rng: Any, targets: Array) -> None:
        rng.randint(SEED_LIMIT, size=self.n_rounds)

    def predict_path(self, models: Sequence[Any], sample: Sample, rng: Any) -> Array | None:
        bootstrap = Bootstrap(self.estimator, sample)
        if not bootstrap.is_plain:
            return None
        # The models with each pair of limits, from the loosest limits and the fewest trees on.
        alike: dict[tuple[int, int], list[Any]] = defaultdict(list)
        limits = {model: sizes_of(model.estimator, len(sample.rows))[:2] for model in models}
        for model in sorted(
            models, key=lambda model: (limits[model][1], -limits[model][0], model.n_rounds)
        ):
            alike[limits[model]].append(model)
        seeds = rng.randint(
            SEED_LIMIT, size=max(model.n_rounds for model in models), dtype=np.int64
        )
        if self._may_warn_of_oob(bootstrap, seeds[: min(model.n_rounds for model in models)]):
            return None
        shape = len(models), self.response_map.n_outputs(sample.data.targets), len(sample.asked)
        means, parts = np.zeros(shape), self._parts(sample, len(seeds))
        grow = partial(self._grow_part, alike, bootstrap, seeds)
        for part, found in zip(parts, threads.stream(grow, parts), strict=True):
            for key in list(found):
                *smaller, largest = alike[key]
                total = means[models.index(largest)]
                # The real forest adds its trees' predictions one after another.
                for count, values in enumerate(found.pop(key), start=part.start + 1):
                    total += values
                    while smaller and smaller[0].n_rounds <= count:
                        if (model := smaller.pop(0)).n_rounds == count:
                            means[models.index(model)] = total
        means /= [[[model.n_rounds]] for model in models]
        return means

    def add_trees(self, fitted: Any, sample: Sample, rng: Any) -> bool:
        bootstrap = Bootstrap(fitted, sample)
        if not bootstrap.is_plain:
            return False
        seeds = rng.randint(SEED_LIMIT, size=self.n_rounds, dtype=np.int64)

        def grow(part: range) -> Iterator[Any]:
            grower, (firsts, weights) = self._grower(bootstrap), bootstrap.draw(seeds[part])
            for index in range(len(part)):
                grower.grow(firsts[[index]], weights[[index % len(weights)]], sample.targets)
                yield grower.real_tree(grower.node_values)

        parts = threads.stream(lambda part: list(grow(part)), self._parts(sample, len(seeds)))
        trees = [grown for part in parts for grown in part]
        if not hasattr(fitted, "estimators_"):
            [fitted.tree_] = trees
            return True
        first = fitted.estimators_.pop().set_params(min_samples_split=fitted.min_samples_split)
        for seed, grown in zip(seeds.tolist(), trees, strict=True):
            fitted.estimators_.append(member := copy(first))
            member.random_state, member.tree_ = seed, grown
        return True

    def _parts(self, sample: Sample, n_trees: int) -> list[range]:
        seconds = self.tree_seconds(len(sample.rows), sample.data.X.shape[1]) + 3e-8 * len(
            sample.asked
        )
        return spans(n_trees, 1 + int(_CALL_SECONDS / seconds))

    def _grower(self, bootstrap: Bootstrap) -> Grower:
        """A thread keeps its last grower, since making large arrays anew scatters the memory."""
        estimator, sample, kept = self.estimator, bootstrap.sample, bootstrap.by_thread
        if getattr(kept, "model", None) is not self:
            kept.model, kept.grower = self, None
            kept.grower = Grower(
                estimator, sample, estimator.criterion, has_counts=bootstrap.has_counts
            )
        return kept.grower  # type: ignore[no-any-return]

    def _grow_part(
        self,
        alike: dict[tuple[int, int], list[Any]],
        bootstrap: Bootstrap,
        seeds: Array,
        part: range,
    ) -> dict[tuple[int, int], Array]:
        """Under each pair of limits, the predictions of those trees that some model has."""
        firsts, weights = bootstrap.draw(seeds[part.start : part.stop])
        grown: dict[tuple[int, int], Grown] = {}
        for (depth, size), models in alike.items():
            count = min(len(part), models[-1].n_rounds - part.start)
            if count <= 0:
                continue
            # A tree stays the same under tighter limits if it searched no node that they rule out.
            is_known, known = np.zeros(count, bool), []
            for (other_depth, other_size), other in grown.items():
                if other_depth >= depth and other_size <= size:
                    deepest, smallest = other.extents[:count].T
                    known.append((np.flatnonzero((deepest < depth) & (smallest >= size)), other))
                    is_known[known[-1][0]] = True
            new = np.flatnonzero(~is_known)
            own = weights if len(weights) in (1, len(new)) else weights[new]
            found = models[0]._grower(bootstrap).grow(firsts[new], own, bootstrap.sample.targets)
            if known:
                whole = Grown(
                    *(np.empty((count, *array.shape[1:]), array.dtype) for array in found)
                )
                whole.values[new], whole.extents[new] = found
                for trees, other in known:
                    whole.values[trees], whole.extents[trees] = (
                        other.values[trees],
                        other.extents[trees],
                    )
                found = whole
            grown[depth, size] = found
        return {limits: found.values for limits, found in grown.items()}

    def _may_warn_of_oob(self, bootstrap: Bootstrap, seeds: Array) -> bool:
        """Whether the out-of-bag score is wanted, and some sample may have no tree to give it."""
        if not getattr(self.estimator, "oob_score", False):
            return False
        is_in_all = np.ones(len(bootstrap.sample.rows), bool)
        for part in self._parts(bootstrap.sample, len(seeds)):
            is_in_all &= bootstrap.draw(seeds[part.start : part.stop])[1].all(axis=0)
        return bool(is_in_all.any()) or len(is_in_all) < _FEWEST_FOR_OOB
