"""Give every `cv` inside an estimator the groups and the times of the rows that it splits.

In this package, the "study" is the outer cross-validation. An inner `cv` "follows" the study if it
keeps groups whole, or goes forward in time, whenever the outer folds must.
"""

from fastcv.inner_folds.binding import InnerFolds, Unfollowed, follow_study, with_folds_by_row
from fastcv.inner_folds.nearest import holdout_splitter, nearest_splitter, study_folds
from fastcv.inner_folds.structure import Structure, labels_for
from fastcv.inner_folds.traced import as_given
