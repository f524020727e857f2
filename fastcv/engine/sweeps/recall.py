"""A search's checkpoint. docs/formats.md describes the entries."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastcv import _sklearn
from fastcv.config import get_config
from fastcv.engine.job import Job
from fastcv.engine.store import Store
from fastcv.engine.sweeps.refitted import Record
from fastcv.engine.sweeps.request import Request
from fastcv.engine.sweeps.sharing import Task
from fastcv.fingerprints import fingerprint

_FIELDS = "test_scores", "train_scores", "margins", "fit_time", "score_time"


class Recall:
    """The records of fits that succeeded, by the data, scorer, fold and candidate."""

    def __init__(
        self, store: Store, job: Job, request: Request, pairs: Sequence[Any], estimators: list[Any]
    ) -> None:
        self._store = store
        settings = request.on_training, request.error_score, get_config()["accelerate"] == "never"
        params = job.fit_params, job.score_params
        context = fingerprint([job.X, job.y, params, _sklearn.scorer_essence(job.scorer), settings])
        self._folds = [fingerprint([context, *map(_sklearn.on_host, pair)])[:32] for pair in pairs]
        self._candidates = [
            fingerprint([job.estimator, candidate] if own is None else own)[:32]
            for own, candidate in zip(estimators, request.candidates, strict=True)
        ]

    def get(self, task: Task) -> Record | None:
        """The real estimator's record, or else a solver's."""
        found = self._store.get(self._key(task, "real")) or self._store.get(
            self._key(task, "solved")
        )
        return json.loads(found) | {"fit_error": None} if found else None

    def put(self, task: Task, record: Record) -> None:
        """A fit that failed or has no score is made again, and so warns again."""
        if record["fit_error"]:
            return
        scores = record["test_scores"]
        if np.isfinite(
            np.array([*scores.values()] if isinstance(scores, dict) else scores, float)
        ).all():
            kept = {name: record[name] for name in _FIELDS if name in record}
            key = self._key(task, "solved" if "margins" in record else "real")
            self._store.put(key, json.dumps(kept, default=float).encode())

    def _key(self, task: Task, kind: str) -> str:
        return f"fits/{self._folds[task.fold]}/{self._candidates[task.candidate]}/{kind}"
