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
from fastcv.assessment.row_hashes import hash_cells, hash_rows, tables_of
from fastcv.rowsets import take_rows
from fastcv_kernels import Array

_SAMPLE_ROWS, _FEW_VALUES = 2000, 10
# Copies are only a note if chance would give at least this share of them.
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
    # Real features are correlated, so the chance counts as the root of what independence gives.
    by_chance = n_rows**2 / 2 * np.sqrt(_chance_of_a_match(sample, n_rows / rows.n_labels))
    if by_chance >= _BY_CHANCE * (n_rows - rows.n_labels):
        severity, remedy = "note", "The features have few distinct values, so this may be chance."
    yield Finding("identical_rows", severity, count, found.folds, examples, message, remedy)


def _chance_of_a_match(distinct: Any, repeats: float) -> float:
    """That two rows agree in every column, judged from some `distinct` rows."""
    if issparse(distinct):
        filled = np.asarray((distinct != 0).mean(axis=0))
        return float(np.prod(filled**2 + (1 - filled) ** 2))
    columns = [column for table in tables_of(distinct) for column in table.T]
    chance = 1.0
    for column in columns:
        counts = np.unique(hash_cells(column), return_counts=True)[1]
        if len(counts) < len(column):
            chance *= int(counts @ (counts - 1)) / len(column) / (len(column) - 1)
        elif len(counts) <= _FEW_VALUES or (repeats >= _FEW_VALUES and len(columns) == 1):
            chance /= len(counts)
        else:
            chance /= _grid_points(column)
        if not chance:
            break
    return chance


def _grid_points(column: Array) -> float:
    """How many values a column could hold: infinity, unless it is rounded to a few decimals."""
    if column.dtype.kind in "biuf" and len(values := column[np.isfinite(column)].astype(float)):
        for scale in (1, 10, 100):
            if np.abs(scale * values - np.rint(scale * values)).max() < 1e-4:
                return float(scale * np.ptp(values) + 1)
    return np.inf
