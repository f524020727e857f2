"""Find every `cv` inside an estimator, by the parameters of whatever holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.multioutput import ClassifierChain, RegressorChain


@dataclass(frozen=True, eq=False)
class Slot:
    """One `cv` inside an estimator. Calling `put` replaces it.

    Attributes
    ----------
    name
        Its name in messages.
    holder
        The estimator that has it as a parameter, or the search that has it in its grid.
    below
        The slots of the estimators that the holder fits on its folds.
    sampler
        The name of a pipeline's earlier step that adds or drops rows, if there is one.
    """

    name: str
    cv: Any
    holder: Any
    put: Callable[[Any], Any]
    below: tuple["Slot", ...] = ()
    sampler: str | None = None

    @property
    def classifies(self) -> bool:
        """Whether an integer `cv` means stratified folds. For a selector, its model decides."""
        models = self.holder, getattr(self.holder, "estimator", None)
        return any(hasattr(model, "__sklearn_tags__") and is_classifier(model) for model in models)

    @property
    def is_in_a_search(self) -> bool:
        """Whether the holder gives a failed fit an `error_score`, as a search does."""
        return hasattr(self.holder, "error_score")

    @property
    def obstacle(self) -> str | None:
        """The reason why this `cv` cannot be replaced, if there is one.

        There is one only for `cv=None`, which may mean that the holder calls no splitter.
        """
        if self.cv is not None:
            return None
        if isinstance(self.holder, RidgeCV | RidgeClassifierCV):
            return "With cv=None it leaves out one row at a time. Give it a number of folds."
        module = getattr(self.holder, "fit", self.holder).__module__
        if not module.startswith(("sklearn.", "fastcv")):
            return "Only its own code knows what cv=None means. If it splits, give it a number."
        return None


def find_slots(value: Any, holder: Any = None, sampler: str | None = None) -> list[Slot]:
    """Find the slots in an estimator, or in a list or dict of them, outer slots first."""
    if isinstance(value, list | tuple):
        slots = []
        for item in value:
            slots += find_slots(item, holder, sampler)
            if isinstance(item, tuple) and item and hasattr(item[-1], "fit_resample"):
                sampler = type(item[-1]).__name__
        return slots
    if isinstance(value, dict):
        return _in_a_grid(value, holder, sampler)
    # A frozen estimator is never fitted again, and its clones are the user's own object.
    if not hasattr(value, "get_params") or isinstance(value, type | FrozenEstimator):
        return []
    params = value.get_params(deep=False)
    names = [name for name, cv in params.items() if _is_cv(name, cv, value)]
    below = find_slots([params[name] for name in params if name not in names], value, sampler)
    slots = []
    for name in names:
        label, put = f"{type(value).__name__}.{name}", partial(_set, value, name)
        slots.append(Slot(label, params[name], value, put, tuple(below), sampler))
    return slots + below


def _in_a_grid(grid: dict[Any, Any], search: Any, sampler: str | None) -> list[Slot]:
    slots = []
    for key, values in grid.items():
        name = str(key).rpartition("__")[2]
        if isinstance(values, list | tuple | range | np.ndarray) and name.endswith("cv"):
            for place, cv in enumerate(values):
                if _is_cv(name, cv, search):
                    put = partial(_set_item, grid, key, place)
                    slots.append(Slot(f"{key} in the grid", cv, search, put, sampler=sampler))
        slots += find_slots(values, search, sampler)
    return slots


def _is_cv(name: str, value: Any, holder: Any) -> bool:
    if hasattr(value, "get_n_splits") and not isinstance(value, type):
        return True
    if name in getattr(holder, "_splitting_parameters", ()):
        return isinstance(value, float)
    if isinstance(value, Integral):
        return int(value) >= 2 and (name == "cv" or name.endswith("_cv"))
    if value is None:  # None means five folds, except in a chain, where it means no splitting.
        return name == "cv" and not isinstance(holder, ClassifierChain | RegressorChain)
    return name == "cv" and not isinstance(value, str)


def _set(holder: Any, name: str, cv: Any) -> None:
    holder.set_params(**{name: cv})


def _set_item(grid: dict[Any, Any], key: Any, place: int, cv: Any) -> None:
    grid[key] = list(grid[key])
    grid[key][place] = cv
