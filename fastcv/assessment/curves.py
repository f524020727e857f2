"""The charts of some reports: their folds, and ROC and calibration curves or residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import auc, roc_curve

from fastcv.assessment.charts import N_COLOURS, Series, chart
from fastcv.assessment.display import brief_moments, moment
from fastcv_kernels import Array

_POINTS_OF_A_CURVE, _MOST_DOTS, _BINS, _ROWS_PER_BIN, _MOST_TICKS = 200, 1500, 10, 15, 5
_DIAGONAL = Series(np.array([0.0, 1]), np.array([0.0, 1]))


def of_folds(reports: dict[str, Any]) -> str:
    """Each fold's score, for reports with one metric, by the names to show."""
    reports = dict([*reports.items()][:N_COLOURS])
    first = next(iter(reports.values()))
    folds, is_dated = first.by_fold["fold"].astype(float), "test_from" in first.by_fold
    shown = folds[:: -(-len(folds) // (_MOST_TICKS - 2 * is_dated))].astype(int)
    names = (
        brief_moments(first.by_fold["test_from"]) if is_dated else [*map(str, range(len(folds)))]
    )
    series = [
        Series(folds, report.by_fold["score"], name, is_line=len(reports) > 1, has_dots=True)
        for name, report in reports.items()
    ]
    if len(reports) == 1:
        series.insert(0, Series(folds[[0, -1]], np.full(2, first.mean)))
    label = "First test time" if is_dated else "Fold"
    return chart(
        f"{first.metric} by fold", label, first.metric, series, {k: names[k] for k in shown}
    )


def of_predictions(reports: dict[str, Any]) -> Iterator[str]:
    """The charts of the held-out predictions, for reports of one y, by the names to show."""
    scored = {name: report._scored for name, report in reports.items() if report._scored}
    scored = {name: fields for name, fields in scored.items() if fields["y"].ndim == 1}
    if not scored:
        return
    if next(iter(scored.values()))["classes"] is None:
        yield from _residuals(*next(iter(scored.items())))
        return
    curves, bins = [_DIAGONAL], [_DIAGONAL]
    for name, is_positive, scores, weights, are_shares in [*_one_against_the_rest(scored)][
        :N_COLOURS
    ]:
        curves.append(_roc(name, is_positive, scores, weights))
        bins += [_calibration(name, is_positive, scores, weights)] if are_shares else []
    if len(curves) > 1:
        yield chart("ROC curve", "False positive rate", "True positive rate", curves)
    if len(bins) > 1:
        yield chart("Calibration", "Predicted probability", "Observed share", bins)


def _one_against_the_rest(
    scored: dict[str, Any],
) -> Iterator[tuple[str, Array, Array, Array, bool]]:
    """Two classes give a curve for each model. More give one for each class, of the first model."""
    for name, fields in scored.items():
        outputs, classes, y = fields["outputs"], fields["classes"], fields["y"]
        values = outputs.get("predict_proba", outputs.get("decision_function"))
        if values is None or not np.isfinite(values).all():
            continue
        columns = values.reshape(len(y), -1).T
        weights = np.ones(len(y)) if fields["weights"] is None else fields["weights"]
        if len(classes) == 2:
            columns, classes = columns[-1:], classes[-1:]
        for label, column in (
            zip(classes, columns, strict=False) if len(columns) == len(classes) else ()
        ):
            if 0 < np.count_nonzero(y == label) < len(y):
                title = f"{name}, " * bool(name) + f"class {moment(label)}"
                yield title, y == label, column, weights, "predict_proba" in outputs
        if len(classes) > 1:
            return


def _roc(name: str, is_positive: Array, scores: Array, weights: Array) -> Series:
    false, true, _ = roc_curve(is_positive, scores, sample_weight=weights)
    kept = np.unique((false + true).searchsorted(np.linspace(0, 2 - 1e-9, _POINTS_OF_A_CURVE)))
    kept = kept.clip(0, len(false) - 1)
    return Series(false[kept], true[kept], f"{name}: pooled AUC {auc(false, true):.3f}")


def _calibration(name: str, is_positive: Array, shares: Array, weights: Array) -> Series:
    """The bins hold about equally many rows, and equal probabilities share one."""
    count = int(np.clip(len(shares) // _ROWS_PER_BIN, 2, _BINS))
    bins = np.quantile(shares, np.arange(1, count) / count).searchsorted(shares)
    totals, predicted, observed = (
        np.bincount(bins, weights * by) for by in (1, shares, is_positive)
    )
    is_used = totals > 0
    return Series(
        predicted[is_used] / totals[is_used],
        observed[is_used] / totals[is_used],
        name,
        has_dots=True,
    )


def _residuals(name: str, fields: dict[str, Any]) -> Iterator[str]:
    predicted = fields["outputs"].get("predict")
    if predicted is None or predicted.dtype.kind not in "iuf":
        return
    rows = np.random.default_rng(0).permutation(len(predicted))[:_MOST_DOTS]
    predicted, y = predicted[rows].astype(float), fields["y"][rows].astype(float)
    name += f"{', ' * bool(name)}{len(rows):,} random rows" * (len(rows) < len(fields["y"]))
    ends = np.array([predicted.min(), predicted.max()])
    dots = [Series(predicted, values, name, is_line=False) for values in (y, y - predicted)]
    yield chart(
        "Observed against predicted", "Predicted", "Observed", [dots[0], Series(ends, ends)]
    )
    yield chart(
        "Residuals", "Predicted", "Observed less predicted", [dots[1], Series(ends, 0 * ends)]
    )
