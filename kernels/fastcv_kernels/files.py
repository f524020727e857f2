"""Where compiled kernels are kept, and what it would cost to start using some. No Numba here."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# Importing Numba and reading a first kernel, and reading one module's kernels after that.
_IMPORT_SECONDS, _READ_SECONDS = 0.5, 0.02
# Compiling a module's kernels, along with the smaller ones that are used beside them.
_COMPILE_SECONDS, _SLOW_TO_COMPILE = 2.5, {"discriminant": 7.0, "growth": 9.0, "logistic": 15.0}


def folders() -> list[Path]:
    """Those that are searched for a kernel, in order. It is saved in the first that takes it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, _PACKAGE.name)]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_PACKAGE / "__pycache__", Path(home, "numba", _PACKAGE.name)]


def prefix(module: str) -> str:
    """How the names of a module's files start. Raises `OSError` if its source is not a file."""
    sources = "".join(map(_source, (module, "jit", "pipelines")))
    return f"{module.rpartition('.')[2]}.{digest(sources)[:12]}."


def all_prefixes() -> list[str]:
    """The `prefix` of every module."""
    paths = (file.relative_to(_PACKAGE).with_suffix("") for file in _PACKAGE.rglob("*.py"))
    return [prefix(".".join(path.parts)) for path in paths]


def startup_seconds(needs: Sequence[Sequence[str]]) -> tuple[float, float]:
    """The times still to pay for loading and for compiling one module from each of `needs`."""
    loading, compiling = _IMPORT_SECONDS * (f"{_PACKAGE.name}.jit" not in sys.modules), 0.0
    for names in needs:
        modules = [module for name in names for module in _modules_named(name)]
        if not any(f"{_PACKAGE.name}.{module}" in sys.modules for module in modules):
            loading += _READ_SECONDS
            if not any(map(_is_on_disk, modules)):
                compiling += _SLOW_TO_COMPILE.get(names[0], _COMPILE_SECONDS)
    return loading, compiling


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@cache
def _modules_named(name: str) -> list[str]:
    return [f"{file.parent.name}.{name}" for file in _PACKAGE.glob(f"*/{name}.py")]


@cache
def _is_on_disk(module: str) -> bool:
    with suppress(OSError):
        return any(any(folder.glob(f"{prefix(module)}*")) for folder in folders())
    return False


@cache
def _source(module: str) -> str:
    """A digest of a kernel module, and of those that it imports."""
    text = (_PACKAGE / f"{module.replace('.', '/')}.py").read_text("utf-8")
    named = re.findall(rf"^from {_PACKAGE.name}\.([\w.]+) import", text, re.MULTILINE)
    imported = [name for name in named if not (_PACKAGE / name).is_dir()]
    return digest("".join([text, *map(_source, imported)]))
