"""A data set's folds, made once, and the words for how they were made."""

import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import BaseShuffleSplit

from fastcv import _sklearn
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.row_hashes import hash_rows
from fastcv.engine.routing import wants_groups
from fastcv.splitters import GroupTimeSeriesSplit
from fastcv.splitters.resolve import check_grouped_cv
from fastcv.splitters.splits import Splits
from fastcv.validation.describe import NO_FOLDS
from fastcv_kernels import Array


@dataclass(frozen=True)
class Design:
    """`has_classes` is whether y is to be read as classes."""

    data: Dataset
    splitter: Any
    splits: Splits
    has_classes: bool

    @classmethod
    def of(cls, data: Dataset, cv: Any, *, has_classes: bool) -> "Design":
        splitter = check_grouped_cv(cv, data.y, data.groups, classifier=has_classes)
        is_by_time = isinstance(splitter, GroupTimeSeriesSplit) and data.time is not None
        is_known = type(splitter).__module__.partition(".")[0] in ("fastcv", "sklearn")
        groups = data.time if is_by_time else data.groups
        groups = None if is_known and not wants_groups(splitter) else groups
        splits = Splits(splitter, data.X, data.y, {"groups": groups})
        with warnings.catch_warnings():  # The findings say these.
            warnings.filterwarnings("ignore", "The least populated class|.* leaves a test fold")
            try:
                portions = splits.store()
            except IndexError as error:
                raise ValueError(f"cv gave a row that X does not have: {error}") from error
        if not portions:
            raise ValueError(NO_FOLDS)
        return cls(data, splitter, splits, has_classes)

    def folds(self) -> Iterator[tuple[Array | None, Array]]:
        """Each fold's training rows, or None for all that it does not test, and its test rows."""
        for own in self.splits.store():
            for k in range(own.n_folds):
                yield None if own.train is None else own.train[k], own.test[k]

    @cached_property
    def test_sizes(self) -> Array:
        return np.concatenate([own.test.sizes[0] for own in self.splits.store()])

    @cached_property
    def training_sizes(self) -> Array:
        return np.concatenate([own.training_sizes[0] for own in self.splits.store()])

    @property
    def tested(self) -> Array:
        """The test rows, fold after fold."""
        return np.concatenate([own.test.rows[0] for own in self.splits.store()])

    @property
    def is_holdouts(self) -> bool:
        return isinstance(self.splitter, BaseShuffleSplit) and len(self.test_sizes) > 1

    @property
    def name(self) -> str:
        is_given = type(self.splitter) is _sklearn.CVIterableWrapper
        return "given index pairs" if is_given else type(self.splitter).__name__

    @cached_property
    def fingerprint(self) -> str:
        """Of y and of each fold's rows, in any order. Histories hold it: it must not change."""
        digest, y = hashlib.sha256(), self.data.y
        digest.update(b"" if y is None else hash_rows(y).astype("<u8").tobytes())
        for train, test in self.folds():
            is_rest = train is None or len(train) + len(test) == self.data.n_rows
            if train is not None and is_rest:
                is_rest = np.bincount(np.append(train, test)).max() == 1
            for rows in (test, test[:0] if train is None or is_rest else train):
                digest.update(len(rows).to_bytes(8) + np.sort(rows).astype("<u4").tobytes())
        return digest.hexdigest()[:16]
