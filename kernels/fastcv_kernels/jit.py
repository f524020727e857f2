"""Every JIT option.

Kernels are serial and release the GIL; callers spread them over threads. Numba's own
`parallel=True` would kill a forked child, and can abort Python when two threads call it.
"""

import warnings
from functools import cache
from typing import Any, cast

import numba
import numpy as np

from fastcv_kernels import Function

try:  # These rest on private names of Numba and llvmlite.
    from llvmlite.binding import ffi
    from numba.core.compiler_lock import global_compiler_lock

    from fastcv_kernels import pipelines
    from fastcv_kernels.cache import Cache

    # Held while a kernel is compiled or read from the cache, and during each call of LLVM.
    COMPILER_LOCKS: tuple[Any, ...] = global_compiler_lock, ffi.lib._lock
except (ImportError, AttributeError) as error:
    warnings.warn(
        f"With this Numba, fastcv compiles its kernels in each process: {error}", RuntimeWarning, 2
    )
    COMPILER_LOCKS = ()

# A kernel is compiled anew for each type of integer and for each constant that it is called with.
int64: Any = np.int64


@cache
def twin(function: Any) -> Any:
    """The kernel for a function that also runs as plain Python."""
    return kernel(function)


def kernel(function: Function) -> Function:
    """Compile with strict floating point: each operation rounds as NumPy's would."""
    return _compile(function, fastmath=False)


def reordering_kernel(function: Function) -> Function:
    """Compile with sums free to be reordered and fused, for results that carry an error bound."""
    return _compile(function, fastmath={"reassoc", "contract"})


def borrowing_kernel(function: Function) -> Function:
    """As `reordering_kernel`, for one that makes no arrays, and so need not count references."""
    return _compile(function, fastmath={"reassoc", "contract"}, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """Compile for use inside a loop that is to be vectorised. Only products may fuse."""
    return _compile(function, fastmath={"contract"}, forceinline=True)


def bare_kernel(function: Function) -> Function:
    """As `kernel`, for one that makes no arrays, and whose loops are not to be vectorised."""
    return _compile(function, fastmath=False, _nrt=False, **_pipeline("Whole"))


def inlined(function: Function) -> Function:
    """Compile as a part of each `bare_kernel` that calls it. Python cannot call it."""
    return _part(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """As `inlined`, but it may stay a function, which suits a long loop with few arguments."""
    return _part(function, forceinline=False)


def _part(function: Function, **options: Any) -> Function:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_pipeline("Part")}
    return cast(Function, numba.njit(function, error_model="numpy", _nrt=False, **options))


def _pipeline(name: str) -> dict[str, Any]:
    return {"pipeline_class": getattr(pipelines, name)} if COMPILER_LOCKS else {}


def _compile(function: Function, **options: Any) -> Function:
    # A third of the time to compile goes into entry points, which a private kernel does without.
    options.setdefault("no_cpython_wrapper", function.__name__.startswith("_"))
    options["no_cfunc_wrapper"] = True
    options.setdefault("_nrt", True)  # Unless it is set, a kernel takes this from its first caller.
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    if COMPILER_LOCKS and compiled is not function:  # It is itself under NUMBA_DISABLE_JIT.
        compiled._cache = Cache(function)
    return cast(Function, compiled)
