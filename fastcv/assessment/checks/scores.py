"""Check whether the metric, the pooling or the inner folds make a report's scores misleading."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.metrics import get_scorer

from fastcv._compat.scorers import scorer_parts
from fastcv.assessment.checks.findings import MOST_EXAMPLES, Finding
from fastcv.assessment.display import counted, number
from fastcv.assessment.held_out import HeldOut
from fastcv.assessment.measure import Measure
from fastcv.assessment.rescoring import Rescorer
from fastcv.inner_folds import Unfollowed
from fastcv.metrics import RANKING_METRICS
from fastcv_kernels import Array

# Pooling counts as biased if it lowers the score of a dummy model by more than this.
_BIAS = 0.1
# If every fold has a score, the pooled score must also be at least this far from their mean.
_APART = 0.05


def undefined_scores(scores: Array, measure: Measure, flaw: str | None) -> Iterator[Finding]:
    """Report the folds without a score. `flaw` says what is wrong with their rows, if known."""
    if folds := np.flatnonzero(~np.isfinite(scores)).tolist():
        cause = f", as it is where the test rows {flaw}" if flaw else ""
        share = f"{len(folds):,} of {counted(len(scores), 'fold')}"
        message = f"{measure.name} is undefined on {share}{cause}."
        # If no fold has a score, the folds are small by design, as in leave-one-out.
        severity = "note" if len(folds) == len(scores) > 1 else "problem"
        remedy = "Use the pooled score, larger or stratified folds, or another metric."
        examples = tuple(f"fold {k}" for k in folds[:MOST_EXAMPLES] if severity == "problem")
        count = len(folds)
        yield Finding("undefined_scores", severity, count, tuple(folds), examples, message, remedy)


def pooling_bias(
    dummy: HeldOut, measure: Measure, scores: Array | None, pooled: float | None
) -> Iterator[Finding]:
    """Report when pooling the predictions of all folds biases the score downwards.

    Leaving out positive rows makes positives rarer in training, so those rows get lower
    predictions. Pooling compares predictions across folds, and counts that shift as errors of the
    model. The `dummy` model's predictions contain this effect and nothing else, so they measure it.
    `scores` is None if the pooled score is the report's only one.
    """
    function = (scorer_parts(measure.scorer) or [None])[0]
    ranks = any(function is known for known in RANKING_METRICS)
    mean = np.nan if scores is None else scores.mean()
    if pooled is None or not dummy.outputs or not np.isfinite(pooled):
        return
    if (has_mean := np.isfinite(mean)) and not (ranks and abs(pooled - mean) > _APART):
        return
    scorer = get_scorer("roc_auc_ovr") if ranks else measure.scorer
    constant = {name: values[:1].repeat(len(values), 0) for name, values in dummy.outputs.items()}
    found = Rescorer(dummy, scorer).pooled()
    fair = Rescorer(replace(dummy, outputs=constant), scorer).pooled()
    # Among regression metrics the bias affects correlations, for which `fair` is NaN.
    is_comparable, fair = dummy.classes is not None or np.isnan(fair), float(np.nan_to_num(fair))
    if is_comparable and fair - found > _BIAS * max(1, abs(fair)):
        message = (
            "Pooling across these folds biases the pooled score and its interval downwards: a "
            f"model that ignores X gets a pooled {'AUC' if ranks else 'score'} of "
            f"{number(found)}, and not {number(fair)}, because each fold's training targets shift "
            "against its test targets."
        )
        remedy = "Use stratified folds with several rows or groups each, and their mean score."
        yield Finding("pooling_bias", "note" if has_mean else "problem", 1, (), (), message, remedy)


def inner_folds(unfollowed: list[Unfollowed]) -> Iterator[Finding]:
    for cv in unfollowed:
        remedy = "What it chooses may rest on leaks, though the outer folds stay as they are."
        severity = "note" if cv.is_deliberate else "problem"
        yield Finding("inner_folds", severity, 1, (), (), str(cv), remedy)
