"""The features at every time, which all the fits of a generalisation test on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastcv_kernels as kernels
from fastcv_kernels import Array


@dataclass(frozen=True)
class Times:
    """`tables` is [times, n, p]. Z is those less `shift`, with a last column of ones."""

    tables: Array

    @cached_property
    def shift(self) -> Array:
        return self.tables.mean(axis=(0, 1), dtype=np.float64)  # type: ignore[no-any-return]

    @cached_property
    def Z(self) -> Array:
        """float64[n, p + 1, times], with the times padded to whole vectors."""
        n_times, n, p = self.tables.shape
        width = kernels.other_times.padded_times(n_times)
        Z = kernels.alignment.aligned_zeros(n * (p + 1) * width).reshape(n, p + 1, width)
        Z[:, :-1, :n_times], Z[:, -1] = self.tables.transpose(1, 2, 0) - np.c_[self.shift], 1
        return Z

    def norms_about(self, origin: Array) -> Array:
        """A bound on the norm of each column less `origin`, as [times, p].

        It also covers the rounding of going by way of Z.
        """
        return self._norms + np.sqrt(self.tables.shape[1]) * np.abs(origin - self.shift)  # type: ignore[no-any-return]

    @cached_property
    def _norms(self) -> Array:
        return np.sqrt(np.einsum("ijt,ijt->tj", self.Z, self.Z))[: len(self.tables), :-1]  # type: ignore[no-any-return]
