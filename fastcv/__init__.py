"""Cross-validation with the answers of `sklearn.model_selection`, on compiled kernels.

The names in `__all__` are the whole public interface.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.model_selection import (
        BaseCrossValidator as BaseCrossValidator,
        BaseShuffleSplit as BaseShuffleSplit,
        FixedThresholdClassifier as FixedThresholdClassifier,
        ParameterGrid as ParameterGrid,
        ParameterSampler as ParameterSampler,
    )

    from fastcv.assessment import *
    from fastcv.config import *
    from fastcv.engine import *
    from fastcv.installing import *
    from fastcv.permutation import *
    from fastcv.search import *
    from fastcv.splitters import *
    from fastcv.validation import *
    from fastcv.warm_up import *

__version__ = "0.2.0"

# The public names, by the part that is imported when one of them is first used.
_NAMES = {
    "assessment": """Comparison Finding History Holdout LeakageGap OutOfFold Report Reports
        SplitCheck check_splits compare cv_report leakage_gap out_of_fold plot_splits
        read_history""",
    "config": "config_context get_config set_config",
    "engine": "Explanation explain",
    "installing": "install uninstall",
    "permutation": """Cluster PermutationMap PermutationTest permutation_map permutation_test
        permutation_test_score""",
    "search": """EarlyStopping GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV
        RandomizedSearchCV TunedThresholdClassifierCV one_std_rule""",
    "splitters": """BalancedGroupKFold BinnedStratifiedKFold GroupKFold GroupShuffleSplit
        GroupTimeSeriesSplit KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut LeavePOut
        MultilabelStratifiedKFold PredefinedSplit PurgedKFold RepeatedGroupKFold RepeatedKFold
        RepeatedStratifiedGroupKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold
        StratifiedGroupShuffleSplit StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit
        check_cv train_test_split""",
    "validation": """LearningCurveDisplay ValidationCurveDisplay cross_val_predict cross_val_score
        cross_validate learning_curve validation_curve""",
    "warm_up": "precompile",
}
_PARTS = {name: part for part, names in _NAMES.items() for name in names.split()}
# These are scikit-learn's own.
_UNCHANGED = """BaseCrossValidator BaseShuffleSplit FixedThresholdClassifier ParameterGrid
    ParameterSampler"""
_PUBLIC = sorted([*_PARTS, *_UNCHANGED.split()])
if not TYPE_CHECKING:  # Type checkers take the names from the imports above.
    __all__ = _PUBLIC


def __getattr__(name: str) -> Any:
    if name not in (*_PUBLIC, "model_selection"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # `python -m fastcv` must not import NumPy before the script does.
    from fastcv_kernels import load

    if name == "model_selection":
        return load(f"{__name__}.{name}")
    _compat = load(f"{__name__}._compat")
    if name not in _PARTS:
        return globals().setdefault(name, getattr(_compat.model_selection, name))
    try:
        part = load(f"{__name__}.{_PARTS[name]}")
    except ImportError as error:
        is_upgrade = str(error.name).startswith((_compat.__name__, "sklearn"))
        if not is_upgrade or not hasattr(part := _compat.model_selection, name):
            raise
        _compat.warn_of_missing(str(error), "fastcv gives scikit-learn's own where it must")
    return globals().setdefault(name, getattr(part, name))


def __dir__() -> list[str]:
    return [*_PUBLIC, "__version__"]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext fastcv` calls `install`."""
    __getattr__("install")()


def unload_ipython_extension(shell: Any) -> None:
    """`%unload_ext fastcv` calls `uninstall`."""
    __getattr__("uninstall")()
