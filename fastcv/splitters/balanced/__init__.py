"""Splitters that assign whole groups at random, while balancing fold sizes and classes."""

from fastcv.splitters.balanced.folds import (
    BalancedGroupKFold,
    RepeatedGroupKFold,
    RepeatedStratifiedGroupKFold,
)
from fastcv.splitters.balanced.holdouts import StratifiedGroupShuffleSplit, grouped_holdouts

__all__ = [
    "BalancedGroupKFold",
    "RepeatedGroupKFold",
    "RepeatedStratifiedGroupKFold",
    "StratifiedGroupShuffleSplit",
    "grouped_holdouts",
]
