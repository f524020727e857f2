"""Decide whether a solver or the real estimator does the fitting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import check_array, indexable

from fastcv import _sklearn
from fastcv.config import get_config
from fastcv.engine.job import Job
from fastcv.labels import encode
from fastcv.metrics import ClassMetric, RankingMetric, Scoring, recognise_scorer
from fastcv.solvers import Solver, recognise_estimator
from fastcv.splitters import check_cv
from fastcv_kernels import Array


@dataclass(frozen=True)
class Explanation:
    """How fastcv would evaluate an estimator.

    Attributes
    ----------
    route : {"solver", "refit"}
        Whether a batched solver does the fitting, or the estimator itself.
    reason : str
        Why, and what could be changed.
    """

    route: Literal["solver", "refit"]
    reason: str

    def __str__(self) -> str:
        return f"{self.route} route: {self.reason}"


@dataclass(frozen=True)
class Route:
    """A job, cast to float64 if a solver accepts it, with whatever can stand in for its parts."""

    job: Job
    reason: str
    scoring: Scoring | None = None
    solver: Solver | None = None

    @property
    def explanation(self) -> Explanation:
        return Explanation("refit" if self.solver is None else "solver", self.reason)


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
    ``accelerate="auto"``, one of a few hundred small fits or fewer is simply refitted.

    Parameters
    ----------
    estimator, X, y, groups, cv, scoring, params
        As in `permutation_test_score`. The solvers take any splitter and any groups.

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
    >>> print(explain(Ridge(solver="sag"), X, y))
    refit route: Ridge(solver='sag') has no solver; solver='auto' or solver='cholesky' does.
    """
    X, y, groups = indexable(X, y, groups)
    if groups is not None and _sklearn.num_samples(groups):
        encode(groups, "groups", compiled=False)
    if not isinstance(cv, Iterator):  # Checking one would use it up.
        check_cv(cv, y, classifier=is_classifier(estimator))
    fit_params = {name: value for name, value in (params or {}).items() if name != "groups"}
    route = choose_route(Job(estimator, X, y, check_scoring(estimator, scoring), fit_params))
    doubt = route.solver and route.solver.doubt()
    return replace(route, reason=f"{route.reason} {doubt}" if doubt else route.reason).explanation


def choose_route(job: Job, *, worthwhile: bool = True) -> Route:
    """Find the quickest way that keeps scikit-learn's answers.

    A job that is not `worthwhile` loads no kernel, unless it has narrow floats: whether those are
    cast depends on whether a solver accepts the job, and must not depend on its size.
    """
    if get_config()["accelerate"] == "never":
        return Route(job, 'The setting accelerate="never" leaves all arithmetic to scikit-learn.')
    model = recognise_estimator(job.estimator)
    features = model if isinstance(model, str) else _features(job)
    is_narrow = not isinstance(features, str) and features.dtype in (np.float32, np.float16)
    if not (worthwhile or is_narrow):
        return Route(job, "The job is too small to repay loading the kernels.")
    scoring = _scoring(job)
    known = None if isinstance(scoring, str) else scoring
    for verdict in (model, features, scoring, known and _mismatch(known, job.estimator)):
        if isinstance(verdict, str):
            return Route(job, verdict, known)
    assert not isinstance(model, str)
    assert not isinstance(features, str)
    features = features.astype(np.float64, copy=False)
    solver = model.on(features, job.y)
    if isinstance(solver, str):
        return Route(job, solver, known)
    if is_narrow:
        job = replace(job, X=job.X.astype(np.float64) if hasattr(job.X, "astype") else features)
    return Route(job, f"{model.name} is fitted in batches and scored on a kernel.", known, solver)


def _features(job: Job) -> Array | str:
    """X as an array of numbers, or why no solver takes the data."""
    if job.fit_params:
        return f"The solvers take no parameters for fit, and got {', '.join(job.fit_params)}."
    if issparse(job.X):
        return "The solvers need dense X; X.toarray() gives that, if it fits in memory."
    if _sklearn.is_foreign_array(job.X):
        return "X is not a NumPy array, and stays on its device."
    try:
        features: Array = check_array(job.X)
    except (TypeError, ValueError) as error:
        return f"The solvers need X to be a table of finite numbers: {str(error).splitlines()[0]}"
    return features if features.dtype.kind in "biuf" else f"X holds {features.dtype}, not numbers."


def _scoring(job: Job) -> Scoring | str:
    if job.score_params:
        return f"The metric kernels take no parameters, and got {', '.join(job.score_params)}."
    if _sklearn.is_foreign_array(job.X) or not _sklearn.num_samples(job.X):
        return "The metric kernels need NumPy arrays with at least one row."
    return recognise_scorer(job.scorer, job.estimator, job.y)


def _mismatch(scoring: Scoring, estimator: Any) -> str | None:
    """Solvers give numbers for a regressor, and classes or decision values for a classifier."""
    reads_classes = isinstance(scoring.metric, ClassMetric | RankingMetric)
    wanted = "decision_function" if isinstance(scoring.metric, RankingMetric) else "predict"
    methods = [scoring.methods] if isinstance(scoring.methods, str) else scoring.methods
    offered = next((name for name in methods if hasattr(estimator, name)), None)
    if reads_classes == is_classifier(estimator) and offered == wanted:
        return None
    kind = "classifier" if reads_classes else "regressor"
    return f"The solvers compute {scoring.function.__name__} only from a {kind}'s {wanted}."
