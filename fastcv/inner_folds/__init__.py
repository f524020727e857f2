"""Give every `cv` inside an estimator the groups and the times of the rows that it splits."""

from fastcv.inner_folds.binding import InnerFolds, Unfollowed, follow_study, with_folds_by_row
from fastcv.inner_folds.structure import Structure, labels_for
from fastcv.inner_folds.traced import as_given

__all__ = [
    "InnerFolds",
    "Structure",
    "Unfollowed",
    "as_given",
    "follow_study",
    "labels_for",
    "with_folds_by_row",
]
