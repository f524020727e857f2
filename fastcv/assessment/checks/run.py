"""`check_splits`."""

from typing import Any

from fastcv.assessment.checks import balance, copies, leaks
from fastcv.assessment.checks.findings import SplitCheck
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.data.targets import read_classes
from fastcv.muting import ignoring
from fastcv.splitters.dropin import is_large

_CHECKS = (
    leaks.shared_rows,
    leaks.shared_groups,
    leaks.similar_groups,
    copies.identical_rows,
    leaks.future_in_training,
    leaks.overlapping_labels,
    balance.fold_sizes,
    balance.absent_classes,
)
# Without an estimator, a y with more distinct integers than this counts as a regression target.
_MOST_NUMBERED_CLASSES = 20


def check_splits(
    cv: Any, X: Any, y: Any = None, *, groups: Any = None, time: Any = None, horizon: Any = None
) -> SplitCheck:
    """Look for what would make a cross-validated score too good, or meaningless.

    It finds rows, groups and identical rows that are in both the training and the test set;
    training rows that are later than test rows, or whose labels overlap theirs in time; empty or
    lopsided folds; absent classes; and group labels that differ only in case or spaces.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test) pairs
        The splits to check. With groups, an integer gives folds that keep each group whole. A
        `GroupTimeSeriesSplit` or a `PurgedKFold` splits by `time`.
    X : array-like, sparse matrix or data frame
        The features.
    y, groups, time : array-like or column name, optional
        The target, the group and the time of each row. Columns given by name are left out of the
        features. `y` is read as classes if it is text, or has at most 20 distinct whole numbers.
    horizon : duration or number, optional
        How far ahead of its time each label looks, as in `PurgedKFold`.

    Returns
    -------
    SplitCheck

    Examples
    --------
    >>> from fastcv import KFold, check_splits
    >>> check = check_splits(KFold(3), range(12), groups=[i % 4 for i in range(12)])
    >>> check.ok, check.findings[0].kind, check.findings[0].count
    (False, 'shared_groups', 4)
    """
    data = Dataset.of(X, y, groups, time, horizon=horizon)
    return check_design(Design.of(data, cv, has_classes=holds_classes(data.y)))


def check_design(design: Design) -> SplitCheck:
    data = design.data
    findings = [finding for check in _CHECKS for finding in check(design)]
    given = {"rows": True, "groups": data.groups is not None, "time": data.time is not None}
    given |= {
        "label windows": data.horizon is not None,
        "sizes": True,
        "classes": design.has_classes,
    }
    checked = tuple(name for name, is_given in given.items() if is_given)
    return SplitCheck([], len(design.test_sizes), checked)._with(findings)


def holds_classes(y: Any) -> bool:
    with ignoring("The number of unique classes"):
        classes = read_classes(y, compiled=is_large(y, 2e-7))
    if classes is None:
        return False
    most = max(2, min(_MOST_NUMBERED_CLASSES, len(classes.labels.slots) // 3))
    return classes.values.dtype.kind in "OUS" or len(classes.values) <= most
