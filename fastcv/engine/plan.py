"""Decide which candidates take a solver, and which the real estimator."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from fastcv._compat.inputs import is_foreign_array
from fastcv.config import get_config
from fastcv.engine import costs, float32
from fastcv.engine.families import Family
from fastcv.engine.grid import FitGrid
from fastcv.engine.nested.choices import last_search
from fastcv.engine.nested.planning import tuned_family
from fastcv.engine.probe import probed
from fastcv.engine.problem import Problem, steps_of
from fastcv.engine.same_bits import with_same_bits
from fastcv.models.base import Model
from fastcv.models.data import UnsupportedError
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.routes import note_route
from fastcv.splitters.splits import Splits

# From this many fits on, work on the whole of X is shared widely enough to be nearly free.
_MANY_FITS = 40
# A low guess at the number of a search's own folds.
_INNER_FOLDS = 3
_FELL_BACK = "Most fits fell back to the real estimator: they warn, or rounding decides them."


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
class ExecutionPlan:
    """A grid's families. Any other candidate is refitted, and `obstacle` says why."""

    problem: Problem
    grid: FitGrid
    families: list[Family]
    obstacle: str

    @property
    def reason(self) -> str:
        """Why the plan takes its route."""
        if not self.families:
            return self.obstacle or "No fit is left to make."
        return f"{self.families[0].spec.name} is fitted in batches and scored on a kernel."

    @property
    def explanation(self) -> Explanation:
        return Explanation("solver" if self.families else "refit", self.reason)

    def note_routes(self, n_solved: int, n_made: int) -> None:
        """Tell any listener how the fits were made in the end."""
        if n_solved:
            note_route("solver")
        if self.obstacle or 2 * n_solved < n_made:
            note_route("refit", self.obstacle or _FELL_BACK)

    @cached_property
    def solved(self) -> dict[int, PipelineSpec]:
        """The candidates that have a solver, by their positions."""
        return {place: spec for family in self.families for place, spec in family.specs.items()}

    @cached_property
    def drawing(self) -> dict[int, Model]:
        """The models of those whose real fits draw from NumPy's global generator."""
        return {
            place: spec.model for place, spec in sorted(self.solved.items()) if spec.model.draws
        }


def plan(
    problem: Problem,
    grid: FitGrid,
    estimators: dict[int, Any] | None = None,
    *,
    splits: Splits | None = None,
    like: ExecutionPlan | None = None,
    repeats: int = 1,
) -> ExecutionPlan:
    """Find the quickest way that keeps scikit-learn's answers.

    Parameters
    ----------
    estimators : dict, optional
        `Problem.varied` of the candidates that are still to be fitted, by their positions.
    splits : Splits, optional
        Without them, the caller has found the job large enough to repay the kernels.
    like : ExecutionPlan, optional
        The plan of the same grid on another X.
    repeats : int, default=1
        About how many fits a candidate has inside each of the splits.
    """
    estimators = {0: problem.estimator} if estimators is None else estimators
    families, reasons = list[Family](), list[str]()
    if obstacle := _obstacle(problem, grid):
        return ExecutionPlan(problem, grid, [], obstacle)
    if last_search(problem.estimator) is not None:
        makers = [partial(_tuned, problem, grid, position, splits) for position in estimators]
    else:
        by_key: dict[Hashable, dict[int, PipelineSpec]] = defaultdict(dict)
        for position, spec in _specs(problem, estimators):
            if isinstance(spec, str):
                reasons.append(spec)
            else:
                by_key[spec.batch_key][position] = spec
        family = partial(_family, problem, grid, splits=splits, like=like)
        if splits and repeats == 1 and not like:  # Otherwise the fits will get tables other than X.
            family = partial(_family_in_any_precision, problem, grid, splits=splits)
        makers = [partial(family, specs, len(estimators) * repeats) for specs in by_key.values()]
    for make in makers:
        try:
            families.append(make())
        except UnsupportedError as error:
            reasons.append(str(error))
    # The first reason may be one candidate's, and the last that of all the others.
    obstacle = " ".join(dict.fromkeys(reasons[:1] + reasons[-1:]))
    return ExecutionPlan(problem, grid, families, obstacle)


def _tuned(problem: Problem, grid: FitGrid, position: int, splits: Splits | None) -> Family:
    def plan_candidates(inner: Problem, wanted: FitGrid) -> ExecutionPlan:
        estimators = dict(enumerate(map(inner.varied, wanted.candidates)))
        return plan(inner, wanted, estimators, splits=splits, repeats=_INNER_FOLDS)

    return tuned_family(problem, grid, position, plan_candidates)


def _obstacle(problem: Problem, grid: FitGrid) -> str | None:
    """Why no solver may take any candidate, if there is such a reason."""
    if get_config()["accelerate"] == "never":
        return 'The setting accelerate="never" leaves all arithmetic to scikit-learn.'
    if grid.keeps_estimators:
        return "The fitted estimators are wanted, and only real fits give those."
    if grid.new_rows is not None:
        return "Only real fits can predict further rows."
    if is_foreign_array(problem.X):
        return "X is not a NumPy array, and stays on its device."
    if "raise" in np.geterr().values():
        return "NumPy is set to raise on rounding events, which only real fits meet."
    if problem.inner_folds and last_search(problem.estimator) is None:
        return "A cv inside the estimator needs each fit's groups or times."
    return None


def _specs(
    problem: Problem, estimators: dict[int, Any]
) -> Iterator[tuple[int, PipelineSpec | str]]:
    """Each candidate's, or the reason why it has none. Shared steps are checked only once."""
    firsts: dict[Hashable, PipelineSpec] = {}
    for position, estimator in estimators.items():
        steps = steps_of(estimator)
        key = *map(id, steps[:-1]), *map(type, steps[-1:])
        try:
            if estimator is None:
                PipelineSpec.of(problem.estimator)
                raise UnsupportedError("A candidate's parameters cannot be set.")
            spec = firsts[key].with_last(steps[-1]) if key in firsts else None
            spec = spec or PipelineSpec.of(estimator)
        except UnsupportedError as error:
            yield position, str(error)
            continue
        if spec.model.estimator is steps[-1]:
            firsts.setdefault(key, spec)
        yield position, spec


def _family_in_any_precision(
    problem: Problem, grid: FitGrid, specs: dict[int, PipelineSpec], n_each: int, splits: Splits
) -> Family:
    """As `_family`, but a small job in float32 first tries the models that stay in float32."""
    if narrow := costs.in_float32(problem, grid, specs, splits):
        with suppress(UnsupportedError):
            return _family(problem, grid, narrow, n_each, splits, None)
    return _family(problem, grid, specs, n_each, splits, None)


def _family(
    problem: Problem,
    grid: FitGrid,
    specs: dict[int, PipelineSpec],
    n_each: int,
    splits: Splits | None,
    like: ExecutionPlan | None,
) -> Family:
    """The checks that load no kernel and copy no data come first.

    `n_each` is how many fits the whole grid has for each split and training size.
    """
    specs = dict(sorted(specs.items(), key=lambda item: item[1].model.sort_key))
    spec, shape = next(iter(specs.values())), list(getattr(problem.X, "shape", ()))
    if splits:
        n_sharing = len(specs) if spec.has_real_steps else n_each
        costs.check_size(problem, spec, splits.expected * grid.n_sizes * n_sharing)
    is_reused = not splits or splits.expected * len(specs) >= _MANY_FITS
    if spec.keeps_width and len(shape) == 2 and not issparse(problem.X):
        costs.check_shape(problem, spec.model, is_reused, shape[1])
    costs.check_table(problem, spec.model, splits, len(specs))
    family = Family.of(problem, grid, specs, like.families[0] if like and like.families else None)
    width = family.stages[-1].width if family.stages else family.data.X.shape[1]
    if not family.is_sparse:
        costs.check_shape(problem, spec.model, is_reused, width, family.data.targets.n_outputs)
    if not like:
        costs.check_metrics(family)
    # A permutation test has real fits of the observed labels instead, unless the model is exact.
    if not grid.is_permuted or (spec.model.is_exact and not like):
        family = probed(family)
    family = with_same_bits(family)
    return float32.calibrated(family) if family.is_narrow else family
