"""Every JIT option.

Kernels are serial and release the GIL; callers spread them over threads. Numba's own
`parallel=True` would kill a forked child, and can abort Python when two threads call it.
"""

import contextlib
import sys
import zlib
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba

from fastcv_kernels import Function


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


def inner_kernel(function: Function) -> Function:
    """Compile for use inside a loop that is to be vectorised. Only products may fuse."""
    return _compile(function, fastmath={"contract"}, forceinline=True)


def _compile(function: Function, **options: Any) -> Function:
    # Numba's cache watches a kernel's own file only. The cache entry is named after the function,
    # so a checksum in that name makes it notice changes to callees in other files too.
    function.__qualname__ += f"_{_checksum(function.__module__):08x}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    if compiled is not function:  # It is the function itself under NUMBA_DISABLE_JIT.
        with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
            compiled.enable_caching()
    return cast(Function, compiled)


def _checksum(module: str) -> int:
    """A checksum of a kernel module's source, and of the kernel modules that it imports."""
    namespace = vars(sys.modules[module])
    sources = {getattr(value, "__module__", None) or "" for value in namespace.values()}
    total = zlib.crc32(Path(namespace["__file__"]).read_bytes())
    for source in sorted(sources - {module}):
        if source.startswith("fastcv_kernels."):
            total = zlib.crc32(_checksum(source).to_bytes(4), total)
    return total
