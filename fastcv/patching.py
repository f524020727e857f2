"""Change what a function or a method does, in place, so that every reference to it is reached."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from inspect import signature, unwrap
from typing import Any

# Takes the original, the positional arguments and the keywords.
Diversion = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


def patch_function(function: Any, divert: Diversion, undo: ExitStack) -> None:
    """Replace the function that a decorator has wrapped, inside the innermost wrapper.

    Each of scikit-learn's public functions has such a wrapper, which checks its arguments.
    """
    original = unwrap(function)
    wrapper = function
    while getattr(wrapper, "__wrapped__", original) is not original:
        wrapper = wrapper.__wrapped__
    for cell in wrapper.__closure__ or ():
        if cell.cell_contents is original:
            cell.cell_contents = _stand_in(original, divert, undo)
            undo.callback(setattr, cell, "cell_contents", original)


def patch_method(owner: type, name: str, divert: Diversion, undo: ExitStack) -> None:
    """Replace a method in the class that defines it."""
    original = vars(owner)[name]
    setattr(owner, name, stand_in := _stand_in(original, divert, undo))

    @undo.callback
    def restore() -> None:
        if vars(owner).get(name) is stand_in:  # Otherwise other code has wrapped it since.
            setattr(owner, name, original)


def original_of(function: Any) -> Any:
    """What a stand-in has replaced. Any other function is returned as it is."""
    return function.__wrapped__ if getattr(function, "__globals__", None) is globals() else function


def _stand_in(original: Any, divert: Diversion, undo: ExitStack) -> Any:
    """After `undo`, it only passes calls on, for whoever has kept it."""
    diversions = [divert]
    undo.callback(diversions.clear)

    @wraps(original)
    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        for diversion in diversions:
            return diversion(original, arguments, keywords)
        return original(*arguments, **keywords)

    stand_in.__signature__ = signature(original)  # type: ignore[attr-defined]
    return stand_in
