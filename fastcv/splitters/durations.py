"""Read lengths of time."""

import re
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastcv.splitters import arguments

DAY = 86_400 * 10**9
_TEXT = re.compile(r"\s*(\d+\.?\d*)\s*([A-Za-z]+)\s*")
# Each unit's spellings, with its months and its nanoseconds. Words may also be plural.
_UNITS = {
    spelling: size
    for spellings, size in {
        "Y y year": (12, 0),
        "Q q quarter": (3, 0),
        "M mo month": (1, 0),
        "W w week": (0, 7 * DAY),
        "D d day": (0, DAY),
        "h H hr hour": (0, 3600 * 10**9),
        "min minute": (0, 60 * 10**9),
        "s sec second": (0, 10**9),
        "ms millisecond": (0, 10**6),
        "us microsecond": (0, 10**3),
        "ns nanosecond": (0, 1),
    }.items()
    for spelling in spellings.split()
}
_EXAMPLES = 'such as "6h", "7D", "2W", "1M" or "1Y"'


class Duration(NamedTuple):
    """Some calendar months, then some days on the local clock, and then some nanoseconds."""

    months: int = 0
    days: int = 0
    nanoseconds: int = 0

    @classmethod
    def lasting(cls, nanoseconds: int) -> "Duration":
        """A length that is a whole number of days counts as days."""
        return cls(nanoseconds=nanoseconds) if nanoseconds % DAY else cls(days=nanoseconds // DAY)

    def times(self, factor: int) -> "Duration":
        return Duration(*(factor * part for part in self))

    @property
    def longest(self) -> int:
        """The most nanoseconds that it can last, apart from changes of the clocks."""
        return (31 * abs(self.months) + abs(self.days)) * DAY + abs(self.nanoseconds)


def read_length(name: str, value: Any, least: int, *, takes_floats: bool = False) -> Any:
    """Return a number of at least `least` or a `Duration`, which must be above 0 if `least` is."""
    if isinstance(value, bool | np.bool_) or value is None:
        return arguments.count(name, value, least)
    if isinstance(value, Real) and not isinstance(value, np.timedelta64):
        if takes_floats and not isinstance(value, Integral) and least <= float(value) < np.inf:
            return float(value)
        return arguments.count(name, value, least)
    found = _read(name, value)
    if min(found) < 0 or (least and not any(found)):
        need = "be longer than zero" if least else "not be negative"
        raise ValueError(f"{name} must {need}, got {name}={value!r}.")
    return found


def _read(name: str, value: Any) -> Duration:
    given = f"{name}={value!r}"
    if isinstance(value, timedelta):
        microseconds = value // timedelta(microseconds=1)
        return Duration.lasting(1000 * microseconds + getattr(value, "nanoseconds", 0))
    if isinstance(value, np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        if np.isnat(value) or unit == "generic":
            raise ValueError(f"{given} has no length or no unit.")
        return _in_units(given, step * int(value.astype(np.int64)), "min" if unit == "m" else unit)
    text = value
    if type(value).__name__ == "DateOffset":  # Of pandas, which need not be installed.
        lengths = value.kwds or {"days": 1}
        if all(unit.endswith("s") for unit in lengths):  # The others set a field of the date.
            parts = [_in_units(given, count, unit) for unit, count in lengths.items()]
            return Duration(*map(sum, zip(*parts, strict=True))).times(value.n)
    elif hasattr(value, "rule_code"):
        text = f"{value.n}{value.rule_code}"
    if not (isinstance(text, str) and (match := _TEXT.fullmatch(text))):
        raise ValueError(f"{name} must be an integer, or a duration {_EXAMPLES}, got {given}.")
    return _in_units(given, float(match[1]) if "." in match[1] else int(match[1]), match[2])


def _in_units(given: str, count: float, unit: str) -> Duration:
    if unit == "m":
        raise ValueError(f'{given} is ambiguous. Write "min" for minutes, or "M" for months.')
    word = unit.lower().removesuffix("s") if len(unit) > 2 else unit
    if (size := _UNITS.get(word)) is None:
        raise ValueError(f"{given} has a unit of no fixed meaning. Use a duration {_EXAMPLES}.")
    if count * size[0] % 1:
        raise ValueError(
            f"{given} is ambiguous, as months differ in length. Use whole months or days."
        )
    return Duration(int(count * size[0])) if size[0] else Duration.lasting(round(count * size[1]))
