"""Check for a column that gives the target away on its own.

Rows that are neighbours in the order of such a column have nearly the same target. So a column's
strength is one minus the disagreement of those neighbours, over that of random pairs, much as in
Chatterjee's (2021) coefficient. That needs no model, and takes thresholds, curves, categories and
missing values alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from scipy.stats import rankdata

from fastcv._compat.inputs import on_host
from fastcv.assessment.checks.findings import Finding, finding_of
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted
from fastcv.data.folds import take_rows
from fastcv.data.targets import read_numbers, sample_of
from fastcv.engine.row_hashes import hash_cells, tables_of
from fastcv_kernels import Array

# All columns are tried on the first number of rows, and those that pass `_PROMISING` on the second.
_FEW_ROWS, _MANY_ROWS, _ROWS_PER_CLASS = 128, 2000, 8
_PROMISING, _MOST_TRIED, _MOST_COLUMNS = 0.6, 50, 50_000
# The strength that counts as almost perfect, for classes and for numbers.
_OF_CLASSES, _OF_NUMBERS = 0.95, 0.98
# A problem is plainly easy if half of its columns are promising and two are at least this strong.
_STRONG = 0.8
# With fewer disagreements than this to expect by chance, some column could be strong by luck.
_FEWEST_EXPECTED = 15


def leaky_feature(design: Design) -> Iterator[Finding]:
    X, labels = design.data.X, design.class_labels
    shape = np.shape(X) if hasattr(X, "shape") else np.shape(X[:1])
    if len(shape) != 2 or not 0 < shape[1] <= _MOST_COLUMNS or (design.has_classes and not labels):
        return
    least = _OF_CLASSES if labels else _OF_NUMBERS
    if (few := _Sample.of(design, _FEW_ROWS)) is None:
        return
    first = few.strengths(_keys(take_rows(X, few.rows), np.arange(shape[1])), 0)
    promising = np.argsort(-first, kind="stable")[: np.count_nonzero(first >= _PROMISING)]
    tried = np.sort(promising[:_MOST_TRIED])
    if not len(tried) or (many := _Sample.of(design, _MANY_ROWS)) is None:
        return
    strengths = many.strengths(keys := _keys(take_rows(X, many.rows), tried), _FEWEST_EXPECTED)
    if not (is_leaky := strengths >= least).any():
        return
    is_frame = nw.dependencies.is_into_dataframe(X)
    names = nw.from_native(X, eager_only=True).columns if is_frame else range(shape[1])
    found = [names[column] for column in tried[is_leaky][np.argsort(-strengths[is_leaky])].tolist()]
    message = f"{counted(len(found), 'column')} of X can predict the target almost perfectly alone."
    is_first = ~_repeats_earlier(keys)
    n_repeats, n_strong = np.sum(~is_first), np.sum(is_first & (strengths >= _STRONG))
    n_columns, n_promising = shape[1] - n_repeats, len(promising) - n_repeats
    times = design.calendar.ranks[np.newaxis, many.rows] if design.calendar else None
    if 2 * n_promising >= n_columns and n_strong >= min(2, n_columns):
        severity, remedy = "note", "Most columns predict it well, so the problem may be easy."
    elif times is not None and many.strengths(times, _FEWEST_EXPECTED)[0] >= least:
        severity, remedy = "note", "It changes slowly, so its own past would do that too."
    else:
        severity = "problem"
        remedy = "Leave out whatever is derived from the target, or is known only after it."
    yield finding_of("leaky_feature", severity, found, (), message, remedy)


@dataclass(frozen=True)
class _Sample:
    """Some rows, with their groups and their `y`: class codes, or else ranks between 0 and 1."""

    rows: Array
    y: Array
    groups: Array | None

    @classmethod
    def of(cls, design: Design, n_rows: int) -> "_Sample | None":
        """None for a y of another kind."""
        data, rows = design.data, _draw_rows(design, n_rows)
        if design.class_labels:
            y = np.unique(design.class_labels.codes()[rows], return_inverse=True)[1]
        elif (numbers := read_numbers(sample_of(data.y, rows))) is not None and len(numbers) == 1:
            y = rankdata(numbers[0]) / len(rows)
        else:
            return None
        return cls(rows, y, None if data.group_codes is None else data.group_codes[rows])

    def strengths(self, keys: Array, fewest_expected: int) -> Array:
        """Each column's, on all rows or else on those that have a value, if they are most."""
        order, is_given = np.argsort(keys, axis=1, kind="stable"), ~np.isnan(keys)
        found = self._among(np.ones_like(is_given), order, fewest_expected)
        gappy = np.flatnonzero(~is_given.all(axis=1) & (is_given.mean(axis=1) > 0.5))
        of_given = self._among(is_given[gappy], order[gappy], fewest_expected)
        found[gappy] = np.maximum(found[gappy], of_given)
        return found

    def _among(self, is_used: Array, order: Array, fewest_expected: int) -> Array:
        y, weights = self.y, is_used / is_used.sum(axis=1, keepdims=True)
        is_pair = np.take_along_axis(is_used, order, axis=1)[:, 1:]  # Missing values come last.
        if self.groups is not None:  # The rows of one group are alike in any case.
            is_pair &= np.diff(self.groups[order], axis=1) != 0
        steps, n_pairs = np.diff(y[order], axis=1) * is_pair, is_pair.sum(axis=1)
        shares = weights @ (y[:, np.newaxis] == np.unique(y))
        n_expected = n_pairs * (1 - np.sum(shares**2, axis=1))
        if y.dtype.kind == "f":
            gaps = np.sum(steps**2, axis=1)
            by_chance = 2 * n_pairs * (weights @ y**2 - (weights @ y) ** 2)
        else:  # Even a perfect column has a step from each class to the next.
            unavoidable = np.count_nonzero(shares, axis=1) - 1
            gaps = np.maximum(0, np.count_nonzero(steps, axis=1) - unavoidable)
            by_chance = n_expected = n_expected - unavoidable
        with np.errstate(all="ignore"):
            return np.where(n_expected > fewest_expected + 1e-9, 1 - gaps / by_chance, 0.0)


def _repeats_earlier(keys: Array) -> Array:
    """Which columns put the rows in nearly the order of an earlier one, as in another unit."""
    with np.errstate(all="ignore"):
        alike = np.abs(np.atleast_2d(np.corrcoef(rankdata(np.nan_to_num(keys), axis=1)))) > 0.99
    return np.tril(alike, -1).any(axis=1)  # type: ignore[no-any-return]


def _draw_rows(design: Design, n_rows: int) -> Array:
    """Rows in a random order, which decides among equal values. Rare classes get a full share."""
    rng, labels, total = np.random.default_rng(0), design.class_labels, design.data.n_rows
    if labels is None:
        return rng.choice(total, min(total, n_rows), replace=False)
    classes = np.split(labels.sorted_rows(), labels.counts.cumsum()[:-1])
    classes = sorted(classes, key=len, reverse=True)[: n_rows // _ROWS_PER_CLASS]
    each = n_rows // len(classes)
    drawn = [rng.choice(rows, min(len(rows), each), replace=False) for rows in classes]
    return rng.permutation(np.concatenate(drawn))


def _keys(X: Any, columns: Array) -> Array:
    """Some columns as numbers, [columns, rows]. Text is hashed, to keep equals together."""
    if issparse(X):
        return X.tocsc()[:, columns].T.toarray()  # type: ignore[no-any-return]
    if not (nw.dependencies.is_into_dataframe(X) or isinstance(X, list | tuple)):
        return _as_numbers(on_host(X)[:, columns]).T
    if isinstance(X, list | tuple):
        return _as_numbers(np.array(X, object)[:, columns]).T
    frame = nw.from_native(X, eager_only=True)[:, columns.tolist()]
    return np.hstack([*map(_as_numbers, tables_of(frame.to_native()))]).T


def _as_numbers(table: Array) -> Array:
    try:
        return table.astype(np.float64)
    except (TypeError, ValueError):
        if table.shape[1] > 1:
            return np.hstack([_as_numbers(column[:, np.newaxis]) for column in table.T])
        return hash_cells(table).astype(np.float64)
