"""A permutation test's checkpoint. docs/formats.md describes the entries."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from fastcv._compat.inputs import on_host
from fastcv._compat.scorers import scorer_essence
from fastcv.data.folds import Folds
from fastcv.engine.observed_scores import Observed
from fastcv.engine.problem import Problem
from fastcv.engine.staleness import agree, call_blindspots, compare_with_stored, unchecked
from fastcv.engine.store import Store, opened_store
from fastcv.fingerprints import Blindspots, fingerprint
from fastcv.permutation.schemes import read_labels
from fastcv.permutation.study import Study, quietly, seed_from
from fastcv.splitters.plans import stream_of
from fastcv.splitters.resolve import accelerated
from fastcv_kernels import Array

_HEADER = "permutations"
_OTHER_SCORES = "the model or the scorer gives other scores than it holds"


@dataclass(frozen=True)
class Journal:
    """Reads the results of earlier calls, and records new ones. Without a store it keeps nothing.

    Attributes
    ----------
    study
        The test's setup, in the form that the checkpoint was made with.
    code
        The names of the user's own classes and functions, which may have been edited since.
    """

    study: Study
    seed: int
    store: Store | None = None
    header: bytes = b""
    code: frozenset[str] = frozenset()

    def settled(self, table: int, fresh: Observed, again: Callable[[], Observed]) -> Observed:
        """Return the observed labels' scores from the first call, if they were stored.

        An unseeded model needs this, because its scores differ from call to call.
        """
        if self.store is None or (found := self.store.get(f"{_HEADER}/{table}/observed")) is None:
            return fresh
        columns = json.loads(found)
        stored = Observed(
            {name: np.array(scores) for name, scores in columns.items()}, fresh.seconds
        )
        if columns == _plain(fresh):
            return fresh
        if stored.names != fresh.names:
            raise self.store.refusal(_OTHER_SCORES)
        if not agree(_table(stored), _table(fresh)):
            self._require_unchanged(_table(stored), lambda: _table(again()))
        return replace(stored, score_errors=fresh.score_errors)

    def check_first_permutation(self, problem: Problem, n_columns: int) -> None:
        """Score the first permutation again, to detect edits to the user's code.

        An edit may leave the scores of the observed labels unchanged, as when they are perfect.
        """
        stored = self.read(0, 0, n_columns) if self.code else None
        if stored is None or np.isnan(stored[0]).any():
            return

        def score() -> Array:
            try:
                return self.study.score_again(problem, self.seed, 0).scores[:, np.newaxis]
            except self.study.problem.policy.forgiven:
                return np.full((n_columns, 1), np.nan)

        self._require_unchanged(stored[:1].T, score)

    def _require_unchanged(self, stored: Array, score: Callable[[], Array]) -> None:
        """Refuse the checkpoint if scoring again shows that the model or the scorer has changed.

        A fingerprint cannot see all that a model depends on, such as a file that it reads.
        """
        assert self.store is not None
        verdict = compare_with_stored(stored, score)
        if verdict == "changed":
            if not (_is_first_release(self.header) and _has_float32(self.study.problem.X)):
                raise self.store.refusal(_OTHER_SCORES)
            warnings.warn(
                f"The checkpoint {self.store.path} comes from an earlier fastcv, which computed in "
                "float64 on these float32 features, so its scores cannot be checked. They are used "
                "as they are.",
                stacklevel=2,
            )
        elif verdict == "random" and self.code:
            warnings.warn(unchecked(self.store.path, self.code), stacklevel=2)

    def begin(self, observed: Sequence[Observed]) -> None:
        """Write the header and the observed scores. Call this only after all checks have passed."""
        if self.store is None:
            return
        self.store.put({_HEADER: self.header})
        self.store.flush()
        if self.store.get(_HEADER) != self.header:
            raise self.store.refusal("another process has just begun a test in it")
        for table, result in enumerate(observed):
            self.store.put({f"{_HEADER}/{table}/observed": json.dumps(_plain(result)).encode()})

    def read(self, table: int, start: int, n_columns: int) -> Array | None:
        """Return the scores of the batch that begins at permutation `start`, if it is finished."""
        found = self.store and self.store.get(self._batch_key(table, start))
        return np.frombuffer(found, "<f8").reshape(-1, n_columns) if found else None

    def write(self, table: int, start: int, scores: Array) -> None:
        if self.store is not None:
            self.store.put({self._batch_key(table, start): scores.astype("<f8").tobytes()})

    def _batch_key(self, table: int, start: int) -> str:
        return f"{_HEADER}/{table}/{'listed' if self.study.is_exact else 'drawn'}/{start}"


@contextmanager
def opened_journal(path: Any, study: Study, Xs: Any, random_state: Any) -> Iterator[Journal]:
    """Open the checkpoint at `path`. Raise unless it is new, or was made by the same call."""
    if path is None:
        yield Journal(study, 0 if study.is_exact else seed_from(random_state))
        return
    _require_seeded(study)
    with opened_store(path) as store:
        header = store.get(_HEADER)
        study = study.as_first_released() if header and _is_first_release(header) else study
        _, blindspots = call_blindspots(study.problem)
        facts = _facts(study, Xs, blindspots)
        for name, digest in _arguments(study.problem).items():
            facts[name] = store.original(digest)
        stored = json.loads(header) if header else {}
        seed = stored["seed"] if stored and random_state is None else seed_from(random_state)
        if stored:
            facts |= {"random_state": seed}
            known = stored["facts"] | {"random_state": stored["seed"]}
            changed = [name for name in facts | known if facts.get(name) != known.get(name)]
            if changed := changed or blindspots.changed_since(stored.get("settings", {})):
                names, is_map = ", ".join(changed), Xs is not study.problem.X
                names += " (or other neighborhoods, or generalize)" * (is_map and "X" in changed)
                raise store.refusal(f"it was made by a call with a different {names}")
        if not header:
            entries = {"seed": seed, "facts": facts, "settings": blindspots.settings}
            header = json.dumps(entries).encode()
        try:
            yield Journal(study, seed, store, header, frozenset(blindspots.code))
        finally:
            for name, digest in _arguments(study.problem).items():
                if store.original(digest) != facts[name] and store.get(_HEADER) == header:
                    store.note_change(facts[name], digest)


def _facts(study: Study, Xs: Any, blindspots: Blindspots) -> dict[str, Any]:
    """Describe the arguments that must be the same for a call to resume a checkpoint."""
    problem, layout, folds = study.problem, study.layout, study.plan.observed
    given = {
        "X": Xs,
        "y": problem.y if issparse(problem.y) else on_host(problem.y),
        "groups": None if layout.groups is None else layout.groups.codes(),
        "blocks": None if layout.blocks is None else layout.blocks.codes(),
        "cv": [type(accelerated(study.splitting.cv)), *folds.arrays],
    }
    given |= {} if study.options.time is None else {"time": on_host(study.options.time)}
    if study.options.cv_groups is not None:
        given["cv_groups"] = read_labels(
            study.options.cv_groups, "cv_groups", compiled=False
        ).codes()
    if problem.confounds:
        given["confounds"] = problem.confounds.columns
    facts = {"estimator": blindspots.fingerprint(clone(problem.estimator))}
    facts |= {name: fingerprint(value) for name, value in given.items()}
    facts["score_by"] = study.options.score_by
    # The different name stops a release that permutes groups of any size from resuming this test.
    is_by_size = study.is_by_size and study.exchange.groups and np.ptp(study.exchange.groups.counts)
    return facts | {"permute": "between_groups_by_size" if is_by_size else study.scheme}


def _arguments(problem: Problem) -> dict[str, str]:
    """Fingerprint the arguments that running the test may itself modify."""
    return {
        "scoring": fingerprint(scorer_essence(problem.scorer)),
        "params": fingerprint([problem.fit_params, problem.score_params]),
    }


def _is_first_release(header: bytes) -> bool:
    return "settings" not in json.loads(header)


def _has_float32(X: Any) -> bool:
    kinds = getattr(X, "dtypes", [getattr(X, "dtype", None)])
    return any(str(kind).lower() in ("float32", "float16") for kind in kinds)


def _require_seeded(study: Study) -> None:
    splitting = study.splitting
    with quietly():
        folds = study.plan.observed
        is_repeatable = stream_of(splitting.cv) is None and folds.equals(
            Folds.from_pairs(splitting.pairs(study.problem.y), folds.n_rows)
        )
    if not is_repeatable:
        raise ValueError(
            "A checkpoint needs a seeded splitter, as this one gives other folds at each call and "
            "a resumed test could not repeat them. Give cv an integer random_state."
        )


def _plain(observed: Observed) -> dict[str, Any]:
    return {name: np.array(values, float).tolist() for name, values in observed.columns.items()}


def _table(observed: Observed) -> Array:
    return np.array(list(observed.columns.values()), float).reshape(-1, observed.n_folds)
