"""What forests and boosting have in common, and the check that their trees are scikit-learn's."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import cache
from math import log2
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from fastcv._compat import trees as real, warn_of_missing
from fastcv.models.base import Model
from fastcv.models.data import Data, Targets, UnsupportedError, read_row_weights
from fastcv.models.parameters import ANY
from fastcv.models.solver import Schedule, Solver
from fastcv.models.tables import magnitudes_of, read_table
from fastcv.models.trees.grower import UNLIMITED, Sample, features_per_split
from fastcv.models.trees.solver import TreeSolver
from fastcv.muting import muted
from fastcv.rng import draws_undone
from fastcv_kernels import Array

GROWTH_PARAMS = {
    **dict.fromkeys(("max_depth", "max_features", "max_leaf_nodes", "min_impurity_decrease"), ANY),
    **dict.fromkeys(("min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"), ANY),
    "ccp_alpha": (0,),
    "random_state": ANY,
}
# The kernel packs a rank with four more bits, and larger numbers may be rounded twice on their way
# to float32.
_MOST_ROWS, _LARGEST_VALUE = 2**25, 2**53


class TreeModel(Model):
    """A subclass writes `predict_path` and `add_trees`."""

    kernels = ("growth",)
    is_exact = uses_draws = True
    # The parameters that decide which parts of the kernel run.
    probed_params: ClassVar[tuple[str, ...]]

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        self.n_rounds = int(getattr(estimator, "n_estimators", 1))
        if isinstance(estimator.random_state, np.random.RandomState):
            raise UnsupportedError("The solver needs random_state to be an integer or None.")

    def predict_path(self, models: Sequence[Any], sample: Sample, rng: Any) -> Array | None:
        """The values [models, outputs, asked rows], or None if the real estimator must fit.

        The models differ from this one only in `path_params`.
        """
        raise NotImplementedError

    def add_trees(self, fitted: Any, sample: Sample, rng: Any) -> bool:
        """Complete an estimator that has been fitted with one round of trees that have no split."""
        raise NotImplementedError

    def check_members(self) -> None:
        """Raise `UnsupportedError` if other code has changed the class of the trees."""

    def check(self, data: Data) -> None:
        data.keep((type(self.estimator), "members"), self.check_members)
        if not data.targets.n_classes and data.targets.n_outputs > 1:
            raise UnsupportedError("The solver for trees takes one column of y.")
        if data.targets.values.shape[1] > _MOST_ROWS:
            raise UnsupportedError(f"The solver for trees takes at most {_MOST_ROWS:,} rows.")
        params = self.estimator.get_params(deep=False)
        kind = tuple((name, params[name]) for name in self.probed_params if name in params)
        kind += (("max_leaf_nodes", params["max_leaf_nodes"] and 30),)
        classes: Any = type(self), type(self.estimator)
        if not _grows_alike(classes, kind):
            raise UnsupportedError("This scikit-learn grows trees otherwise than fastcv does.")

    def takes(self, data: Data) -> bool:
        """Whether float32 holds this table, which may be one that preprocessing has made."""
        return data.keep(
            TreeModel, lambda: bool(magnitudes_of(data.X, has_gaps=True).max() <= _LARGEST_VALUE)
        )

    def solver(self, models: Sequence[Any], data: Data, schedule: Schedule) -> Solver:
        return TreeSolver(models, data, schedule)

    def fit_whole(self, estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> bool:
        """The real `fit` checks the input and sets the attributes. The kernel adds the trees."""
        try:
            table = read_table(X, has_gaps=self.input_tags.nan, keeps_type=True)[0]
            targets = (
                Targets.of_classes(y, self.class_weight)
                if is_classifier(estimator)
                else Targets.of_numbers(y)
            )
            data = Data(table, targets, read_row_weights(params.get("sample_weight"), len(table)))
        except UnsupportedError:
            return False
        if not self.takes(data) or getattr(estimator, "oob_score", False):
            return False
        stand_ins = self.probe_params | {"min_samples_split": UNLIMITED}
        given = {name: getattr(estimator, name) for name in stand_ins}
        try:
            with draws_undone() if self.draws else nullcontext():
                estimator.set_params(**stand_ins).fit(X, y, **params)
        finally:
            estimator.set_params(**given)
        rows, codes = np.arange(len(table), dtype=np.uint32), targets.values[0].astype(np.float64)
        sample = Sample(data, rows, codes, rows[:0], {})
        return self.add_trees(estimator, sample, check_random_state(estimator.random_state))

    @property
    def probe_params(self) -> dict[str, Any]:
        return {"n_estimators": 1} if hasattr(self.estimator, "n_estimators") else {}

    @property
    def draws(self) -> bool:
        return self.estimator.random_state is None

    def real_seconds(self, n_rows: int, n_features: int) -> float:
        return self.n_rounds * (4e-4 + 3e-8 * self._values_read(n_rows, n_features))

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + self.n_rounds * self.tree_seconds(n_rows, n_features)

    def tree_seconds(self, n_rows: int, n_features: int) -> float:
        return 5e-6 + 1e-8 * n_rows + 4e-9 * self._values_read(n_rows, n_features)

    def _values_read(self, n_rows: int, n_features: int) -> float:
        depth = min(float(self.estimator.max_depth or UNLIMITED), log2(n_rows + 1))
        return n_rows * depth * features_per_split(self.estimator.max_features, n_features)

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def fallback_reason(self, data: Data) -> str | None:
        return (
            None if self.takes(data) else "But X is above 2**53 in size, so every fit falls back."
        )


@cache
def _grows_alike(classes: tuple[Any, Any], params: tuple[tuple[str, Any], ...]) -> bool:
    """Whether a real fit on ties, close values and gaps has the trees that the kernel grows."""
    (family, kind), steps = classes, np.arange(160.0)[:, np.newaxis]
    waves = np.sin(steps**2 * [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
    X = np.round(waves[:, :6] * [2, 9, 40, 1e6, 30, 5]) * [1, 1, 1, 1, 6e-8, 1]
    X[:, 5] = np.where(steps[:, 0] % 7 if family.input_tags.nan else True, X[:, 5], np.nan)
    estimator = kind(random_state=0, max_features=4, max_depth=9, **dict(params))
    estimator.set_params(**dict.fromkeys(family(estimator).probe_params, 2))
    y = (waves[:, 6] > waves[:, 0]) * 1 if is_classifier(estimator) else waves[:, 6]
    with muted(), suppress(Exception):  # A private function may have gone, or changed.
        for weights in (None, 1.1 + waves[:, 1]):
            ours, theirs = clone(estimator), clone(estimator).fit(X, y, weights)
            family(ours).fit_whole(ours, X, y, {"sample_weight": weights})
            if described(ours) != described(theirs):
                break
        else:
            return True
    warn_of_missing("trees are grown otherwise than fastcv expects", "the real estimator fits them")
    return False


def described(value: Any) -> Any:
    """A fitted estimator as nested lists, which are equal for equal estimators."""
    if isinstance(value, real.Tree):
        state = value.__getstate__()
        return described(
            state | {"nodes": {name: state["nodes"][name] for name in state["nodes"].dtype.names}}
        )
    if isinstance(value, np.random.RandomState):
        return described(value.get_state())
    if isinstance(value, np.ndarray | np.generic):
        value = (
            np.add(value, 0) if value.dtype.kind == "f" else value
        )  # A threshold of -0.0 is 0.0.
        return [
            str(value.dtype),
            described(value.tolist()) if value.dtype == object else repr(value.tolist()),
        ]
    if isinstance(value, list | tuple):
        return [*map(described, value)]
    if isinstance(value, dict):
        return [(repr(name), described(value[name])) for name in sorted(value, key=repr)]
    if hasattr(value, "get_params"):
        return [type(value).__name__, described(vars(value))]
    return repr(value) if isinstance(value, str | int | float | None) else type(value).__name__
