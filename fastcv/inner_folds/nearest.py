"""Find inner folds that follow the outer ones and are closest to what the user asked for."""

from inspect import signature
from typing import Any

import numpy as np

from fastcv import splitters
from fastcv._compat.inputs import on_host
from fastcv.data.labels import encode
from fastcv.inner_folds.structure import Structure, labels_for
from fastcv.splitters.resolve import wants_groups
from fastcv_kernels import Array

_BY_GROUP = {
    splitters.KFold: splitters.GroupKFold,
    splitters.StratifiedKFold: splitters.StratifiedGroupKFold,
    splitters.RepeatedKFold: splitters.RepeatedGroupKFold,
    splitters.RepeatedStratifiedKFold: splitters.RepeatedStratifiedGroupKFold,
    splitters.ShuffleSplit: splitters.GroupShuffleSplit,
    splitters.StratifiedShuffleSplit: splitters.StratifiedGroupShuffleSplit,
    splitters.LeaveOneOut: splitters.LeaveOneGroupOut,
}
_USUAL_TEST_SHARE = 0.2


def holdout_splitter(share: float, seed: Any, classes: Any) -> Any:
    """One random split that tests this share, stratified by any `classes` if they allow that."""
    if classes is not None:
        counts = encode(on_host(classes), "y", compiled=False).counts
        if counts.min() > 1 and len(counts) <= min(share, 1 - share) * counts.sum():
            return splitters.StratifiedShuffleSplit(1, test_size=share, random_state=seed)
    return splitters.ShuffleSplit(1, test_size=share, random_state=seed)


def nearest_splitter(splitter: Any, study: Structure) -> Any:
    """Return the grouped or time-ordered version of a fastcv splitter. Others are left alone."""
    given = vars(splitter) | getattr(splitter, "cvargs", {})
    if not study.goes_forward:
        kind: Any = _BY_GROUP.get(type(splitter))
        if kind is None:
            return splitter
        return kind(**{name: given[name] for name in signature(kind).parameters})
    if type(splitter) is splitters.TimeSeriesSplit:  # Its sizes count rows, and not dates.
        is_replaced = not (splitter.gap or splitter.test_size or splitter.max_train_size)
    else:
        lacks_groups = study.groups is None and type(splitter) in _BY_GROUP.values()
        is_replaced = type(splitter) in _BY_GROUP or lacks_groups
    if not is_replaced or "n_splits" not in given:
        return splitter
    if given["n_splits"] > 1:
        return splitters.GroupTimeSeriesSplit(given["n_splits"])
    share = given["test_size"] if isinstance(given["test_size"], float) else _USUAL_TEST_SHARE
    return _LatestRows(share)


def study_folds(splitter: Any, rows: Structure, X: Any, y: Any) -> list[tuple[Array, Array]]:
    """Split these rows. Raise a ValueError if the folds break the group or time constraints."""
    labels = labels_for(splitter, rows.groups, rows.time)
    if labels is None and wants_groups(splitter):
        labels = rows.time
    folds = []
    for pair in splitter.split(X, y, labels):
        train, test = map(np.asarray, pair)
        may_look_ahead = isinstance(splitter, splitters.PurgedKFold)
        if rows.goes_forward and not may_look_ahead and rows.trains_on_the_future(train, test):
            raise ValueError(f"{type(splitter).__name__} trains on the future.")
        if rows.keeps_groups and (is_shared := rows.in_tested_groups(train, test)).any():
            if not rows.goes_forward:
                raise ValueError(f"{type(splitter).__name__} does not keep the groups whole.")
            train = train[~is_shared]
        folds.append((rows.purged(train, test), test))
    return folds


class _LatestRows(splitters.GroupTimeSeriesSplit):
    """A single split that tests about the latest `share` of the rows, and keeps dates whole."""

    def __init__(self, share: float) -> None:
        self.share, self.n_splits = share, 1

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        times = Structure(None, groups).time_codes
        is_late = times >= max(1, np.quantile(times, 1 - self.share, method="higher"))
        yield np.flatnonzero(~is_late), np.flatnonzero(is_late)
