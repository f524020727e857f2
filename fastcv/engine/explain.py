"""Report whether an evaluation would use a solver or refit the estimator, and why."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.inputs import num_samples
from fastcv.data.folds import Batch, aligned
from fastcv.data.labels import encode
from fastcv.engine.grid import FitGrid
from fastcv.engine.metadata import route_params
from fastcv.engine.plan import Explanation, plan
from fastcv.engine.problem import Problem
from fastcv.inner_folds import InnerFolds
from fastcv.metrics import check_scoring
from fastcv.models.solver import Schedule
from fastcv.muting import unseen
from fastcv.splitters import check_cv


def explain(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> Explanation:
    """Say which route an evaluation would take, and why. Nothing is split or drawn.

    The answer is for a problem that is large enough to repay loading the kernels. Under
    ``accelerate="auto"``, one that would take scikit-learn less time than that is simply refitted,
    and so is one that returns its estimators. ``verbose=1`` names the route taken.

    Parameters
    ----------
    estimator, X, y, groups, cv, scoring, params
        As in `cross_validate`. The solvers take any splitter and any groups.

    Returns
    -------
    Explanation
        With `route` ("solver" or "refit") and `reason`.

    Examples
    --------
    >>> from fastcv import explain
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> explain(Ridge(), X, y).route
    'solver'
    >>> print(explain(Ridge(solver="sag"), X, y))  # doctest: +ELLIPSIS
    refit route: Ridge(solver='sag') has no solver; solver='auto' or solver='cholesky' does, ...
    """
    X, y, groups = aligned(X, y, groups)
    if groups is not None and num_samples(groups):
        encode(groups, "groups", compiled=False)
    # Checking an iterator would use it up.
    cv = None if isinstance(cv, Iterator) else cv
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, scoring)
    routed = route_params("explain", params, groups, fit=estimator, split=splitter, score=scorer)
    inner_folds = InnerFolds.for_groups(groups, estimator)
    problem = Problem(estimator, X, y, scorer, routed.fit, routed.score, inner_folds=inner_folds)
    found = plan(problem, FitGrid(is_permuted=True))
    explanation = found.explanation
    for family in found.families:
        schedule = Schedule(Batch.usual(num_samples(X)).folds, is_permuted=True)
        with unseen(may_draw=family.spec.may_draw), np.errstate(all="ignore"):
            if reason := family.solver(schedule).fallback_reason():
                explanation = replace(explanation, reason=f"{explanation.reason} {reason}")
    return explanation
