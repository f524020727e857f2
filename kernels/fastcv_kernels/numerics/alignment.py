"""Arrays for loops that read whole vectors."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel
from fastcv_kernels.numerics.lanes import WIDTH


@kernel
def padded(count: int) -> int:
    """The length of the fewest vectors that hold so many numbers."""
    return -(-count // WIDTH) * WIDTH


@kernel
def aligned_zeros(size: int) -> Array:
    """Zeros that start a cache line, since a vector that spans two takes twice as long to load."""
    space = np.zeros(size + 8)
    start = -np.int64(space.ctypes.data) % 64 // 8
    return space[start : start + size]
