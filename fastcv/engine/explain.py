"""`explain`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from fastcv._compat.inputs import num_samples
from fastcv.data.folds import aligned
from fastcv.data.labels import encode
from fastcv.engine.families import Explanation, Needs, choose_route
from fastcv.engine.metadata import route_params
from fastcv.engine.problem import Problem
from fastcv.inner_folds import InnerFolds
from fastcv.muting import unseen
from fastcv.splitters import check_cv
from fastcv.splitters.plans import may_draw_globally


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

    The answer is for a job that is large enough to repay loading the kernels. Under
    ``accelerate="auto"``, one that would take scikit-learn under about half a second is simply
    refitted, and so is one that returns its estimators. ``verbose=1`` names the route taken.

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
    splitter = check_cv(
        None if isinstance(cv, Iterator) else cv, y, classifier=is_classifier(estimator)
    )
    scorer = check_scoring(estimator, scoring)
    routed = route_params("explain", params, groups, fit=estimator, split=splitter, score=scorer)
    problem = Problem(
        estimator,
        X,
        y,
        scorer,
        routed.fit,
        routed.score,
        inner_folds=InnerFolds.for_groups(groups, estimator),
    )
    route = choose_route(problem, Needs(shares_global_stream=may_draw_globally(splitter)))
    with unseen(), np.errstate(all="ignore"):
        doubt = route.solver and route.solver.doubt()
    return replace(route, reason=f"{route.reason} {doubt}" if doubt else route.reason).explanation
