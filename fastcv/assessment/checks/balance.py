"""Check for folds that are empty, are very unequal in size, or lack a class."""

from collections.abc import Iterator

import numpy as np

from fastcv.assessment.checks.findings import Finding, finding_of
from fastcv.assessment.dataset import label_values
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted

_LOPSIDED = 3
# A class missing from a test set is a note, not a problem, if chance is this likely to cause it.
_BY_CHANCE = 0.001


def fold_sizes(design: Design) -> Iterator[Finding]:
    sizes, remedy = design.test_sizes, "Use fewer folds, or BalancedGroupKFold."
    if empty := np.flatnonzero((sizes == 0) | (design.training_sizes == 0)).tolist():
        message = f"{counted(len(empty), 'fold')} with no test rows or no training rows."
        names = [f"fold {k}" for k in empty]
        yield finding_of("empty_folds", "problem", names, empty, message, remedy)
    if small := np.flatnonzero((sizes > 0) & (_LOPSIDED * sizes < sizes.max())).tolist():
        message = (
            f"Lopsided folds: test sets run from {sizes[small].min():,} to {sizes.max():,} rows, "
            "and each counts equally in the mean."
        )
        severity = "problem"
        if design.name.startswith(("Leave", "GroupShuffle", "GroupTime", "Purged")):
            severity, remedy = "note", "See the row-weighted mean or the pooled score too."
        names = [f"fold {k} has {sizes[k]:,}" for k in small]
        yield finding_of("lopsided_folds", severity, names, small, message, remedy)


def absent_classes(design: Design) -> Iterator[Finding]:
    if (labels := design.class_labels) is None:
        return
    sizes, n_folds = labels.counts, len(design.test_sizes)
    folds: dict[str, list[int]] = {"training": [], "test": []}
    lacked = {side: np.zeros(len(sizes), bool) for side in folds}
    severity = dict.fromkeys(folds, "note")
    for k, (trained, tested) in enumerate(design.counts_by_fold(labels)):
        units = int(design.test_group_counts[k])
        for side, counts in (("training", trained), ("test", tested)):
            # Leaving out one row or group at a time cannot test every class.
            if counts.all() or not counts.any() or (side == "test" and units < len(sizes)):
                continue
            folds[side].append(k)
            lacked[side] |= counts == 0
            largest = sizes[counts == 0].max()
            chance = n_folds * (1 - largest / design.data.n_rows) ** units
            if largest > 1 if side == "training" else chance < _BY_CHANCE:
                severity[side] = "problem"
    for side, affected in folds.items():
        if affected:
            names = label_values(design.data.y, labels)[lacked[side]].tolist()
            message = (
                f"{counted(len(names), 'class')} absent from the {side} rows of "
                f"{counted(len(affected), 'fold')}."
            )
            remedy = "Use stratified or fewer folds, or merge rare classes."
            yield finding_of("absent_classes", severity[side], names, affected, message, remedy)
