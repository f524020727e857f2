"""exp and log as plain arithmetic, which vectorises where a call to the C library cannot."""

from math import factorial

import numpy as np

from fastcv_kernels.jit import inner_kernel

# log(2) in two parts, the first of which has few enough bits for its multiples to be exact.
LOG2_HIGH = float(np.float32(np.log(2)))
LOG2_LOW = -1.904654299957768e-09
EXP_TERMS = tuple(1 / factorial(power) for power in range(13, -1, -1))
LOG_TERMS = tuple(2 / power for power in range(21, 0, -2))
# Adding this rounds a float to a whole number, and leaves that number in the lowest bits.
ROUNDER = 1.5 * 2.0**52
ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))


@inner_kernel
def exp(x: float) -> float:
    """Return exp(x) for x <= 0, accurate to two roundings. Below -700, return exp(-700)."""
    x = x if x > -700 else -700.0
    marked = x * (1 / np.log(2)) + ROUNDER
    whole = marked - ROUNDER
    rest, total = x - whole * LOG2_HIGH - whole * LOG2_LOW, 0.0
    for term in EXP_TERMS:
        total = total * rest + term
    return total * np.int64((np.float64(marked).view(np.int64) + 1023) << 52).view(np.float64)


@inner_kernel
def log(x: float) -> float:
    """Return log(x) for x >= 1 from the series of atanh, accurate to two roundings."""
    bits = np.float64(x).view(np.int64)
    power = (bits - ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    ratio, total = (rest - 1) / (rest + 1), 0.0
    for term in LOG_TERMS:
        total = total * (ratio * ratio) + term
    whole = np.int64(np.float64(ROUNDER).view(np.int64) + power).view(np.float64) - ROUNDER
    return whole * np.log(2) + total * ratio  # type: ignore[no-any-return]
