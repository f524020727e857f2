"""Recognise a search, alone or last in a pipeline, and plan the fits of its candidates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from fastcv._compat import model_selection
from fastcv._compat.inputs import routing_enabled
from fastcv._compat.patches import wrapped_fit
from fastcv._compat.pipelines import is_sampler
from fastcv._compat.scorers import map_scorers
from fastcv.engine.families import Family
from fastcv.engine.grid import FitGrid
from fastcv.engine.nested.choices import searches_in
from fastcv.engine.nested.solver import Tuned
from fastcv.engine.nested.splitting import InnerSplitting
from fastcv.engine.probe import probed
from fastcv.engine.problem import Problem
from fastcv.metrics import check_scoring, is_several, spelt_out
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY, check_parameters, check_unpatched, split_steps
from fastcv.models.pipeline.real import transform
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.models.pipeline.stage import Stage
from fastcv.muting import unseen
from fastcv.rng import is_seed

if TYPE_CHECKING:
    from fastcv.engine.plan import ExecutionPlan

_SEARCHES = model_selection.GridSearchCV, model_selection.RandomizedSearchCV
_USUAL_FOLDS = 5
_SUPPORTED = {
    **dict.fromkeys(("estimator", "param_grid", "param_distributions", "n_iter", "cv"), ANY),
    **dict.fromkeys(("scoring", "refit", "random_state", "error_score"), ANY),
    **dict.fromkeys(("n_jobs", "pre_dispatch", "return_train_score"), ANY),
    "verbose": (0,),
    "checkpoint": (None,),
}


@dataclass(frozen=True)
class _Alone(PipelineSpec):
    """A search with no step before it, whose candidates have read the user's data already."""

    model: Tuned

    def read(self, *_: Any, **__: Any) -> tuple[list[Stage], Data, bool]:
        return [], replace(self.model.families[0].data), self.model.input_tags.float32 == "close"

    def with_table(self, data: Data, stages: Sequence[Stage]) -> Data:
        first = self.model.families[0]
        return first.spec.with_table(data, first.stages)


def tuned_family(
    problem: Problem,
    grid: FitGrid,
    position: int,
    plan_candidates: Callable[[Problem, FitGrid], "ExecutionPlan"],
) -> Family:
    """The family of the grid's one candidate at `position`, or an `UnsupportedError`."""
    try:
        estimator = problem.with_candidate(grid.candidates[position])
        *steps, search = split_steps(estimator)
        candidates = _candidates_of(search)
        splitting = InnerSplitting.of(search, replace(problem, estimator=estimator))
        inner = _inner_problem(problem, steps, search)
    except UnsupportedError:
        raise
    except Exception as error:  # The real search will meet it too.
        raise UnsupportedError(f"The search cannot be set up: {error}") from None
    wanted = FitGrid(candidates, is_permuted=grid.is_permuted, methods=grid.methods)
    chosen = plan_candidates(inner, wanted)
    families = [*map(probed, chosen.families)] if grid.is_permuted else chosen.families
    if sum(len(family.specs) for family in families) < len(candidates):
        raise UnsupportedError(f"Some candidates of the search are refitted. {chosen.obstacle}")
    is_derived = bool(steps or problem.places or problem.confounds)
    _check_candidates(families, has_steps=bool(steps), is_derived=is_derived)
    prefix = next(iter(searches_in(estimator)))
    tuned = Tuned(search, families, splitting, _count_folds(splitting, families), prefix)
    scorer = problem.scorer and map_scorers(problem.scorer, lambda one: spelt_out(one, estimator))
    spec = PipelineSpec(steps, tuned) if steps else _Alone([], tuned)
    family = Family.of(replace(problem, scorer=scorer), grid, {position: spec})
    narrowing = max(inner.narrowing for inner in families)
    return replace(family, narrowing=narrowing, examples=families[0].examples)


def _candidates_of(search: Any) -> list[dict[str, Any]]:
    kind = type(search)
    if (kind.__base__ if kind.__module__ == "fastcv" else kind) not in _SEARCHES:
        raise UnsupportedError(f"{kind.__name__} has no solver; a grid or a random search does.")
    check_parameters(search, _SUPPORTED)
    check_unpatched(search)
    if wrapped_fit(kind):
        raise UnsupportedError(
            "The search's fit has been wrapped by code that a solver would skip."
        )
    is_named = isinstance(search.refit, str) and search.refit in (search.scoring or ())
    if not (is_named if is_several(search.scoring) else search.refit is True):
        raise UnsupportedError("The solver needs the search's refit to be True or a metric's name.")
    if isinstance(search, model_selection.GridSearchCV):
        return list(model_selection.ParameterGrid(search.param_grid))
    if not is_seed(seed := search.random_state):
        raise UnsupportedError(
            "The search draws other candidates in each fit. An integer random_state is fast."
        )
    sampler = model_selection.ParameterSampler
    return list(sampler(search.param_distributions, search.n_iter, random_state=seed))


def _inner_problem(problem: Problem, steps: list[Any], search: Any) -> Problem:
    """The search's own estimator and scorer, on what the steps make of all the rows."""
    X, params = problem.X, {k: v for k, v in problem.fit_params.items() if k != "groups"}
    is_derived = steps or problem.places or problem.confounds
    if problem.fit_params and (is_derived or routing_enabled()):
        raise UnsupportedError("The solver passes no params on to this search.")
    if steps and (routing_enabled() or any(map(is_sampler, steps))):
        raise UnsupportedError("Before a search, the solver takes no sampler and no routing.")
    if any(wrapped_fit(type(step)) for step in steps):
        raise UnsupportedError("A step's fit has been wrapped by code that a solver would skip.")
    with unseen():
        for step in clone(steps):
            [X] = transform(step, [X.copy() if hasattr(X, "copy") else X], problem.y)
    weights = {name: value for name, value in params.items() if name == "sample_weight"}
    if weights and not isinstance(search.scoring, str | None):
        raise UnsupportedError("With sample_weight, the solver needs the search's metric by name.")
    scorer = check_scoring(search.estimator, search.scoring)
    return Problem(search.estimator, X, problem.y, scorer, params, weights, policy=problem.policy)


def _check_candidates(families: list[Family], *, has_steps: bool, is_derived: bool) -> None:
    """`is_derived` is whether the candidates will get other tables than the one of their plan."""
    models = [spec.model for family in families for spec in family.specs.values()]
    if len({(model.response_map, model.draws) for model in models}) > 1:
        raise UnsupportedError("The solver needs the search's candidates to be models of one kind.")
    if models[0].draws and any(model.uses_draws for model in models):
        raise UnsupportedError("Inside a search, the solver needs an integer random_state.")
    forms = {
        bool(family.stages and family.stages[0].takes_containers) or family.data.X.dtype
        for family in families
    }
    if is_derived and (len(forms) > 1 or (has_steps and forms.pop() is True)):
        raise UnsupportedError("Here the solver needs the candidates' own steps to be fast ones.")


def _count_folds(splitting: InnerSplitting, families: list[Family]) -> int:
    """The number of inner folds. It is a guess only if no draws have to be counted by it."""
    count = getattr(splitting.splitter, "n_splits", None)
    if count is None and families[0].draws:
        raise UnsupportedError("With this inner cv, the solver needs an integer random_state.")
    return int(count or _USUAL_FOLDS)
