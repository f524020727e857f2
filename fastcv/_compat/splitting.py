"""The parts of scikit-learn's splitters."""

from typing import Any

from fastcv._compat import model_selection, optional, required

CVIterableWrapper = required("sklearn.model_selection._split._CVIterableWrapper")
GroupsConsumerMixin = required("sklearn.model_selection._split.GroupsConsumerMixin")
validate_shuffle_split = required("sklearn.model_selection._split._validate_shuffle_split")
approximate_mode = optional("sklearn.utils.extmath._approximate_mode")

# The methods through which a subclass changes a splitter's folds without overriding `split`.
SPLIT_HOOKS = (
    "_find_best_fold",
    "_iter_indices",
    "_iter_test_indices",
    "_iter_test_masks",
    "_make_test_folds",
    "_split",
)


def default_test_size(splitter: Any) -> float:
    """The share that a `BaseShuffleSplit` tests on when it is given no size."""
    return float(splitter._default_test_size)


def stratify_by_scikit_learn(y: Any, n_folds: int) -> None:
    """Have its `StratifiedKFold` deal out the rows, for its warnings alone."""
    model_selection.StratifiedKFold(n_folds)._make_test_folds(y, y)
