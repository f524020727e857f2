"""Cross-validate one estimator on a design, for its scores and its held-out predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from fastcv._compat.scorers import explicit_requests
from fastcv.assessment.design import Design
from fastcv.assessment.measure import Measure
from fastcv.assessment.out_of_fold import OutOfFold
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
    predictions: OutOfFold
    choices: list[Choice]
    unfollowed: list[Unfollowed]


def fit_folds(
    estimator: Any, design: Design, measures: list[Measure], options: Options, by_row: bool = False
) -> Fitted:
    """Cross-validate on the design's folds. Each inner `cv` follows it too, unless `by_row`."""
    data = design.data
    if not (design.test_sizes.all() and design.training_sizes.all()):
        raise ValueError(
            "A fold has no test or no training rows. Use fewer, or BalancedGroupKFold."
        )
    groups, structure = (None, Structure(None)) if by_row else (data.groups, design.structure)
    estimator = with_folds_by_row(estimator) if by_row else estimator
    scorer = check_scoring(estimator, {m.name: m.scorer for m in measures}, raise_exc=False)
    routed = route_grouped("cv_report", options.params, groups, fit=estimator)
    if wanted := explicit_requests(scorer, options.params or ()):
        raise ValueError(
            f"The scorer requests {', '.join(sorted(wanted))}, but reports score every row alike. "
            "cross_validate takes weighted scorers."
        )
    methods = ["predict"] * (is_classifier(estimator) or is_regressor(estimator))
    if methods and options.score_by == "group" and design.has_classes:
        methods += [name for name in _CLASS_SCORES if hasattr(estimator, name)]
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
    predictions = OutOfFold.blank(design)
    predictions = predictions.filled(fits.predictions) if fits.predictions else predictions
    choices = list(fits.columns.get("choice", ()))
    return Fitted(scores, predictions, choices, list(inner_folds.unfollowed.values()))
