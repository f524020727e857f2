"""Cross-validation with the answers of `sklearn.model_selection`, on compiled kernels.

The names in `__all__` are the whole public interface.
"""

from typing import TYPE_CHECKING, Any

from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    FixedThresholdClassifier,
    ParameterGrid,
    ParameterSampler,
)

from fastcv import _compat

if TYPE_CHECKING:
    from fastcv.assessment import *
    from fastcv.config import config_context, get_config, set_config
    from fastcv.engine import *
    from fastcv.permutation import *
    from fastcv.search import *
    from fastcv.splitters import *
    from fastcv.validation import *
    from fastcv.warm_up import precompile

__version__ = "0.1.0"

__all__ = [
    "BalancedGroupKFold",
    "BaseCrossValidator",
    "BaseShuffleSplit",
    "BinnedStratifiedKFold",
    "Comparison",
    "Explanation",
    "Finding",
    "FixedThresholdClassifier",
    "GridSearchCV",
    "GroupKFold",
    "GroupShuffleSplit",
    "GroupTimeSeriesSplit",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "History",
    "Holdout",
    "KFold",
    "LeakageGap",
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
    "Report",
    "ShuffleSplit",
    "SplitCheck",
    "StratifiedGroupKFold",
    "StratifiedGroupShuffleSplit",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "TunedThresholdClassifierCV",
    "ValidationCurveDisplay",
    "check_cv",
    "check_splits",
    "compare",
    "config_context",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "cv_report",
    "explain",
    "get_config",
    "leakage_gap",
    "learning_curve",
    "one_std_rule",
    "permutation_map",
    "permutation_test",
    "permutation_test_score",
    "plot_splits",
    "precompile",
    "read_history",
    "set_config",
    "train_test_split",
    "validation_curve",
]


# From the cheapest to import to the dearest.
_PARTS = (
    "config",
    "splitters",
    "engine",
    "validation",
    "permutation",
    "search",
    "assessment",
    "warm_up",
)


def __getattr__(name: str) -> Any:
    """Each part is imported when one of its names is first used."""
    if name in __all__:
        from fastcv_kernels import load

        failures = []
        for part in _PARTS:
            try:
                if (found := getattr(load(f"{__name__}.{part}"), name, None)) is not None:
                    return globals().setdefault(name, found)
            except ImportError as error:
                failures.append(error)
        is_upgrade = str(failures[0].name).startswith((_compat.__name__, "sklearn"))
        if not is_upgrade or not hasattr(_compat.model_selection, name):
            raise failures[0]
        _compat.warn_of_missing(str(failures[0]), "fastcv gives scikit-learn's own where it must")
        return globals().setdefault(name, getattr(_compat.model_selection, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
