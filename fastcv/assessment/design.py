"""The folds of a data set, which are computed once, and a description of how they were made."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.model_selection import BaseShuffleSplit

from fastcv._compat.inputs import on_host
from fastcv._compat.splitting import CVIterableWrapper
from fastcv.assessment.calendar import Calendar
from fastcv.assessment.dataset import Dataset, read_labels
from fastcv.data.confounds import Confounds
from fastcv.data.labels import Labels
from fastcv.engine.row_hashes import hash_rows
from fastcv.inner_folds import Structure, labels_for
from fastcv.muting import ignoring
from fastcv.splitters import GroupTimeSeriesSplit, PurgedKFold
from fastcv.splitters.durations import read_length
from fastcv.splitters.resolve import check_grouped_cv
from fastcv.splitters.splits import Splits
from fastcv.splitters.time_series import TimeSplitter
from fastcv.validation.describe import NO_FOLDS
from fastcv_kernels import Array


@dataclass(frozen=True)
class Design:
    """A data set with its splitter and folds. `has_classes` says whether y holds classes."""

    data: Dataset
    splitter: Any
    splits: Splits
    has_classes: bool

    @classmethod
    def of(cls, data: Dataset, cv: Any, *, has_classes: bool) -> "Design":
        splitter = check_grouped_cv(cv, data.y, data.groups, classifier=has_classes)
        labels = labels_for(splitter, data.groups, data.time)
        splits = Splits(splitter, data.X, data.y, {"groups": labels})
        with ignoring("The least populated class", "leaves a test fold"):  # Findings report these.
            try:
                portions = splits.store()
            except IndexError as error:
                raise ValueError(f"cv gave a row that X does not have: {error}") from error
        if not portions:
            raise ValueError(NO_FOLDS)
        return cls(data, splitter, splits, has_classes)

    def folds(self) -> Iterator[tuple[Array | None, Array]]:
        """Yield each fold's training rows and test rows. None means all rows but the test rows."""
        for portion in self.splits.store():
            for k in range(portion.n_folds):
                yield None if portion.train is None else portion.train[k], portion.test[k]

    @cached_property
    def structure(self) -> Structure:
        """The constraints that these folds put on any cross-validation inside the estimator."""
        data = self.data
        study = Structure.of_study(data.groups, data.time, self.splitter, self.splits.pairs())
        if not (study.goes_forward and self.calendar):
            return study
        gap = self.splitter.gap if isinstance(self.splitter, GroupTimeSeriesSplit) else 0
        return replace(study, windows=self.calendar.windows(read_length("gap", gap, 0)))

    @cached_property
    def calendar(self) -> Calendar | None:
        """None unless there are times, which a splitter in time may have got as its groups."""
        time, horizon = self.data.time, self.data.horizon
        time = (
            self.data.groups if time is None and isinstance(self.splitter, TimeSplitter) else time
        )
        if time is None and horizon is not None:
            raise ValueError("horizon needs each row's time. Pass `time`.")
        if horizon is None and isinstance(self.splitter, PurgedKFold):
            horizon = read_length("horizon", self.splitter.horizon, 0, takes_floats=True)
        return None if time is None else Calendar.of(time, horizon)

    @cached_property
    def confounds(self) -> Confounds | None:
        if (data := self.data).confounds is None:
            return None
        found = Confounds.of(
            data.confounds, data.y, data.group_labels, has_classes=self.has_classes
        )
        found.require_rows(int(self.training_sizes.min()))
        return found

    def tested_targets(self) -> Array:
        """The y of the test rows, fold after fold, less whatever the confounds explain."""
        y, confounds = on_host(self.data.y), self.confounds
        if confounds is None or self.has_classes:
            return y[self.tested]  # type: ignore[no-any-return]
        return np.concatenate(
            [confounds.from_y(y, train)[test] for train, test in self.splits.pairs()]
        )

    @cached_property
    def test_sizes(self) -> Array:
        return np.concatenate([portion.test.sizes[0] for portion in self.splits.store()])

    @cached_property
    def test_group_counts(self) -> Array:
        """The number of groups in each test set. Without groups, each row counts as one."""
        if (groups := self.data.group_codes) is None:
            return self.test_sizes
        return np.array([len(np.unique(groups[test])) for _, test in self.folds()])

    @cached_property
    def training_sizes(self) -> Array:
        return np.concatenate([portion.training_sizes[0] for portion in self.splits.store()])

    @property
    def tested(self) -> Array:
        """The test rows, fold after fold."""
        return np.concatenate([portion.test.rows[0] for portion in self.splits.store()])

    @cached_property
    def class_labels(self) -> Labels | None:
        """The class of each row, or None unless y is one column of classes."""
        is_one_column = self.has_classes and np.shape(self.data.y)[1:] in ((), (1,))
        return read_labels(self.data.y, "y") if is_one_column else None

    def counts_by_fold(self, labels: Labels) -> Iterator[tuple[Array, Array]]:
        """Yield how often each label occurs in each fold's training rows and in its test rows."""
        codes, sizes = labels.codes(), labels.counts
        for train, test in self.folds():
            tested = np.bincount(codes[test], minlength=len(sizes))
            if train is None:
                yield sizes - tested, tested
            else:
                yield np.bincount(codes[train], minlength=len(sizes)), tested

    @cached_property
    def trains_on_every_class(self) -> Array:
        """Whether each fold trains on every class. All true unless y is one column of classes."""
        if self.class_labels is None:
            return np.ones(len(self.test_sizes), bool)
        return np.array([trained.all() for trained, _ in self.counts_by_fold(self.class_labels)])

    @property
    def is_holdouts(self) -> bool:
        return isinstance(self.splitter, BaseShuffleSplit) and len(self.test_sizes) > 1

    @property
    def name(self) -> str:
        is_given = type(self.splitter) is CVIterableWrapper
        return "given index pairs" if is_given else type(self.splitter).__name__

    @cached_property
    def fingerprint(self) -> str:
        """A digest of y, of any weights and confounds' names, and of each fold's set of rows.

        History files store it, so the way it is computed must not change.
        """
        digest, y = hashlib.sha256(), self.data.y
        digest.update(b"" if y is None else hash_rows(y).astype("<u8").tobytes())
        if self.data.weights is not None:
            digest.update(self.data.weights.astype("<f8").tobytes())
        if self.confounds:
            digest.update(json.dumps(sorted(self.confounds.names)).encode())
        for train, test in self.folds():
            is_rest = train is None or len(train) + len(test) == self.data.n_rows
            if train is not None and is_rest:
                is_rest = np.bincount(np.append(train, test)).max() == 1
            for rows in (test, test[:0] if train is None or is_rest else train):
                digest.update(len(rows).to_bytes(8) + np.sort(rows).astype("<u4").tobytes())
        return digest.hexdigest()[:16]
