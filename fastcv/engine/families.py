"""Decide whether a solver or the real estimator does the fitting."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from fastcv._compat.inputs import is_foreign_array, num_samples
from fastcv._compat.scorers import named_scorers
from fastcv.config import get_config
from fastcv.engine import float32
from fastcv.engine.problem import Problem
from fastcv.metrics import (
    ClassMetric,
    ProbabilityMetric,
    RankingMetric,
    RegressionMetric,
    Scoring,
    recognise_scorer,
)
from fastcv.models.base import Model, Solver
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import params_by_step
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.models.rounding import NARROWING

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

    problem: Problem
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
    specs : list of Recipe or None
        The candidates', if they are at hand.
    is_on_a_worker : bool
        Whether the calling process has chosen the solver route already.
    """

    candidates: Sequence[dict[str, Any] | None] = (None,)
    methods: Sequence[str] = ()
    shares_global_stream: bool = False
    like: Route | None = None
    specs: Sequence[PipelineSpec] | None = None
    is_on_a_worker: bool = False


def choose_route(problem: Problem, needs: Needs, *, worthwhile: bool = True) -> Route:
    """Find the quickest way that keeps scikit-learn's answers, for all candidates or none.

    A job that is not `worthwhile` loads no kernel.
    """
    if get_config()["accelerate"] == "never":
        return Route(
            problem, 'The setting accelerate="never" leaves all arithmetic to scikit-learn.'
        )
    try:
        return _solver_route(problem, worthwhile, needs)
    except UnsupportedError as declined:
        return Route(problem, str(declined))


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
        return replace(
            route, scorings=route.scorings or _scorings(route.problem, route.problem.estimator)
        )
    except UnsupportedError:
        return route


def _solver_route(problem: Problem, worthwhile: bool, needs: Needs) -> Route:
    first = _with_checked(problem.estimator, needs.candidates[0])
    specs = list(needs.specs or [PipelineSpec.of(first)])
    if is_foreign_array(problem.X):
        raise UnsupportedError("X is not a NumPy array, and stays on its device.")
    if problem.inner_folds:
        raise UnsupportedError("A cv inside the estimator needs each fit's groups or times.")
    if "raise" in np.geterr().values():
        raise UnsupportedError(
            "NumPy is set to raise on rounding events, which only real fits meet."
        )
    if not worthwhile:
        raise UnsupportedError("The job is too small to repay loading the kernels.")
    specs += (
        PipelineSpec.of(_with_checked(problem.estimator, own))
        for own in needs.candidates[len(specs) :]
    )
    if needs.like and needs.like.families:
        scorings, y = needs.like.scorings or {}, needs.like.families[0].data.targets
    else:
        scorings, y = {} if problem.scorer is None else _scorings(problem, first), problem.y
    families: dict[Any, Family] = {}
    for position, spec in sorted(enumerate(specs), key=lambda own: own[1].model.sort_key):
        if needs.shares_global_stream and spec.model.draws:
            raise UnsupportedError(
                f"{spec.name} draws from NumPy's global generator between the splitter's or the "
                "permutations' draws. Give those, or an SVC, an integer random_state."
            )
        if (family := families.get(spec.batch_key)) is None:
            estimator = (
                _with_checked(problem.estimator, needs.candidates[position]) if position else first
            )
            if is_classifier(estimator) != is_classifier(first):
                raise UnsupportedError("Some candidates are classifiers, and others are not.")
            _check_outputs(scorings, needs.methods, spec.model)
            params = _step_params(estimator, problem.fit_params)
            solver, data, is_narrow = spec.on(
                problem.X, y, params, keeps_index=problem.policy.keeps_index
            )
            narrowing = (
                _narrowing(problem, estimator, solver, spec.model, needs) if is_narrow else 1
            )
            family = families[spec.batch_key] = Family(solver, data, narrowing, [], [])
        else:
            spec.model.check(family.data)
        family.models.append(spec.model)
        family.positions.append(position)
    reason = f"{specs[0].name} is fitted in batches and scored on a kernel."
    return Route(problem, reason, scorings, [*families.values()], is_classifier(first))


def _narrowing(
    problem: Problem, estimator: Any, solver: Solver, model: Model, needs: Needs
) -> float:
    narrowing = float32.measured_narrowing(problem, estimator, solver, model.response_map)
    if narrowing == np.inf and not needs.is_on_a_worker:
        raise UnsupportedError(
            f"A real fit in float32 does not agree with the solver's to {float32.TOLERANCE}. X in "
            "float64 is fast, though it may give a slightly different model."
        )
    # One candidate's fit says little of how cautious the slack is for the others.
    return narrowing if len(needs.candidates) == 1 else max(narrowing, NARROWING)


def _with_checked(estimator: Any, candidate: dict[str, Any] | None) -> Any:
    try:
        return _varied(estimator, candidate or {})
    except (TypeError, ValueError, AttributeError) as error:  # The real fit will raise it too.
        raise UnsupportedError(str(error)) from None


def _step_params(estimator: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return params_by_step(estimator, params) if params else []
    except (TypeError, ValueError, KeyError) as error:
        raise UnsupportedError(f"The pipeline does not take these params: {error}") from None


def _scorings(problem: Problem, estimator: Any) -> dict[str, Scoring]:
    if problem.score_params:
        given = ", ".join(problem.score_params)
        raise UnsupportedError(f"The metric kernels take no parameters, and got {given}.")
    if is_foreign_array(problem.X) or not num_samples(problem.X):
        raise UnsupportedError("The metric kernels need NumPy arrays with at least one row.")
    scorings = {}
    for name, scorer in named_scorers(problem.scorer).items():
        if isinstance(scoring := recognise_scorer(scorer, estimator, problem.y), str):
            raise UnsupportedError(scoring)
        scorings[name] = scoring
    return scorings


def _check_outputs(scorings: dict[str, Scoring], methods: Sequence[str], model: Model) -> None:
    """The solver must give whatever the metrics and the caller would take from the estimator."""
    classifies = is_classifier(model.estimator)
    offered = model.response_map.methods if classifies else ("predict",)
    if lacking := [own for own in methods if own not in offered]:
        raise UnsupportedError(f"The solver has no {lacking[0]}.")
    for scoring in scorings.values():
        wanted = next(own for kind, own in _METHODS.items() if isinstance(scoring.metric, kind))
        reads_classes = not isinstance(scoring.metric, RegressionMetric)
        if reads_classes != classifies or scoring.method_among(offered.__contains__) not in wanted:
            raise UnsupportedError(
                f"The solvers compute {scoring.function.__name__} only from a "
                f"{'classifier' if reads_classes else 'regressor'}'s {' or '.join(wanted)}."
            )
    if len({getattr(own.metric, "positive", None) for own in scorings.values()} - {None}) > 1:
        # scikit-learn gives them all the output that suits the first.
        raise UnsupportedError("The solvers need the metrics to share their pos_label.")
