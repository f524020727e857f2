"""The text of a report."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcv.assessment.display import Block, Bullets, Title, counted, number

_HARDEST, _ENOUGH_UNITS = 3, 10
_SCORED_BY = {"row": "", "group": ", one prediction a group", "pooled": ", pooled over the folds"}


def blocks(report: Any) -> Iterator[Block]:
    yield Title(f"Cross-validation of {report.label}")
    yield protocol(report)
    yield report.by_fold
    yield summary(report)
    yield from breakdowns(report)
    yield Title("What this covers")
    yield coverage(report)
    yield from report.check._blocks()


def summary(report: Any) -> Bullets:
    return Bullets([*_scores(report), *baseline(report), *_context(report)])


def breakdowns(report: Any) -> Iterator[Block]:
    """The scores by the column `by`, and the hardest of the groups that have several rows."""
    if report.by is not None:
        yield Title(f"By {next(iter(report.by))}, with 95% intervals")
        yield report.by
        if report.pooled_interval and np.isnan(report.by["low"]).any():
            yield f"An interval needs a score, and rows from several {_units(report)}."
    sizes = np.empty(0) if report.by_group is None else report.by_group["rows"]
    if len(sizes) > _HARDEST and len(hardest := np.flatnonzero(sizes > 1)[:_HARDEST]):
        yield Title("Hardest groups")
        yield report.by_group.take(hardest.tolist())


def protocol(report: Any) -> str:
    given = report.protocol
    folds = counted(given["n_folds"], "holdout" if given["repeated_holdouts"] else "fold")
    groups = "not grouped"
    if given["grouped_by"] is not None:
        verb = "not kept whole by" if _has(report, "shared_groups") else "grouped by"
        groups = f"{verb} {given['grouped_by']} ({counted(given['n_groups'], 'group')})"
    each = _SCORED_BY[given["score_by"]] + ", weighted" * given.get("weighted", False)
    removed = ", ".join(given.get("confounds", ()))
    removed = removed and f" Regressed out on each fold's training rows: {removed}."
    return (
        f"Protocol: {folds} ({given['splitter']}) of {counted(given['n_rows'], 'row')}, {groups}. "
        f"Metric: {report.metric}{each}, higher is better.{removed}"
    )


def spread(report: Any) -> str:
    if len(report.scores) == 1 or np.isnan(report.mean):
        return number(report.mean)
    return f"{number(report.mean)} ± {number(report.std)}"


def coverage(report: Any) -> str:
    name, tuned = report.protocol["grouped_by"], " and its tuning" * bool(report.chosen_params)
    if report.resampled in ("dates", "spans of time") and not _has(report, "future_in_training"):
        subject = "rows that come just after those that it is fitted on"
    elif report.resampled == "spans of time":
        subject = "another span of time, given what came before and after it"
    elif name is None:
        subject = "new rows that are independent of each other and of these"
    elif _has(report, "shared_groups"):
        subject = f"new rows of a {name} that it has seen, and not on a new one"
    else:
        subject = f"a new {name} from the same population"
    return (
        f"It estimates how this way of fitting{tuned} scores on {subject}. It does not cover other "
        "populations, later drift, or choices made after looking at these folds."
    )


def _fold_scores(report: Any) -> Iterator[str]:
    count, undefined = len(report.scores), int(np.isnan(report.scores).sum())
    if undefined:
        yield f"The metric is undefined on {undefined:,} of {counted(count, 'fold')}, so no mean."
    elif count == 1:
        yield f"Score: {spread(report)}. One split shows no spread."
    else:
        yield f"Mean ± std (ddof 0): {spread(report)}"
    if undefined < count:
        yield f"Worst fold: {number(report.worst_score)} (fold {report.worst_fold})"
    if report.protocol["repeated_holdouts"] and not undefined:
        yield (
            f"Holdouts: min {number(report.worst_score)}, mean {number(report.mean)}, max "
            f"{number(report.scores.max())}. Picking the best would overstate the score by "
            f"{number(report.best_overstates_by)}."
        )


def _scores(report: Any) -> Iterator[str]:
    if report.protocol["score_by"] != "pooled":
        yield from _fold_scores(report)
    if report.pooled_score is not None:
        text = f"Pooled over all held-out predictions: {number(report.pooled_score)}"
        if report.pooled_interval:
            low, high = map(number, report.pooled_interval)
            text += (
                f" (95% bootstrap interval over {_units(report)}: {low} to {high}{doubt(report)})"
            )
        yield text + ", which is biased (see below)" * _has(report, "pooling_bias")


def doubt(report: Any) -> str:
    """What to add to an interval that rests on very few units."""
    count = len(np.unique(report._scored["units"])) if report._scored else _ENOUGH_UNITS
    return f"; {count} {_units(report)} are too few to trust it" * (count < _ENOUGH_UNITS)


def _units(report: Any) -> str:
    """Old pickled reports lack `resampled`."""
    return str(report.resampled or ("rows" if report.protocol["grouped_by"] is None else "groups"))


def baseline(report: Any) -> Iterator[str]:
    if report.baseline is not None and not np.isnan(report.baseline):
        yield f"A dummy model on the same folds: {number(report.baseline)}"


def _context(report: Any) -> Iterator[str]:
    nested = ", chosen inside each training set (nested)" * bool(report.chosen_params)
    if (count := report.protocol["n_models"]) > 1:
        nested = f", in {count:,} models that were compared on these folds"
    yield f"Candidates tried: {report.protocol['n_candidates']:,}{nested}"
    if report.holdout_score is not None:
        text = f"Holdout: {number(report.holdout_score)}"
        if report.holdout_is_surprising is not None:
            low, high = map(number, report.prediction_interval)
            place = "OUTSIDE" if report.holdout_is_surprising else "inside"
            text += (
                f", {report.holdout_gap:+.1f} std from the mean, {place} the folds' 95% prediction "
                f"interval ({low} to {high})"
            )
        yield text


def _has(report: Any, kind: str) -> bool:
    return any(finding.kind == kind for finding in report.findings)
