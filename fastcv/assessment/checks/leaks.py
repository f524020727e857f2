"""Check whether a model trains on its test rows, on their groups, or on later rows."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fastcv.assessment.checks.findings import MOST_EXAMPLES, Finding
from fastcv.assessment.checks.sides import Shared
from fastcv.assessment.dataset import label_values, read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted
from fastcv.splitters.chronology import warn_of_text_order


def shared_rows(design: Design) -> Iterator[Finding]:
    if all(train is None for train, _ in design.folds()):
        return
    n_rows = design.data.n_rows
    found = Shared.find(design, np.arange(n_rows), np.ones(n_rows, int))
    if count := len(found.labels):
        message = f"{counted(count, 'row')} in both the training and the test set of a fold."
        remedy = "Make each pair's two sides disjoint."
        examples = tuple(found.labels[:MOST_EXAMPLES].tolist())
        yield Finding("shared_rows", "problem", count, found.folds, examples, message, remedy)


def shared_groups(design: Design) -> Iterator[Finding]:
    data = design.data
    if data.group_labels is None or data.group_codes is None:
        return
    found = Shared.find(design, data.group_codes, data.group_labels.counts)
    if count := len(found.labels):
        message = (
            f"{count:,} of {counted(data.group_labels.n_labels, 'group')} on both sides, in "
            f"{counted(len(found.folds), 'fold')}, so the score is not for new groups."
        )
        remedy = "Use GroupKFold or StratifiedGroupKFold, or a number of folds."
        examples = tuple(data.group_names[found.labels[:MOST_EXAMPLES]].tolist())
        yield Finding("shared_groups", "problem", count, found.folds, examples, message, remedy)


def similar_groups(design: Design) -> Iterator[Finding]:
    if design.data.groups is None or design.data.group_names.dtype.kind not in "OUST":
        return
    spellings = defaultdict(list)
    for name in design.data.group_names.tolist():
        if isinstance(name, str | bytes):
            text = name.casefold() if isinstance(name, str) else name.lower()
            spellings[name[:0].join(text.split())].append(name)  # type: ignore[arg-type]
    if alike := [tuple(names) for names in spellings.values() if len(names) > 1]:
        message = (
            f"{counted(len(alike), 'set')} of group labels that differ only in case or spaces."
        )
        remedy = "If each is one group, it can be on both sides: strip and lower-case the labels."
        examples = tuple(alike[:MOST_EXAMPLES])
        yield Finding("similar_groups", "problem", len(alike), (), examples, message, remedy)


def future_in_training(design: Design) -> Iterator[Finding]:
    if (time := design.data.time) is None:
        return
    labels = read_labels(time, "time", ordered=True)
    warn_of_text_order(time, labels, "time")
    ranks, later = labels.codes(), design.data.n_rows - np.cumsum(labels.counts)
    counts, firsts = {}, {}
    for k, (train, test) in enumerate(design.folds()):
        first = firsts[k] = ranks[test].min(initial=labels.n_labels - 1)
        count = int(np.count_nonzero(ranks[test if train is None else train] > first))
        if count := int(later[first] - count if train is None else count):
            counts[k] = count
    if counts:
        message = (
            f"Training rows are later than the first test row in {counted(len(counts), 'fold')}, "
            f"up to {max(counts.values()):,} of them."
        )
        times = label_values(time, labels)
        examples = tuple(f"fold {k} tests {times[firsts[k]]}" for k in list(counts)[:MOST_EXAMPLES])
        remedy = "To score forecasts, use GroupTimeSeriesSplit."
        count = max(counts.values())
        yield Finding("future_in_training", "problem", count, (*counts,), examples, message, remedy)
