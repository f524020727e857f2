"""Build reports from fits. Whatever does not depend on the model is computed only once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastcv._compat import model_selection
from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.inputs import Interval, StrOptions, validated_like
from fastcv._compat.scorers import scorer_parts
from fastcv.assessment.bootstrap import Bootstrap, interval
from fastcv.assessment.checks import SplitCheck, check_design
from fastcv.assessment.checks.scores import inner_folds, pooling_bias, undefined_scores
from fastcv.assessment.dataset import Dataset, read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import Table
from fastcv.assessment.fitting import Fitted, Options
from fastcv.assessment.measure import Measure
from fastcv.assessment.out_of_fold import OutOfFold, dummy_predictions
from fastcv.assessment.report import Report
from fastcv.assessment.rescoring import Rescorer
from fastcv.metrics import Condition
from fastcv.permutation.schemes import Layout
from fastcv.permutation.study import seed_from
from fastcv_kernels import Array

validated = validated_like(
    model_selection.cross_validate,
    y=["array-like", str, Integral],
    groups=["array-like", str, Integral, dict, None],
    time=["array-like", str, Integral, None],
    score_by=[StrOptions({"row", "group", "pooled"})],
    confounds=["array-like", str, Integral, dict, None],
    n_bootstrap=[Interval(Integral, 0, 10**8, closed="both")],
    random_state=["random_state"],
)
# A scorer without a kernel needs a call for each group, so more groups than this get no scores.
_MOST_SLOW_GROUPS = 1000


@dataclass(frozen=True)
class Scored:
    """A report, with the rescorer and the bootstrap scores that `compare` needs."""

    report: Report
    rescorer: Rescorer | None
    resampled: Array


class Reporter:
    """Builds the reports of any number of models and metrics on the same folds."""

    def __init__(self, design: Design, options: Options) -> None:
        if options.score_by == "group":
            require_one_label_a_group(design.data)
        self.design, self.options = design, options
        self._baselines: dict[str, float | None] = {}

    @cached_property
    def check(self) -> SplitCheck:
        return check_design(self.design)

    @property
    def resampled(self) -> str:
        """The units that the bootstrap resamples, and so assumes to be independent."""
        if self.design.structure.goes_forward and self.design.data.time is not None:
            return "dates"
        return "rows" if self.design.data.groups is None else "groups"

    @cached_property
    def bootstrap(self) -> Bootstrap:
        rows, data = self._dummy_or_blank.rows, self.design.data
        codes = data.date_codes if self.resampled == "dates" else data.group_codes
        rng = np.random.RandomState(seed_from(self.options.random_state))
        return Bootstrap.of(rows if codes is None else codes[rows], self.options.n_bootstrap, rng)

    def score(self, label: str, fitted: Fitted, measure: Measure) -> Scored:
        design = self.design
        rescorer = _rescorer(self._as_scored(fitted.predictions), measure)
        scores, flaw = self._fold_scores(fitted, measure, rescorer)
        has_resamples = self.options.n_bootstrap and self.bootstrap.n_units > 1
        resampled = self.bootstrap.inside(rescorer) if rescorer and has_resamples else np.empty(0)
        pooled = rescorer.pooled() if rescorer else None
        by_fold = Table(fold=np.arange(len(scores)), score=scores.copy())
        if is_pooled := self.options.score_by == "pooled":
            scores = _pooled_scores(fitted, measure, rescorer)
        findings = (
            *undefined_scores(scores, measure, flaw),
            *pooling_bias(self._dummy_or_blank, measure, None if is_pooled else scores, pooled),
            *inner_folds(fitted.unfollowed),
        )
        by_fold |= {"test_rows": design.test_sizes, "training_rows": design.training_sizes}
        if design.data.groups is not None:
            by_fold["test_groups"] = design.test_group_counts
        by_fold.update(_chosen(fitted))
        report = Report(
            label=label,
            protocol=self._protocol(fitted, measure),
            fingerprint=design.fingerprint,
            scores=scores,
            predictions=_in_row_order(fitted.predictions, design.data.n_rows),
            pooled_score=pooled,
            pooled_interval=interval(resampled),
            baseline=self._baseline(measure),
            by_fold=by_fold,
            by_group=self._by_group(fitted.predictions, measure),
            chosen_params=[choice.params for choice in fitted.choices],
            check=self.check._with(findings),
            resampled=self.resampled,
            _metric_identity=measure.identity,
        )
        return Scored(report, rescorer, resampled)

    def _fold_scores(
        self, fitted: Fitted, measure: Measure, rescorer: Rescorer | None
    ) -> tuple[Array, str | None]:
        """Return the fold scores, with NaN where undefined, and what is wrong with those folds."""
        scores, parts = fitted.scores[measure.name].copy(), scorer_parts(measure.scorer)
        if np.isnan(scores).all() and parts:
            fitted.predictions.score(measure.scorer)  # Raises if the scorer does not suit y.
        if self.options.score_by != "row" and rescorer is None:
            raise ValueError(
                f'score_by="{self.options.score_by}" needs a scorer that reads only predictions, '
                f"and {measure.name} needs the model or X. Name a metric, or use make_scorer."
            )
        if rescorer and self.options.score_by == "group":
            scores = rescorer.by_fold(len(scores))
        elif (lacks_a_class := ~self.design.trains_on_every_class).any():
            # A fit that missed a class outputs one column less, so the scorer may have read the
            # column of the wrong class.
            if rescorer:
                scores[lacks_a_class] = rescorer.by_fold(len(scores))[lacks_a_class]
            elif parts and parts[3] != "predict":
                scores[lacks_a_class] = np.nan
        tested = fitted.predictions
        if condition := Condition.of(measure.scorer, None, tested.y):
            is_flawed = ~condition.holds_by_set(tested.folds, len(scores))
            scores[is_flawed] = np.nan
        return scores, condition.flaw if condition and is_flawed.any() else None

    def _protocol(self, fitted: Fitted, measure: Measure) -> dict[str, Any]:
        design, labels = self.design, self.design.data.group_labels
        return {
            "metric": measure.name,
            "score_by": self.options.score_by,
            "splitter": design.name,
            "n_folds": len(design.test_sizes),
            "repeated_holdouts": design.is_holdouts,
            "n_rows": design.data.n_rows,
            "grouped_by": design.data.grouped_by,
            "n_groups": labels and labels.n_labels,
            "n_models": 1,
            "n_candidates": max((choice.n_candidates for choice in fitted.choices), default=1),
        } | ({"confounds": list(design.confounds.names)} if design.confounds else {})

    def _as_scored(self, predictions: OutOfFold) -> OutOfFold:
        groups = self.design.data.group_codes
        is_by_row = self.options.score_by != "group"
        return predictions if is_by_row or groups is None else predictions.by_group(groups)

    @cached_property
    def _dummy_or_blank(self) -> OutOfFold:
        blank = OutOfFold.blank(self.design)
        return self._as_scored(dummy_predictions(self.design, blank) or blank)

    def _baseline(self, measure: Measure) -> float | None:
        if measure.name not in self._baselines:
            rescorer = _rescorer(self._dummy_or_blank, measure)
            if rescorer is None or self.options.score_by == "pooled":
                mean = rescorer.pooled() if rescorer else None
            else:
                mean = float(rescorer.by_fold(len(self.design.test_sizes)).mean())
            self._baselines[measure.name] = mean
        return self._baselines[measure.name]

    def _by_group(self, predictions: OutOfFold, measure: Measure) -> Table | None:
        data, predicted = self.design.data, predictions.outputs.get("predict")
        if data.group_labels is None or data.group_codes is None or predicted is None:
            return None
        groups, count = data.group_codes[predictions.rows], data.group_labels.n_labels
        tested = np.bincount(groups, minlength=count)

        def means(values: Array) -> Array:
            by_row = values.reshape(len(values), -1).mean(axis=1)
            return np.bincount(groups, by_row, count) / np.maximum(tested, 1)

        if predictions.classes is not None:
            errors = {"error_rate": means(predicted != predictions.y)}
        else:
            gaps = predicted.astype(float) - predictions.y.astype(float)
            errors = {"mean_absolute_error": means(abs(gaps)), "bias": means(gaps)}
        rescorer, scores = _rescorer(predictions, measure), np.full(count, np.nan)
        if rescorer and (rescorer.is_fast or count <= _MOST_SLOW_GROUPS):
            scores = rescorer.each(groups, count)
        order = np.argsort(-next(iter(errors.values())), kind="stable")
        order = order[tested[order] > 0]
        columns = {"group": data.group_names, "rows": data.group_labels.counts, "score": scores}
        table = Table({name: values[order] for name, values in (columns | errors).items()})
        if table["group"].dtype == object:
            table["group"] = table["group"].tolist()
        return table


def require_one_label_a_group(data: Dataset) -> None:
    y, groups = read_labels(data.y, "y"), data.group_labels
    Layout(y, groups, None, compiled=False).uniform_groups('score_by="group"')


def label_of(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return " + ".join(map(label_of, steps))
    is_search = isinstance(estimator, BaseSearchCV)
    return type(estimator).__name__ + (f"({label_of(estimator.estimator)})" if is_search else "")


def _rescorer(predictions: OutOfFold, measure: Measure) -> Rescorer | None:
    """Return a rescorer, or None if the scorer needs more than these predictions."""
    try:
        predictions.score(measure.scorer)
    except ValueError:  # The metric is undefined here, which each later use finds for itself.
        pass
    except Exception:
        return None
    return Rescorer(predictions, measure.scorer)


def _pooled_scores(fitted: Fitted, measure: Measure, rescorer: Rescorer | None) -> Array:
    """The one score of all folds together, or an error that says why there is none."""
    assert rescorer is not None
    if np.isfinite(score := rescorer.pooled()):
        return np.array([score])
    fitted.predictions.score(measure.scorer)  # This raises the scorer's own error, if it has one.
    condition = rescorer.condition
    cause = f" The rows {condition.flaw}." if condition and not condition.holds_for() else ""
    raise ValueError(f"{measure.name} is undefined on the pooled predictions.{cause}")


def _chosen(fitted: Fitted) -> Iterator[tuple[str, list[Any]]]:
    """Yield a column of chosen values for each parameter, as text unless all are numbers."""
    for name in dict.fromkeys(name for choice in fitted.choices for name in choice.params):
        values = [choice.params.get(name, "") for choice in fitted.choices]
        is_numeric = all(isinstance(value, int | float | np.number) for value in values)
        yield f"param_{name}", np.array(values).tolist() if is_numeric else list(map(str, values))


def _in_row_order(predictions: OutOfFold, n_rows: int) -> Array | None:
    rows, values = predictions.rows, predictions.outputs.get("predict")
    if values is None or np.bincount(rows).max() > 1:
        return None
    if len(rows) == n_rows:
        out = np.empty_like(values)
    else:
        dtype = float if values.dtype.kind in "iuf" else object
        out = np.full((n_rows, *values.shape[1:]), np.nan, dtype)
    out[rows] = values
    return out
