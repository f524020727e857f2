"""Record each call's route and time by the line that made it, for `python -m fastcv --summary`."""

import os
import pickle
import site
import sys
import sysconfig
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from fastcv.routes import Notes, listening

_NO_KERNELS = "These rows are too few to repay the kernels, or in a form that they do not take."


class Row(NamedTuple):
    site: str
    call: str
    route: str
    reason: str


class Place(NamedTuple):
    """Where workers leave their records, and the user's line that started their task."""

    folder: str
    site: str
    process: int


@dataclass
class Records:
    """The number of calls and their seconds, by row. `site` serves where no line is the user's."""

    folder: str
    site: str = ""
    totals: dict[Row, list[float]] = field(default_factory=lambda: defaultdict(lambda: [0, 0.0]))
    lock: Any = field(default_factory=threading.Lock)

    def add(self, row: Row, count: float, seconds: float) -> None:
        with self.lock:
            self.totals[row][0] += count
            self.totals[row][1] += seconds


_records: list[Records] = []


def start(folder: str) -> None:
    """Record the calls from now on. Worker processes leave theirs in the empty `folder`."""
    _records.append(Records(folder))


def finish() -> dict[Row, list[float]]:
    """Stop recording, and return the totals of this process and of its workers."""
    records = _records.pop()
    for file in Path(records.folder).glob("*.pickle"):
        for row, total in pickle.loads(file.read_bytes()).items():
            records.add(row, *total)
    return dict(records.totals)


def recorded(name: str, estimator: Any, caller: FrameType) -> AbstractContextManager[Any]:
    """The block in which to make a call, of an evaluation or else with no `estimator`."""
    return _recording(name, estimator, caller) if _records else nullcontext()


def recorded_splits(name: str, split: Callable[[], Iterator[Any]], caller: FrameType) -> Any:
    """Call a splitter. Only the time inside it counts, and not that of the loop's body."""
    if not _records:
        return split()
    records, notes, seconds = _records[-1], Notes(), 0.0
    place = _describe(name, caller)

    def timed(step: Callable[[], Any]) -> Any:
        nonlocal seconds
        started = time.perf_counter()
        try:
            with listening(notes):
                return step()
        finally:
            seconds += time.perf_counter() - started

    def pairs(source: Iterator[Any]) -> Iterator[Any]:
        try:
            while (pair := timed(lambda: next(source, None))) is not None:
                yield pair
        finally:
            records.add(Row(*place, *_route_of(notes, splits=True)), 1, seconds)

    return pairs(timed(split))


def for_worker() -> Place | None:
    if not _records:
        return None
    return Place(_records[-1].folder, _user_line(sys._getframe()), os.getpid())


@contextmanager
def in_worker(place: Place | None) -> Iterator[None]:
    """Record a task's calls, and leave them for the process that sent it."""
    if place is None or place.process == os.getpid():
        yield
        return
    _records.append(records := Records(place.folder, place.site))
    try:
        yield
    finally:
        _records.pop()
        if records.totals:
            with suppress(OSError):  # The script has ended, and the folder is gone.
                handle, draft = tempfile.mkstemp(dir=place.folder)
                with open(handle, "wb") as file:
                    pickle.dump(dict(records.totals), file)
                os.replace(draft, f"{draft}.pickle")


@contextmanager
def _recording(name: str, estimator: Any, caller: FrameType) -> Iterator[None]:
    if estimator is not None:
        steps = getattr(estimator, "steps", None)
        last = steps[-1][-1] if type(estimator).__name__ == "Pipeline" and steps else estimator
        name += f"({type(last).__name__})"
    records, notes, place = _records[-1], Notes(), _describe(name, caller)
    started, route = time.perf_counter(), ("raised", "")
    try:
        with listening(notes):
            yield
        route = _route_of(notes, splits=estimator is None)
    finally:
        records.add(Row(*place, *route), 1, time.perf_counter() - started)


def _describe(name: str, caller: FrameType) -> tuple[str, str]:
    """The user's line, and the call with the library that made it, if one did."""
    package = str(caller.f_globals.get("__name__")).partition(".")[0]
    is_indirect = not _is_users(caller.f_code.co_filename) and package != "joblib"
    return _user_line(caller), name + f" in {package}" * is_indirect


def _user_line(frame: FrameType | None) -> str:
    while frame and not _is_users(frame.f_code.co_filename):
        frame = frame.f_back
    if frame is None:
        return _records[-1].site or "(a library)"
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


@cache
def _is_users(file: str) -> bool:
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    ours = str(Path(__file__).parents[1])
    return not file.startswith(("<frozen", *(folder + os.sep for folder in (*libraries, ours))))


def _route_of(notes: Notes, *, splits: bool) -> tuple[str, str]:
    routes = {route for route, _ in notes}
    if splits:
        return ("kernels", "") if "kernels" in routes else ("scikit-learn", _NO_KERNELS)
    reason = next((reason for route, reason in notes if route == "refit"), "")
    if not routes & {"solver", "refit"}:
        return "refit", ""
    return " and ".join(sorted(routes - {"kernels"}, reverse=True)), reason
