"""Check for folds that are empty, are very unequal in size, or lack a class."""

from collections.abc import Iterator

import numpy as np

from fastcv.assessment.checks.findings import MOST_EXAMPLES, Finding
from fastcv.assessment.dataset import label_values, read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted

_LOPSIDED = 3
# A class missing from a test set is a note, not a problem, if chance is this likely to cause it.
_BY_CHANCE = 0.001


def fold_sizes(design: Design) -> Iterator[Finding]:
    sizes, remedy = design.test_sizes, "Use fewer folds, or BalancedGroupKFold."
    if empty := np.flatnonzero((sizes == 0) | (design.training_sizes == 0)).tolist():
        message = f"{counted(len(empty), 'fold')} with no test rows or no training rows."
        examples = tuple(f"fold {k}" for k in empty[:MOST_EXAMPLES])
        yield Finding("empty_folds", "problem", len(empty), (*empty,), examples, message, remedy)
    if small := np.flatnonzero((sizes > 0) & (_LOPSIDED * sizes < sizes.max())).tolist():
        message = (
            f"Lopsided folds: test sets run from {sizes[small].min():,} to {sizes.max():,} rows, "
            "and each counts equally in the mean."
        )
        severity = "problem"
        if design.name.startswith(("Leave", "GroupShuffle", "GroupTime")):
            severity, remedy = "note", "See the row-weighted mean or the pooled score too."
        examples = tuple(f"fold {k} has {sizes[k]:,}" for k in small[:MOST_EXAMPLES])
        yield Finding("lopsided_folds", severity, len(small), (*small,), examples, message, remedy)


def absent_classes(design: Design) -> Iterator[Finding]:
    data = design.data
    if not design.has_classes or data.y is None or np.shape(data.y)[1:] not in ((), (1,)):
        return
    labels = read_labels(data.y, "y")
    codes, sizes, n_folds = labels.codes(), labels.counts, len(design.test_sizes)
    folds: dict[str, list[int]] = {"training": [], "test": []}
    lacked = {side: np.zeros(len(sizes), bool) for side in folds}
    is_odd = dict.fromkeys(folds, False)
    for k, (train, test) in enumerate(design.folds()):
        tested = np.bincount(codes[test], minlength=len(sizes))
        trained = sizes - tested if train is None else np.bincount(codes[train], None, len(sizes))
        units = len(test if data.group_codes is None else np.unique(data.group_codes[test]))
        for side, counts in (("training", trained), ("test", tested)):
            # Leaving out one row or group at a time cannot test every class.
            if counts.all() or not counts.any() or (side == "test" and units < len(sizes)):
                continue
            folds[side].append(k)
            lacked[side] |= counts == 0
            largest = sizes[counts == 0].max()
            chance = n_folds * (1 - largest / data.n_rows) ** units
            is_odd[side] |= bool(largest > 1 if side == "training" else chance < _BY_CHANCE)
    for side, affected in folds.items():
        if affected:
            names = label_values(data.y, labels)[lacked[side]].tolist()
            message = (
                f"{counted(len(names), 'class')} absent from the {side} rows of "
                f"{counted(len(affected), 'fold')}."
            )
            remedy = "Use stratified or fewer folds, or merge rare classes."
            severity, examples = "problem" if is_odd[side] else "note", (*names[:MOST_EXAMPLES],)
            yield Finding(
                "absent_classes", severity, len(names), (*affected,), examples, message, remedy
            )
