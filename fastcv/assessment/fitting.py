"""Cross-validate one estimator on a design, for its scores and its held-out predictions."""

from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from fastcv._compat.inputs import routing_enabled
from fastcv._compat.pipelines import is_pipeline
from fastcv._compat.scorers import explicit_requests
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.assessment.held_out import HeldOut
from fastcv.assessment.measure import Measure
from fastcv.engine.grid import FitGrid, Fits
from fastcv.engine.metadata import route_grouped
from fastcv.engine.nested.choices import Choice, searches_in
from fastcv.engine.observed import fit_grid
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.inner_folds import InnerFolds, Structure, Unfollowed, follow_study, with_folds_by_row
from fastcv.metrics import check_scoring, methods_read
from fastcv.muting import ignoring
from fastcv_kernels import Array

# Warnings about folds that a report scores again, or itself reports as undefined.
_MUTED_WARNINGS = (
    "Only one class",
    "not well-defined with less",
    "Scoring failed.*(only one label|number of classes)",
    "reads the column of another class",
    "A single label was found",
    "y_pred contains classes not in y_true",
    "No positive class found",
    "ill-defined.*no true (nor predicted )?samples",
    "Number of classes in training fold",
    "correlation is not defined",
)
_CLASS_SCORES = "predict_proba", "decision_function"


@dataclass(frozen=True)
class Options:
    """The arguments that all assessments share."""

    score_by: str
    n_bootstrap: int
    random_state: Any
    n_jobs: int | None
    params: dict[str, Any] | None


@dataclass(frozen=True)
class Fitted:
    """The outcome of cross-validating one estimator.

    `scores` has the fold scores of each metric, scored by row. `choices` has what the searches
    chose in each fold, and is empty if there is no search. `unfollowed` has each inner `cv` that
    could not respect the groups or the times.
    """

    scores: dict[str, Array]
    predictions: HeldOut
    choices: list[Choice]
    unfollowed: list[Unfollowed]


def fit_folds(
    estimator: Any, design: Design, measures: list[Measure], options: Options, by_row: bool = False
) -> Fitted:
    """Cross-validate on the design's folds. Each inner `cv` follows it too, unless `by_row`."""
    data = design.data
    groups, structure = (None, Structure(None)) if by_row else (data.groups, design.structure)
    estimator = with_folds_by_row(estimator) if by_row else estimator
    scorer = check_scoring(estimator, {m.name: m.scorer for m in measures}, raise_exc=False)
    routed = route_grouped(
        "cv_report", with_weights(estimator, data, options.params), groups, fit=estimator
    )
    if wanted := explicit_requests(scorer, options.params or ()):
        raise ValueError(
            f"The scorer requests {', '.join(sorted(wanted))}, but params reach only the fits. "
            "Pass weights as `sample_weight`, or use cross_validate."
        )
    methods = ["predict"] * (is_classifier(estimator) or is_regressor(estimator))
    if methods and design.has_classes:
        wanted_methods = _CLASS_SCORES if options.score_by == "group" else _CLASS_SCORES[:1]
        methods += [name for name in wanted_methods if hasattr(estimator, name)]
    methods += [name for measure in measures for name in methods_read(measure.scorer, estimator)]
    methods, is_tuned = list(dict.fromkeys(methods)), bool(searches_in(estimator))
    grid = FitGrid(methods=methods, skips_lacking=True, lists_choices=is_tuned)

    def attempt(inner_folds: InnerFolds | None) -> Fits:
        problem = Problem(estimator, data.X, data.y, scorer, routed.fit, inner_folds=inner_folds)
        problem = replace(problem, confounds=design.confounds)
        with ignoring(*_MUTED_WARNINGS):
            fits = fit_grid(problem, design.splits, grid, Workers(options.n_jobs))
        if fits.errors:
            fold, error = min(fits.errors.items())
            raise ValueError(
                f"{len(fits.errors):,} of {len(fits):,} fits failed, and the others alone would "
                f"flatter the model. Fold {fold}:\n{error}"
            )
        return fits

    fits, inner_folds = follow_study(estimator, structure, attempt)
    scores = {m.name: np.asarray(fits.columns[f"test_{m.name}"], float) for m in measures}
    predictions = HeldOut.blank(design)
    predictions = predictions.filled(fits.predictions) if fits.predictions else predictions
    choices = list(fits.columns.get("choice", ()))
    return Fitted(scores, predictions, choices, list(inner_folds.unfollowed.values()))


def require_rows(design: Design) -> None:
    if not (design.test_sizes.all() and design.training_sizes.all()):
        raise ValueError(
            "A fold has no test or no training rows. Use fewer, or BalancedGroupKFold."
        )


def with_weights(estimator: Any, data: Dataset, params: dict[str, Any] | None) -> dict[str, Any]:
    """The keywords for `fit`, with the data's weights under the name that reaches the model."""
    params = params or {}
    if data.weights is None:
        return params
    name = "sample_weight" if routing_enabled() else _name_of_weights(estimator)
    if name in params:
        raise ValueError(f"The weights are given twice: as sample_weight, and as {name} in params.")
    return params | {name: data.weights}


def _name_of_weights(estimator: Any) -> str:
    if is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return f"{name}__{_name_of_weights(last)}"
    parameters = signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
        return "sample_weight" if inner is None else _name_of_weights(inner)
    raise ValueError(
        f"{type(estimator).__name__} takes no sample_weight in its fit, so it cannot be weighted."
    )
