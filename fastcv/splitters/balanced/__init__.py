"""Splitters that deal whole groups out at random, and keep rows and classes in balance."""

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
