"""Check for a column that gives the target away on its own.

Rows that are neighbours in the order of such a column have nearly the same target. So a column's
strength is one minus the disagreement of those neighbours, over that of random pairs, much as in
Chatterjee's (2021) coefficient. That needs no model, and takes thresholds, curves, categories and
missing values alike.
"""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from fastcv._compat.inputs import on_host
from fastcv.assessment.checks.findings import Finding, finding_of
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted
from fastcv.data.folds import take_rows
from fastcv.data.targets import read_numbers, sample_of
from fastcv.engine.row_hashes import hash_cells, tables_of
from fastcv_kernels import Array

# All columns are tried on the first number of rows, and those that pass `_PROMISING` on the second.
_FEW_ROWS, _MANY_ROWS = 128, 2000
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
    if (first := _strengths(design, _FEW_ROWS, np.arange(shape[1]))) is None:
        return
    promising = np.argsort(-first, kind="stable")[: np.count_nonzero(first >= _PROMISING)]
    tried = np.sort(promising[:_MOST_TRIED])
    if not len(tried) or (strengths := _strengths(design, _MANY_ROWS, tried)) is None:
        return
    if not (is_leaky := strengths >= (_OF_CLASSES if labels else _OF_NUMBERS)).any():
        return
    is_frame = nw.dependencies.is_into_dataframe(X)
    names = nw.from_native(X, eager_only=True).columns if is_frame else range(shape[1])
    found = [names[column] for column in tried[is_leaky][np.argsort(-strengths[is_leaky])].tolist()]
    message = f"{counted(len(found), 'column')} of X can predict the target almost perfectly alone."
    is_easy = 2 * len(promising) >= shape[1] and np.sum(strengths >= _STRONG) >= min(2, shape[1])
    remedy = "Leave out whatever is derived from the target, or is known only after it."
    if is_easy:
        remedy = "Most columns predict it well, so the problem may simply be easy."
    yield finding_of("leaky_feature", "note" if is_easy else "problem", found, (), message, remedy)


def _strengths(design: Design, n_rows: int, columns: Array) -> Array | None:
    """The strengths of some columns on a sample of the rows, or None for a y of another kind."""
    data, rows = design.data, _sample(design, n_rows)
    if design.class_labels:
        y = design.class_labels.codes()[rows]
        chance = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    elif (numbers := read_numbers(sample_of(data.y, rows))) is not None and len(numbers) == 1:
        _, places, counts = np.unique(numbers[0], return_inverse=True, return_counts=True)
        y = (counts.cumsum() - counts / 2)[places] / len(rows)
        chance = 2 * y.var()
    else:
        return None
    order = np.argsort(_keys(take_rows(data.X, rows), columns), axis=1, kind="stable")
    steps = np.diff(y[order], axis=1)
    gaps = steps != 0 if design.class_labels else steps**2
    counts = np.ones(steps.shape, bool)
    if data.group_codes is not None:  # The rows of one group are alike in any case.
        counts = np.diff(data.group_codes[rows][order], axis=1) != 0
    n_pairs, varies = (
        counts.sum(axis=1),
        1 - np.sum((np.unique(y, return_counts=True)[1] / len(y)) ** 2),
    )
    with np.errstate(all="ignore"):
        strengths = 1 - (gaps * counts).sum(axis=1) / (n_pairs * chance)
    is_telling = n_pairs * varies >= _FEWEST_EXPECTED * (n_rows == _MANY_ROWS) + 1e-9
    return np.where(is_telling, strengths, 0.0)


def _sample(design: Design, n_rows: int) -> Array:
    """Rows in a random order, which decides among equal values. Rare classes get a full share."""
    rng, labels, total = np.random.default_rng(0), design.class_labels, design.data.n_rows
    if labels is None:
        return rng.choice(total, min(total, n_rows), replace=False)
    each = max(2, n_rows // labels.n_labels)
    classes = np.split(labels.sorted_rows(), labels.counts.cumsum()[:-1])[: n_rows // 2]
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
