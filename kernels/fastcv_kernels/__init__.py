"""The compiled loops under fastcv: arrays in, arrays out. Not a public interface.

Kernels check neither shapes nor bounds, so callers validate first. Each submodule is imported on
first use, which keeps Numba out of programs that never need it.
"""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

if TYPE_CHECKING:
    from fastcv_kernels import (
        class_scores,
        decisions,
        folds,
        gather,
        hashing,
        held_out,
        indices,
        moving_folds,
        normal_equations,
        ranking_scores,
        regression_scores,
        shuffle,
        strings,
        tables,
    )

__all__ = [
    "Array",
    "class_scores",
    "decisions",
    "folds",
    "gather",
    "hashing",
    "held_out",
    "indices",
    "loaded",
    "moving_folds",
    "normal_equations",
    "ranking_scores",
    "regression_scores",
    "shuffle",
    "strings",
    "tables",
]


def loaded() -> bool:
    """Whether this process has already paid for importing Numba."""
    return f"{__name__}.jit" in sys.modules


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
