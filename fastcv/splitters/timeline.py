"""The distinct times of some rows, and calendar arithmetic on them."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np

from fastcv.data.labels import Labels
from fastcv.data.targets import sample_of
from fastcv.splitters.durations import DAY, Duration
from fastcv_kernels import Array

_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:.*)?)?")
_DAY, _SECOND = np.timedelta64(1, "D"), np.timedelta64(1, "s")


@dataclass(frozen=True)
class Timeline:
    """The distinct `times` in rising order: instants in UTC if there is a `zone`, or any labels."""

    times: Array
    zone: tzinfo | None = None

    @classmethod
    def of(cls, given: Any, labels: Labels) -> "Timeline":
        """`labels` is `given`, encoded in order."""
        sample, zone = sample_of(given, labels.first_rows()), None
        if nw.dependencies.is_into_dataframe(sample) and np.shape(sample)[1] == 1:
            sample = next(nw.from_native(sample, eager_only=True).iter_columns()).to_native()
        sample = sample.to_series() if nw.dependencies.is_pandas_index(sample) else sample
        if nw.dependencies.is_into_series(sample):
            series = nw.from_native(sample, series_only=True)
            if getattr(series.dtype, "time_zone", None):
                zone = getattr(series[0], "tzinfo", None) or ZoneInfo(series.dtype.time_zone)
                sample = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        times = np.asarray(sample, object if isinstance(sample, list) else None)
        times = times[:, 0] if times.shape[1:] == (1,) else times
        if times.dtype.kind in "OU" and times.ndim == 1:
            times, zone = _from_objects(times)
        if times.dtype.kind in "mM" and np.datetime_data(times.dtype)[0] != "ns":
            times = times.astype(f"{times.dtype.kind}8[us]")
        if times.dtype.kind in "mMiuf" and times.ndim == 1 and (times[1:] < times[:-1]).any():
            return cls(np.asarray(sample, object))  # Its own order is not that of these values.
        return cls(times, zone)

    @property
    def has_numbers(self) -> bool:
        return self.times.dtype.kind in "iuf" and self.times.ndim == 1

    @cached_property
    def shown(self) -> Array:
        """The times as their user knows them: on the local clock, or joined into text."""
        if self.times.ndim > 1:
            return np.array([", ".join(map(str, row)) for row in self.times.tolist()], object)
        return self._local(self.times) if self.zone else self.times

    def require_dates(self, name: str, duration: Duration) -> None:
        kinds = "M" if duration.months else "mM"
        if self.times.dtype.kind not in kinds or self.times.ndim != 1:
            raise ValueError(
                f"{name} is a duration, so the times must be one column of dates, but they hold "
                f"values such as {self.shown[:1].tolist()[0]!r}. Convert them, or give a number."
            )

    def shifted(self, times: Any, duration: Duration) -> Any:
        """Add a duration. Whole days and months follow the local clock, and others do not.

        The last day of a month goes to the last day of another.
        """
        extent = int((self.times[-1] - self.times[0]) // _DAY) + 64
        if duration.longest > 2 * extent * DAY:  # It passes every time, and might overflow.
            duration = Duration(days=extent if max(duration) > 0 else -extent)
        unit: Any = np.datetime_data(self.times.dtype)[0]
        span = np.timedelta64(duration.nanoseconds // (1 if unit == "ns" else 1000), unit)
        if not (duration.months or duration.days):
            return times + span
        local = self._local(times)
        if duration.months:
            month, day = local.astype("M8[M]"), local.astype("M8[D]")
            later = month + duration.months
            last = (later + 1).astype("M8[D]") - 1
            moved = np.minimum(later.astype("M8[D]") + (day - month.astype("M8[D]")), last)
            local = np.where((day + 1).astype("M8[M]") > month, last, moved) + (local - day)
        local = local + duration.days * _DAY
        return local - self._offsets(local - self._offsets(local)) + span

    def end(self, length: Any) -> Any:
        """The time from which spans of this length are counted back.

        That is the latest time. But months are counted from its month's end if no later row is to
        be expected there: the times are one to a month, or on weekdays of which none is left.
        """
        if not (isinstance(length, Duration) and length.months):
            return self.times[-1]
        days = self.shown.astype("M8[D]")
        following = days[-1].astype("M8[M]") + 1
        is_last_weekday = not np.busday_count(days[-1] + 1, following) and np.is_busday(days).all()
        if not (is_last_weekday or np.diff(days.astype("M8[M]")).astype(int).all()):
            return self.times[-1]
        local = following.astype(self.times.dtype) - 1
        return local - self._offsets(local - self._offsets(local))

    def reaches(self, name: str, length: Any, starts: Any = ...) -> Array:
        """For the times at some positions, how many times are at most `length` later, or earlier.

        A number is in the units of numeric times, and otherwise counts distinct times.
        """
        if isinstance(length, Duration):
            self.require_dates(name, length)
            return self.times.searchsorted(self.shifted(self.times[starts], length), "right")  # type: ignore[no-any-return]
        if self.has_numbers:
            return self.times.searchsorted(self.times[starts] + np.asarray(length), "right")  # type: ignore[no-any-return]
        if isinstance(length, float):
            raise ValueError(f"{name}={length!r} has no unit. Give a duration, or an integer.")
        count = len(self.times)
        return np.minimum(np.arange(count)[starts] + min(length, count) + 1, count)  # type: ignore[no-any-return]

    def _local(self, times: Any) -> Any:
        return times + self._offsets(times)

    def _offsets(self, instants: Any) -> Any:
        if self.zone is None:
            return 0 * _SECOND
        changes, offsets = self._changes
        return offsets[changes.searchsorted(instants, "right")]

    @cached_property
    def _changes(self) -> tuple[Array, Array]:
        """The instants at which the zone's offset from UTC changes, and the offsets around them."""

        def offset(second: int) -> int:
            instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
            return (instant.astimezone(self.zone).utcoffset() or timedelta()) // timedelta(
                seconds=1
            )

        first, last = self.times[[0, -1]].astype("M8[D]").astype(int).tolist()
        days = range(86_400 * (first - 2), 86_400 * (last + 3), 86_400)
        changes, offsets = [], [offset(days[0])]
        for day in days:
            if (now := offset(day)) != offsets[-1]:
                seconds = range(day - 86_400, day + 1)
                changes.append(seconds[bisect_left(seconds, True, key=lambda s: offset(s) == now)])
                offsets.append(now)
        return np.array(changes, "M8[s]").astype(self.times.dtype), np.array(offsets) * _SECOND


def _from_objects(values: Array) -> tuple[Array, tzinfo | None]:
    """Dates, periods, spans, numbers or ISO text as an array of their kind, and any time zone."""
    items: list[Any] = values.tolist()
    try:
        if all(isinstance(item, str) and _ISO.fullmatch(item) for item in items):
            items = [datetime.fromisoformat(item + "-01" * (len(item) == 7)) for item in items]
    except ValueError:
        return values, None
    items = [getattr(item, "start_time", item) for item in items]
    if all(isinstance(item, date) for item in items):
        if zone := getattr(items[0], "tzinfo", None):
            items = [item.astimezone(UTC).replace(tzinfo=None) for item in items]
        return np.array(items, "M8[us]"), zone
    if all(isinstance(item, timedelta) for item in items):
        return np.array(items, "m8[us]"), None
    is_plain = all(isinstance(item, int | float | np.number | np.datetime64) for item in items)
    return np.array(items) if is_plain else values, None
