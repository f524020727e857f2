"""SciPy's BLAS and LAPACK for symmetric matrices, which Numba's NumPy support does not offer.

The routines are linked by name, so that kernels which call them can still be cached. Matrices are
C-ordered, and only their upper triangles are used.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import binding
from numba import config, types
from numba.extending import get_cython_function_address

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel


def _link(module: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{module}", name)
    if config.DISABLE_JIT:
        return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
    binding.add_symbol(f"fastcv_{name}", address)
    return types.ExternalFunction(f"fastcv_{name}", types.none(*[types.voidptr] * n_arguments))


_syrk, _posv = _link("blas", "dsyrk", 10), _link("lapack", "dposv", 8)
# Fortran sees each matrix transposed.
FLAGS = np.frombuffer(b"LTN", np.uint8).copy()


@kernel
def gram(A: Array, by_row: bool, out: Array) -> None:
    """out = A A' if `by_row`, and otherwise A'A."""
    sizes = np.array([len(out), A.size // len(out), A.shape[1]], np.int32)
    n, k, stride, factors = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes, np.array([1.0, 0.0])
    form, one, zero = FLAGS[1 if by_row else 2 :].ctypes, factors.ctypes, factors[1:].ctypes
    _syrk(FLAGS.ctypes, form, n, k, one, A.ctypes, stride, zero, out.ctypes, n)


@kernel
def solve(matrix: Array, sides: Array) -> bool:
    """Solve the system for each row of `sides`, in place. This overwrites `matrix`.

    Returns False if the matrix is not positive definite.
    """
    sizes = np.array([len(matrix), len(sides), 0], np.int32)
    n, count, status = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes
    _posv(FLAGS.ctypes, n, count, matrix.ctypes, n, sides.ctypes, n, status)
    return sizes[2] == 0  # type: ignore[no-any-return]
