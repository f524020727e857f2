"""Digests of data, estimators and scorers, which are the same in every process.

Checkpoints store these digests, so the way they are computed must not change between releases.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from inspect import signature
from io import IOBase
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.inputs import is_foreign_array, on_host
from fastcv._compat.patches import replaced_method

# Classes and functions from these libraries are identified by name only, so that upgrading a
# library does not invalidate a checkpoint.
_LIBRARIES = {"fastcv", "numpy", "scipy", "sklearn", *sys.stdlib_module_names}
# Parameters that change no result.
_IGNORED = {"n_jobs", "pre_dispatch", "verbose", "checkpoint", "_skl_callbacks"}
_APPENDING_METHODS = "append", "add", "extend"
# The opcodes that follow loading `counts` in `counts["n"] += 1`, and in `counts["n"] = 1`.
_WRITING_OPCODES = ["LOAD_CONST", "COPY"], ["LOAD_CONST", "STORE_SUBSCR"]
_CHUNK = 2**20


def fingerprint(value: Any) -> str:
    """Return a digest of the value's content, including the code of user classes and functions."""
    return _Reader(with_data=True).digest(value)


@dataclass
class Blindspots:
    """What could change results while their fingerprints stay the same.

    Attributes
    ----------
    code
        The names of the user's own classes and functions. Bytecode does not show all that they use.
    settings
        Digests of the values that fingerprints leave out, such as default parameters, by name.
    """

    code: set[str] = field(default_factory=set)
    settings: dict[str, str] = field(default_factory=dict)

    def fingerprint(self, value: Any) -> str:
        """Return the value's fingerprint, and record its blind spots in this object."""
        return _Reader(with_data=True, blindspots=self).digest(value)

    def copy(self) -> "Blindspots":
        return Blindspots(set(self.code), dict(self.settings))

    def changed_since(self, earlier: dict[str, str]) -> list[str]:
        """List the settings that changed, ignoring any that an upgrade added or dropped."""
        shared = [name for name in earlier if name in self.settings]
        return [name for name in shared if self.settings[name] != earlier[name]]

    def note_estimator(self, estimator: Any) -> None:
        kind, counted = type(estimator), _settings(estimator)
        left_out = {name: value for name, value in vars(estimator).items() if name not in counted}
        is_own, is_search = not _is_in_a_library(kind), isinstance(estimator, BaseSearchCV)
        for name, value in left_out.items():
            if name not in _IGNORED or (name == "checkpoint" and is_own and not is_search):
                key = f"{kind.__qualname__}.{name}"
                # Estimators of one class have the same default, but each its own `checkpoint`.
                earlier = self.settings.get(key) if is_own else None
                self.settings[key] = fingerprint([earlier, value])[:16]
            elif is_own and name != "_skl_callbacks":  # In a user's class it may affect results.
                self.code.add(f"{kind.__qualname__}({name}={value!r})")
        if method := replaced_method(kind):
            self.code.add(method)

    def note_definition(self, value: Any) -> None:
        suffix = f" {fingerprint(value.__code__)[:6]}" if value.__name__ == "<lambda>" else ""
        self.code.add(value.__qualname__ + suffix)


@dataclass
class _Reader:
    """Computes a digest by walking through a value.

    The digest of a function covers the functions that it calls and, if `with_data`, the outside
    values that it reads.
    """

    with_data: bool
    _open: set[int] = field(default_factory=set)
    blindspots: Blindspots | None = None

    def digest(self, value: Any) -> str:
        digest = hashlib.sha256()
        for part in self.parts(value):
            data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
            digest.update(len(data).to_bytes(8))
            digest.update(data)
        return digest.hexdigest()

    def parts(self, value: Any) -> Iterator[Any]:
        value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        if value is None or isinstance(value, str | bytes | Number | slice | np.dtype):
            yield repr(value)
        elif id(value) in self._open:
            yield "itself"
        else:
            self._open.add(id(value))
            yield "("
            yield from self._content(value)
            yield ")"
            self._open.remove(id(value))

    def _content(self, value: Any) -> Iterator[Any]:
        if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
            yield from self._array(value)
        elif isinstance(value, list | tuple):
            yield "list" if isinstance(value, list) else "tuple"
            for item in value:
                yield from self.parts(item)
        else:
            reader = self
            if self.blindspots and isinstance(value, BaseEstimator):
                self.blindspots.note_estimator(value)
            elif self.blindspots and _is_user_code(value):
                self.blindspots.note_definition(value)
                reader = replace(self, blindspots=None)  # What it calls is checked along with it.
            for item in reader._simpler(value):
                yield from reader.parts(item)

    def _array(self, values: Any) -> Iterator[Any]:
        yield repr(values.shape)
        if values.dtype.kind in "OUT":
            yield from self.parts(values.ravel().tolist())
            return
        yield values.dtype.str
        rows = np.atleast_1d(values)
        step = max(1, _CHUNK * len(rows) // max(1, rows.size))
        yield from (rows[start : start + step].tobytes() for start in range(0, len(rows), step))

    def _simpler(self, value: Any) -> list[Any]:
        """Break a value that is not an array, a list or a tuple into simpler values."""
        if isinstance(value, Mapping | set | frozenset):
            items = value.items() if isinstance(value, Mapping) else value
            return ["set", *sorted(map(self.digest, items))]
        if issparse(value):
            rows = value.tocsr(copy=True)
            rows.sum_duplicates()
            return ["sparse", rows.shape, rows.data, *map(np.int64, (rows.indices, rows.indptr))]
        if nw.dependencies.is_into_dataframe(value):
            columns = nw.from_native(value, eager_only=True).iter_columns()
            parts = ((column.name, str(column.dtype), column.to_numpy()) for column in columns)
            return ["frame", getattr(value, "index", None), *parts]
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, ModuleType | np.ufunc):
            return [value.__name__]
        if isinstance(value, IOBase):
            return ["stream"]
        if hasattr(type(value), "__fingerprint__"):
            return value.__fingerprint__()  # type: ignore[no-any-return]
        if isinstance(value, BaseEstimator):
            return [type(value), _settings(value)]
        if hasattr(value, "__array__") or is_foreign_array(value):
            return ["array", on_host(value)]
        try:
            recipe = value.__reduce_ex__(4)
        except TypeError as error:
            raise TypeError(f"A checkpoint cannot recognise {value!r} again: {error}") from None
        if isinstance(recipe, str):
            return [recipe, getattr(value, "__wrapped__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _definition(self, value: Any) -> list[Any]:
        if _counts_by_name(value):
            return [value.__module__.partition(".")[0], value.__qualname__]
        if isinstance(value, type):
            # Only the methods count. Data that a class holds or reads are as likely to be a counter
            # or a switch as a setting.
            members = {name: _function_in(member) for name, member in vars(value).items()}
            methods = {name: fn for name, fn in members.items() if isinstance(fn, FunctionType)}
            return [value.__qualname__, value.__bases__, _Reader(False, self._open).digest(methods)]
        wrapped = vars(value).get("__wrapped__")
        code = [value.__code__, value.__defaults__, value.__kwdefaults__, wrapped]
        if "-packages" in value.__code__.co_filename and "<" not in value.__qualname__:
            return code  # Following an installed function would take in its whole library.
        captured = _captured(value)
        if not self.with_data:
            captured = {name: obj for name, obj in captured.items() if type(obj) is FunctionType}
        return [*code, captured]


def _is_in_a_library(value: Any) -> bool:
    return (value.__module__ or "").partition(".")[0] in _LIBRARIES


def _counts_by_name(value: Any) -> bool:
    """Whether its name identifies it: true in libraries, except for lambdas and local wrappers."""
    return _is_in_a_library(value) and "<" not in value.__qualname__


def _is_user_code(value: Any) -> bool:
    """Whether it is a class or a function whose name alone does not identify it."""
    if not isinstance(value, type | FunctionType):
        return False
    # `functools.wraps` may have named a user's function after a library's.
    home = getattr(value, "__globals__", {}).get("__name__", "").partition(".")[0]
    return (hasattr(value, "__wrapped__") and home not in _LIBRARIES) or not _counts_by_name(value)


def _function_in(member: Any) -> Any:
    """Return the function that a property, a static method or the like wraps."""
    return getattr(member, "fget" if isinstance(member, property) else "__func__", member)


def _settings(estimator: Any) -> dict[str, Any]:
    """Return the estimator's attributes, except those that do not affect results.

    A library's estimator also omits parameters at their defaults, since a later release may add
    more.
    """
    settings = {name: value for name, value in vars(estimator).items() if name not in _IGNORED}
    if _is_in_a_library(type(estimator)):
        for name, parameter in signature(type(estimator).__init__).parameters.items():
            if name in settings and _is_same(settings[name], parameter.default):
                del settings[name]
    return settings


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and repr(value) == repr(default)


def _captured(function: Any) -> dict[str, Any]:
    """Return the outside variables that a function reads, except counters and logs it writes to."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    known = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    codes, found, written = [function.__code__], {}, set[str]()
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        steps = list(dis.get_instructions(code))
        for i, step in enumerate(steps):
            if step.opname in ("STORE_DEREF", "STORE_GLOBAL"):
                written.add(step.argval)
            if step.opname not in ("LOAD_DEREF", "LOAD_GLOBAL") or step.argval not in known:
                continue
            value, ahead = known[step.argval], [op.opname for op in steps[i + 1 : i + 3]]
            attribute = steps[i + 1].argval if ahead[0] in ("LOAD_ATTR", "LOAD_METHOD") else None
            if isinstance(value, ModuleType):
                is_own = attribute and value.__name__.partition(".")[0] not in _LIBRARIES
                member = vars(value).get(str(attribute)) if is_own else None
                found[f"{value.__name__}.{attribute}"] = member
            elif attribute in _APPENDING_METHODS or ahead in _WRITING_OPCODES:
                written.add(step.argval)
            else:
                found[step.argval] = value
    return {name: value for name, value in found.items() if name not in written}
