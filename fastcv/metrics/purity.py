"""Tell, without calling it, whether a user's metric does nothing but compute its result.

A solver may call a metric twice for a fold, in any order, on slightly perturbed predictions. That
would spoil one that prints, draws random numbers, or collects the predictions in a list.
"""

import builtins
import dis
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from fastcv.metrics.names import CORRELATIONS

_LIBRARIES = "math", "numpy", "pandas", "scipy", "sklearn", "statistics", "functools", "warnings"
_STORES = "STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"
# These names are of functions, modules or methods that draw, print, write or run other code.
_EFFECTS = """bootstrap default_rng permutation permutation_test rand randn random resample rvs
    sample shuffle monte_carlo_test print input open save savetxt savez tofile to_csv to_parquet
    to_pickle plot hist from_predictions eval exec globals locals setattr vars __import__
    filterwarnings simplefilter resetwarnings seterr set_config"""


def is_pure(function: Any, keywords: dict[str, Any]) -> bool:
    """Whether it, and all that it calls, uses only numerical libraries and constants."""
    if _is_from_a_library(function) or any(function is known for known in CORRELATIONS):
        return True
    return all(_is_constant(value, set()) for value in (function, *keywords.values()))


def _is_from_a_library(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    is_code = isinstance(
        value, ModuleType | FunctionType | type | np.ufunc | type(len) | type(np.sum)
    )
    own = {*str(name).split("."), getattr(value, "__name__", "")}
    # A wrapper may have copied the names of what it wraps.
    home = getattr(value, "__globals__", {}).get("__name__", name or "")
    home = "numpy" if isinstance(value, np.ufunc) else home
    return is_code and home.partition(".")[0] in _LIBRARIES and own.isdisjoint(_EFFECTS.split())


def _is_constant(value: Any, seen: set[int]) -> bool:
    if id(value) in seen or isinstance(value, Number | str | bytes | np.generic | None):
        return True
    seen.add(id(value))
    if isinstance(value, tuple | frozenset):
        return all(_is_constant(item, seen) for item in value)
    if type(value) is partial:
        return _is_constant((value.func, value.args, tuple(value.keywords.values())), seen)
    if _is_from_a_library(value):
        return True
    if type(value) is not FunctionType or (names := _global_names(value.__code__)) is None:
        return False
    try:
        used = [
            value.__globals__[name]
            for name in names
            if name in value.__globals__ or not hasattr(builtins, name)
        ]
        used += [cell.cell_contents for cell in value.__closure__ or ()]
    except (KeyError, ValueError):
        return False
    used += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    return all(_is_constant(item, seen) for item in used)


def _global_names(code: CodeType) -> set[str] | None:
    """Those that the code and its inner functions read, or None if it may have an effect."""
    if not set(code.co_names).isdisjoint(_EFFECTS.split()):
        return None
    names = set()
    for step in dis.get_instructions(code):
        is_foreign = step.opname == "IMPORT_NAME" and (
            step.argval.partition(".")[0] not in _LIBRARIES or "random" in step.argval
        )
        rebinds = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        if is_foreign or rebinds or step.opname in _STORES:
            return None
        if step.opname == "LOAD_GLOBAL":
            names.add(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if (more := _global_names(inner)) is None:
                return None
            names |= more
    return names
