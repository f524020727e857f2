"""Detect text labels whose alphabetical order is unlikely to be their order in time."""

import re
import warnings
from typing import Any

import numpy as np

from fastcv.data.labels import Labels, encode
from fastcv.data.targets import sample_of

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_WORDS = re.compile(
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?"
    r"|oct(ober)?|(nov|dec)(ember)?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|[ap]m)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_MOST_READ = 1000


def warn_of_text_order(
    groups: Any, labels: Labels, name: str = "groups", stacklevel: int = 3
) -> None:
    """Warn if the labels are text that sorts wrongly, like "31/12/2020", "March" or "week 10"."""
    if getattr(getattr(groups, "dtype", None), "kind", "O") in "biufmM":
        return
    rows = labels.first_rows()[:: -(-labels.n_labels // _MOST_READ)]
    sample = sample_of(groups, rows)
    if np.any(np.diff(encode(sample, "groups", compiled=False).codes()) < 0):
        return  # An ordered categorical has set the order.
    for column in np.asarray(sample, object).reshape(len(rows), -1).T.tolist():
        texts = {label.decode("latin-1") if isinstance(label, bytes) else label for label in column}
        are_texts = all(isinstance(text, str) for text in texts)
        if are_texts and (odd := _out_of_time(sorted(texts))) is not None:
            warnings.warn(
                f"{name} holds text such as {odd!r}, which is sorted letter by letter, so the "
                "folds may train on the future. Convert it to dates, numbers or an ordered "
                "categorical.",
                UserWarning,
                stacklevel=stacklevel,
            )
            return


def _out_of_time(texts: list[str]) -> str | None:
    """Return the first of the sorted texts that may be out of time order, or None.

    That is a text that is blank or out of numeric order, or a date without its year first.
    """
    if not texts[0].strip():
        return texts[0]
    if all(map(_NUMBER.fullmatch, texts)):
        pairs = zip(texts, sorted(texts, key=float), strict=True)
        return next((text for text, expected in pairs if text != expected), None)
    by_number = sorted(texts, key=lambda text: re.sub(r"\d+", lambda run: run[0].zfill(20), text))
    for text, expected in zip(texts, by_number, strict=True):
        runs = re.findall(r"\d+", text)
        if text != expected or _WORDS.search(text) or (len(runs) > 1 and len(runs[0]) < 4):
            return text
    return None
