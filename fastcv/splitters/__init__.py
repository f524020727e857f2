"""Subclasses of scikit-learn's splitters that make the same folds on kernels."""

from fastcv.splitters.group_kfold import GroupKFold
from fastcv.splitters.kfold import KFold
from fastcv.splitters.resolve import check_cv
from fastcv.splitters.stratified import StratifiedKFold

__all__ = ["GroupKFold", "KFold", "StratifiedKFold", "check_cv"]
