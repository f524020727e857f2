"""The real labelling's scores."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastcv.engine.job import Job
from fastcv.engine.refit import Columns, Refitter
from fastcv.rowsets import Folds
from fastcv_kernels import Array


@dataclass(frozen=True)
class Observed:
    """By metric, the score of each fold; and how long the real estimator takes for all folds.

    `is_solved` is whether the scores are a solver's own, so that they cannot serve to check it.
    """

    columns: Columns
    seconds: float
    is_solved: bool = False

    @classmethod
    def refitted(cls, job: Job, folds: Folds) -> "Observed":
        """From the real estimator and scorer, which raise scikit-learn's errors and warnings."""
        started, refitter = time.perf_counter(), Refitter(job)
        columns = refitter.score_pairs(refitter.clones(), job.y, folds.pairs())
        return cls(columns, max(time.perf_counter() - started, 1e-6))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @cached_property
    def scores(self) -> Array:
        """Each metric's mean."""
        return np.array([np.mean(own) for own in self.columns.values()])
