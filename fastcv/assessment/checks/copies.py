"""Check for test rows that are identical to training rows, and whether chance explains them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastcv.assessment.checks.findings import MOST_EXAMPLES, Finding
from fastcv.assessment.checks.leaks import Shared
from fastcv.assessment.dataset import read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import counted
from fastcv.data.folds import take_rows
from fastcv.engine.row_hashes import hash_cells, hash_rows, multipliers, tables_of
from fastcv_kernels import Array

_SAMPLE_ROWS, _FEW_VALUES = 2000, 10
# Copies are a note, not a problem, if X has at most this many distinct rows and they occur at least
# this many times on average.
_FEW_ROWS, _MANY_REPEATS = 100, 5
# They are also a note if chance would produce at least this share of them.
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
    copies = (np.flatnonzero(codes == code) for code in copied[:MOST_EXAMPLES])
    examples = tuple(tuple(same[:2].tolist()) for same in copies)
    message = f"{counted(count, 'test row')} identical to a training row."
    severity, remedy = "problem", "Drop the copies, or give them one group."
    sample = take_rows(X, rows.first_rows()[:: -(-rows.n_labels // _SAMPLE_ROWS)])
    is_few = rows.n_labels <= _FEW_ROWS and n_rows >= _MANY_REPEATS * rows.n_labels
    n_pairs, n_copies = n_rows**2 / 2, n_rows - rows.n_labels
    if is_few or n_pairs * _chance_of_a_match(sample) >= _BY_CHANCE * n_copies:
        severity, remedy = "note", "The features have few distinct values, so this may be chance."
    yield Finding("identical_rows", severity, count, found.folds, examples, message, remedy)


def _chance_of_a_match(distinct: Any) -> float:
    """Estimate the probability that two rows are equal, from a sample of `distinct` rows.

    Correlated columns agree more often than independent ones. The pairs of rows that differ in only
    one column show how much more often.
    """
    if issparse(distinct):
        filled = np.asarray((distinct != 0).mean(axis=0))
        return float(np.prod(filled**2 + (1 - filled) ** 2))
    columns = [column for table in tables_of(distinct) for column in table.T]
    hashes, independent, nearly = hash_rows(distinct), 1.0, 0.0
    for column, factor in zip(columns, multipliers(len(columns)), strict=True):
        cells = hash_cells(column)
        if 0 < (agreement := _agreement(cells)) < 1:
            nearly = max(nearly, _agreement(hashes - cells * factor) * agreement / (1 - agreement))
        independent *= agreement or 1 / _possible_values(column)
    return max(independent, nearly / len(columns))


def _agreement(values: Array) -> float:
    """Return the share of all pairs of values that are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) / len(values) / (len(values) - 1)


def _possible_values(column: Array) -> float:
    """Estimate how many values a column can take, given that none of its values repeats.

    The estimate is infinite, unless the values are few, lie on a grid or are float32.
    """
    if len(column) <= _FEW_VALUES:
        return len(column)
    if column.dtype.kind not in "iuf":
        return np.inf
    gaps = np.diff(np.sort(column[np.isfinite(column)].astype(float)))
    if gaps.min() and np.count_nonzero(gaps < 1.001 * gaps.min()) > 2:
        return float(gaps.sum() / gaps.min())
    return 2.0**23 if column.dtype == np.float32 else np.inf
