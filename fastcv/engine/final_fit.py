"""Fit a search's winner on all rows."""

from typing import Any

from fastcv.engine.problem import Problem
from fastcv.models.base import Model
from fastcv.models.parameters import has_wrapped_fit, params_by_step, split_steps
from fastcv.models.pipeline.real import fit_step


def fit_on_all_rows(problem: Problem, candidate: dict[str, Any], model: Model | None) -> Any:
    """The estimator that a real fit gives. An exact `model` of its last step may build that one."""
    estimator, X, y = problem.with_candidate(candidate), problem.X, problem.y
    if not (model and model.is_exact) or has_wrapped_fit(estimator):
        with problem.fitting(estimator, y):
            estimator.fit(*([X] if y is None else [X, y]), **problem.fit_params)
        return estimator
    *preprocessing, last = split_steps(estimator)
    for step in preprocessing:
        [X], y = fit_step(step, [X], y)
    params = problem.fit_params and params_by_step(estimator, problem.fit_params)[-1]
    if not model.fit_whole(last, X, y, params):
        last.fit(X, y, **params)
    return estimator
