"""Cross-validate one estimator on a design, for its scores and its held-out predictions."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring

from fastcv import _sklearn
from fastcv.assessment.design import Design
from fastcv.assessment.measure import Measure
from fastcv.assessment.nesting import Choice, choice_of, is_tuned, with_grouped_searches
from fastcv.assessment.out_of_fold import OutOfFold
from fastcv.engine import Job, Request, Workers, route_grouped, sweep
from fastcv_kernels import Array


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
    """`scores` is by metric, for rows. `choices` is by fold, and empty with no search."""

    scores: dict[str, Array]
    predictions: OutOfFold
    choices: list[Choice]


def fit_folds(
    estimator: Any, design: Design, measures: list[Measure], options: Options, groups: Any
) -> Fitted:
    """Any search in the estimator keeps `groups` whole."""
    data = design.data
    if not (design.test_sizes.all() and design.training_sizes.all()):
        raise ValueError(
            "A fold has no test or no training rows. Use fewer, or BalancedGroupKFold."
        )
    estimator = estimator if groups is None else with_grouped_searches(estimator, data.y, groups)
    scorer = check_scoring(estimator, {own.name: own.scorer for own in measures}, raise_exc=False)
    routed = route_grouped("cv_report", options.params, groups, fit=estimator)
    if wanted := _sklearn.explicit_requests(scorer, options.params or ()):
        raise ValueError(
            f"The scorer requests {', '.join(sorted(wanted))}, but reports score every row alike. "
            "cross_validate takes weighted scorers."
        )
    methods = ["predict"] * (is_classifier(estimator) or is_regressor(estimator))
    if methods and options.score_by == "group" and design.has_classes:
        methods += [
            own for own in ("predict_proba", "decision_function") if hasattr(estimator, own)
        ]
    methods += [own for measure in measures for own in measure.methods(estimator)]
    inspect = choice_of if is_tuned(estimator) else None
    request = Request(methods=list(dict.fromkeys(methods)), skips_lacking=True, inspect=inspect)
    with warnings.catch_warnings():  # The report says that such a fold's score is undefined.
        warnings.filterwarnings("ignore", "Only one class|.* not well-defined with less")
        warnings.filterwarnings("ignore", "(?s)Scoring failed.*(only one label|number of classes)")
        job = Job(estimator, data.X, data.y, scorer, routed.fit)
        fits = sweep(job, design.splits, request, Workers(options.n_jobs))
    if fits.errors:
        fold, error = min(fits.errors.items())
        raise ValueError(
            f"{len(fits.errors):,} of {len(fits):,} fits failed, and the others alone would "
            f"flatter the model. Fold {fold}:\n{error}"
        )
    scores = {own.name: np.asarray(fits.columns[f"test_{own.name}"], float) for own in measures}
    predictions = OutOfFold.blank(design)
    predictions = predictions.filled(fits.predictions) if fits.predictions else predictions
    return Fitted(scores, predictions, list(fits.columns.get("inspected", ())))
