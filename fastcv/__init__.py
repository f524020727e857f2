"""Cross-validation with the answers of `sklearn.model_selection`, on compiled kernels.

The names in `__all__` are the whole public interface.
"""

from fastcv.config import config_context, get_config, set_config
from fastcv.engine import Explanation, explain
from fastcv.splitters import GroupKFold, KFold, StratifiedKFold, check_cv
from fastcv.validation import permutation_test_score

__version__ = "0.1.0"

__all__ = [
    "Explanation",
    "GroupKFold",
    "KFold",
    "StratifiedKFold",
    "check_cv",
    "config_context",
    "explain",
    "get_config",
    "permutation_test_score",
    "set_config",
]

# Pickles then say `fastcv.Name`, and keep opening when a file moves.
for _name in __all__:
    globals()[_name].__module__ = __name__
