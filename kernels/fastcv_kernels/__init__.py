"""The compiled loops under fastcv: arrays in, arrays out. Not a public interface.

Kernels check neither shapes nor bounds, so callers validate first. Each module is an attribute of
this package, whatever its topic, and is imported on first use, which keeps Numba out of programs
that never need it.
"""

import importlib
import os
import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

if TYPE_CHECKING:
    from fastcv_kernels.metrics import (
        class_scores,
        decisions,
        order_scores,
        pooling,
        probability_scores,
        ranking_scores,
        regression_scores,
    )
    from fastcv_kernels.models import (
        bayes,
        bayes_sets,
        discriminant,
        dual_descent,
        features,
        held_out,
        logistic,
        moving_folds,
        neighbours,
        normal_equations,
        other_times,
        pair_descent,
        preprocessing,
        ridge,
        support_vectors,
        tied_neighbours,
        wide_descent,
    )
    from fastcv_kernels.numerics import alignment, clusters, gather
    from fastcv_kernels.splitting import (
        balancing,
        conditional,
        folds,
        hashing,
        indices,
        multilabel,
        shuffle,
        stratified_groups,
        strings,
        tables,
    )
    from fastcv_kernels.trees import bootstrap, column_ranks, growth, leaves

__all__ = [
    "Array",
    "alignment",
    "balancing",
    "bayes",
    "bayes_sets",
    "bootstrap",
    "class_scores",
    "clusters",
    "column_ranks",
    "conditional",
    "decisions",
    "discriminant",
    "dual_descent",
    "features",
    "folds",
    "gather",
    "growth",
    "hashing",
    "held_out",
    "indices",
    "leaves",
    "load",
    "loaded",
    "logistic",
    "moving_folds",
    "multilabel",
    "neighbours",
    "normal_equations",
    "order_scores",
    "other_times",
    "pair_descent",
    "pooling",
    "preprocessing",
    "probability_scores",
    "ranking_scores",
    "regression_scores",
    "ridge",
    "runnable",
    "shuffle",
    "stratified_groups",
    "strings",
    "support_vectors",
    "tables",
    "tied_neighbours",
    "wide_descent",
]

_TOPICS = "splitting", "models", "metrics", "numerics", "trees"
_importing = threading.RLock()
_held_for_fork: list[Any] = []


def load(module: str) -> ModuleType:
    """Import a module on its first use. A fork by another thread waits until that is done."""
    with _importing:
        return importlib.import_module(module)


def loaded() -> bool:
    """Whether this process has already paid for importing Numba."""
    return f"{__name__}.jit" in sys.modules


def runnable(function: Function, *, compiled: bool) -> Function:
    """A plain function as a kernel, or as it is: the same answers, slowly but without Numba.

    Loops that no code in scikit-learn can stand in for are written so, and import no Numba.
    """
    if not compiled:
        return function
    twin: Function = load(f"{__name__}.jit").twin(function)
    return twin


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    topic = next(topic for topic in _TOPICS if find_spec(f"{__name__}.{topic}.{name}"))
    module = globals()[name] = load(f"{__name__}.{topic}.{name}")
    return module


def _before_fork() -> None:
    """A child would wait for ever for a lock that a thread of its parent held."""
    _importing.acquire()
    for lock in sys.modules[f"{__name__}.jit"].COMPILER_LOCKS if loaded() else ():
        lock.__enter__()
        _held_for_fork.append(lock)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().__exit__(None, None, None)
    _importing.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
