"""Faster subclasses of scikit-learn's splitters that give the same folds, and new splitters."""

from fastcv.naming import publish
from fastcv.splitters.balanced.folds import (
    BalancedGroupKFold,
    RepeatedGroupKFold,
    RepeatedStratifiedGroupKFold,
)
from fastcv.splitters.balanced.holdouts import StratifiedGroupShuffleSplit
from fastcv.splitters.binned import BinnedStratifiedKFold
from fastcv.splitters.group_kfold import GroupKFold
from fastcv.splitters.holdout import train_test_split
from fastcv.splitters.kfold import KFold, RepeatedKFold
from fastcv.splitters.leave_groups_out import LeaveOneGroupOut, LeavePGroupsOut
from fastcv.splitters.leave_rows_out import LeaveOneOut, LeavePOut
from fastcv.splitters.multilabel import MultilabelStratifiedKFold
from fastcv.splitters.predefined import PredefinedSplit
from fastcv.splitters.resolve import check_cv
from fastcv.splitters.shuffle import GroupShuffleSplit, ShuffleSplit
from fastcv.splitters.stratified import RepeatedStratifiedKFold, StratifiedKFold
from fastcv.splitters.stratified_group import StratifiedGroupKFold
from fastcv.splitters.stratified_shuffle import StratifiedShuffleSplit
from fastcv.splitters.time_series import GroupTimeSeriesSplit, PurgedKFold, TimeSeriesSplit

__all__ = [
    "BalancedGroupKFold",
    "BinnedStratifiedKFold",
    "GroupKFold",
    "GroupShuffleSplit",
    "GroupTimeSeriesSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "MultilabelStratifiedKFold",
    "PredefinedSplit",
    "PurgedKFold",
    "RepeatedGroupKFold",
    "RepeatedKFold",
    "RepeatedStratifiedGroupKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedGroupShuffleSplit",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "check_cv",
    "train_test_split",
]


publish(globals())
