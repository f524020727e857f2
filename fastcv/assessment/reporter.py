"""Build reports from fits. Whatever does not depend on the model is computed only once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastcv._compat import model_selection
from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.inputs import Interval, StrOptions, validated_like
from fastcv._compat.scorers import scorer_parts
from fastcv.assessment.bootstrap import Bootstrap, interval
from fastcv.assessment.breakdown import by_group, by_level, read_levels
from fastcv.assessment.checks import SplitCheck, check_design
from fastcv.assessment.checks.columns import leaky_feature
from fastcv.assessment.checks.scores import inner_folds, pooling_bias, undefined_scores
from fastcv.assessment.dataset import Dataset, read_labels
from fastcv.assessment.design import Design
from fastcv.assessment.display import Table
from fastcv.assessment.fitting import Fitted, Options, require_rows
from fastcv.assessment.held_out import HeldOut, dummy_predictions
from fastcv.assessment.measure import Measure
from fastcv.assessment.report import Report
from fastcv.assessment.rescoring import Rescorer, rescorer_of
from fastcv.metrics import Condition
from fastcv.permutation.schemes import Layout
from fastcv.search import EarlyStopping
from fastcv_kernels import Array

validated_with = partial(
    validated_like,
    model_selection.cross_validate,
    y=["array-like", str, Integral],
    groups=["array-like", str, Integral, dict, None],
    time=["array-like", str, Integral, None],
    score_by=[StrOptions({"row", "group", "pooled"})],
    sample_weight=["array-like", str, Integral, None],
    by=["array-like", str, Integral, None],
    confounds=["array-like", str, Integral, dict, None],
    n_bootstrap=[Interval(Integral, 0, 10**8, closed="both")],
    random_state=["random_state"],
)
validated = validated_with()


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
        require_rows(design)
        self.design, self.options, self._levels = design, options, read_levels(design.data)
        self._spans = design.calendar.spans(design.splits.pairs()) if design.calendar else {}
        self._baselines: dict[str, float | None] = {}

    @cached_property
    def check(self) -> SplitCheck:
        return check_design(self.design)._with(leaky_feature(self.design))

    @property
    def resampled(self) -> str:
        """The units that the bootstrap resamples, and so assumes to be independent."""
        design = self.design
        if design.calendar and design.calendar.horizon:
            return "spans of time"
        if design.structure.goes_forward and design.data.time is not None:
            return "dates"
        return "rows" if design.data.groups is None else "groups"

    @cached_property
    def _units(self) -> Array:
        """The unit of each entry that is scored."""
        rows, calendar = self._dummy_or_blank.rows, self.design.calendar
        codes = self.design.data.group_codes
        codes = calendar.units if calendar and self.resampled not in ("rows", "groups") else codes
        return rows if codes is None else codes[rows]

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap.seeded(self._units, self.options.n_bootstrap, self.options.random_state)

    def score(self, label: str, fitted: Fitted, measure: Measure) -> Scored:
        design, scored = self.design, self._as_scored(fitted.predictions)
        rescorer = rescorer_of(scored, measure.scorer)
        self._require(rescorer, measure)
        scores, flaw = self._fold_scores(fitted, measure, rescorer)
        resampled = (
            self.bootstrap.inside(rescorer) if rescorer and self.bootstrap.can_draw else np.empty(0)
        )
        pooled, by_fold = rescorer.pooled() if rescorer else None, self._by_fold(fitted, scores)
        if is_pooled := self.options.score_by == "pooled":
            scores = _pooled_scores(fitted, measure, rescorer)
        findings = (
            *undefined_scores(scores, measure, flaw),
            *pooling_bias(self._dummy_or_blank, measure, None if is_pooled else scores, pooled),
            *inner_folds(fitted.unfollowed),
        )
        held_out, n_rows, by = fitted.predictions, design.data.n_rows, None
        rows, is_by_group = held_out.counted(), self.options.score_by == "group"
        of_rows = rescorer_of(rows, measure.scorer) if is_by_group else rescorer
        if self._levels and rescorer:
            by = by_level(design.data, self._levels, rescorer, self.bootstrap)
        is_once = "predict" in held_out.outputs and np.bincount(held_out.rows).max() == 1
        has_shares = "predict_proba" in held_out.outputs
        report = Report(
            label=label,
            protocol=self._protocol(fitted, measure),
            fingerprint=design.fingerprint,
            scores=scores,
            predictions=held_out.by_row("predict", n_rows) if is_once else None,
            probabilities=held_out.by_row("predict_proba", n_rows) if has_shares else None,
            classes=held_out.classes,
            pooled_score=pooled,
            pooled_interval=interval(resampled),
            baseline=self._baseline(measure),
            by_fold=by_fold,
            by_group=by_group(design.data, rows, of_rows),
            by=by,
            chosen_params=[choice.params for choice in fitted.choices],
            check=self.check._with(findings),
            resampled=self.resampled,
            _metric_identity=measure.identity,
            _scored=vars(scored) | {"units": self._units},
        )
        return Scored(report, rescorer, resampled)

    def _require(self, rescorer: Rescorer | None, measure: Measure) -> None:
        """Raise if an option needs the predictions to be scored again, and that cannot be done."""
        data, score_by = self.design.data, self.options.score_by
        options = {f'score_by="{score_by}"': score_by != "row", "by": data.by is not None}
        options = {"sample_weight": data.weights is not None} | options
        if rescorer is None and (option := next(filter(options.get, options), None)):
            takes = "takes sample_weight and " * (data.weights is not None)
            raise ValueError(
                f"{option} needs a scorer that {takes}reads only predictions, and "
                f"{measure.name} does not. Name a metric that does, or give one to make_scorer."
            )

    def _by_fold(self, fitted: Fitted, scores: Array) -> Table:
        design, tested = self.design, fitted.predictions
        table = Table(fold=np.arange(len(scores)), score=scores.copy())
        table |= {"test_rows": design.test_sizes, "training_rows": design.training_sizes}
        if tested.weights is not None:
            table["test_weight"] = np.bincount(tested.folds, tested.weights)
        if design.data.groups is not None:
            table["test_groups"] = design.test_group_counts
        table.update(self._spans)
        table.update(_chosen(fitted))
        return table

    def _fold_scores(
        self, fitted: Fitted, measure: Measure, rescorer: Rescorer | None
    ) -> tuple[Array, str | None]:
        """Return the fold scores, with NaN where undefined, and what is wrong with those folds."""
        scores, parts = fitted.scores[measure.name].copy(), scorer_parts(measure.scorer)
        if np.isnan(scores).all() and parts:
            fitted.predictions.score(measure.scorer)  # Raises if the scorer does not suit y.
        if rescorer and (self.options.score_by == "group" or self.design.data.weights is not None):
            scores = rescorer.by_fold(len(scores))
        elif (lacks_a_class := ~self.design.trains_on_every_class).any():
            # A fit that missed a class outputs one column less, so the scorer may have read the
            # column of the wrong class.
            if rescorer:
                scores[lacks_a_class] = rescorer.by_fold(len(scores))[lacks_a_class]
            elif parts and parts[3] != "predict":
                scores[lacks_a_class] = np.nan
        tested = fitted.predictions.counted()
        if condition := Condition.of(measure.scorer, None, tested.y):
            is_flawed = ~condition.holds_by_set(tested.folds, len(scores))
            scores[is_flawed] = np.nan
        return scores, condition.flaw if condition and is_flawed.any() else None

    def _protocol(self, fitted: Fitted, measure: Measure) -> dict[str, Any]:
        design, labels = self.design, self.design.data.group_labels
        return (
            {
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
            }
            | ({} if design.data.weights is None else {"weighted": True})
            | ({"confounds": list(design.confounds.names)} if design.confounds else {})
        )

    def _as_scored(self, predictions: HeldOut) -> HeldOut:
        groups = self.design.data.group_codes
        is_by_row = self.options.score_by != "group"
        predictions = predictions.counted()
        return predictions if is_by_row or groups is None else predictions.by_group(groups)

    @cached_property
    def _dummy_or_blank(self) -> HeldOut:
        blank = HeldOut.blank(self.design)
        return self._as_scored(dummy_predictions(self.design, blank) or blank)

    def _baseline(self, measure: Measure) -> float | None:
        if measure.name not in self._baselines:
            rescorer = rescorer_of(self._dummy_or_blank, measure.scorer)
            if rescorer is None or self.options.score_by == "pooled":
                mean = rescorer.pooled() if rescorer else None
            else:
                mean = float(rescorer.by_fold(len(self.design.test_sizes)).mean())
            self._baselines[measure.name] = mean
        return self._baselines[measure.name]


def require_one_label_a_group(data: Dataset) -> None:
    y, groups = read_labels(data.y, "y"), data.group_labels
    Layout(y, groups, None, compiled=False).uniform_groups('score_by="group"')


def label_of(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return " + ".join(map(label_of, steps))
    is_search = isinstance(estimator, BaseSearchCV | EarlyStopping)
    return type(estimator).__name__ + (f"({label_of(estimator.estimator)})" if is_search else "")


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
