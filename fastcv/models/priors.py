"""The `priors` of a classifier that models each class."""

from typing import Any

import numpy as np

from fastcv.models.data import UnsupportedError
from fastcv_kernels import Array


def read_priors(priors: Any, n_classes: int) -> Array:
    """Return the priors as float64[classes].

    NaN stands for the class's share of each fit's training rows.
    """
    if priors is None:
        return np.full(n_classes, np.nan)
    given = np.asarray(priors)
    is_plain = given.shape == (n_classes,) and given.dtype.kind == "f"
    if not (is_plain and given.min() > 0 and abs(given.astype(np.float64).sum() - 1) < 1e-15):
        raise UnsupportedError("The solver needs a positive prior for each class, with a sum of 1.")
    return given.astype(np.float64)
