"""A search's checkpoint. docs/formats.md describes the entries."""

import json
import uuid
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import scipy
import sklearn

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import scorer_essence, unwrapped
from fastcv.config import get_config
from fastcv.engine.grid import FitGrid, Record, Task
from fastcv.engine.problem import Problem
from fastcv.engine.refit import Fit, Fitter
from fastcv.engine.staleness import Verdict, call_blindspots, compare_with_stored, unchecked
from fastcv.engine.store import Store
from fastcv.fingerprints import fingerprint
from fastcv_kernels import Array

_SIDES = "test_scores", "train_scores"
_FIELDS = *_SIDES, "outputs", "margins", "fit_time", "score_time"
_LIBRARIES = "scikit-learn, NumPy or SciPy"
_VERSIONS = " ".join(library.__version__ for library in (sklearn, np, scipy))
# A solver's score lies within this many score errors of the real estimator's.
_NEAR = 4
_MOST_CHECKED = 5


class Recall:
    """The records of fits that succeeded, by the data, scorer, fold and candidate.

    Each record also has a stamp for each piece of the user's code that it used. Records with the
    same stamp come from the same version of that code, so one refit checks them all.
    """

    def __init__(
        self, store: Store, problem: Problem, grid: FitGrid, pairs: Any, estimators: list[Any]
    ) -> None:
        self._store, self._problem, self._grid, self._pairs = store, problem, grid, pairs
        # `cross_val_score` puts its one scorer into a dict, which the keys do not show.
        scorers = unwrapped(problem.scorer)
        self._is_wrapped = isinstance(scorers, dict) and [*scorers] == ["score"]
        self._arguments, shared = call_blindspots(problem)
        self._context = store.original(self._read_context())
        self._folds = [fingerprint([self._context, *map(on_host, pair)])[:32] for pair in pairs]
        self._blindspots = [shared.copy() for _ in estimators]
        self._candidates = []
        for position, estimator in enumerate(estimators):
            if estimator is None:
                estimator = [problem.estimator, grid.candidates[position]]
            self._candidates.append(self._blindspots[position].fingerprint(estimator)[:32])
        new_stamp = uuid.uuid4().hex[:8]
        self._stamps: dict[str, str] = defaultdict(lambda: new_stamp, {_LIBRARIES: _VERSIONS})
        self._revisions: dict[Task, int] = {}

    @property
    def has_user_code(self) -> bool:
        return any(blindspots.code for blindspots in self._blindspots)

    def records(self, tasks: Sequence[Task]) -> dict[Task, Record]:
        """Return the stored records of these tasks, except those that the code no longer gives."""
        records = {task: found for task in tasks if (found := self._latest(task))}
        users = defaultdict(list)
        for task, record in records.items():
            stamps = record.get("code", {})
            for name in sorted(self._blindspots[task.candidate].code):
                users[name, stamps.get(name)].append(task)
            if stamps.get(_LIBRARIES, _VERSIONS) != _VERSIONS:
                users[_LIBRARIES, stamps[_LIBRARIES]].append(task)
        verdicts: dict[Task, Verdict] = {}
        names: dict[Verdict, set[str]] = defaultdict(set)
        stale = set()
        for (name, stamp), some in users.items():
            task = next(filter(verdicts.__contains__, some), None) or _most_telling(some, records)
            verdicts[task] = verdicts.get(task) or self._check_candidate(task, records)
            names[verdicts[task]].add(name)
            if verdicts[task] == "changed":
                stale.update(some)
            elif verdicts[task] == "same" and stamp and name != _LIBRARIES:
                self._stamps[name] = stamp
        self._warn(names, len(stale))
        for task in stale:
            del records[task], self._revisions[task]
        return records

    def put(self, task: Task, record: Record) -> None:
        """Store a record, unless the fit failed or has no score.

        Such a fit is made again by the next call, so that it warns again.
        """
        if record["fit_error"] or not np.isfinite(_scores(record, "test")).all():
            return
        blindspots = self._blindspots[task.candidate]
        settings = json.dumps(blindspots.settings, sort_keys=True)
        kept = {name: record[name] for name in _FIELDS if name in record}
        if self._is_wrapped:
            kept |= {side: kept[side]["score"] for side in _SIDES if side in kept}
        kept["settings"] = fingerprint(settings)[:16]
        kept["code"] = {name: self._stamps[name] for name in (*sorted(blindspots.code), _LIBRARIES)}
        if task not in self._revisions:
            self._revisions[task] = sum(1 for _ in self._stored(task))
        key = self._key(task, "solved" if "margins" in record else "real", self._revisions[task])
        entries = {f"settings/{kept['settings']}": settings, key: json.dumps(kept, default=float)}
        self._store.put({name: text.encode() for name, text in entries.items()})

    def finish(self) -> None:
        """Let the next call find these records even if the fits have changed their arguments."""
        if call_blindspots(self._problem)[0] != self._arguments:
            self._store.note_change(self._context, self._read_context())

    def _read_context(self) -> str:
        problem, grid = self._problem, self._grid
        settings = grid.on_training, grid.error_score, get_config()["accelerate"] == "never"
        params = problem.fit_params, problem.score_params
        # The groups count where an inner splitter gets them, and they are not in `params` already.
        is_passed = any(name.endswith("groups") for name in problem.fit_params)
        parts = [problem.X, problem.y, params, scorer_essence(problem.scorer), settings]
        if problem.inner_folds and not is_passed:
            parts.append(problem.inner_folds.structure.groups)
        return fingerprint(parts)

    def _stored(self, task: Task) -> Iterator[Record]:
        """Each revision's record: the real estimator's, or else a solver's."""
        for revision in count():
            real, solved = (self._key(task, kind, revision) for kind in ("real", "solved"))
            if not (found := self._store.get(real) or self._store.get(solved)):
                return
            record = json.loads(found) | {"fit_error": None}
            for side in record.keys() & _SIDES if self._is_wrapped else ():
                scores = record[side]
                record[side] = scores if isinstance(scores, dict) else {"score": scores}
            yield record

    def _latest(self, task: Task) -> Record | None:
        """Return the latest stored record that has the same settings.

        Records that cover the same pieces of the user's code are preferred.
        """
        blindspots, usable = self._blindspots[task.candidate], []
        for revision, record in enumerate(self._stored(task)):
            settings = self._store.get(f"settings/{record.get('settings')}") or b"{}"
            if not blindspots.changed_since(json.loads(settings)):
                usable.append((blindspots.code <= record.get("code", {}).keys(), revision, record))
        if not usable:
            return None
        _, self._revisions[task], record = max(usable)
        return record

    def _check_candidate(self, task: Task, records: dict[Task, Record]) -> Verdict:
        """Refit a task to check its stored record.

        A solver's record has no outputs, and a single score may survive an edit to the code, so for
        such a record several of the candidate's folds are refitted.
        """
        tasks, record = [task], records[task]
        if "outputs" not in record and record.get("code") and self._blindspots[task.candidate].code:
            tasks += (other for other in records if other[0] == task.candidate and other != task)
        verdicts = (self._check(task, records[task]) for task in tasks[:_MOST_CHECKED])
        return next((verdict for verdict in verdicts if verdict != "same"), "same")

    def _check(self, task: Task, record: Record) -> Verdict:
        grid = replace(self._grid, candidates=(), verbose=0, error_score=np.nan)
        grid = replace(grid, samples_outputs="outputs" in record)
        train, test = self._pairs[task.fold]
        fit = Fit(train, test, self._grid.candidates[task.candidate])

        def numbers(record: Record) -> Array:
            return np.vstack([_scores(record, "test", "train"), np.c_[record.get("outputs", [])]])

        margin = _NEAR * max(record.get("margins", {}).values(), default=0.0)
        fitter = Fitter(self._problem, grid)
        return compare_with_stored(numbers(record), lambda: numbers(fitter(fit)), margin)

    def _warn(self, names: dict[Verdict, set[str]], n_stale: int) -> None:
        if n_stale:
            warnings.warn(
                f"A fit in the checkpoint {self._store.path} now gives another score, so "
                f"{', '.join(sorted(names['changed']))}, or something that it uses, has changed. "
                f"The {n_stale:,} stored fits that rest on it are made afresh.",
                UserWarning,
                stacklevel=2,
            )
        if unsure := names["random"] - {_LIBRARIES}:
            warnings.warn(unchecked(self._store.path, unsure), UserWarning, stacklevel=2)

    def _key(self, task: Task, kind: str, revision: int) -> str:
        key = f"fits/{self._folds[task.fold]}/{self._candidates[task.candidate]}/{kind}"
        return f"{key}/{revision}" if revision else key


def _scores(record: Record, *sides: str) -> Array:
    """Return a record's scores as a column, so that each is compared on its own scale."""
    found = [record[key] for side in sides if (key := f"{side}_scores") in record]
    values = [[*scores.values()] if isinstance(scores, dict) else [scores] for scores in found]
    return np.array(values, float).reshape(-1, 1)


def _most_telling(tasks: list[Task], records: dict[Task, Record]) -> Task:
    """Choose the fit to check, which is the best candidate's worst fold.

    The winner matters most, and a perfect score could hide an edit to the code.
    """
    by_candidate: dict[int, dict[Task, float]] = defaultdict(dict)
    for task in tasks:
        by_candidate[task.candidate][task] = _scores(records[task], "test")[0, 0]
    best = max(by_candidate.values(), key=lambda scores: float(np.mean([*scores.values()])))
    return min(best, key=best.__getitem__)
