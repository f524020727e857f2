"""Work out which rows of the whole data set an inner splitter has been given.

A splitter sees only X and y, and preprocessing may have transformed X. But its rows are the
training rows of either an outer fold or an enclosing inner fold, so the sequence of their targets
identifies them.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastcv._compat.inputs import num_samples, on_host, safe_indexing
from fastcv.inner_folds.structure import Structure
from fastcv_kernels import Array

_MOST_SHUFFLES = 8


class KnownRows:
    """The sets of rows that the estimators inside one outer fit may be fitted on."""

    def __init__(self, structure: Structure, n_rows: int, y: Any) -> None:
        self.outermost_labels = structure.groups, structure.time, structure.goes_forward
        self._sets: dict[int, list[tuple[Array, Structure]]] = defaultdict(list)
        self._sets[n_rows].append((_ranks(y, n_rows), structure))

    def find(self, X: Any, y: Any) -> Structure | None:
        """Return these rows' groups and times, or None unless they match a known set for sure."""
        n_rows = num_samples(X)
        targets, known = _ranks(y, n_rows)[0], self._sets.get(n_rows, [])
        # Meta-estimators such as one-vs-rest pass on a function of the targets that they received.
        for matches in (np.array_equal, _is_function_of):
            found = [rows for columns, rows in known if any(matches(targets, c) for c in columns)]
            if found:
                return found[0] if all(map(found[0].is_like, found[1:])) else None
        return None

    def add(self, structure: Structure, y: Any, train: Array) -> Array:
        """Record a fold's training rows, and return them.

        The rows are shuffled if another known set has the same targets in the same order but
        different groups, as happens when the data are sorted by class.
        """
        known, rng = self._sets[len(train)], np.random.RandomState(0)
        for attempt in range(_MOST_SHUFFLES):
            train = rng.permutation(train) if attempt else train
            columns = _ranks(None if y is None else safe_indexing(y, train), len(train))
            rows = structure.take(train)
            alike = [other for targets, other in known if np.array_equal(targets, columns)]
            if all(map(rows.is_like, alike)):
                if alike:
                    return train
                break
        known.append((columns, rows))
        return train


def _ranks(y: Any, n_rows: int) -> Array:
    """Rank each column of y, as (columns, rows). Encoding or rescaling y keeps the ranks."""
    if y is None:
        return np.zeros((1, n_rows), np.int32)
    columns = on_host(y.toarray() if issparse(y) else y).reshape(n_rows, -1).T
    return np.array([np.unique(column, return_inverse=True)[1] for column in columns], np.int32)


def _is_function_of(targets: Array, ranks: Array) -> bool:
    """Return whether the targets are a function of the ranks.

    If the ranks are mostly distinct, almost any targets would pass, so the function must then also
    be monotonic.
    """
    by_rank = np.empty(ranks.max() + 1, targets.dtype)
    by_rank[ranks] = targets
    steps = np.diff(by_rank)
    is_telling = 2 * len(by_rank) <= len(ranks) or np.all(steps >= 0) or np.all(steps <= 0)
    return bool(is_telling) and np.array_equal(by_rank[ranks], targets)
