"""Notice text labels whose sorted order is unlikely to be their order in time."""

import re
import warnings
from typing import Any

import numpy as np

from fastcv.labels import Labels, encode
from fastcv.targets import sample_of

_YEAR_LAST = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}|\d\d?[-/.]\d{4}$|\d\d?/\d\d?/\d\d\b")
_NAMED = re.compile(
    r"(^|[\s\d,-])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|january|february|march|april|"
    r"june|july|august|september|october|november|december|(mon|tues|wednes|thurs|fri|satur|sun)day)"
    r"($|[\s\d,-])",
    re.IGNORECASE,
)
_MOST_READ = 1000


def warn_of_text_order(groups: Any, labels: Labels) -> None:
    """Warn of dates such as "31/12/2020" or "March", and of numbers such as "week 10"."""
    rows = labels.first_rows()[:: -(-labels.n_labels // _MOST_READ)]
    sample = sample_of(groups, rows)
    if np.any(np.diff(encode(sample, "groups", compiled=False).codes()) < 0):
        return  # An ordered categorical has set the order.
    for column in np.asarray(sample, object).reshape(len(rows), -1).T.tolist():
        is_text = all(isinstance(label, str) for label in column)
        if is_text and (odd := _out_of_time(sorted(set(column)))):
            warnings.warn(
                f"groups holds text such as {odd!r}, which is sorted letter by letter, so the "
                "folds may train on the future. Convert it to dates, numbers or an ordered "
                "categorical.",
                UserWarning,
                stacklevel=3,
            )
            return


def _out_of_time(texts: list[str]) -> str | None:
    by_number = sorted(texts, key=lambda text: re.sub(r"\d+", lambda run: run[0].zfill(20), text))
    for text, expected in zip(texts, by_number, strict=True):
        if text != expected or _YEAR_LAST.match(text) or _NAMED.search(text):
            return text
    return None
