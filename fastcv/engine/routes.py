"""Decide whether a solver or the real estimator does the fitting."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from fastcv import _sklearn
from fastcv.config import get_config
from fastcv.engine import float32
from fastcv.engine.job import Job
from fastcv.metrics import (
    ClassMetric,
    ProbabilityMetric,
    RankingMetric,
    RegressionMetric,
    Scoring,
    recognise_scorer,
)
from fastcv.solvers import (
    NARROWING,
    Data,
    DeclinedError,
    Model,
    Recipe,
    Solver,
    params_by_step,
)

_METHODS = {
    RegressionMetric: ("predict",),
    ClassMetric: ("predict",),
    RankingMetric: ("decision_function", "predict_proba"),
    ProbabilityMetric: ("predict_proba",),
}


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
    """Candidates that one solver sweeps together, with their positions among all candidates.

    `narrowing` is the factor by which the solver's slack grows because the real fits compute in
    float32, or 1 if they do not.
    """

    solver: Solver
    data: Data
    narrowing: float
    models: list[Model]
    positions: list[int]

    @property
    def is_narrow(self) -> bool:
        return self.narrowing != 1

    @property
    def tolerance(self) -> float:
        """The contract's bound on a continuous result's error, as a share of its scale."""
        return float32.TOLERANCE if self.is_narrow else self.models[0].tolerance


@dataclass(frozen=True)
class Route:
    """A job, with whatever can stand in for its parts."""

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
    def n_drawing(self) -> int:
        """How many candidates' real fits would each draw a seed from NumPy's global generator."""
        return sum(model.draws for family in self.families for model in family.models)

    @property
    def explanation(self) -> Explanation:
        return Explanation("solver" if self.families else "refit", self.reason)


class Needs(NamedTuple):
    """What a solver must serve.

    Attributes
    ----------
    methods
        Those whose output is wanted.
    shares_global_stream : bool
        Whether splits or permutations may be drawn from NumPy's global generator between fits.
    like : Route or None
        That of the same job on another X, whose reading of y and the scorer serves again.
    recipes : list of Recipe or None
        The candidates', if they are at hand.
    is_on_a_worker : bool
        Whether the calling process has chosen the solver route already.
    """

    candidates: Sequence[dict[str, Any] | None] = (None,)
    methods: Sequence[str] = ()
    shares_global_stream: bool = False
    like: Route | None = None
    recipes: Sequence[Recipe] | None = None
    is_on_a_worker: bool = False


def choose_route(job: Job, needs: Needs, *, worthwhile: bool = True) -> Route:
    """Find the quickest way that keeps scikit-learn's answers, for all candidates or none.

    A job that is not `worthwhile` loads no kernel.
    """
    if get_config()["accelerate"] == "never":
        return Route(job, 'The setting accelerate="never" leaves all arithmetic to scikit-learn.')
    try:
        return _solver_route(job, worthwhile, needs)
    except DeclinedError as declined:
        return Route(job, str(declined))


def with_candidate(estimator: Any, candidate: dict[str, Any] | None) -> Any:
    """A clone with the candidate's parameters, or the estimator itself for None."""
    if candidate is None:
        return estimator
    return clone(estimator).set_params(**clone(candidate, safe=False))


def varied(estimator: Any, candidate: dict[str, Any] | None) -> Any:
    """As `with_candidate`, to be read and never fitted. Unchanged steps are not copied.

    None if the real call would raise, or nothing could be learnt from it: the class is not
    scikit-learn's, or sets its parameters in a way of its own.
    """
    kind = type(estimator)
    is_plain = (
        kind.__module__.startswith("sklearn.") and kind.set_params is BaseEstimator.set_params
    )
    if not (is_plain or kind is Pipeline):
        return None
    try:
        return _varied(estimator, candidate or {})
    except Exception:
        return None


def _varied(estimator: Any, candidate: dict[str, Any]) -> Any:
    if type(estimator) is Pipeline:
        changes: dict[str, dict[str, Any]] = {name: {} for name, _ in estimator.steps}
        keys = [key.partition("__") for key in candidate]
        if all(name in changes and inner for name, _, inner in keys):
            for (name, _, inner), value in zip(keys, candidate.values(), strict=True):
                changes[name][inner] = value
            twin = copy(estimator)
            twin.steps = [(name, _varied(step, changes[name])) for name, step in estimator.steps]
            return twin
    return with_candidate(estimator, candidate or None)


def with_metric_kernels(route: Route) -> Route:
    """A refit route that knows its scorer's parts, if a kernel computes it."""
    try:
        return replace(route, scorings=route.scorings or _scorings(route.job, route.job.estimator))
    except DeclinedError:
        return route


def _solver_route(job: Job, worthwhile: bool, needs: Needs) -> Route:
    first = _with_checked(job.estimator, needs.candidates[0])
    recipes = list(needs.recipes or [Recipe.of(first)])
    if _sklearn.is_foreign_array(job.X):
        raise DeclinedError("X is not a NumPy array, and stays on its device.")
    if job.inner_folds:
        raise DeclinedError("A cv inside the estimator needs each fit's groups or times.")
    if "raise" in np.geterr().values():
        raise DeclinedError("NumPy is set to raise on rounding events, which only real fits meet.")
    if not worthwhile:
        raise DeclinedError("The job is too small to repay loading the kernels.")
    recipes += (
        Recipe.of(_with_checked(job.estimator, own)) for own in needs.candidates[len(recipes) :]
    )
    if needs.like and needs.like.families:
        scorings, y = needs.like.scorings or {}, needs.like.families[0].data.targets
    else:
        scorings, y = {} if job.scorer is None else _scorings(job, first), job.y
    families: dict[Any, Family] = {}
    for position, recipe in sorted(enumerate(recipes), key=lambda own: own[1].model.turn):
        if needs.shares_global_stream and recipe.model.draws:
            raise DeclinedError(
                f"{recipe.name} draws from NumPy's global generator between the splitter's or the "
                "permutations' draws. Give those, or an SVC, an integer random_state."
            )
        if (family := families.get(recipe.kin)) is None:
            estimator = (
                _with_checked(job.estimator, needs.candidates[position]) if position else first
            )
            if is_classifier(estimator) != is_classifier(first):
                raise DeclinedError("Some candidates are classifiers, and others are not.")
            _check_outputs(scorings, needs.methods, recipe.model)
            params = _step_params(estimator, job.fit_params)
            solver, data, is_narrow = recipe.on(job.X, y, params, keeps_index=job.terms.keeps_index)
            narrowing = _narrowing(job, estimator, solver, recipe.model, needs) if is_narrow else 1
            family = families[recipe.kin] = Family(solver, data, narrowing, [], [])
        else:
            recipe.model.check(family.data)
        family.models.append(recipe.model)
        family.positions.append(position)
    reason = f"{recipes[0].name} is fitted in batches and scored on a kernel."
    return Route(job, reason, scorings, [*families.values()], is_classifier(first))


def _narrowing(job: Job, estimator: Any, solver: Solver, model: Model, needs: Needs) -> float:
    narrowing = float32.measured_narrowing(job, estimator, solver, model.link)
    if narrowing == np.inf and not needs.is_on_a_worker:
        raise DeclinedError(
            f"A real fit in float32 does not agree with the solver's to {float32.TOLERANCE}. X in "
            "float64 is fast, though it may give a slightly different model."
        )
    # One candidate's fit says little of how cautious the slack is for the others.
    return narrowing if len(needs.candidates) == 1 else max(narrowing, NARROWING)


def _with_checked(estimator: Any, candidate: dict[str, Any] | None) -> Any:
    try:
        return _varied(estimator, candidate or {})
    except (TypeError, ValueError, AttributeError) as error:  # The real fit will raise it too.
        raise DeclinedError(str(error)) from None


def _step_params(estimator: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return params_by_step(estimator, params) if params else []
    except (TypeError, ValueError, KeyError) as error:
        raise DeclinedError(f"The pipeline does not take these params: {error}") from None


def _scorings(job: Job, estimator: Any) -> dict[str, Scoring]:
    if job.score_params:
        given = ", ".join(job.score_params)
        raise DeclinedError(f"The metric kernels take no parameters, and got {given}.")
    if _sklearn.is_foreign_array(job.X) or not _sklearn.num_samples(job.X):
        raise DeclinedError("The metric kernels need NumPy arrays with at least one row.")
    scorings = {}
    for name, scorer in _sklearn.named_scorers(job.scorer).items():
        if isinstance(scoring := recognise_scorer(scorer, estimator, job.y), str):
            raise DeclinedError(scoring)
        scorings[name] = scoring
    return scorings


def _check_outputs(scorings: dict[str, Scoring], methods: Sequence[str], model: Model) -> None:
    """The solver must give whatever the metrics and the caller would take from the estimator."""
    classifies = is_classifier(model.estimator)
    offered = model.link.methods if classifies else ("predict",)
    if lacking := [own for own in methods if own not in offered]:
        raise DeclinedError(f"The solver has no {lacking[0]}.")
    for scoring in scorings.values():
        wanted = next(own for kind, own in _METHODS.items() if isinstance(scoring.metric, kind))
        reads_classes = not isinstance(scoring.metric, RegressionMetric)
        if reads_classes != classifies or scoring.method_among(offered.__contains__) not in wanted:
            raise DeclinedError(
                f"The solvers compute {scoring.function.__name__} only from a "
                f"{'classifier' if reads_classes else 'regressor'}'s {' or '.join(wanted)}."
            )
    if len({getattr(own.metric, "positive", None) for own in scorings.values()} - {None}) > 1:
        # scikit-learn gives them all the output that suits the first.
        raise DeclinedError("The solvers need the metrics to share their pos_label.")
