"""Decide whether a solver or the real estimator does the fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from fastcv import _sklearn
from fastcv.config import get_config
from fastcv.engine.job import Job
from fastcv.metrics import ClassMetric, RankingMetric, Scoring, recognise_scorer
from fastcv.solvers import Model, Solver, params_by_step, recognise_estimator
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
class Family:
    """Candidates that one solver sweeps together, with their positions among all candidates."""

    solver: Solver
    models: list[Model]
    positions: list[int]


@dataclass(frozen=True)
class Route:
    """A job, cast to float64 if solvers accept it, with whatever can stand in for its parts."""

    job: Job
    reason: str
    scorings: dict[str, Scoring] | None = None
    families: Sequence[Family] = ()
    is_classifier: bool = False

    @property
    def solver(self) -> Solver | None:
        """The first candidate's."""
        return self.families[0].solver if self.families else None

    @property
    def scoring(self) -> Scoring | None:
        """The first metric's."""
        return next(iter((self.scorings or {}).values()), None)

    @property
    def explanation(self) -> Explanation:
        return Explanation("solver" if self.families else "refit", self.reason)


class _DeclinedError(Exception):
    """The reason why no solver takes a job."""


def choose_route(
    job: Job,
    *,
    worthwhile: bool = True,
    candidates: Sequence[dict[str, Any] | None] = (None,),
    method: str | None = None,
) -> Route:
    """Find the quickest way that keeps scikit-learn's answers, for all candidates or none.

    A job that is not `worthwhile` loads no kernel, unless it has narrow floats: whether those are
    cast depends on whether a solver accepts the job, and must not depend on its size. `method` is
    one whose output is wanted.
    """
    if get_config()["accelerate"] == "never":
        return Route(job, 'The setting accelerate="never" leaves all arithmetic to scikit-learn.')
    try:
        return _solver_route(job, worthwhile, candidates, method)
    except _DeclinedError as declined:
        return Route(job, str(declined))


def with_candidate(estimator: Any, candidate: dict[str, Any] | None) -> Any:
    """A clone with the candidate's parameters, or the estimator itself for None."""
    if candidate is None:
        return estimator
    return clone(estimator).set_params(**clone(candidate, safe=False))


def with_metric_kernels(route: Route) -> Route:
    """A refit route that knows its scorer's parts, if a kernel computes it."""
    try:
        return replace(route, scorings=route.scorings or _scorings(route.job, route.job.estimator))
    except _DeclinedError:
        return route


def _solver_route(
    job: Job, worthwhile: bool, candidates: Sequence[dict[str, Any] | None], method: str | None
) -> Route:
    try:
        estimators = [with_candidate(job.estimator, candidates[0])]
        models = [_accepted(recognise_estimator(estimators[0]))]
        features = _features(job.X)
        is_narrow = features.dtype in (np.float32, np.float16)
        if not (worthwhile or is_narrow):
            raise _DeclinedError("The job is too small to repay loading the kernels.")
        estimators += [with_candidate(job.estimator, candidate) for candidate in candidates[1:]]
        models += [_accepted(recognise_estimator(estimator)) for estimator in estimators[1:]]
    except (TypeError, ValueError, AttributeError) as error:  # The real fit will raise it too.
        raise _DeclinedError(str(error)) from None
    scorings = {} if job.scorer is None else _scorings(job, estimators[0])
    features = features.astype(np.float64, copy=False)
    families: list[Family] = []
    for position, (model, estimator) in enumerate(zip(models, estimators, strict=True)):
        family = next((each for each in families if each.models[0].shares_work_with(model)), None)
        if family is None:
            _check_outputs(scorings, method, estimator, is_classifier(estimators[0]))
            solver = _accepted(model.on(features, job.y, _step_params(estimator, job.fit_params)))
            families.append(family := Family(solver, [], []))
        family.models.append(model)
        family.positions.append(position)
    if is_narrow:
        job = replace(job, X=job.X.astype(np.float64) if hasattr(job.X, "astype") else features)
    reason = f"{models[0].name} is fitted in batches and scored on a kernel."
    return Route(job, reason, scorings, families, is_classifier(estimators[0]))


def _accepted(verdict: Any) -> Any:
    if isinstance(verdict, str):
        raise _DeclinedError(verdict)
    return verdict


def _features(X: Any) -> Array:
    """X as an array of numbers. The solver finds out if they are finite."""
    if issparse(X):
        raise _DeclinedError(
            "The solvers need dense X; X.toarray() gives that, if it fits in memory."
        )
    if _sklearn.is_foreign_array(X):
        raise _DeclinedError("X is not a NumPy array, and stays on its device.")
    try:
        features: Array = check_array(X, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise _DeclinedError(
            f"The solvers need X to be a table of finite numbers: {cause}"
        ) from None
    if features.dtype.kind not in "biuf":
        raise _DeclinedError(f"X holds {features.dtype}, not numbers.")
    return features


def _step_params(estimator: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return params_by_step(estimator, params) if params else [{}]
    except (TypeError, ValueError, KeyError) as error:
        raise _DeclinedError(f"The pipeline does not take these params: {error}") from None


def _scorings(job: Job, estimator: Any) -> dict[str, Scoring]:
    if job.score_params:
        given = ", ".join(job.score_params)
        raise _DeclinedError(f"The metric kernels take no parameters, and got {given}.")
    if _sklearn.is_foreign_array(job.X) or not _sklearn.num_samples(job.X):
        raise _DeclinedError("The metric kernels need NumPy arrays with at least one row.")
    scorers = _sklearn.named_scorers(job.scorer).items()
    return {name: _accepted(recognise_scorer(one, estimator, job.y)) for name, one in scorers}


def _check_outputs(
    scorings: dict[str, Scoring], method: str | None, estimator: Any, classifies: bool
) -> None:
    """Solvers give numbers for a regressor, and classes or decision values for a classifier."""
    if is_classifier(estimator) != classifies:
        raise _DeclinedError("Some candidates are classifiers, and others are not.")
    if method not in (None, "predict") and not (classifies and method == "decision_function"):
        raise _DeclinedError(f"The solver has no {method}.")
    for scoring in scorings.values():
        reads_classes = isinstance(scoring.metric, ClassMetric | RankingMetric)
        wanted = "decision_function" if isinstance(scoring.metric, RankingMetric) else "predict"
        methods = [scoring.methods] if isinstance(scoring.methods, str) else scoring.methods
        offered = next((name for name in methods if hasattr(estimator, name)), None)
        if reads_classes != classifies or offered != wanted:
            kind = "classifier" if reads_classes else "regressor"
            name = scoring.function.__name__
            raise _DeclinedError(f"The solvers compute {name} only from a {kind}'s {wanted}.")
    metrics = [scoring.metric for scoring in scorings.values()]
    if len({metric.positive for metric in metrics if isinstance(metric, RankingMetric)}) > 1:
        # scikit-learn gives them all the decision values that suit the first.
        raise _DeclinedError("The solvers need the ranking metrics to share their pos_label.")
