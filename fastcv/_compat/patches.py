"""Notice methods that another library has replaced on scikit-learn's classes.

Accelerators and experiment loggers do that. A solver would bypass their code, so such an estimator
is refitted. The exception is a wrapper around `fit` that leaves the fitted model as it was.
"""

from collections.abc import Iterator
from inspect import unwrap
from itertools import chain
from operator import is_
from typing import Any

from fastcv.patching import original_of

# For each class that has been found unchanged, its members and its bases' at that time.
_unchanged: dict[type, list[Any]] = {}


def replaced_method(kind: type) -> str | None:
    """The name of a method of this scikit-learn class that is other code now, if there is one."""
    members = [*chain.from_iterable(vars(base).values() for base in kind.__mro__)]
    before = _unchanged.get(kind, ())
    if len(before) == len(members) and all(map(is_, before, members)):
        return None
    if (name := _search(kind)) is None:
        _unchanged[kind] = members
    return name


def _search(kind: type) -> str | None:
    for base in kind.__mro__:
        if not base.__module__.startswith("sklearn."):
            continue
        for name, member in vars(base).items():
            function = getattr(member, "fn", member)  # `available_if` holds its method there.
            is_foreign = type(member).__module__.partition(".")[0] not in ("sklearn", "builtins")
            is_method = callable(function) or (is_foreign and hasattr(member, "__get__"))
            if name.startswith("__") or isinstance(function, type) or not is_method:
                continue
            is_wrapped_fit = name == "fit" and member is kind.fit and wrapped_fit(kind)  # type: ignore[attr-defined]
            if not (is_scikit_learns(function) or is_wrapped_fit):
                return f"{base.__name__}.{name}"
    return None


def wrapped_fit(kind: Any) -> Any:
    """scikit-learn's own `fit`, if the class now has a wrapper around it. Otherwise None."""
    if is_scikit_learns(kind.fit):
        return None
    inner = (function for function in _called_by(kind.fit) if is_scikit_learns(function))
    return next((function for function in inner if function.__name__ == "fit"), None)


def is_scikit_learns(function: Any) -> bool:
    """Return whether scikit-learn defines this function.

    Its globals are checked, since a wrapper copies the name and the module of what it wraps. What
    `fastcv.install` puts in its place counts as the same.
    """
    function = original_of(getattr(function, "__func__", function))
    namespace = getattr(function, "__globals__", {})
    return str(namespace.get("__name__")).startswith("sklearn.")


def _called_by(wrapper: Any) -> Iterator[Any]:
    yield unwrap(wrapper, stop=is_scikit_learns)
    yield from (cell.cell_contents for cell in getattr(wrapper, "__closure__", None) or ())
