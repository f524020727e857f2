"""The private names of scikit-learn and joblib, by topic, so that an upgrade breaks little.

Each module binds its names when it is imported. A missing `optional` name turns off the one fast
path that uses it. If a `required` name is missing, `fastcv.__getattr__` gives scikit-learn's own
function or class in the place of each of ours that needs the module.
"""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import FunctionType, SimpleNamespace
from typing import Any

import sklearn.model_selection

# A program may put fastcv's names into that module, and ours must go on calling the originals.
model_selection: Any = SimpleNamespace(**vars(sklearn.model_selection))


class Missing:
    """A placeholder for a missing optional name. It is falsy, and warns when first tested."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __bool__(self) -> bool:
        warn_of_missing(f"{self._path} is missing", "the fast path that needs it is off")
        return False


def required(path: str) -> Any:
    """The object with this dotted name. Raises `ImportError` if there is none."""
    module, _, name = path.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError):
        raise ImportError(f"{path} is missing", name=__name__) from None


def optional(path: str) -> Any:
    """The object with this dotted name, or a `Missing`."""
    try:
        return required(path)
    except ImportError:
        return Missing(path)


@cache
def warn_of_missing(cause: str, effect: str) -> None:
    """Warn once for each cause."""
    warnings.warn(
        f"With scikit-learn {sklearn.__version__}, {cause}, so {effect}. The results are the same, "
        "but may come more slowly. A newer fastcv may help.",
        RuntimeWarning,
        stacklevel=3,
    )


def _call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)


# Calls a function, whose warning then comes from scikit-learn as far as filters can tell. It is for
# the warnings that scikit-learn would give, which a program may ignore with `module="sklearn"`.
as_scikit_learn: Any = FunctionType(_call.__code__, {"__name__": "sklearn.model_selection"})
