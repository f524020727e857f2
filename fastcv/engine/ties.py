"""Refit the candidates whose order a solver's rounding leaves in doubt."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from fastcv.engine.certify import NEAR
from fastcv.engine.grid import Record
from fastcv.engine.observed import ObservedFits
from fastcv_kernels import Array

_CHEAP_SECONDS = 0.1


def settle_ties(
    executions: Sequence[ObservedFits], fit_seconds: float, n_folds: int, every: bool
) -> None:
    """Refit until first place over all executions is certain.

    All the other places are settled too if `every` is true, or if that is cheap.
    """
    records = [execution.records for execution in executions]
    for_first, for_any = _doubted(list(chain(*records)), n_folds)
    is_cheap = np.count_nonzero(for_any) * n_folds * fit_seconds <= _CHEAP_SECONDS
    ends = np.cumsum([len(part) // n_folds for part in records])
    masks = np.split(for_any if every or is_cheap else for_first, ends[:-1])
    for execution, mask in zip(executions, masks, strict=True):
        execution.confirm(np.flatnonzero(mask).tolist())


def _doubted(records: list[Record], n_folds: int) -> tuple[Array, Array]:
    """Which candidates are in doubt for first place, and for any place, under some metric.

    There is a record for each candidate and fold, in that order.
    """
    for_first, for_any = np.zeros((2, len(records) // n_folds), bool)
    for metric in {name for record in records for name in record.get("margins", ())}:
        scores = [record["test_scores"] for record in records]
        scores = [score[metric] if isinstance(score, dict) else score for score in scores]
        margins = [record.get("margins", {}).get(metric, 0.0) for record in records]
        with np.errstate(invalid="ignore"):
            means, margins = np.reshape([scores, margins], (2, -1, n_folds)).mean(axis=2)
        reach = np.where(margins, NEAR * np.add(margins, np.spacing(abs(means))), 0)
        rising = np.argsort(means - reach)[: np.count_nonzero(~np.isnan(means - reach))]
        if len(rising) < 2:
            continue
        low, high = (means - reach)[rising], (means + reach)[rising]
        is_touched = np.append(high[:-1] >= low[1:], False)
        is_touched[1:] |= np.maximum.accumulate(high)[:-1] >= low[1:]
        for_any[rising] |= is_touched
        for_first[rising] |= is_touched & (high >= low[-1])
    return for_first, for_any
