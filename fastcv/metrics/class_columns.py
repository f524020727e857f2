"""Notice folds in which a scorer takes one class's probabilities or decisions for another's.

A model has a column for each class that it was trained on, and scikit-learn's metrics expect one
for each class that is tested. They compare only the numbers of classes.
"""

import warnings
from collections.abc import Iterable
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import named_scorers, scorer_parts
from fastcv.config import use_kernels
from fastcv.data.folds import count_rows
from fastcv.data.targets import read_classes
from fastcv.metrics.scorers import spelt_out
from fastcv_kernels import Array


class ClassColumns:
    """For one estimator, scorer and y."""

    def __init__(self, scorer: Any, estimator: Any, y: Any) -> None:
        self._y = y
        members = named_scorers(scorer).values()
        parts = filter(None, (scorer_parts(spelt_out(own, estimator)) for own in members))
        self._is_on_watch = any(own[3] != "predict" for own in parts) and is_classifier(estimator)

    def first_misread(self, pairs: Iterable[tuple[Any, Any]]) -> str | None:
        """What goes wrong in the first such fold. The pairs are read only if one could."""
        if not (self._is_on_watch and self._classes):
            return None
        return next(filter(None, starmap(self._misread, pairs)), None)

    def warn_of_any(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        """It warns once, however often it is called."""
        if message := self.first_misread(pairs):
            self._is_on_watch = False
            warnings.warn(message, UserWarning, stacklevel=2)

    @cached_property
    def _classes(self) -> tuple[Array, Array] | None:
        """Each row's code, and the classes. Two classes cannot be mistaken for each other."""
        classes = read_classes(self._y, compiled=use_kernels(2e-7 * count_rows(self._y)))
        return (
            (classes.labels.codes(), classes.values)
            if classes and len(classes.values) > 2
            else None
        )

    def _misread(self, train: Any, test: Any) -> str | None:
        assert self._classes is not None
        codes, classes = self._classes
        try:
            trained, tested = (
                np.flatnonzero(np.bincount(codes[on_host(rows)])) for rows in (train, test)
            )
        except (IndexError, TypeError, ValueError):  # The fit will meet such a split too.
            return None
        if len(trained) != len(tested) or np.array_equal(trained, tested):
            return None
        trained, tested = (classes[own].tolist() for own in (trained, tested))
        return (
            f"A fold trains on the classes {trained} and tests on {tested}, so its score reads the "
            "column of another class. Use stratified folds, or cv_report, which matches them."
        )
