"""A family: the candidates that one solver fits, with their data and their metrics' kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.inputs import is_foreign_array, num_samples, routing_enabled
from fastcv._compat.pipelines import is_pipeline
from fastcv._compat.scorers import named_scorers, passed_through_to, scorer_calls
from fastcv.engine.grid import FitGrid
from fastcv.engine.problem import Problem
from fastcv.metrics import (
    ClassMetric,
    ProbabilityMetric,
    RankingMetric,
    RegressionMetric,
    Scoring,
    recognise_scorer,
    scoring_by_function,
    takes_weights,
)
from fastcv.models.base import Model
from fastcv.models.confounded import WithoutConfounds
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import params_by_step
from fastcv.models.pipeline.spec import PipelineSpec
from fastcv.models.pipeline.stage import Stage
from fastcv.models.pipeline.staged import solver_after
from fastcv.models.places import Places
from fastcv.models.solver import MakeSolver, Schedule, Solver
from fastcv_kernels import Array

# The parity contract's bound on a result's error in float32, as a share of its scale.
FLOAT32_TOLERANCE = 1e-4
_METHODS = {
    RegressionMetric: ("predict",),
    ClassMetric: ("predict",),
    RankingMetric: ("decision_function", "predict_proba"),
    ProbabilityMetric: ("predict_proba",),
}


@dataclass(frozen=True)
class Family:
    """Candidates with the same `batch_key`, in the order in which their solver takes them.

    Attributes
    ----------
    specs
        Each candidate's `PipelineSpec`, by its position in the grid.
    is_narrow : bool
        Whether the real fits compute in float32.
    narrowing : float
        The factor by which the solver's error bounds must grow for that reason.
    examples
        An output of each of the grid's `methods`, which shows their type and shape.
    """

    problem: Problem
    grid: FitGrid
    specs: dict[int, PipelineSpec]
    scorings: dict[str, Scoring]
    stages: list[Stage]
    data: Data
    is_narrow: bool
    narrowing: float = 1.0
    examples: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        problem: Problem,
        grid: FitGrid,
        specs: dict[int, PipelineSpec],
        like: "Family | None" = None,
        stages: list[Stage] | None = None,
    ) -> "Family":
        """Raises `UnsupportedError` unless the solver takes the data, the scorer and the methods.

        `like` is the same family on another X, whose reading of y and of the scorer serves again.
        `stages` are those of this very family, if they have been planned already.
        """
        position, spec = next(iter(specs.items()))
        estimator = problem.with_candidate(grid.candidates[position])
        scorings = like.scorings if like else scorings_of(problem, estimator)
        y = like.data.targets if like else problem.y
        _check_outputs(scorings, grid.methods, spec.model)
        params = _step_params(estimator, problem.fit_params)
        keeps_index = problem.policy.keeps_index
        stages, data, is_narrow = spec.read(problem.X, y, params, stages, keeps_index=keeps_index)
        family = cls(problem, grid, specs, scorings, stages, data, is_narrow)
        for other in specs.values():
            other.model.check(data)
            if family.is_sparse:
                other.model.check_sparse(replace(data, dtype=stages[-1].dtype) if stages else data)
        if is_narrow and not family.has_kernels:
            raise UnsupportedError("In float32, the solver needs each metric to have a kernel.")
        if problem.has_residual_targets and not family.has_kernels:
            raise UnsupportedError("With confounds, the solver needs each metric to have a kernel.")
        family._data_of_places()
        return family

    @property
    def has_kernels(self) -> bool:
        """Whether no metric is called in Python."""
        return all(scoring.has_kernel for scoring in self.scorings.values())

    @property
    def is_sparse(self) -> bool:
        """Whether the model gets a sparse matrix."""
        return self.stages[-1].is_sparse if self.stages else self.data.is_sparse

    @property
    def spec(self) -> PipelineSpec:
        """The `PipelineSpec` of the first candidate."""
        return next(iter(self.specs.values()))

    @property
    def draws(self) -> bool:
        """Whether some of the real fits draw from NumPy's global generator."""
        return any(spec.model.draws for spec in self.specs.values())

    @property
    def tolerance(self) -> float:
        """The contract's bound on a continuous result's error, as a share of its scale."""
        return FLOAT32_TOLERANCE if self.is_narrow else self.spec.model.tolerance

    def solver(self, schedule: Schedule) -> Solver:
        models = [spec.model for spec in self.specs.values()]
        problem = self.problem
        make: MakeSolver = partial(solver_after, self.stages, models)
        if problem.places:
            make = partial(problem.places.solver, make, not self.stages, models)
        if problem.confounds:
            make = partial(WithoutConfounds, problem.confounds, make, problem.n_places, models)
        return make(self._data_of_places() or self.data, schedule)

    def _data_of_places(self) -> Data | None:
        """Raises `UnsupportedError` unless the solver takes the features of all the places."""
        if (places := self.problem.places) is None:
            return None

        def read() -> Data:
            origins = np.arange(len(places.table), dtype=np.uint32) % np.uint32(self.data.n_targets)
            data = replace(self.data, X=places.table, origins=origins)
            return self.spec.with_table(data, self.stages)

        return self.data.keep(Places, read)


def _step_params(estimator: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return params_by_step(estimator, params) if params else []
    except (TypeError, ValueError, KeyError) as error:
        raise UnsupportedError(f"The pipeline does not take these params: {error}") from None


def scorings_of(problem: Problem, estimator: Any) -> dict[str, Scoring]:
    """The parts of each scorer. Raises `UnsupportedError` if one needs a real estimator."""
    if problem.scorer is None:
        return {}
    if problem.score_params.keys() - {"sample_weight"}:
        raise UnsupportedError(
            "The solvers pass no parameter to a scorer but sample_weight, and got "
            f"{', '.join(problem.score_params)}."
        )
    if is_foreign_array(problem.X) or not num_samples(problem.X):
        raise UnsupportedError("The metric kernels need NumPy arrays with at least one row.")
    scorings = {}
    for name, scorer in named_scorers(problem.scorer).items():
        weights = _weights_of(problem, name, estimator)
        scoring = recognise_scorer(scorer, estimator, problem.y, weights)
        if problem.scored_groups is not None:
            scoring = scoring if weights is None else "Scores by group take no sample_weight."
        elif isinstance(scoring, str) or not _suits(scoring, estimator):
            scoring = scoring_by_function(scorer, estimator, problem.y, weights)
        if isinstance(scoring, str):
            raise UnsupportedError(scoring)
        scorings[name] = scoring
    return scorings


def _weights_of(problem: Problem, name: str, estimator: Any) -> Any:
    """The `sample_weight` that scikit-learn would pass to one of the scorers."""
    scorer, weights = named_scorers(problem.scorer)[name], problem.score_params.get("sample_weight")
    if weights is None or not routing_enabled():
        return weights if weights is None or takes_weights(scorer, estimator) else None
    if passed_through_to(scorer) is not None and is_pipeline(estimator):
        raise UnsupportedError("A pipeline's own score routes the weights. A scorer name is fast.")
    return scorer_calls(problem.scorer, problem.score_params)[name].keywords.get("sample_weight")  # type: ignore[attr-defined]


def _suits(scoring: Scoring, estimator: Any) -> bool:
    """Whether the metric's kernel reads the kind of output that the scorer asks for."""
    wanted = next(names for kind, names in _METHODS.items() if isinstance(scoring.metric, kind))
    reads_classes = not isinstance(scoring.metric, RegressionMetric)
    method = scoring.method_among(partial(hasattr, estimator))
    return reads_classes == is_classifier(estimator) and method in wanted


def _check_outputs(scorings: dict[str, Scoring], methods: Sequence[str], model: Model) -> None:
    """The solver must give whatever the metrics and the caller would take from the estimator."""
    classifies = is_classifier(model.estimator)
    offered = model.response_map.methods if classifies else ("predict",)
    if lacking := [method for method in methods if method not in offered]:
        raise UnsupportedError(f"The solver has no {lacking[0]}.")
    for scoring in scorings.values():
        method = scoring.method_among(partial(hasattr, model.estimator))
        is_lacking = method not in offered or method == "predict_log_proba"
        if is_lacking:
            raise UnsupportedError(f"The solver has no {method or scoring.methods} to score.")
        if scoring.has_kernel and not _suits(scoring, model.estimator):
            raise UnsupportedError(f"{scoring.function.__name__} does not suit this estimator.")
    positives = {getattr(scoring.metric, "positive", None) for scoring in scorings.values()}
    called = [scoring for scoring in scorings.values() if not scoring.has_kernel]
    for scoring in called if classifies else ():
        classes = scoring.metric.classes.tolist()  # type: ignore[union-attr]
        if scoring.methods != "predict" and len(classes) == 2:
            positives.add(1 if scoring.pos_label is None else classes.index(scoring.pos_label))
    if len(positives - {None}) > 1:
        # scikit-learn gives them all the output that suits the first.
        raise UnsupportedError("The solvers need the metrics to share their pos_label.")
