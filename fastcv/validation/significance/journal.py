"""A permutation test's checkpoint. docs/formats.md describes the entries."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from fastcv import _sklearn
from fastcv.engine import Observed, Store, opened_store
from fastcv.fingerprints import fingerprint
from fastcv.labels import Labels
from fastcv.rowsets import Folds
from fastcv.splitters.plans import stream_of
from fastcv.splitters.resolve import accelerated
from fastcv.streams import stream_position
from fastcv.validation.significance.study import Study, quietly, seed_from
from fastcv_kernels import Array

_HEADER = "permutations"
# Scores of one model on two machines agree this closely.
_SAME = 1e-6


@dataclass(frozen=True)
class Journal:
    """What is known from earlier calls, and where to add to it. With no store, nothing is kept."""

    seed: int
    store: Store | None = None
    header: bytes = b""
    kind: str = ""

    def settled(self, table: int, fresh: Observed, again: Callable[[], Observed]) -> Observed:
        """The real labels' scores as they were first found, which an unseeded model needs."""
        if self.store is None:
            return fresh
        key = f"{_HEADER}/{table}/observed"
        if (found := self.store.get(key)) is None:
            return fresh
        stored = Observed(json.loads(found), fresh.seconds)
        if stored.columns == _plain(fresh):
            return fresh
        # A fingerprint cannot see all that a model depends on, such as a file that it reads.
        if stored.names != fresh.names or (not _agree(stored, fresh) and _repeats(fresh, again)):
            raise self.store.refusal("the model or the scorer gives other scores than it holds")
        return stored

    def begin(self, observed: Sequence[Observed]) -> None:
        """Make the first write, now that nothing is left to refuse."""
        if self.store is None:
            return
        self.store.put(_HEADER, self.header)
        self.store.flush()
        if self.store.get(_HEADER) != self.header:
            raise self.store.refusal("another process has just begun a test in it")
        for table, own in enumerate(observed):
            self.store.put(f"{_HEADER}/{table}/observed", json.dumps(_plain(own)).encode())

    def read(self, table: int, start: int, n_metrics: int) -> Array | None:
        """The block of scores that starts at this labelling, if it is finished."""
        found = self.store and self.store.get(f"{_HEADER}/{table}/{self.kind}/{start}")
        return np.frombuffer(found, "<f8").reshape(-1, n_metrics) if found else None

    def write(self, table: int, start: int, scores: Array) -> None:
        if self.store is not None:
            key = f"{_HEADER}/{table}/{self.kind}/{start}"
            self.store.put(key, scores.astype("<f8").tobytes())


@contextmanager
def opened_journal(path: Any, study: Study, Xs: Any, random_state: Any) -> Iterator[Journal]:
    """Raises unless the file is new, or was made by the same call."""
    if path is None:
        yield Journal(0 if study.is_exact else seed_from(random_state))
        return
    _require_seeded(study)
    facts = _facts(study, Xs)
    with opened_store(path) as store:
        header = store.get(_HEADER)
        stored = json.loads(header) if header else {}
        seed = stored["seed"] if stored and random_state is None else seed_from(random_state)
        if stored:
            facts |= {"random_state": seed}
            known = stored["facts"] | {"random_state": stored["seed"]}
            if changed := [name for name in facts if facts[name] != known[name]]:
                raise store.refusal(f"it was made by a call with a different {', '.join(changed)}")
        header = header or json.dumps({"seed": seed, "facts": facts}).encode()
        yield Journal(seed, store, header, "listed" if study.is_exact else "drawn")


def _facts(study: Study, Xs: Any) -> dict[str, Any]:
    job, layout, folds = study.job, study.layout, study.plan.observed
    given = {
        "X": Xs,
        "y": job.y if issparse(job.y) else _sklearn.on_host(job.y),
        "groups": _codes(layout.groups),
        "blocks": _codes(layout.blocks),
        "estimator": clone(job.estimator),
        "scoring": _sklearn.scorer_essence(job.scorer),
        "params": [job.fit_params, job.score_params],
        "cv": [type(accelerated(study.splitting.cv)), *folds.arrays],
    }
    facts = {name: fingerprint(value) for name, value in given.items()}
    score_by = "row" if job.scored_groups is None else "group"
    return facts | {"permute": study.scheme, "score_by": score_by}


def _require_seeded(study: Study) -> None:
    splitting = study.splitting
    with quietly():
        folds = study.plan.observed
        is_repeatable = stream_of(splitting.cv) is None and folds.equals(
            Folds.from_pairs(splitting.pairs(study.job.y), folds.n_rows)
        )
    if not is_repeatable:
        raise ValueError(
            "A checkpoint needs a seeded splitter, as this one gives other folds at each call and "
            "a resumed test could not repeat them. Give cv an integer random_state."
        )


def _plain(observed: Observed) -> dict[str, list[float]]:
    return {name: list(map(float, values)) for name, values in observed.columns.items()}


def _repeats(fresh: Observed, again: Callable[[], Observed]) -> bool:
    position = stream_position()
    return all(_agree(again(), fresh) and position == stream_position() for _ in range(4))


def _agree(one: Observed, other: Observed) -> bool:
    mine, theirs = (np.array(list(own.columns.values()), float) for own in (one, other))
    return bool(np.all(abs(mine - theirs) <= _SAME * abs(mine).max(axis=1, keepdims=True)))


def _codes(labels: Labels | None) -> Array | None:
    return None if labels is None else labels.codes()
