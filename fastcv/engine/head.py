"""On the refit route, fit a pipeline's blind leading steps once for each shared fold."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastcv.engine.job import Job
from fastcv.rowsets import Folds, take_rows
from fastcv.solvers import DeclinedError, blind_outputs, split_steps


@dataclass(frozen=True)
class Head:
    """The `rest` of a pipeline, and each fold's training and test input for it."""

    rest: Any
    inputs: list[list[Any]]

    @classmethod
    def of(cls, job: Job, folds: Folds) -> "Head | None":
        """None unless some leading steps are sure to give the same output for every labelling."""
        if type(job.estimator) is not Pipeline or job.fit_params or job.inner_folds:
            return None
        try:
            steps = split_steps(job.estimator)
        except DeclinedError:
            return None
        if get_tags(job.estimator).input_tags.pairwise:
            return None
        if (found := blind_outputs(steps[:-1], job.X, folds)) is None:
            return None
        count, inputs = found
        rest = [(str(place), step) for place, step in enumerate(steps[count:])]
        return cls(rest[0][1] if len(rest) == 1 else Pipeline(rest), inputs)

    def fits(self, clones: Callable[[], Any], y: Any, folds: Folds) -> Iterator[tuple[Any, ...]]:
        """Fit a clone of the rest on each fold, and yield it with its test input and rows."""
        for (train, test), parts in zip(folds.pairs(), self.inputs, strict=True):
            trained, tested = deepcopy(parts)  # The later steps may write in place.
            estimator = clones()
            estimator.fit(trained, take_rows(y, train))
            yield estimator, tested, test
