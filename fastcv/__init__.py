"""Cross-validation with the answers of `sklearn.model_selection`, on compiled kernels.

The names in `__all__` are the whole public interface.
"""

from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    FixedThresholdClassifier,
    ParameterGrid,
    ParameterSampler,
)

from fastcv.config import config_context, get_config, set_config
from fastcv.engine import Explanation, explain
from fastcv.search import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    one_std_rule,
)
from fastcv.splitters import (
    BalancedGroupKFold,
    BinnedStratifiedKFold,
    GroupKFold,
    GroupShuffleSplit,
    GroupTimeSeriesSplit,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    LeavePGroupsOut,
    LeavePOut,
    MultilabelStratifiedKFold,
    PredefinedSplit,
    RepeatedGroupKFold,
    RepeatedKFold,
    RepeatedStratifiedGroupKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedGroupShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    check_cv,
    train_test_split,
)
from fastcv.validation import (
    LearningCurveDisplay,
    PermutationMap,
    PermutationTest,
    ValidationCurveDisplay,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    learning_curve,
    permutation_map,
    permutation_test,
    permutation_test_score,
    validation_curve,
)

__version__ = "0.1.0"

__all__ = [
    "BalancedGroupKFold",
    "BaseCrossValidator",
    "BaseShuffleSplit",
    "BinnedStratifiedKFold",
    "Explanation",
    "FixedThresholdClassifier",
    "GridSearchCV",
    "GroupKFold",
    "GroupShuffleSplit",
    "GroupTimeSeriesSplit",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "KFold",
    "LearningCurveDisplay",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "MultilabelStratifiedKFold",
    "ParameterGrid",
    "ParameterSampler",
    "PermutationMap",
    "PermutationTest",
    "PredefinedSplit",
    "RandomizedSearchCV",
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
    "TunedThresholdClassifierCV",
    "ValidationCurveDisplay",
    "check_cv",
    "config_context",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "explain",
    "get_config",
    "learning_curve",
    "one_std_rule",
    "permutation_map",
    "permutation_test",
    "permutation_test_score",
    "set_config",
    "train_test_split",
    "validation_curve",
]

# Pickles then say `fastcv.Name`, and keep opening when a file moves.
for _name in __all__:
    if globals()[_name].__module__.startswith(__name__):
        globals()[_name].__module__ = __name__
