"""Splitters whose test sets are spans of time."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from fastcv._compat import model_selection
from fastcv._compat.splitting import GroupsConsumerMixin
from fastcv.data.folds import count_rows
from fastcv.data.labels import Labels
from fastcv.splitters import arguments
from fastcv.splitters.chronology import warn_of_text_order
from fastcv.splitters.dropin import overrides_hook
from fastcv.splitters.durations import Duration, read_length
from fastcv.splitters.partition import Pair, even_sizes, rows_between
from fastcv.splitters.timeline import Timeline

_Span = tuple[int, int]


class TimeSeriesSplit(model_selection.TimeSeriesSplit):
    """Test consecutive ranges of rows, training each time on the rows that come before.

    The folds are those of `sklearn.model_selection.TimeSeriesSplit`, index for index, but no two
    index arrays share memory.

    Parameters
    ----------
    n_splits : int, default=5
    max_train_size : int, optional
        Train on only this many of the latest rows.
    test_size : int, optional
        The default is the number of rows // (n_splits + 1).
    gap : int, default=0
        How many rows before each test set are not trained on.

    Examples
    --------
    >>> from fastcv import TimeSeriesSplit
    >>> [(train.tolist(), test.tolist()) for train, test in TimeSeriesSplit(2).split(range(3))]
    [([0], [1]), ([0, 1], [2])]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold. `y` and `groups` are ignored."""
        parent_pairs = super().split(X, y, groups)  # Warns now if given groups.
        has_own_rules = overrides_hook(self, model_selection.TimeSeriesSplit)
        if not has_own_rules and (spans := _spans(self, count_rows(X))):
            return ((np.arange(*train), np.arange(*test)) for train, test in spans)
        return ((train.copy(), test.copy()) for train, test in parent_pairs)


class TimeSplitter(GroupsConsumerMixin, model_selection.BaseCrossValidator):
    """A splitter whose `groups` are the rows' times."""

    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits


class GroupTimeSeriesSplit(TimeSplitter):
    """`TimeSeriesSplit` over whole groups, such as dates. The rows may come in any order.

    Time is the sorted order of the labels, or the order of an ordered categorical's categories.
    With several columns, such as year and month, the labels are sorted by the first column first.

    Each size is a number of distinct groups or, if those are dates, a duration: a `timedelta`,
    NumPy's or pandas', or text such as "6h", "7D", "2W", "1M" or "1Y".

    Parameters
    ----------
    n_splits : int, default=5
    test_size : int or duration, optional
        How much each fold tests. The default is the number of groups // (n_splits + 1). Durations
        are counted back from the latest time, and a span that has no rows is passed over.
    max_train_size : int or duration, optional
        Train on only this much of the latest time.
    gap : int or duration, default=0
        How much before each test set is not trained on.

    Examples
    --------
    >>> from fastcv import GroupTimeSeriesSplit
    >>> days = ["2024-03-31", "2024-01-10", "2024-02-29", "2024-01-31", "2024-03-01"]
    >>> for train, test in GroupTimeSeriesSplit(2, test_size="1M").split(range(5), groups=days):
    ...     print(train, test)
    [1 3] [2]
    [1 2 3] [0 4]
    """

    def __init__(
        self, n_splits: int = 5, *, test_size: Any = None, max_train_size: Any = None, gap: Any = 0
    ) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.test_size = None if test_size is None else _checked("test_size", test_size, 1)
        self.max_train_size = (
            None if max_train_size is None else _checked("max_train_size", max_train_size, 1)
        )
        self.gap = _checked("gap", gap, 0)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's time in `groups`."""
        labels = _read_times(X, y, groups)
        sizes = {name: getattr(self, name) for name in ("test_size", "gap", "max_train_size")}
        sizes = {
            name: read_length(name, size, 0) for name, size in sizes.items() if size is not None
        }
        if any(isinstance(size, Duration) for size in sizes.values()):
            spans = spans_in_time(Timeline.of(groups, labels), self.n_splits, sizes)
        else:
            spans = _spans(self, labels.n_labels)
        if not spans:
            raise ValueError(
                f"n_splits={self.n_splits} with test_size={self.test_size} and gap={self.gap} is "
                f"too much for {labels.n_labels:,} groups. Lower n_splits, test_size or gap, or "
                "provide more groups: at least one must come before the first gap and test set."
            )
        yield from _pairs(labels, spans, trains_outside=False)


class PurgedKFold(TimeSplitter):
    """K-fold over consecutive spans of time, without the training rows whose labels overlap them.

    A row's label is taken to depend on what happens from its time until `horizon` later. Each fold
    trains on the rows, earlier and later, whose windows touch no test row's (Lopez de Prado, 2018).
    The times are the `groups`, as in `GroupTimeSeriesSplit`.

    Parameters
    ----------
    n_splits : int, default=5
        The spans have equal numbers of distinct times, to within one.
    horizon : duration or number, default=0
        How far ahead a label looks. A number is in the units of numeric times, and otherwise counts
        distinct times, such as trading days.
    embargo : duration or number, default=0
        How long after the end of the last test row's window rows are still not trained on.

    Examples
    --------
    >>> from fastcv import PurgedKFold
    >>> for train, test in PurgedKFold(3, horizon=1, embargo=1).split(range(9), groups=range(9)):
    ...     print(train, test)
    [5 6 7 8] [0 1 2]
    [0 1 8] [3 4 5]
    [0 1 2 3 4] [6 7 8]
    """

    def __init__(self, n_splits: int = 5, *, horizon: Any = 0, embargo: Any = 0) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.horizon = _checked("horizon", horizon, 0, takes_floats=True)
        self.embargo = _checked("embargo", embargo, 0, takes_floats=True)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold, given each row's time in `groups`."""
        labels = _read_times(X, y, groups)
        arguments.refuse_fewer(labels.n_labels, "distinct times", self.n_splits)
        timeline, spans = Timeline.of(groups, labels), list[tuple[_Span, _Span]]()
        horizon = read_length("horizon", self.horizon, 0, takes_floats=True)
        embargo = read_length("embargo", self.embargo, 0, takes_floats=True)
        reach = partial(timeline.reaches, "horizon", horizon)
        ends = even_sizes(labels.n_labels, self.n_splits).cumsum().tolist()
        for fold, (start, stop) in enumerate(pairwise([0, *ends])):
            purged_from = bisect_right(range(start), start, key=reach)
            dropped = purged_from, _resumed(timeline, stop, horizon, embargo)
            if dropped == (0, labels.n_labels):
                raise ValueError(
                    f"horizon={self.horizon!r} and embargo={self.embargo!r} leave fold {fold} no "
                    "training rows. Shorten them, or use more folds."
                )
            spans.append((dropped, (start, stop)))
        yield from _pairs(labels, spans, trains_outside=True)


def _checked(name: str, value: Any, least: int, *, takes_floats: bool = False) -> Any:
    """A number in its plain type, or a duration as it was given."""
    length = read_length(name, value, least, takes_floats=takes_floats)
    return value if isinstance(length, Duration) else length


def _read_times(X: Any, y: Any, groups: Any) -> Labels:
    labels = arguments.required_groups(X, y, groups, ordered=True)
    warn_of_text_order(groups, labels, stacklevel=4)
    return labels


def _pairs(
    labels: Labels, spans: list[tuple[_Span, _Span]], *, trains_outside: bool
) -> Iterator[Pair]:
    """Each row is marked with its stretch between the spans' ends, which mostly fits a byte."""
    ends = np.unique([0, labels.n_labels, *np.ravel(spans)])
    stretches = np.arange(len(ends) - 1, dtype=np.min_scalar_type(len(ends)))
    marks = labels.spread(stretches.repeat(np.diff(ends)))
    for train, test in ends.searchsorted(spans).tolist():
        yield rows_between(marks, *train, outside=trains_outside), rows_between(marks, *test)


def _resumed(timeline: Timeline, stop: int, horizon: Any, embargo: Any) -> int:
    """The position of the first time that is trained on after a test span that ends at `stop`."""
    if timeline.has_numbers and not any(isinstance(part, Duration) for part in (horizon, embargo)):
        return int(timeline.reaches("horizon", horizon + embargo, stop - 1))
    after = int(timeline.reaches("horizon", horizon, stop - 1))
    if isinstance(horizon, Duration) and isinstance(embargo, Duration):
        end = timeline.shifted(timeline.shifted(timeline.times[stop - 1], horizon), embargo)
        return int(timeline.times.searchsorted(end, "right"))
    return int(timeline.reaches("embargo", embargo, after - 1))


class _Edge(NamedTuple):
    """A border in time. With the side "right", it lies just after `time`, and otherwise before."""

    time: Any
    side: Literal["left", "right"]

    def position(self, timeline: Timeline) -> int:
        return int(timeline.times.searchsorted(self.time, self.side))

    def back(self, timeline: Timeline, size: Any) -> "_Edge":
        if isinstance(size, Duration):
            return self._replace(time=timeline.shifted(self.time, size.times(-1)))
        return (
            _Edge(timeline.times[max(0, self.position(timeline) - size)], "left") if size else self
        )


def spans_in_time(
    timeline: Timeline, count: int, sizes: dict[str, Any]
) -> list[tuple[_Span, _Span]]:
    """Each fold's training and test range, for sizes with durations; [] if they do not fit."""
    for name, size in sizes.items():
        if isinstance(size, Duration):
            timeline.require_dates(name, size)
    times, spans = timeline.times, list[tuple[_Span, _Span]]()
    size = sizes.get("test_size", len(times) // (count + 1))
    latest = start = _Edge(timeline.end(size), "right")
    n_back, stop = 0, len(times)
    while len(spans) < count:
        if isinstance(size, Duration):
            # Months are counted from the latest time, so that a short one moves no other.
            passed = int(
                1e9 * ((times[-1] - times[stop - 1]) / np.timedelta64(1, "s")) / size.longest
            )
            n_back = max(n_back + 1, passed - 1)
            start = latest.back(timeline, size.times(n_back))
        else:
            start = start.back(timeline, size)
        end = start.back(timeline, sizes["gap"])
        first, last = start.position(timeline), end.position(timeline)
        if not (last and size):
            return []
        if first < stop:
            longest = sizes.get("max_train_size")
            train = end.back(timeline, longest).position(timeline) if longest else 0, last
            if train[0] == last:
                raise ValueError("No row lies within max_train_size of a fold's gap. Lengthen it.")
            spans.insert(0, (train, (first, stop)))
            stop = first
    return spans


def _spans(splitter: Any, n_times: int) -> list[tuple[_Span, _Span]]:
    """Return each fold's training and test range, or [] if the sizes are unusual or do not fit."""
    count, gap, longest = splitter.n_splits, splitter.gap, splitter.max_train_size or n_times
    size = n_times // (count + 1) if splitter.test_size is None else splitter.test_size
    if not (type(size) is type(gap) is type(longest) is int and size > 0 and longest > 0):
        return []
    first = n_times - count * size
    starts = range(first, n_times, size) if 0 <= gap < first else ()
    return [((max(0, cut - gap - longest), cut - gap), (cut, cut + size)) for cut in starts]
