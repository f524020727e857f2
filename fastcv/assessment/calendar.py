"""Where a design's rows and folds lie in time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastcv.assessment.dataset import read_labels
from fastcv.data.labels import Labels
from fastcv.splitters.durations import Duration
from fastcv.splitters.timeline import Timeline
from fastcv_kernels import Array

# Times of day count as one date if that leaves this many dates.
_ENOUGH_DATES = 20


@dataclass(frozen=True)
class Calendar:
    """Each row's time, as its rank among the distinct times. `horizon` is as in `Dataset`."""

    labels: Labels
    timeline: Timeline
    horizon: Any

    @classmethod
    def of(cls, time: Any, horizon: Any) -> "Calendar":
        labels = read_labels(time, "time", ordered=True)
        return cls(labels, Timeline.of(time, labels), horizon)

    @cached_property
    def ranks(self) -> Array:
        return self.labels.codes()

    @cached_property
    def reaches(self) -> Array:
        """For each distinct time, how many come no later than the end of its label's window."""
        return np.maximum.accumulate(self.timeline.reaches("horizon", self.horizon or 0))

    @cached_property
    def units(self) -> Array:
        """What a bootstrap may resample: each row's date, or its span of one horizon."""
        times = self.timeline.shown
        units = np.arange(len(times))
        if times.dtype.kind == "M":
            dates, of_time = np.unique(times.astype("M8[D]"), return_inverse=True)
            units = of_time if len(dates) >= _ENOUGH_DATES else units
        if self.horizon:
            units = units // (1 + int(np.mean(units[self.reaches - 1] - units)))
        return self.labels.spread(units)

    def windows(self, gap: Any) -> Array | None:
        """As in `Structure`. Without a horizon, the `gap` of the outer folds stands for one."""
        if self.horizon:
            ends = self.reaches
        elif isinstance(gap, Duration):
            ends = self.timeline.reaches("gap", gap)
        elif gap:
            ends = np.arange(self.labels.n_labels) + gap + 1
        else:
            return None
        return np.column_stack([self.ranks, ends[self.ranks]])

    def spans(self, pairs: Iterable[tuple[Array, Array]]) -> dict[str, Array]:
        """The first and the last time on each side of each fold, as columns."""
        ends = [
            [(times.min(), times.max()) for times in map(self.ranks.take, pair)] for pair in pairs
        ]
        columns = self.timeline.shown[np.reshape(ends, (-1, 4)).T]
        names = "training_from", "training_to", "test_from", "test_to"
        return dict(zip(names, columns, strict=True))
