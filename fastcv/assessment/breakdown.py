"""Scores and errors by group, and by another column."""

import numpy as np

from fastcv.assessment.bootstrap import Bootstrap, interval
from fastcv.assessment.dataset import Dataset, label_values, read_labels
from fastcv.assessment.display import Table
from fastcv.assessment.held_out import HeldOut
from fastcv.assessment.rescoring import Rescorer
from fastcv.data.labels import Labels
from fastcv_kernels import Array

# A scorer without a kernel needs a call for each group, so more groups than this get no scores.
_MOST_SLOW_GROUPS = 1000
_MOST_LEVELS = 1000
# Groups are ordered as if each had this many more rows, with the mean error of all.
_PRIOR_ROWS = 10


def by_group(data: Dataset, predictions: HeldOut, rescorer: Rescorer | None) -> Table | None:
    """A row for each tested group, the hardest first. `rescorer` is that of the predictions."""
    predicted = predictions.outputs.get("predict")
    if data.group_labels is None or data.group_codes is None or predicted is None:
        return None
    groups, count = data.group_codes[predictions.rows], data.group_labels.n_labels
    weights = np.ones(len(groups)) if predictions.weights is None else predictions.weights
    tested, totals = np.bincount(groups, minlength=count), np.bincount(groups, weights, count)

    def means(values: Array) -> Array:
        by_row = values.reshape(len(values), -1).mean(axis=1)
        return np.bincount(groups, weights * by_row, count) / np.where(totals, totals, 1)

    if predictions.classes is not None:
        errors = {"error_rate": means(predicted != predictions.y)}
    else:
        gaps = predicted.astype(float) - predictions.y.astype(float)
        errors = {"mean_absolute_error": means(abs(gaps)), "bias": means(gaps)}
    scores, sizes = np.full(count, np.nan), data.group_labels.counts
    first = next(iter(errors.values()))
    if rescorer and (rescorer.is_fast or count <= _MOST_SLOW_GROUPS):
        scores = rescorer.each(groups, count)
    excess = (first - np.average(first, weights=totals)) * sizes / (sizes + _PRIOR_ROWS)
    order = np.argsort(-excess, kind="stable")
    order = order[tested[order] > 0]
    columns = {
        "group": _listed(data.group_names[order]),
        "rows": sizes[order],
        "score": scores[order],
    }
    return Table(columns | {name: values[order] for name, values in errors.items()})


def read_levels(data: Dataset) -> Labels | None:
    """The labels of the column `by`."""
    if data.by is None:
        return None
    if (levels := read_labels(data.by, "by", ordered=True)).n_labels > _MOST_LEVELS:
        raise ValueError(
            f"by has {levels.n_labels:,} values, and the limit is {_MOST_LEVELS:,}. Bin them."
        )
    return levels


def by_level(data: Dataset, levels: Labels, rescorer: Rescorer, bootstrap: Bootstrap) -> Table:
    """A row for each value of the column `by`, with its pooled score and that score's interval."""
    predictions = rescorer.predictions
    codes = levels.codes()[predictions.rows]
    members = np.split(
        np.argsort(codes, kind="stable"), np.bincount(codes, None, levels.n_labels).cumsum()[:-1]
    )
    scores, ends = rescorer.each(codes, levels.n_labels), np.full((levels.n_labels, 2), np.nan)
    for level, places in enumerate(members):
        if bootstrap.count and np.isfinite(scores[level]) and np.ptp(bootstrap.units[places]):
            part = Rescorer(predictions.take(places), rescorer.scorer)
            ends[level] = interval(bootstrap.inside(part, places)) or np.nan
    columns = {"rows": levels.counts, "score": scores, "low": ends[:, 0], "high": ends[:, 1]}
    name = str(data.by_name) + "_" * (data.by_name in columns)
    return Table({name: _listed(label_values(data.by, levels))} | columns)


def _listed(values: Array) -> Array | list[object]:
    """A data frame takes objects more readily from a list."""
    return values.tolist() if values.dtype == object else values
