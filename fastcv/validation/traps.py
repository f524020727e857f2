"""Warn where scikit-learn's evaluations silently give numbers that are not what was meant."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.multiclass import OneVsRestClassifier

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import scorer_parts
from fastcv.data.folds import Folds
from fastcv.data.targets import read_classes
from fastcv.engine.problem import Problem
from fastcv.splitters.dropin import is_large
from fastcv_kernels import Array

# Parameters whose value is a class, or a dict with classes for its keys.
_LABELS, _BY_LABEL = ("constant", "pos_label"), ("class_weight", "sampling_strategy")
# A missing class is blamed on the order of the rows if its probability by chance is below this.
_BY_CHANCE = 1e-6
# From here to the user's frame, past the public function and its decorator.
_CALLER = 4


def warn_of_sorted_classes(problem: Problem, portions: list[Folds], size: int) -> None:
    """Warn if the first `size` rows of a training set lack classes because the rows are sorted."""
    if not is_classifier(problem.estimator):
        return
    classes = read_classes(problem.y, compiled=is_large(problem.y, 2e-7))
    if not classes:
        return
    codes, shares = classes.labels.codes(), classes.labels.counts / len(classes.labels.slots)
    for train in (folds.training_rows(k) for folds in portions for k in range(folds.n_folds)):
        first = np.bincount(codes[train[:size]], minlength=len(shares)) > 0
        is_lacking = ~first & (np.bincount(codes[train], minlength=len(shares)) > 0)
        is_unlikely = (1 - shares[is_lacking].sum()) ** size < _BY_CHANCE
        is_one_run = first.sum() == 1 < size and _is_sorted(codes[train])
        if is_lacking.any() and (is_unlikely or is_one_run):
            warnings.warn(
                f"The first {size:,} training rows of a fold lack the classes "
                f"{classes.values[is_lacking].tolist()}, so the curve shows the order of the rows "
                "as much as their number. Pass shuffle=True.",
                UserWarning,
                stacklevel=_CALLER,
            )
            return


def warn_of_recoded_classes(estimator: Any, y: Any, codes: Array, method: str) -> None:
    """Warn if a parameter names a class whose label changes when y is recoded as `codes`."""
    if not (named := list(_named_classes(estimator))):
        return
    y, codes = (on_host(labels).ravel() for labels in (y, codes))
    is_moved = y != codes
    moved = {*np.unique(y[is_moved]).tolist(), *np.unique(codes[is_moved]).tolist()}
    moved -= set(np.unique(y[~is_moved]).tolist())
    if name := next((name for name, label in named if label in moved), None):
        warnings.warn(
            f"For method={method!r} the labels are recoded as 0, 1, ..., so what {name} says of "
            "one class falls on another class, or on none. Recode y yourself, and name those "
            "codes.",
            UserWarning,
            stacklevel=_CALLER,
        )


def _named_classes(
    value: Any, name: str = "", outer: tuple[Any, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """Each parameter that names a class, in an estimator, a grid or a scorer, with that class.

    `outer` has what holds the value, since a parameter may refer back to its estimator.
    """
    if any(value is holder for holder in outer):
        return
    outer = *outer, value
    kind = name.rpartition("__")[2]
    if isinstance(value, np.ndarray):
        if value.dtype == object or kind in _LABELS:
            yield from _named_classes(value.tolist(), name, outer)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _named_classes(item, name, outer)
    elif kind in _BY_LABEL:
        yield from ((name, label) for label in (value if isinstance(value, dict) else ()))
    elif kind in _LABELS:
        yield name, value
    elif parts := scorer_parts(value):
        yield from _named_classes(parts[2], "", outer)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _named_classes(inner, str(key), outer)
    # One-against-the-rest recodes the labels for its model in any case.
    elif hasattr(value, "get_params") and not isinstance(value, type | OneVsRestClassifier):
        yield from _named_classes(value.get_params(deep=False), "", outer)


def _is_sorted(codes: Array) -> bool:
    """Whether each class's rows stand together."""
    return bool(np.count_nonzero(np.diff(codes)) < len(np.unique(codes)))
