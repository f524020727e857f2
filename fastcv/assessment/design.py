"""A data set's folds, made once, and the words for how they were made."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import BaseShuffleSplit

from fastcv._compat.splitting import CVIterableWrapper
from fastcv.assessment.dataset import Dataset, read_labels
from fastcv.assessment.row_hashes import hash_rows
from fastcv.inner_folds import Structure, labels_for
from fastcv.muting import ignoring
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
        splits = Splits(
            splitter, data.X, data.y, {"groups": labels_for(splitter, data.groups, data.time)}
        )
        with ignoring("The least populated class", "leaves a test fold"):  # The findings say these.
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
    def structure(self) -> Structure:
        """What these folds ask of any folds inside the estimator."""
        return Structure.of_study(
            self.data.groups, self.data.time, self.splitter, self.splits.pairs()
        )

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

    @cached_property
    def trains_on_every_class(self) -> Array:
        """For each fold. It is true throughout unless y is one column of classes."""
        if not self.has_classes or np.shape(self.data.y)[1:] not in ((), (1,)):
            return np.ones(len(self.test_sizes), bool)
        labels = read_labels(self.data.y, "y")
        codes, sizes = labels.codes(), labels.counts

        def counts(rows: Array) -> Array:
            return np.bincount(codes[rows], minlength=len(sizes))

        folds = self.folds()
        return np.array(
            [
                (sizes - counts(test) if train is None else counts(train)).all()
                for train, test in folds
            ]
        )

    @property
    def is_holdouts(self) -> bool:
        return isinstance(self.splitter, BaseShuffleSplit) and len(self.test_sizes) > 1

    @property
    def name(self) -> str:
        is_given = type(self.splitter) is CVIterableWrapper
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
