"""Identical rows on both sides, and whether chance explains them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastcv.assessment.checks.findings import MOST_EXAMPLES, Finding
from fastcv.assessment.checks.sides import Shared
from fastcv.assessment.dataset import read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted
from fastcv.assessment.row_hashes import hash_cells, hash_rows, multipliers, tables_of
from fastcv.data.folds import take_rows
from fastcv_kernels import Array

_SAMPLE_ROWS, _FEW_VALUES = 2000, 10
# Copies are only a note if so few distinct rows each come so often,
_FEW_ROWS, _MANY_REPEATS = 100, 5
# or if chance would give at least this share of them.
_BY_CHANCE = 0.01


def identical_rows(design: Design) -> Iterator[Finding]:
    X, n_rows = design.data.X, design.data.n_rows
    hashes = hash_rows(X)
    if not np.ptp(hashes):  # X is a placeholder.
        return
    rows = read_labels(hashes.view(np.int64), "X")
    if rows.n_labels == n_rows:
        return
    codes = rows.codes()
    found = Shared.find(design, codes, rows.counts)
    copied = found.labels[rows.counts[found.labels] > 1]
    if not len(copied):
        return
    count = int(np.count_nonzero(found.is_exposed & (rows.counts[codes] > 1)))
    examples = tuple(
        tuple(np.flatnonzero(codes == own)[:2].tolist()) for own in copied[:MOST_EXAMPLES]
    )
    message = f"{counted(count, 'test row')} identical to a training row."
    severity, remedy = "problem", "Drop the copies, or give them one group."
    sample = take_rows(X, rows.first_rows()[:: -(-rows.n_labels // _SAMPLE_ROWS)])
    is_few = rows.n_labels <= _FEW_ROWS and n_rows >= _MANY_REPEATS * rows.n_labels
    if is_few or n_rows**2 / 2 * _chance_of_a_match(sample) >= _BY_CHANCE * (
        n_rows - rows.n_labels
    ):
        severity, remedy = "note", "The features have few distinct values, so this may be chance."
    yield Finding("identical_rows", severity, count, found.folds, examples, message, remedy)


def _chance_of_a_match(distinct: Any) -> float:
    """That two rows agree in every column, judged from some `distinct` rows.

    Correlated columns agree more often than independent ones. That shows in the rows that differ in
    one column only.
    """
    if issparse(distinct):
        filled = np.asarray((distinct != 0).mean(axis=0))
        return float(np.prod(filled**2 + (1 - filled) ** 2))
    columns = [column for table in tables_of(distinct) for column in table.T]
    hashes, independent, nearly = hash_rows(distinct), 1.0, 0.0
    for column, factor in zip(columns, multipliers(len(columns)), strict=True):
        cells = hash_cells(column)
        if 0 < (own := _agreement(cells)) < 1:
            nearly = max(nearly, _agreement(hashes - cells * factor) * own / (1 - own))
        independent *= own or 1 / _possible_values(column)
    return max(independent, nearly / len(columns))


def _agreement(values: Array) -> float:
    """The share of all pairs that are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) / len(values) / (len(values) - 1)


def _possible_values(column: Array) -> float:
    """For a column with no repeat: infinity, unless its values are few or lie on a grid."""
    if len(column) <= _FEW_VALUES:
        return len(column)
    if column.dtype.kind not in "iuf":
        return np.inf
    gaps = np.diff(np.sort(column[np.isfinite(column)].astype(float)))
    if gaps.min() and np.count_nonzero(gaps < 1.001 * gaps.min()) > 2:
        return float(gaps.sum() / gaps.min())
    return 2.0**23 if column.dtype == np.float32 else np.inf
