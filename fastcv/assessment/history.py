"""A file of reports, one JSON line each. docs/formats.md describes it."""

import json
import os
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from fastcv.assessment import plots
from fastcv.assessment.display import Block, Shown, Table, number
from fastcv.rendering import plain

FORMAT, VERSION = "fastcv-history", 1
_START = json.dumps({"format": FORMAT})[:-1]
_FIELDS = {"time": str, "label": str, "protocol": dict, "fingerprint": str, "scores": list}
# A relative drop this small is a solver's rounding error, and does not count as a regression.
_ROUNDING = 1e-9

Record = dict[str, Any]


class History(Shown, list[Record]):
    """The result of `read_history`: a list of records, oldest first.

    Each is a dict with `version`, `time`, `label`, `protocol`, `fingerprint` (of the folds),
    `scores`, `mean` and `std`. An undefined score is NaN.
    """

    @property
    def table(self) -> Table:
        """A row for each record."""
        flat = [record["protocol"] | record for record in self]
        names = "time", "label", "metric", "mean", "std", "fingerprint"
        return Table({name: [record[name] for record in flat] for name in names})

    def plot(self, ax: Any = None) -> Any:
        """Draw each record's mean and std, joining those on the same folds.

        `ax` is the matplotlib axes to draw on, or a list with one for each metric. By default new
        axes are made. The axes are returned.
        """
        return plots.plot_history(self, [*map(_setting, self)], ax)

    def _blocks(self) -> Iterable[Block]:
        return [self.table]


def read_history(path: str | os.PathLike[str]) -> History:
    """Read the records that `Report.log` wrote to the file at `path`.

    A line that a crash cut short is skipped, with a warning.

    Examples
    --------
    >>> import fastcv, pathlib, tempfile
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> report = fastcv.cv_report(Ridge(), *load_diabetes(return_X_y=True))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report.log(path := pathlib.Path(folder, "scores.jsonl"))
    ...     [(run["label"], round(run["mean"], 2)) for run in fastcv.read_history(path)]
    [('Ridge', 0.41)]
    """
    history, broken = _read(Path(path).expanduser())
    if broken:
        message = f"{path} has lines that are not whole records, which are skipped: {broken}"
        warnings.warn(message, stacklevel=2)
    return history


def record_of(report: Any, label: str) -> Record:
    return {
        "format": FORMAT,
        "version": VERSION,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "label": label,
        "protocol": report.protocol,
        "fingerprint": report.fingerprint,
        "scores": [score if np.isfinite(score) else None for score in report.scores.tolist()],
    }


def append(path: str | os.PathLike[str], record: Record) -> None:
    """Append a record in a single write, so that concurrent writers do not interleave."""
    file, line = Path(path).expanduser(), json.dumps(record).encode() + b"\n"
    with file.open("a+b", buffering=0) as stream:
        if stream.seek(0, os.SEEK_END):
            _read(file, until_first=True)
            stream.seek(-1, os.SEEK_END)
            line = line if stream.read(1) == b"\n" else b"\n" + line
        if stream.write(line) != len(line):
            raise OSError(f"{path} took only part of the record. The disk may be full.")
        os.fsync(stream.fileno())


def assert_no_regression(new: Record, path: Any, tolerance: float, against: str) -> None:
    if against not in ("best", "last") or not tolerance >= 0:
        raise ValueError('against must be "best" or "last", and tolerance at least 0.')
    mean, metric = _with_summary(new)["mean"], plain(new["protocol"]["metric"])
    if np.isnan(mean):
        raise AssertionError(f"The mean {metric} is undefined, so it cannot be held to a history.")
    history = read_history(path) if Path(path).expanduser().exists() else []
    earlier = [r for r in history if _setting(r) == _setting(new) and not np.isnan(r["mean"])]
    if not earlier:
        warnings.warn(
            f"{path} has no record of {metric} on the same y and folds, so nothing was compared. "
            "Log a report there, and give a shuffling splitter an integer random_state.",
            stacklevel=3,
        )
        return
    bar = earlier[-1] if against == "last" else max(earlier, key=lambda record: record["mean"])
    if (drop := bar["mean"] - mean) > tolerance + _ROUNDING * abs(bar["mean"]):
        raise AssertionError(
            f"The mean {metric} dropped by {drop:.3g} on the same folds: it is {number(mean)}, and "
            f"was {number(bar['mean'])} for {bar['label']!r} at {bar['time']}."
        )


def _setting(record: Record) -> tuple[str, str, str]:
    """Return a key that is equal for records whose scores can be compared."""
    return record["protocol"]["metric"], record["protocol"]["score_by"], record["fingerprint"]


def _read(file: Path, *, until_first: bool = False) -> tuple[History, list[int]]:
    """Return the records and the numbers of the unreadable lines. Raise if it is no history."""
    history, broken, is_foreign = History(), [], False
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for place, text in enumerate((line.strip("\0 \t\n") for line in lines), start=1):
            if record := _parse_record(text, f"Line {place} of {file}"):
                history.append(record)
                if until_first:
                    break
            elif text:
                broken.append(place)
                is_foreign |= not _START.startswith(text[: len(_START)])
    if is_foreign and not history:
        raise ValueError(
            f"{file} is not a history that Report.log wrote, in UTF-8. It is unchanged."
        )
    return history, broken


def _parse_record(text: str, place: str) -> Record | None:
    try:
        record = json.loads(text)
    except ValueError:
        return None
    if not (isinstance(record, dict) and record.get("format") == FORMAT):
        return None
    if (version := record.get("version")) != VERSION:
        raise ValueError(
            f"{place} has format version {version!r}, and this fastcv reads {VERSION}."
        )
    is_whole = all(isinstance(record.get(name), kind) for name, kind in _FIELDS.items())
    if not (is_whole and record["scores"] and {"metric", "score_by"} <= record["protocol"].keys()):
        return None
    is_numeric = all(isinstance(score, int | float | None) for score in record["scores"])
    return _with_summary(record) if is_numeric else None


def _with_summary(record: Record) -> Record:
    scores = np.array(record["scores"], float)
    summary = {"mean": float(scores.mean()), "std": float(scores.std())}
    return record | {"scores": scores.tolist()} | summary
