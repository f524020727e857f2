"""Check whether a model trains on its test rows, their groups, later rows, or their labels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastcv.assessment.checks.findings import MOST_EXAMPLES, Finding, finding_of
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted, moment
from fastcv.splitters import PurgedKFold
from fastcv.splitters.chronology import warn_of_text_order
from fastcv_kernels import Array


def _tally(codes: Array, n_labels: int) -> tuple[Array, Array]:
    """Return the labels that occur in `codes`, and how often each one does."""
    if 16 * len(codes) < n_labels:
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    present = counts.nonzero()[0]
    return present, counts[present]


@dataclass(frozen=True)
class Shared:
    """The `labels` that are in both the training and the test set of some fold.

    `folds` lists the folds where that happens. `is_exposed` marks the test rows whose label is also
    in their fold's training set.
    """

    labels: Array
    folds: tuple[int, ...]
    is_exposed: Array

    @classmethod
    def find(cls, design: Design, codes: Array, sizes: Array) -> "Shared":
        """Find the shared labels, given each row's label (`codes`) and each label's row count.

        The time taken grows with the number of rows that each fold lists.
        """
        is_shared, is_here = np.zeros((2, len(sizes)), bool)
        folds, is_exposed = [], np.zeros(len(codes), bool)
        for k, (train, test) in enumerate(design.folds()):
            tested = codes.take(test)
            present, counts = _tally(tested, len(sizes))
            if train is None:
                trained = sizes[present] - counts
            else:
                trained = np.bincount(codes[train], minlength=len(sizes))[present]
            if len(both := present[trained > 0]):
                folds.append(k)
                is_shared[both] = is_here[both] = True
                is_exposed[test[is_here[tested]]] = True
                is_here[both] = False
        return cls(is_shared.nonzero()[0], tuple(folds), is_exposed)


def shared_rows(design: Design) -> Iterator[Finding]:
    if all(train is None for train, _ in design.folds()):
        return
    n_rows = design.data.n_rows
    found = Shared.find(design, np.arange(n_rows), np.ones(n_rows, int))
    if rows := found.labels.tolist():
        message = f"{counted(len(rows), 'row')} in both the training and the test set of a fold."
        remedy = "Make each pair's two sides disjoint."
        yield finding_of("shared_rows", "problem", rows, found.folds, message, remedy)


def shared_groups(design: Design) -> Iterator[Finding]:
    data = design.data
    if data.group_labels is None or data.group_codes is None:
        return
    found = Shared.find(design, data.group_codes, data.group_labels.counts)
    if len(found.labels):
        names = data.group_names[found.labels].tolist()
        message = (
            f"{len(names):,} of {counted(data.group_labels.n_labels, 'group')} on both sides, in "
            f"{counted(len(found.folds), 'fold')}, so the score is not for new groups."
        )
        remedy = "Use GroupKFold or StratifiedGroupKFold, or a number of folds."
        yield finding_of("shared_groups", "problem", names, found.folds, message, remedy)


def similar_groups(design: Design) -> Iterator[Finding]:
    if design.data.groups is None or design.data.group_names.dtype.kind not in "OUST":
        return
    spellings = defaultdict(list)
    for name in design.data.group_names.tolist():
        if isinstance(name, str | bytes):
            text = name.casefold() if isinstance(name, str) else name.lower()
            spellings[name[:0].join(text.split())].append(name)  # type: ignore[arg-type]
    if alike := [tuple(names) for names in spellings.values() if len(names) > 1]:
        sets = counted(len(alike), "set")
        message = f"{sets} of group labels that differ only in case or spaces."
        remedy = "If each is one group, it can be on both sides: strip and lower-case the labels."
        yield finding_of("similar_groups", "problem", alike, (), message, remedy)


def future_in_training(design: Design) -> Iterator[Finding]:
    if design.data.time is None or (calendar := design.calendar) is None:
        return
    labels, ranks = calendar.labels, calendar.ranks
    warn_of_text_order(design.data.time, labels, "time")
    counts, firsts, later = {}, {}, design.data.n_rows - np.cumsum(labels.counts)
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
        times = calendar.timeline.shown
        examples = tuple(
            f"fold {k} tests {moment(times[firsts[k]])}" for k in list(counts)[:MOST_EXAMPLES]
        )
        remedy = "To score forecasts, use GroupTimeSeriesSplit."
        severity = "note" if isinstance(design.splitter, PurgedKFold) else "problem"
        count = max(counts.values())
        yield Finding("future_in_training", severity, count, (*counts,), examples, message, remedy)


def overlapping_labels(design: Design) -> Iterator[Finding]:
    if (calendar := design.calendar) is None or design.data.horizon is None:
        return
    ranks, reaches, sizes = calendar.ranks, calendar.reaches, calendar.labels.counts
    # The windows of time t overlap those of the times from starts[t] up to reaches[t].
    starts, counts = reaches.searchsorted(np.arange(len(reaches)), "right"), {}
    for k, (train, test) in enumerate(design.folds()):
        tested = np.bincount(ranks[test], minlength=len(sizes))
        trained = (
            sizes - tested if train is None else np.bincount(ranks[train], minlength=len(sizes))
        )
        before = np.append(0, tested.cumsum())
        if count := int(trained @ (before[reaches] > before[starts])):
            counts[k] = count
    if counts:
        count = max(counts.values())
        message = (
            f"Training rows have labels that overlap a test row's in time, in "
            f"{counted(len(counts), 'fold')}, up to {count:,} of them. They give its outcome away."
        )
        remedy = "Use PurgedKFold, or a GroupTimeSeriesSplit whose gap is the horizon."
        yield Finding("overlapping_labels", "problem", count, (*counts,), (), message, remedy)
