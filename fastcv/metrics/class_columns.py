"""Detect folds in which a scorer mistakes one class's probabilities or decisions for another's.

A model outputs a column for each class that it was trained on, but scikit-learn's metrics expect a
column for each class in the test set. They check only that the numbers of classes agree.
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
from fastcv.metrics.scorers import parts_of, spelt_out
from fastcv_kernels import Array


class ClassColumns:
    """Check folds for mismatched class columns, given one estimator, scorer and `y`."""

    def __init__(self, scorer: Any, estimator: Any, y: Any) -> None:
        self._y = y
        members = named_scorers(scorer).values()
        parts = (
            parts_of(one, estimator) or scorer_parts(spelt_out(one, estimator)) for one in members
        )
        reads_columns = any(part and part[3] != "predict" for part in parts)
        self._must_check = reads_columns and is_classifier(estimator)

    def first_misread(self, pairs: Iterable[tuple[Any, Any]]) -> str | None:
        """Describe the first fold with mismatched class columns, or return None.

        `pairs` is consumed only if a mismatch is possible for this scorer, estimator and `y`.
        """
        if not (self._must_check and self._classes):
            return None
        return next(filter(None, starmap(self._misread, pairs)), None)

    def warn_of_any(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        """Warn if a fold has mismatched class columns. Repeated calls warn at most once."""
        if message := self.first_misread(pairs):
            self._must_check = False
            warnings.warn(message, UserWarning, stacklevel=2)

    @cached_property
    def _classes(self) -> tuple[Array, Array] | None:
        """Each row's class code and the distinct classes, or None unless there are three or more.

        Two classes cannot be mistaken for each other.
        """
        classes = read_classes(self._y, compiled=use_kernels(2e-7 * count_rows(self._y)))
        if classes is None or len(classes.values) <= 2:
            return None
        return classes.labels.codes(), classes.values

    def _misread(self, train: Any, test: Any) -> str | None:
        assert self._classes is not None
        codes, classes = self._classes
        try:
            trained = np.flatnonzero(np.bincount(codes[on_host(train)]))
            tested = np.flatnonzero(np.bincount(codes[on_host(test)]))
        except (IndexError, TypeError, ValueError):  # The fit will fail on this split too.
            return None
        if len(trained) != len(tested) or np.array_equal(trained, tested):
            return None
        trained, tested = (classes[side].tolist() for side in (trained, tested))
        return (
            f"A fold trains on the classes {trained} and tests on {tested}, so its score reads the "
            "column of another class. Use stratified folds, or cv_report, which matches them."
        )
