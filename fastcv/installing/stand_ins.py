"""Which of scikit-learn's functions and methods hand their work to fastcv's, and how."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from inspect import unwrap
from typing import Any

import fastcv
from fastcv.installing import summary
from fastcv.patching import patch_function, patch_method

_FUNCTIONS = """cross_val_predict cross_val_score cross_validate learning_curve
    permutation_test_score train_test_split validation_curve"""
# The repeated splitters repeat one of these, and `TimeSeriesSplit` is quicker as it is.
_SPLITTERS = """GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut
    LeavePOut PredefinedSplit ShuffleSplit StratifiedGroupKFold StratifiedKFold
    StratifiedShuffleSplit"""
_SEARCHES = "GridSearchCV RandomizedSearchCV TunedThresholdClassifierCV"


def patch_model_selection(module: Any, undo: ExitStack) -> None:
    for name in _FUNCTIONS.split():
        patch_function(getattr(module, name), partial(_call_function, name), undo)
    _patch_classes(module, _SPLITTERS, "split", undo)
    _patch_classes(module, _SEARCHES, "fit", undo)


def patch_halving(module: Any, undo: ExitStack) -> None:
    _patch_classes(module, "HalvingGridSearchCV HalvingRandomSearchCV", "fit", undo)


def _patch_classes(module: Any, names: str, method: str, undo: ExitStack) -> None:
    """A class or a method that other code has replaced already is left to that code."""
    by_owner: dict[type, list[type]] = defaultdict(list)
    for kind in (getattr(module, name) for name in names.split()):
        home = getattr(getattr(kind, method), "__globals__", {}).get("__name__", "")
        if kind.__module__.startswith("sklearn.") and home.startswith("sklearn."):
            by_owner[next(base for base in kind.__mro__ if method in vars(base))].append(kind)
    for owner, kinds in by_owner.items():
        patch_method(owner, method, partial(_call_method, kinds, method), undo)


def _call_function(name: str, original: Any, arguments: Any, keywords: Any) -> Any:
    caller = sys._getframe(3)  # Beyond the stand-in and scikit-learn's wrapper.
    # Without some private name of scikit-learn's, fastcv offers scikit-learn's own function.
    if _is_ours(caller) or unwrap(ours := getattr(fastcv, name)) is original:
        return original(*arguments, **keywords)
    estimator = arguments[0] if arguments else keywords.get("estimator")
    with summary.recorded(name, None if name == "train_test_split" else estimator, caller):
        return ours(*arguments, **keywords)


def _call_method(kinds: list[type], name: str, original: Any, arguments: Any, keywords: Any) -> Any:
    """Call the method of fastcv's subclass, on a twin that shares the object's attributes.

    A subclass keeps scikit-learn's code, which it may rely on. So does an object with callbacks,
    which are given the object itself.
    """
    if not arguments or (kind := type(self := arguments[0])) not in kinds:
        return original(*arguments, **keywords)
    subclass = getattr(fastcv, kind.__name__)
    if subclass is kind or getattr(self, "_skl_callbacks", None):
        return original(*arguments, **keywords)
    twin = object.__new__(subclass)
    twin.__dict__ = vars(self)
    call, caller = partial(getattr(twin, name), *arguments[1:], **keywords), sys._getframe(2)
    if name == "split":
        return call() if _is_ours(caller) else summary.recorded_splits(kind.__name__, call, caller)
    try:
        with summary.recorded(kind.__name__, self.estimator, caller):
            call()
    finally:
        _forget_our_splitter(self)
    return self


def _forget_our_splitter(search: Any) -> None:
    """A search keeps the splitter that it made for a number, and its pickle must not need ours."""
    splitter = getattr(search, "_checked_cv_orig", None)
    if type(splitter).__module__ == "fastcv" and splitter is not search.cv:
        splitter.__class__ = type(splitter).__base__


def _is_ours(frame: Any) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("fastcv.")
